"""Take filing back: filed mail returns to INBOX, and mail that is still on its way stays there."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Self

from envoy_daemon.filing.locate import CANCELLED
from envoy_daemon.filing.pins import is_pinned_by_undo, pin
from envoy_daemon.store import Store
from envoy_daemon.store.job import OPEN, Job, State
from envoy_daemon.store.kinds import Kind
from envoy_daemon.store.transitions import Step


@dataclass(frozen=True, slots=True)
class Period:
    since: float
    kinds: Collection[Kind]
    afresh: bool = False  # a fresh start: it teaches nothing, and the mail can be planned again
    before: float = field(default=math.inf, kw_only=True)

    def jobs_in(self, store: Store) -> list[Job]:
        """What was filed in this period, or was queued or decided in it and is still open."""
        filed = store.journal.filed_since(self.since, self.kinds)
        waiting = store.jobs.in_state(*OPEN, kinds=self.kinds)
        filed = [job for job in filed if job.updated < self.before]
        return [*filed, *(job for job in waiting if self._covers(job))]

    def _covers(self, job: Job) -> bool:
        # A plan may be old, but it is applied when the user says so.
        applied = job.updated if job.kind is Kind.BACKLOG else 0
        moment = max(job.created, job.decided or 0, applied)
        return not job.cancelled and self.since <= moment < self.before


@dataclass(frozen=True, slots=True)
class Undoing:
    ids: list[int]  # of the jobs that put mail back
    cancelled: int


def can_be_undone(job: Job) -> bool:
    return job.state in (State.FILED, *OPEN)


def with_their_steps(store: Store, what: Period | Sequence[int]) -> list[Job]:
    """A mail and those that followed it into a stage go back together."""
    if isinstance(what, Period):
        jobs = what.jobs_in(store)
    else:
        jobs = store.jobs.by_id(what)
        jobs += store.jobs.by_id(job.follows for job in jobs if job.follows)
    return jobs + store.jobs.following(jobs)


def store_undo(store: Store, what: Period | Sequence[int]) -> Undoing:
    """In one transaction, so that a running daemon files nothing between the look and the act."""
    with store.transaction(durable=True):
        jobs = with_their_steps(store, what)
        # A mail that has been moved several times goes back in one move.
        onward = {later for job in jobs if job.filed_at for later in store.jobs.onward_from(job)}
        jobs = [job for job in {*jobs, *onward} if job.state in OPEN or job not in onward]
        jobs.sort(key=lambda job: job.id)
        # To cancel a snooze would leave its mail out of sight for good, so the mail wakes.
        snoozed = [job for job in jobs if job.state in OPEN and job.kind is Kind.SNOOZE]
        store.jobs.take(Step.RELEASE, snoozed, reason="You ended its snooze with `envoyd undo`.")
        waiting = [job for job in jobs if job.state in OPEN and job.kind is not Kind.SNOOZE]
        store.jobs.take(Step.CANCEL, waiting, CANCELLED)
        store.jobs.cancel_move(job for job in waiting if job.state is State.MOVING)
        afresh = isinstance(what, Period) and what.afresh
        for job in () if afresh else filter(is_pinned_by_undo, waiting):
            pin(store, job.stub)
        ids = [store.jobs.add_undo(job, afresh=afresh) for job in jobs if _is_away(store, job)]
    return Undoing(ids + [job.id for job in snoozed], len(waiting))


def _is_away(store: Store, job: Job) -> bool:
    """Later moves between stages may have brought its mail back already."""
    moves = (move for move in [job, *store.jobs.onward_from(job)] if move.state is State.FILED)
    return job.state is State.FILED and [*moves][-1].folder != job.source


@dataclass(frozen=True, slots=True)
class UndoResult:
    back: list[Job]
    left_alone: list[Job]  # the user has since moved or deleted their mail
    stuck: list[Job]
    cancelled: int

    @classmethod
    def of(cls, jobs: list[Job], undoing: Undoing) -> Self:
        return cls(
            back=[job for job in jobs if job.state is State.FILED],
            left_alone=[job for job in jobs if job.state is State.GONE],
            stuck=[job for job in jobs if job.state not in (State.FILED, State.GONE)],
            cancelled=undoing.cancelled,
        )
