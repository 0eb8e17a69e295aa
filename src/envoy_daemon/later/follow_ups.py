"""Follow-ups: have each sent mail judged, look for replies, and remind the user where none comes.

The judging is a job like any other, so outages, the budget and blame apply to it unchanged.
"""

import math
from dataclasses import dataclass

import structlog

from envoy_daemon.config import Config
from envoy_daemon.core.backoff import pause_when_quiet
from envoy_daemon.core.clock import time_left
from envoy_daemon.core.durations import end_skipping_weekends, parse_duration
from envoy_daemon.core.ports import Budget, Clock, Lookup
from envoy_daemon.core.secrets import masked
from envoy_daemon.core.values import Mail
from envoy_daemon.filing.chores import Chore
from envoy_daemon.filing.conversations import Conversations
from envoy_daemon.filing.decide.decider import Case, Decider
from envoy_daemon.filing.decide.decisions import Decisions
from envoy_daemon.filing.decide.policy import Policy
from envoy_daemon.filing.survey_schedule import CHECK_SECONDS
from envoy_daemon.llm import Advisor
from envoy_daemon.outbox.reminder import reminder
from envoy_daemon.outbox.requests import is_request
from envoy_daemon.privacy.screen import Screen
from envoy_daemon.store import Store
from envoy_daemon.store.facts import Fact, Facts, Passed, passed_by_folder
from envoy_daemon.store.job import Decision, State, Wait
from envoy_daemon.store.journal import RETENTION_DAYS
from envoy_daemon.store.kinds import Kind
from envoy_daemon.store.known_mail import KnownMail
from envoy_daemon.store.transitions import Step

log = structlog.get_logger()

_SENT_SECONDS = 15  # between looks at Sent while the user is sending mail
_SEARCH_SECONDS = 900  # between looks at every folder, while no reminder is due
_UNREADABLE_SECONDS = 3600  # for which a reminder waits for a folder that cannot be read
_SKEW_SECONDS = 3600  # a sent mail's time may come from another clock


class _Facts(Facts):
    chore = "follow_ups"
    since = Fact[float | None](None)  # when they were turned on
    sent_before = Fact[dict[str, Passed]]({}, passed_by_folder)  # where Sent ended then
    checked = Fact(0.0)  # when every folder was last searched for replies


