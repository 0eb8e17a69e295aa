"""What a decider is, and how any decision is stored."""

from abc import ABC, abstractmethod
from dataclasses import replace

from envoy_daemon.config import FilingConfig
from envoy_daemon.core.ports import Budget, Clock
from envoy_daemon.core.secrets import holds_login_code
from envoy_daemon.core.values import INBOX, Mail
from envoy_daemon.core.when import is_to_be_read_first
from envoy_daemon.filing.conversations import Conversations
from envoy_daemon.filing.decide import expiry
from envoy_daemon.filing.decide.cases import Case
from envoy_daemon.filing.decide.policy import Policy
from envoy_daemon.filing.decide.timing import with_timing
from envoy_daemon.filing.server_time import ServerTime
from envoy_daemon.store import Store
from envoy_daemon.store.job import Decision, Timing, Wait
from envoy_daemon.store.kinds import Kind, Trait
from envoy_daemon.store.transitions import Step


class Decider(ABC):
    """Each is asked in turn, and the first that has an answer wins."""

    @abstractmethod
    def decide(self, case: Case, policy: Policy) -> Decision | Wait | None:
        """The decision or what it has to wait for, or None to leave the mail to the next."""

    async def ask_model(self, case: Case, budget: Budget) -> bool:
        """After `Wait.MODEL`. Stores the decision, or says False to have the mail read again."""
        raise NotImplementedError


class Decisions:
    def __init__(
        self, filing: FilingConfig, store: Store, conversations: Conversations, clock: Clock
    ) -> None:
        self._filing = filing
        self._store = store
        self._conversations = conversations
        self._clock = clock
        self._server_time = ServerTime(store, clock)

    def record(self, case: Case, decision: Decision) -> None:
        """A decision is stored before it is acted on, so that a crash never pays for it twice."""
        if case.job.kind.has(Trait.MOVES_NOTHING):
            self._store.jobs.decide(case.job, decision, Timing(), Step.KEEP)
            return
        answered = decision.when == "answered" and self._conversations.is_answered(case.job)
        now, stub = self._clock.now(), case.mail.stub
        today = self._server_time.now()
        has_code = _may_leave_unread(decision) and _has_fresh_code(case.mail, today)
        if has_code and decision.when == "now" and not decision.expires:
            decision = replace(decision, expires=expiry.without_model(case))
        (job,) = self._store.jobs.by_id([case.job.id])  # a later mail may have settled it meanwhile
        decision, timing = with_timing(
            decision,
            job,
            stub,
            self._filing,
            now,
            answered=answered,
            today=today,
            has_fresh_code=has_code,
            like_was_put_back=is_to_be_read_first(case.precedent, self._filing.when),
        )
        waits = bool(timing.condition and not timing.condition.is_met(timing.observed, now, today))
        if case.job.kind is Kind.BACKLOG or self._filing.dry_run:
            step = Step.PLAN
        elif decision.folder == INBOX and (stub.seen or waits or not self._filing.mark_seen):
            step = Step.KEEP
        else:
            step = Step.WAIT if waits else Step.DECIDE
        self._store.jobs.decide(case.job, decision, timing, step)
        self._store.waiting.settle(decision.settles, by=job)


def _may_leave_unread(decision: Decision) -> bool:
    """Other mail is not searched for a code, which takes longer than all else in its decision."""
    return decision.folder != INBOX and decision.when != "read" and decision.decided_by != "request"


def _has_fresh_code(mail: Mail, now: float) -> bool:
    is_fresh = not mail.stub.dated or now - mail.stub.arrived < expiry.CODE_LIFE.total_seconds()
    return is_fresh and not mail.stub.seen and holds_login_code(mail)
