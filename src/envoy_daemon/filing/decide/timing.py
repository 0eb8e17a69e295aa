"""Work out when a mail leaves INBOX, from the advice and the setting `filing.when`."""

from dataclasses import replace
from datetime import date

from envoy_daemon.config import FilingConfig
from envoy_daemon.core.clock import local_day, start_of
from envoy_daemon.core.condition import NOW, ONCE_DONE, ONCE_READ, Condition, Event, Observed
from envoy_daemon.core.durations import parse_duration
from envoy_daemon.core.values import INBOX, Stub, Time
from envoy_daemon.core.when import can_wait
from envoy_daemon.store.job import SILENCERS, Decision, Job, Timing
from envoy_daemon.store.kinds import Kind

LONG_WAIT_SECONDS = 30 * 86400  # after which `backlog` offers to file a mail all the same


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
