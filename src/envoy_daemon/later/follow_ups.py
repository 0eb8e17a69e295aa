"""Follow-ups: have each sent mail judged, look for replies, and remind the user where none comes.

The judging is a job like any other, so outages, the budget and blame apply to it unchanged.
"""

import math
from collections.abc import Iterable

import structlog

from envoy_daemon.config import Config
from envoy_daemon.core.backoff import pause_when_quiet
from envoy_daemon.core.clock import time_left
from envoy_daemon.core.durations import end_skipping_weekends, parse_duration
from envoy_daemon.core.ports import Clock, Mailbox
from envoy_daemon.core.values import Mail, Role
from envoy_daemon.filing.conversations import SentMail
from envoy_daemon.filing.folder_cursor import NewHeaders
from envoy_daemon.filing.survey_schedule import CHECK_SECONDS
from envoy_daemon.outbox.reminder import reminder
from envoy_daemon.outbox.requests import is_request
from envoy_daemon.store import Store
from envoy_daemon.store.job import Kind, State
from envoy_daemon.store.journal import RETENTION_DAYS
from envoy_daemon.store.transitions import Step

log = structlog.get_logger()

_SENT_SECONDS = 15  # between looks at Sent while the user is sending mail
_SEARCH_SECONDS = 900  # between looks at every folder, while no reminder is due
_PATIENCE_SECONDS = 3600  # for which a reminder waits for a folder that cannot be read
_SKEW_SECONDS = 3600  # a sent mail's time may come from another clock
# All Mail is the only place of what Gmail has archived.
_WITH_REPLIES = (
    *(Role.INBOX, Role.ORDINARY, Role.ARCHIVE, Role.ALL),
    *(Role.SNOOZED, Role.TRASH, Role.JUNK),
)


class Reminders:
    def __init__(
        self, config: Config, mailbox: Mailbox, store: Store, sent: SentMail, clock: Clock
    ) -> None:
        self._config = config
        self._after = "" if config.filing.dry_run else config.follow_up.after or ""
        self._mailbox = mailbox
        self._store = store
        self._sent = sent
        self._clock = clock
        # Sent is not searched for replies. Its mark in this fact says where follow-ups began.
        self._replies = NewHeaders(mailbox, store, "followed", self.note_replies)
        self._check_began: float | None = None
        self._missed_at = -math.inf  # when a check last failed to read some folder
        self._has_queued = False
        if config.follow_up.after:  # also in a dry run, since no sent mail is read a second time
            sent.listeners.append(self._queue)

    async def follow_settings(self) -> None:
        """Only what is sent from now on is followed up."""
        store, facts = self._store, self._store.facts
        following = facts.get("following") is not None
        if self._after and not following:
            now = self._clock.now()
            await self._replies.skip([*await self._reply_folders(), *self._sent.folders()])
            facts.set("following", now)
        elif following and not self._after and not self._config.filing.dry_run:
            with store.transaction():
                jobs = store.jobs.in_state(State.QUEUED, kinds=[Kind.SENT])
                store.jobs.take(Step.CANCEL, jobs, "Follow-ups were turned off.")
                store.follow_ups.forget_all()
                facts.forget("following", "followed")

    def note_replies(self, mails: Iterable[Mail]) -> None:
        """New mail is looked at as it comes, since the user may soon delete it."""
        if self._after:
            self._store.follow_ups.note_replies(mails)

    async def advance(self) -> bool:
        """Returns whether there is more to do at once."""
        replies, self._has_queued = self._replies, False
        if self.seconds_until_due():
            return False
        if not (replies.to_read or self._seconds_until_check()):
            self._check_began, began = None, self._clock.now()
            await replies.find(await self._reply_folders())
            self._check_began = began
        elif not self._sent.folders():
            await self._reply_folders()  # the listing shows whether Sent has been created
        if not self._seconds_until_sent():
            await self._sent.read_some()
        await replies.read_some()
        if self._check_began is not None and not replies.to_read:
            self._remind(self._check_began)
            self._check_began = None
        return bool(replies.to_read) or self._sent.is_behind or self._has_queued

    def seconds_until_due(self) -> float:
        if not self._after:
            return math.inf
        if self._replies.to_read:
            return 0.0
        return min(self._seconds_until_sent(), self._seconds_until_check())

    def _seconds_until_sent(self) -> float:
        pause = pause_when_quiet(self._sent.quiet_for, usual=_SENT_SECONDS, longest=CHECK_SECONDS)
        return self._sent.seconds_until_due(self._period(pause))

    def _seconds_until_check(self) -> float:
        due = min((self._due(it.sent) for it in self._store.follow_ups.awaited()), default=math.inf)
        period, now = self._period(_SEARCH_SECONDS), self._clock.now()
        return min(
            time_left(period, self._store.facts.get("replies_checked", 0), now),
            max(due - now, time_left(period, self._missed_at, now)),
        )

    def _period(self, longest: float) -> float:
        """Envoy looks more often if `after` is shorter than the usual period."""
        return min(longest, max(1, parse_duration(self._after)))

    def _due(self, sent: float) -> float:
        return end_skipping_weekends(sent, self._after)

    async def _reply_folders(self) -> list[str]:
        folders = await self._mailbox.folders()
        self._sent.note_folders([it.name for it in folders if it.role is Role.SENT])
        return [it.name for it in folders if it.role in _WITH_REPLIES]

    def _queue(self, sent_mail: list[Mail]) -> None:
        """Store a job for each mail that the model is to judge."""
        store, now = self._store, self._clock.now()
        if (following := store.facts.get("following")) is None:
            return
        earlier = self._replies.passed_among(it.stub.ref for it in sent_mail)
        mails = [it for it in sent_mail if it.stub.ref not in earlier]
        # An import or a restore puts old mail into Sent.
        oldest = max(following - _SKEW_SECONDS, now - RETENTION_DAYS * 86400)
        unjudged = store.jobs.in_state(State.QUEUED, State.GONE, kinds=[Kind.SENT])
        by_fingerprint = {job.fingerprint: job for job in unjudged}
        with store.transaction():
            for mail in filter(self._is_to_be_judged, reversed(mails)):
                sent = min(now, mail.stub.arrived or now)
                if sent >= oldest and store.follow_ups.add(mail, sent):
                    store.jobs.add(mail.stub, Kind.SENT)
                    self._has_queued = True
                elif job := by_fingerprint.get(mail.stub.fingerprint):  # renamed or restored
                    store.jobs.found_at(job, mail.stub)
                    self._has_queued |= bool(store.jobs.take(Step.FIND_UNDECIDED, [job]))

    def _is_to_be_judged(self, mail: Mail) -> bool:
        """Without a Message-ID, no reply can be recognised. Envoy answers a request itself."""
        is_asked = is_request(mail, self._config.requests)
        return bool(mail.stub.message_id) and not (mail.generated or is_asked)

    def _remind(self, began: float) -> None:
        """Write the reminders that were due when the search for replies `began`."""
        store, now, missed = self._store, self._clock.now(), self._replies.has_missed
        self._missed_at = now if missed else -math.inf
        with store.transaction():
            store.facts.set("replies_checked", now)
            for it in store.follow_ups.awaited():
                if self._due(it.sent) + missed * _PATIENCE_SECONDS <= began:
                    store.outbox.add(reminder(it, now))
                    store.follow_ups.mark_reminded(it)
                    log.info("No reply has come", subject=it.subject)
