"""Which jobs are the next to be decided or moved."""

from collections.abc import Collection, Iterable

from envoy_daemon.store.database import EACH, Table, each
from envoy_daemon.store.job import Job, State, Wait, select
from envoy_daemon.store.kinds import Kind

# If a job was last changed in the future, the clock has been set back, and its back-off is void.
_DUE = "(+not_before <= ? OR updated > ?)"
# A mail is in one move at a time, or an interrupted one could leave it with two copies.
_FREE = """(state = 'moving' OR NOT EXISTS (
    SELECT 1 FROM jobs AS other WHERE other.fingerprint = jobs.fingerprint
    AND +other.state = 'moving' AND other.source = jobs.source AND other.uid = jobs.uid))"""


class NextJobs(Table):
    def kinds_in(self, state: State, kinds: Collection[Kind]) -> list[Kind]:
        """Those that have a job in this state. An idle account then needs no further query."""
        sql = f"""SELECT value FROM json_each(?)
                  WHERE EXISTS (SELECT 1 FROM jobs WHERE state = '{state}' AND kind = value)"""
        found = self._db.column(sql, each(kinds))
        return [kind for kind in Kind if kind in found]

    def to_decide(self, waits: Collection[Wait], kinds: Collection[Kind], limit: int) -> list[Job]:
        """Due jobs: new mail before backlog, known senders first, and what has failed last."""
        found: list[Job] = []
        for kind in (kind for kind in Kind if kind in kinds):
            due = (job for wait in waits for job in self._due(State.QUEUED, kind, wait, limit))
            found += sorted(due, key=lambda job: (*_turn(job), job.stranger, job.id))
            if len(found) >= limit:
                break
        return found[:limit]

    def to_move(self, kinds: Collection[Kind], limit: int) -> list[Job]:
        """Due jobs: interrupted ones first, new mail before backlog, and what has failed last."""
        found: list[Job] = []
        for state in (State.MOVING, State.DECIDED):
            for kind in self.kinds_in(state, kinds):
                found += self._due(state, kind, Wait.NOTHING, limit)
        return sorted(found, key=_turn)[:limit]

    def _due(self, state: State, kind: Kind, wait: Wait, limit: int) -> list[Job]:
        now = self._clock.now()
        # With the state as a parameter, SQLite would compile the query anew at each call, to see
        # whether a partial index applies.
        return select(
            self._db,
            f"""state = '{state}' AND kind = ? AND waits_for = ? AND {_DUE}
                AND (state = 'queued' OR {_FREE})
                ORDER BY goes_last, not_before, stranger, id LIMIT ?""",
            *(kind, wait, now, now, limit),
        )

    def still_to_move(self, jobs: Iterable[Job]) -> list[Job]:
        """Those of the jobs that may still be moved, read afresh."""
        condition = f"id IN {EACH} AND +state IN ('moving', 'decided') AND {_FREE} ORDER BY id"
        return select(self._db, condition, each(job.id for job in jobs))


def _turn(job: Job) -> tuple[bool, float]:
    return job.goes_last, job.not_before
