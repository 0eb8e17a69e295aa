"""Every change of a job's state. No other module writes `jobs.state` of an existing job."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, unique
from functools import partial

from envoy_daemon.core.ports import Clock
from envoy_daemon.store.database import EACH, Database, each
from envoy_daemon.store.job import OPEN, Job, State, select


@unique
class Step(Enum):
    """The states that a step leads from, and the one that it leads to.

    From any other state it does nothing, so a command and the daemon cannot overwrite each other.
    """

    DECIDE = (State.QUEUED,), State.DECIDED
    WAIT = (State.QUEUED, State.DECIDED, State.MOVING, State.PLANNED), State.WAITING
    CHECK_AGAIN = (State.WAITING,), State.QUEUED  # it stands, unless a correction now forbids it
    RELEASE = (State.WAITING,), State.DECIDED  # for a backlog's mail, and snoozed mail
    KEEP = (State.QUEUED, State.DECIDED), State.KEPT
    PLAN = (State.QUEUED,), State.PLANNED
    AMEND = (State.PLANNED,), State.PLANNED  # by `backlog --edit`
    DROP = (State.QUEUED, State.PLANNED, State.KEPT), State.SKIPPED  # by `backlog --replan`
    APPLY = (State.PLANNED,), State.DECIDED
    BEGIN_MOVE = (State.DECIDED, State.MOVING), State.MOVING  # just before MOVE or COPY is sent
    FILE = (State.MOVING,), State.FILED  # the copy has been seen
    UNDO = (State.FILED,), State.UNDONE
    # As when its folder is gone, or it was kept before the first survey ended.
    DECIDE_AGAIN = (State.DECIDED, State.MOVING, State.KEPT), State.QUEUED
    SKIP = (State.QUEUED, State.DECIDED, State.MOVING), State.SKIPPED  # the user dealt with it
    CANCEL = (  # as by `undo`, or a change of `when`
        (State.QUEUED, State.WAITING, State.DECIDED, State.PLANNED, State.PARKED),
        State.SKIPPED,
    )
    LOSE = (*OPEN, State.PLANNED, State.PARKED), State.GONE  # the mail has left its place
    FIND_UNDECIDED = (State.GONE,), State.QUEUED  # these three: it is back, as after a restore
    FIND_WAITING = (State.GONE,), State.WAITING
    FIND_DECIDED = (State.GONE,), State.DECIDED
    PARK = (State.QUEUED, State.DECIDED, State.MOVING), State.PARKED

    def __init__(self, sources: tuple[State, ...], target: State) -> None:
        self.sources = sources
        self.target = target


@dataclass(frozen=True, slots=True)
class Change:
    step: Step
    jobs: list[Job]
    is_decision: bool  # the step has stored one
    undecided: set[int]  # the ids of the jobs that had none before


class Transitions:
    def __init__(self, db: Database, clock: Clock) -> None:
        self._db = db
        self._clock = clock
        # Each is told of a step and its jobs, within the step's transaction.
        self.listeners: list[Callable[[Step, list[Job]], None]] = []
        # Each is told once that transaction is committed, and must not wait for anything.
        self.observers: list[Callable[[Change], None]] = []

    def take(
        self, step: Step, jobs: Iterable[Job], remark: str = "", **columns: object
    ) -> list[Job]:
        """Returns the jobs that took the step, as they are now.

        The others had left its states meanwhile, as when another process cancelled them.
        """
        return self.take_each(step, dict.fromkeys(jobs, columns), remark)

    def take_each(
        self, step: Step, jobs: Mapping[Job, Mapping[str, object]], remark: str = ""
    ) -> list[Job]:
        """Like `take`, but each job has values of its own for the same columns."""
        if not jobs:
            return []
        own = next(iter(jobs.values()))
        shared = {"state": step.target, "remark": remark, "updated": self._clock.now()}
        if step is not Step.BEGIN_MOVE:  # that is only another try, so the trouble may last
            shared |= {"not_before": 0, "goes_last": False, "waits_for": "", "held_by": ""}
        assignments = ", ".join(f"{name} = ?" for name in (*own, *shared))
        with self._db.transaction():
            sql = f"SELECT id FROM jobs WHERE id IN {EACH} AND +state IN {EACH}"
            taking = set(self._db.column(sql, each(job.id for job in jobs), each(step.sources)))
            self._db.run_many(
                f"UPDATE jobs SET {assignments} WHERE id = ?",
                (
                    (*jobs[job].values(), *shared.values(), job.id)
                    for job in jobs
                    if job.id in taking
                ),
            )
            moved_on = select(self._db, f"id IN {EACH} ORDER BY id", each(taking))
            for listener in self.listeners:
                listener(step, moved_on)
            undecided = {job.id for job in jobs if not job.decided}
            change = Change(step, moved_on, "decided" in own, undecided)
            for observer in self.observers:
                self._db.after_commit(partial(observer, change))
        return moved_on
