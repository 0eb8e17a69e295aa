"""Tell a new mail from one that Envoy has met before, perhaps under another UID."""

from enum import Enum, auto

from envoy_daemon.core.values import INBOX, Stub
from envoy_daemon.filing.intake.sources import Source, is_just_delivered
from envoy_daemon.precedent.history import History
from envoy_daemon.store.job import OPEN, Job, State, Wait
from envoy_daemon.store.kinds import FILINGS, Kind


class Recognition(Enum):
    UNDECIDED = auto()
    KNOWN = auto()  # it has its job already
    LEFT_ALONE = auto()  # it lay in INBOX under another UID, and got no job then
    PUT_BACK = auto()
    WOKEN = auto()  # the provider's own snooze has brought it back


def recognise(
    stub: Stub, history: History, came_from: Source | None, *, marked_unread: bool, now: float
) -> tuple[Recognition, Job | None]:
    """What a mail that has come or become unread is, and its job if that has lost track of it."""
    is_returned = not marked_unread and any(
        stub.ref == start.filed_at or stub.arrived == start.arrived
        for start in history.fresh_starts
    )
    finding, job = _by_history(
        stub, history, None if is_returned else came_from, marked_unread, now
    )
    return (
        Recognition.LEFT_ALONE if is_returned and finding is Recognition.UNDECIDED else finding,
        job,
    )


def _by_history(
    stub: Stub, history: History, came_from: Source | None, marked_unread: bool, now: float
) -> tuple[Recognition, Job | None]:
    if stub.arrived in history.pins:
        return Recognition.PUT_BACK, None
    if latest := next((job for job in history.jobs if job.ref == stub.ref), None):
        return _seen_here_before(latest, marked_unread), None
    lost = None if marked_unread else _lost_job(stub, history)
    if lost and came_from is Source.SNOOZED:
        return Recognition.WOKEN, lost
    if history.was_snoozed(stub.arrived) and not marked_unread:
        return Recognition.LEFT_ALONE, None
    if came_from is Source.LABEL:
        return Recognition.PUT_BACK, None

    restored = lost is not None and lost.uidvalidity != stub.ref.uidvalidity
    if not (lost and restored and lost.state is not State.GONE) and history.was_put_back(
        stub.arrived, just_delivered=is_just_delivered(stub, now)
    ):
        return Recognition.PUT_BACK, None
    if lost is None:
        was_here = not history.jobs and any(
            sighting.ref.folder == INBOX for sighting in history.left
        )
        return (
            Recognition.LEFT_ALONE if was_here and not marked_unread else Recognition.UNDECIDED,
            None,
        )
    history.vacated.discard(lost.ref)  # a twin cannot have come from there too
    was_decided = lost.state in (State.WAITING, State.DECIDED, State.MOVING, State.GONE)
    if not restored and (was_decided or lost.waits_for == Wait.PAUSE):
        # It has left INBOX and come back, so a decision to move it no longer holds.
        return Recognition.PUT_BACK, None
    return Recognition.KNOWN, lost


def _lost_job(stub: Stub, history: History) -> Job | None:
    """A job whose mail has left its place in INBOX, though not by a move of Envoy's."""
    for job in history.jobs:
        if job.kind in FILINGS and not job.filed_at and job.ref in history.vacated:
            maybe_moved = job.state is State.MOVING and job.uidvalidity == stub.ref.uidvalidity
            if job.arrived == stub.arrived or not maybe_moved:
                return job
    return None


def _seen_here_before(job: Job, marked_unread: bool) -> Recognition:
    if job.filed_at:  # without UIDPLUS the source stays, and the user has undeleted it
        return Recognition.PUT_BACK
    only_proposed = job.kind is Kind.BACKLOG and job.state is State.PLANNED
    if only_proposed or (marked_unread and job.state not in OPEN):
        return Recognition.UNDECIDED
    return Recognition.KNOWN