@dataclass(eq=False)
class FollowUps(Chore):
    name = "follow_ups"
    patience = 600.0

    config: Config
    store: Store
    conversations: Conversations
    clock: Clock

    def __post_init__(self) -> None:
        self._after = self.config.follow_up.after or ""
        self._seconds = max(1, parse_duration(self._after or "0s"))
        self.is_on = bool(self._after) and not self.config.filing.dry_run
        self.settings = bool(self._after), self.config.filing.dry_run
        self._facts = self.store.facts(_Facts)
        self._search: tuple[float, list[str]] | None = None  # when it began, and its folders
        self._missed_at = -math.inf  # when a search last failed to read some folder
        if self._after:  # also in a dry run, since no mail is read a second time
            self.conversations.on_sent.append(self._queue)
            self.conversations.on_replies.append(self._note_replies)
        if self.is_on:
            self.conversations.pauses.append(self._pause_for_sent)

    async def reset(self) -> None:
        """Only what is sent from now on is followed up."""
        store, conversations = self.store, self.conversations
        if self.is_on and self._facts.since is None:
            now = self.clock.now()
            await conversations.cursor.skip(await conversations.folders_with_replies())
            self._facts.sent_before = await conversations.cursor.ends(conversations.sent_folders())
            self._facts.since = now
        elif not (self._after or self.config.filing.dry_run):
            with store.transaction():
                jobs = store.jobs.in_state(State.QUEUED, kinds=[Kind.SENT])
                store.jobs.take(Step.CANCEL, jobs, "Follow-ups were turned off.")
                store.follow_ups.forget_all()
                self._facts.forget()

    def due_in(self) -> float:
        if self._search:
            return math.inf if self.conversations.cursor.to_read else 0.0
        awaited = self.store.follow_ups.awaited()
        due = min((self._due(follow_up.sent) for follow_up in awaited), default=math.inf)
        period, now = self._period(_SEARCH_SECONDS), self.clock.now()
        return min(
            time_left(period, self._facts.checked, now),
            max(due - now, time_left(period, self._missed_at, now)),
        )

    async def step(self) -> None:
        if self._search:
            self._remind(*self._search)
            self._search = None
        else:
            began, folders = self.clock.now(), await self.conversations.folders_with_replies()
            await self.conversations.cursor.find(folders)
            self._search = began, folders

    def _pause_for_sent(self) -> float:
        quiet_for = self.conversations.quiet_for
        return self._period(pause_when_quiet(quiet_for, usual=_SENT_SECONDS, longest=CHECK_SECONDS))

    def _period(self, longest: float) -> float:
        """Envoy looks more often if `after` is shorter than the usual period."""
        return min(longest, self._seconds)

    def _due(self, sent: float) -> float:
        return end_skipping_weekends(sent, self._after)

    def _queue(self, sent_mail: list[Mail]) -> None:
        """Store a job for each mail that the model is to judge."""
        store, now = self.store, self.clock.now()
        if (since := self._facts.since) is None:
            return
        # An import or a restore puts old mail into Sent.
        oldest = max(since - _SKEW_SECONDS, now - RETENTION_DAYS * 86400)
        unjudged = store.jobs.in_state(State.QUEUED, State.GONE, kinds=[Kind.SENT])
        by_fingerprint = {job.fingerprint: job for job in unjudged}
        for mail in filter(self._is_to_be_judged, reversed(sent_mail)):
            sent = min(now, mail.stub.arrived or now)
            if sent >= oldest and store.follow_ups.add(mail, sent):
                store.jobs.add(mail.stub, Kind.SENT)
            elif job := by_fingerprint.get(mail.stub.fingerprint):  # renamed or restored
                store.jobs.found_at(job, mail.stub)
                store.jobs.take(Step.FIND_UNDECIDED, [job])
            # A reply may have been seen first.
            self._note_replies(self.conversations.replies_to([mail.message_id, mail.original_id]))

    def _is_to_be_judged(self, mail: Mail) -> bool:
        """Without a Message-ID, no reply can be recognised. Envoy answers a request itself."""
        ref, end = mail.stub.ref, self._facts.sent_before.get(mail.stub.ref.folder)
        is_old = end is not None and end.uidvalidity == ref.uidvalidity and ref.uid <= end.uid
        is_asked = is_request(mail, self.config.requests)
        return bool(mail.message_id) and not (is_old or mail.generated or is_asked)

    def _note_replies(self, replies: list[KnownMail]) -> None:
        for reply in replies:
            self.store.follow_ups.note_reply(reply.references, reply.sender)

    def _remind(self, began: float, folders: list[str]) -> None:
        """Write the reminders that were due when the search for replies `began`."""
        store, now = self.store, self.clock.now()
        has_missed = not self.conversations.cursor.missed.isdisjoint(folders)
        self._missed_at = now if has_missed else -math.inf
        with store.transaction():
            self._facts.checked = now
            for follow_up in store.follow_ups.awaited():
                if self._due(follow_up.sent) + has_missed * _UNREADABLE_SECONDS <= began:
                    store.outbox.add(
                        reminder(follow_up, now, in_thread=not store.folders.are_labels)
                    )
                    store.follow_ups.mark_reminded(follow_up)
                    log.info("No reply has come", subject=follow_up.subject)


@dataclass(eq=False)
class SentMail(Decider):
    """Judges whether a sent mail expects a reply."""

    store: Store
    decisions: Decisions
    screen: Screen
    lookup: Lookup
    advisor: Advisor

    def decide(self, case: Case, policy: Policy) -> Decision | Wait | None:
        if case.job.kind is not Kind.SENT:
            return None
        if self._is_private(case.mail):
            return Decision(case.job.source, "precedent", "Private, so it is not followed up.")
        return Wait.MODEL

    async def ask_model(self, case: Case, budget: Budget) -> bool:
        if self._is_private(case.mail):
            return False
        shown = self.screen.masked_mail(case.mail)
        judged = await self.advisor.judge_reply(shown, lookup=self.lookup, budget=budget)
        reason = masked(judged.reason, about=case.mail)
        with self.store.transaction():
            decision = Decision(case.job.source, "llm", reason, effort=judged.effort)
            self.decisions.record(case, decision)
            if judged.expected:
                self.store.follow_ups.expect_reply(case.mail.message_id, reason)
        return True

    def _is_private(self, sent: Mail) -> bool:
        return any(map(self.store.outbox.has, sent.references)) or self.screen.withholds(sent)
