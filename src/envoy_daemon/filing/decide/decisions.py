"""Store decisions, each with when its mail leaves INBOX: by the advice and `filing.when`."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from envoy_daemon.config import FilingConfig
from envoy_daemon.core.clock import local_day, start_of
from envoy_daemon.core.condition import NOW, ONCE_DONE, ONCE_READ, Condition, Event, Observed
from envoy_daemon.core.durations import parse_duration
from envoy_daemon.core.ports import Clock
from envoy_daemon.core.secrets import holds_login_code
from envoy_daemon.core.values import INBOX, Mail, Stub, Time
from envoy_daemon.core.when import can_wait, is_to_be_read_first
from envoy_daemon.filing.conversations import Conversations
from envoy_daemon.filing.decide import expiry
from envoy_daemon.filing.decide.decider import Case
from envoy_daemon.filing.server_time import ServerTime
from envoy_daemon.store import Store
from envoy_daemon.store.job import SILENCERS, Decision, Job, Timing
from envoy_daemon.store.kinds import Kind, Trait
from envoy_daemon.store.transitions import Step

LONG_WAIT_SECONDS = 30 * 86400  # after which `backlog` offers to file a mail all the same


class Decisions:
    """A decision is stored before it is acted on, so that a crash never pays for it twice."""

    def __init__(
        self, filing: FilingConfig, store: Store, conversations: Conversations, clock: Clock
    ) -> None:
        self._filing = filing
        self._store = store
        self._conversations = conversations
        self._clock = clock
        self._server_time = ServerTime(store, clock)

    def record(self, case: Case, decision: Decision) -> None:
        self.record_all([(case, decision)])

    def record_all(self, decided: Sequence[tuple[Case, Decision]]) -> None:
        store, today = self._store, self._server_time.now()
        by_step: dict[Step, list[tuple[Job, Decision, Timing]]] = {}
        with store.transaction():
            # A later mail may have settled one meanwhile.
            jobs = {job.id: job for job in store.jobs.by_id(case.job.id for case, _ in decided)}
            for case, decision in decided:
                job = jobs[case.job.id]
                step, timed, timing = self._timed(job, case, decision, today)
                by_step.setdefault(step, []).append((job, timed, timing))
            for step, taking in by_step.items():
                store.jobs.decide(step, taking)
            for case, decision in decided:
                store.waiting.settle(decision.settles, by=case.job)

    def _timed(
        self, job: Job, case: Case, decision: Decision, today: float
    ) -> tuple[Step, Decision, Timing]:
        if job.kind.has(Trait.MOVES_NOTHING):
            return Step.KEEP, decision, Timing()
        now, stub = self._clock.now(), case.mail.stub
        has_code = _may_leave_unread(decision) and _has_fresh_code(case.mail, today)
        if has_code and decision.when == "now" and not decision.expires:
            decision = replace(decision, expires=expiry.without_model(case))
        decision, timing = with_timing(
            decision,
            job,
            stub,
            self._filing,
            now,
            answered=decision.when == "answered" and self._conversations.is_answered(job),
            today=today,
            has_fresh_code=has_code,
            like_was_put_back=is_to_be_read_first(case.precedent, self._filing.when),
        )
        waits = bool(timing.condition and not timing.condition.is_met(timing.observed, now, today))
        if job.kind is Kind.BACKLOG or self._filing.dry_run:
            return Step.PLAN, decision, timing
        if decision.folder == INBOX and (stub.seen or waits or not self._filing.mark_seen):
            return Step.KEEP, decision, timing
        return Step.WAIT if waits else Step.DECIDE, decision, timing


def _may_leave_unread(decision: Decision) -> bool:
    """Other mail is not searched for a code, which takes longer than all else in its decision."""
    return decision.folder != INBOX and decision.when != "read" and decision.decided_by != "request"


def _has_fresh_code(mail: Mail, now: float) -> bool:
    is_fresh = not mail.stub.dated or now - mail.stub.arrived < expiry.CODE_LIFE.total_seconds()
    return is_fresh and not mail.stub.seen and holds_login_code(mail)


def with_timing(
    decision: Decision,
    job: Job,
    stub: Stub,
    filing: FilingConfig,
    now: float,
    *,
    answered: bool,
    today: float,
    has_fresh_code: bool = False,
    like_was_put_back: bool = False,
) -> tuple[Decision, Timing]:
    """Where nothing waits, mail whose time has not come is kept. `today` is the server's time."""
    is_marked_unread = job.must_be_read and job.kind is Kind.NEW and not stub.seen
    if decision.folder == INBOX:
        return decision, Timing(ONCE_READ if is_marked_unread else None)
    when = decision.when
    if isinstance(when, date) and when <= local_day(today):
        when = "now"
    is_old = job.kind is Kind.BACKLOG and today - job.arrived > LONG_WAIT_SECONDS
    if (when == "now" and (has_fresh_code or not decision.sure)) or (when == "done" and is_old):
        when = "read"
    is_read_first = has_fresh_code or (like_was_put_back and when == "done")
    own_time = _condition_for(when) & (ONCE_READ if is_read_first else NOW)
    stale = ONCE_DONE | Condition.at(decision.expires) if decision.expires else ONCE_DONE
    condition = own_time | stale & (ONCE_READ if like_was_put_back else NOW)
    condition = condition.with_grace(parse_duration(filing.grace))
    reads_all = filing.when == "read" and decision.decided_by not in SILENCERS.values()
    if reads_all or is_marked_unread or not decision.sure:
        condition &= ONCE_READ
    seen_at = 0.0 if job.kind is Kind.BACKLOG else now  # old mail gets no grace
    observed = Observed(
        read_at=(job.read_at or seen_at) if stub.seen else None,
        answered_at=(job.answered_at or seen_at) if stub.answered or answered else None,
        done_at=job.done_at,
    )
    if can_wait(filing.when):
        return decision, Timing(condition, observed._replace(flagged=stub.flagged))
    if condition.with_grace(0).is_met(observed, now, today):
        return decision, Timing(None, Observed(observed.read_at))
    reason = f"{decision.reason} It belongs in {decision.folder}, but not {_before(when)}."
    return replace(decision, folder=INBOX, reason=reason, sure=False), Timing()


def _condition_for(when: Time) -> Condition:
    if isinstance(when, date):
        return Condition.at(start_of(when))
    return NOW if when == "now" else Condition.once(Event(when))


def _before(when: Time) -> str:
    if when == "done":
        return "before it is done"
    return f"before {when}" if isinstance(when, date) else f"before you have {when} it"
