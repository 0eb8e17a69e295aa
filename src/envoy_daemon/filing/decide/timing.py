"""Work out when a mail leaves INBOX, from the advice and the setting `filing.when`."""

from dataclasses import replace
from datetime import date

from envoy_daemon.config import FilingConfig
from envoy_daemon.core.clock import local_day, start_of
from envoy_daemon.core.durations import parse_duration
from envoy_daemon.core.values import INBOX, Stub, Time
from envoy_daemon.core.when import can_wait
from envoy_daemon.store.job import Decision, Job, Kind, Timing


def with_timing(
    decision: Decision,
    job: Job,
    stub: Stub,
    filing: FilingConfig,
    now: float,
    *,
    answered: bool,
    today: float,
    must_be_read: bool = False,
) -> tuple[Decision, Timing]:
    """Where nothing waits, mail whose time has not come is kept. `today` is the server's time."""
    is_marked_unread = bool(job.until_read) and job.kind is Kind.NEW and not stub.seen
    if decision.folder == INBOX:
        return decision, Timing(until_read=is_marked_unread)
    when = decision.when
    if isinstance(when, date) and when <= local_day(today):
        when = "now"
    if when == "now" and must_be_read:
        when = "read"
    seen_at = 0.0 if job.kind is Kind.BACKLOG else now  # old mail gets no grace
    timing = Timing(
        timed=True,
        until_read="read" in (when, filing.when) or must_be_read or is_marked_unread,
        until_answered=when == "answered",
        until_day=start_of(when) if isinstance(when, date) else 0.0,
        grace=parse_duration(filing.grace),
        read_at=(job.read_at or seen_at) if stub.seen else None,
        answered_at=(job.answered_at or seen_at) if stub.answered or answered else None,
        flagged=stub.flagged,
    )
    if can_wait(filing.when):
        return decision, timing
    has_come = (stub.seen or not timing.until_read) and not timing.until_day
    if has_come and (timing.answered_at is not None or not timing.until_answered):
        return decision, Timing(read_at=timing.read_at)
    reason = f"{decision.reason} It belongs in {decision.folder}, but not {_before(when)}."
    return replace(decision, folder=INBOX, reason=reason, sure=False), Timing()


def must_wait(timing: Timing) -> bool:
    return timing.until_read or timing.until_answered or timing.flagged or bool(timing.until_day)


def _before(when: Time) -> str:
    return f"before {when}" if isinstance(when, date) else f"before you have {when} it"
