"""Follow what the user does with waiting mail, and release all mail whose time has come."""

import math
from dataclasses import dataclass
from typing import Literal

from envoy_daemon.config import FilingConfig
from envoy_daemon.core.condition import NOW, ONCE_READ
from envoy_daemon.core.durations import parse_duration
from envoy_daemon.core.errors import Renumbered
from envoy_daemon.core.ports import Clock, Mailbox
from envoy_daemon.core.values import INBOX, Mail
from envoy_daemon.core.when import can_wait
from envoy_daemon.filing.chores import Chore
from envoy_daemon.filing.conversations import Conversations
from envoy_daemon.filing.locate import MOVED_AWAY, look_up, relocate_or_lose
from envoy_daemon.filing.server_time import ServerTime
from envoy_daemon.filing.survey_schedule import SurveySchedule
from envoy_daemon.store import Store
from envoy_daemon.store.job import OPEN, Job, State, Timing
from envoy_daemon.store.kinds import FILINGS, Kind
from envoy_daemon.store.transitions import Step

_SENT_SECONDS = 15  # between looks at Sent while mail waits for an answer


@dataclass(eq=False)
class Waiting(Chore):
    name = "waiting"
    patience = 3.0

    config: FilingConfig
    mailbox: Mailbox
    store: Store
    survey: SurveySchedule
    conversations: Conversations
    clock: Clock

    def __post_init__(self) -> None:
        self.is_on = not self.config.dry_run
        self.settings = self.config.when, self.config.grace, self.config.dry_run
        self._server_time = ServerTime(self.store, self.clock)
        self._has_changed = True
        self._wants_answers = False
        self._in_doubt: list[int] = []  # the jobs that are due only if the clock is right
        self.store.jobs.listeners.append(self._note_step)
        self.conversations.on_sent.append(self._note_answers)
        self.conversations.pauses.append(lambda: _SENT_SECONDS if self._wants_answers else math.inf)

    async def reset(self) -> None:
        config, store = self.config, self.store
        if config.dry_run:
            return
        floor = ONCE_READ if config.when == "read" else NOW
        with store.transaction():
            if not (waits := can_wait(config.when)):
                waiting = store.jobs.in_state(State.WAITING, kinds=FILINGS)
                cause = f'Nothing waits now that when is "{config.when}".'
                store.jobs.take(Step.CANCEL, waiting, cause)
            for job in store.jobs.in_state(*OPEN, kinds=[Kind.NEW]):
                if job.folder != INBOX:
                    condition = (job.condition or NOW) & floor
                    condition = condition.with_grace(parse_duration(config.grace))
                    timing = Timing(condition if waits else None, job.observed)
                    store.waiting.set_timing([(job, timing)])

    def inbox_changed(self) -> None:
        self._has_changed = True

    def due_in(self) -> float:
        due = 0.0 if self._has_changed else self.store.waiting.next_due(but=self._in_doubt)
        return math.inf if due is None else max(0.0, due - self.clock.now())

    async def step(self) -> None:
        if self._has_changed:
            self._has_changed = False
            try:
                await self._follow_the_user()
            except BaseException:
                self._has_changed = True
                raise
        jobs, due = self.store.jobs, self._due()
        # New mail is checked against the latest corrections. Other mail moves as it was to.
        if checked := jobs.take(Step.CHECK_AGAIN, (job for job in due if job.kind is Kind.NEW)):
            jobs.put_last(checked)
            self.survey.before_new_mail()
        jobs.take(Step.RELEASE, (job for job in due if job.kind is not Kind.NEW))

    def _due(self) -> list[Job]:
        """A clock that is ahead does no harm to mail that comes back into sight."""
        now, due = self.clock.now(), self.store.waiting.due()
        dates = {
            job: date
            for job in due
            if job.folder != INBOX and (date := (job.condition or NOW).date_met(job.observed, now))
        }
        doubtful = self._server_time.in_doubt(dates)
        self._in_doubt = [job.id for job in doubtful]
        return [job for job in due if job not in doubtful]

    def _note_step(self, step: Step, jobs: list[Job]) -> None:
        """The mail may have been read while the model was at work."""
        self._has_changed |= step is Step.WAIT and bool(jobs)

    def _note_answers(self, sent: list[Mail]) -> None:
        if any(mail.references for mail in sent):
            waiting = self.store.waiting
            answered = filter(self.conversations.is_answered, waiting.wanting_answers())
            waiting.observe(answered, answered_at=self.clock.now())

    async def _follow_the_user(self) -> None:
        """Only the mail that seems to have been read, answered, flagged or taken is fetched."""
        store, now = self.store, self.clock.now()
        uidvalidity = scanned.uidvalidity if (scanned := store.scan.scanned) else 0
        seen = store.waiting.last_seen(uidvalidity)
        changed = seen.no_longer_unread | await self._among(seen.flagged, "UNFLAGGED")
        changed |= await self._among(seen.wants_answer, "ANSWERED")
        if seen.read:
            changed |= seen.read - (await self._among(seen.read, "ALL") - store.inbox.unread())
        jobs = [job for job in store.waiting.at(changed) if job.uidvalidity == uidvalidity]
        stale = [job for job in store.waiting.at(seen.stale) if job.uidvalidity != uidvalidity]
        jobs += await relocate_or_lose(stale, self.mailbox, store) if stale else []
        if jobs:
            await self._look_at(jobs)
        self._wants_answers = bool(seen.wants_answer or stale)

        # If the clock was ahead when mail was read, its grace would last until that wrong day.
        for job in store.waiting.observed_in_the_future():
            read, answered = (at and min(at, now) for at in (job.read_at, job.answered_at))
            store.waiting.observe([job], read_at=read, answered_at=answered)

    async def _among(
        self, uids: set[int], state: Literal["ANSWERED", "UNFLAGGED", "ALL"]
    ) -> set[int]:
        return uids and uids & await self.mailbox.may_be(INBOX, min(uids), max(uids), state)

    async def _look_at(self, jobs: list[Job]) -> None:
        try:
            stubs = await look_up(jobs, self.mailbox)
        except Renumbered:
            return  # the next scan will see it
        found = {job: stub for job in jobs if (stub := stubs.get(job.ref)) and not stub.deleted}
        with self.store.transaction():
            self.store.jobs.take(Step.LOSE, (job for job in jobs if job not in found), MOVED_AWAY)
            self.store.waiting.note(found.items())
