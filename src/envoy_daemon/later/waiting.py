"""Release the mail whose time has come."""

import math
from typing import Literal

from envoy_daemon.config import FilingConfig
from envoy_daemon.core.clock import time_left
from envoy_daemon.core.durations import parse_duration
from envoy_daemon.core.errors import Renumbered
from envoy_daemon.core.ports import Clock, Mailbox
from envoy_daemon.core.values import INBOX
from envoy_daemon.core.when import can_wait
from envoy_daemon.filing.conversations import SentMail
from envoy_daemon.filing.locate import MOVED_AWAY, look_up, relocate_or_lose
from envoy_daemon.filing.server_time import ServerTime
from envoy_daemon.filing.survey_schedule import CHECK_SECONDS
from envoy_daemon.store import Store
from envoy_daemon.store.job import FILINGS, Job, Kind, State
from envoy_daemon.store.transitions import Step

_PATIENCE_SECONDS = 3  # for which a look at the waiting mail gives way to new mail
_REPLY_SECONDS = 15  # between looks at Sent while mail waits for an answer


class Schedule:
    def __init__(
        self, config: FilingConfig, mailbox: Mailbox, store: Store, sent: SentMail, clock: Clock
    ) -> None:
        self._config = config
        self._mailbox = mailbox
        self._store = store
        self._sent = sent
        self._clock = clock
        self._server_time = ServerTime(store.facts, clock)
        self._changed: float | None = -math.inf  # since when a look has been wanted
        self._wants_answers = False

    def follow_settings(self) -> None:
        config, jobs = self._config, self._store.jobs
        if config.dry_run:
            return
        with self._store.transaction():
            if not can_wait(config.when):
                waiting = jobs.in_state(State.WAITING, kinds=FILINGS)
                jobs.take(Step.CANCEL, waiting, f'Nothing waits now that when is "{config.when}".')
            self._store.waiting.follow_settings(
                timed=can_wait(config.when),
                never_unread=config.when == "read",
                grace=parse_duration(config.grace),
            )

    def look_soon(self) -> None:
        if self._changed is None:
            self._changed = self._clock.now()

    async def read_sent_mail(self) -> bool:
        """Returns whether there is more to read."""
        if self._sent.is_behind or not self._seconds_until_sent():
            await self._sent.read_some()
        return self._sent.is_behind

    async def release(self, *, is_busy: bool) -> bool:
        """Returns whether any mail has become due."""
        if not can_wait(self._config.when) or self._config.dry_run:
            self._changed = None
            return False
        jobs = self._store.jobs
        if self._changed is not None:
            if is_busy and time_left(_PATIENCE_SECONDS, self._changed, self._clock.now()):
                return False
            await self._look()
        due = self._unless_in_doubt(self._store.waiting.due())
        # New mail is checked against the latest corrections. A backlog moves as it was planned.
        checked = jobs.take(Step.CHECK_AGAIN, (it for it in due if it.kind is Kind.NEW))
        jobs.put_last(checked)
        jobs.take(Step.RELEASE, (it for it in due if it.kind is not Kind.NEW))
        return bool(due)

    def seconds_until_due(self) -> float:
        now, changed = self._clock.now(), self._changed
        return min(
            (self._store.waiting.next_due(now - 1) or math.inf) - now,
            math.inf if changed is None else time_left(_PATIENCE_SECONDS, changed, now),
            self._seconds_until_sent(),
        )

    async def _look(self) -> None:
        self._wants_answers = await follow_the_user(self._mailbox, self._store)
        self._store.waiting.follow_clock()
        self._changed = None

    def _seconds_until_sent(self) -> float:
        if self._wants_answers:
            return self._sent.seconds_until_due(_REPLY_SECONDS)
        if self._config.mode == "local":
            return math.inf
        return self._sent.seconds_until_due(CHECK_SECONDS)

    def _unless_in_doubt(self, due: list[Job]) -> list[Job]:
        times = {job: job.until_day for job in due if job.until_day}
        doubtful = self._server_time.in_doubt(times)
        return [job for job in due if job not in doubtful]


async def follow_the_user(mailbox: Mailbox, store: Store) -> bool:
    """After a scan. Only the mail that seems to have changed is fetched.

    Returns whether any mail may wait for an answer.
    """
    uidvalidity = store.facts.get("scanned", (0, 0))[0]
    seen = store.waiting.last_seen(uidvalidity)

    async def among(uids: set[int], state: Literal["ANSWERED", "UNFLAGGED", "ALL"]) -> set[int]:
        return uids and uids & await mailbox.may_be(INBOX, min(uids), max(uids), state)

    changed = seen.no_longer_unread | await among(seen.flagged, "UNFLAGGED")
    changed |= await among(seen.wants_answer, "ANSWERED")
    if seen.read:
        changed |= seen.read - (await among(seen.read, "ALL") - store.inbox.unread())

    jobs = [it for it in store.waiting.at(changed) if it.uidvalidity == uidvalidity]
    if renumbered := [it for it in store.waiting.at(seen.stale) if it.uidvalidity != uidvalidity]:
        jobs += await relocate_or_lose(renumbered, mailbox, store)
    if jobs:
        await _note(mailbox, store, jobs)
    return bool(seen.wants_answer or renumbered)


async def _note(mailbox: Mailbox, store: Store, jobs: list[Job]) -> None:
    try:
        stubs = await look_up(jobs, mailbox)
    except Renumbered:
        return  # the next scan will see it
    found = {job: it for job in jobs if (it := stubs.get(job.ref)) and not it.deleted}
    with store.transaction():
        store.jobs.take(Step.LOSE, (job for job in jobs if job not in found), MOVED_AWAY)
        store.waiting.note(found.items())
