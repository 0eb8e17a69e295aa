"""The jobs whose mail waits in INBOX for its time, and what the user has done with that mail."""

import json
from collections.abc import Collection, Iterable
from typing import NamedTuple

from envoy_daemon.core.ports import Clock
from envoy_daemon.core.values import Stub
from envoy_daemon.store.database import EACH, Database, each
from envoy_daemon.store.job import Job
from envoy_daemon.store.jobs import select

_WAITING = "jobs INDEXED BY jobs_due WHERE state = 'waiting' AND kind != 'snooze'"


class LastSeen(NamedTuple):
    """The UIDs of the waiting mail, by what was last seen of it."""

    read: set[int]
    flagged: set[int]
    wants_answer: set[int]
    no_longer_unread: set[int]  # by the last scan, so it has been read or has left
    stale: set[int]  # under another UIDVALIDITY, and in none of the other sets


class Waiting:
    def __init__(self, db: Database, clock: Clock) -> None:
        self._db = db
        self._clock = clock

    def last_seen(self, uidvalidity: int) -> LastSeen:
        """It follows every change of INBOX, so SQLite gathers the sets, and no job is loaded."""
        conditions = (
            "uidvalidity = ?1 AND read_at NOT NULL",
            "uidvalidity = ?1 AND flagged",
            "uidvalidity = ?1 AND until_answered AND answered_at IS NULL",
            "uidvalidity = ?1 AND read_at IS NULL AND uid NOT IN unread",
            "uidvalidity != ?1",
        )
        sets = ", ".join(f"json_group_array(uid) FILTER (WHERE {it})" for it in conditions)
        (row,) = self._db.rows(f"SELECT {sets} FROM {_WAITING}", uidvalidity)
        return LastSeen(*(set(json.loads(it)) for it in row))

    def at(self, uids: Collection[int]) -> list[Job]:
        """Under any UIDVALIDITY."""
        condition = f"id IN (SELECT id FROM {_WAITING} AND uid IN {EACH}) ORDER BY id"
        return select(self._db, condition, each(uids)) if uids else []

    def next_due(self, after: float) -> float | None:
        due: float | None = self._db.value(f"SELECT min(due) FROM {_WAITING} AND due > ?", after)
        return due

    def due(self) -> list[Job]:
        condition = f"id IN (SELECT id FROM {_WAITING} AND due <= ?) ORDER BY id"
        return select(self._db, condition, self._clock.now())

    def note(self, found: Iterable[tuple[Job, Stub]]) -> None:
        """Mail that is marked unread again waits to be read again."""
        now = self._clock.now()
        self._db.run_many(
            """UPDATE jobs SET flagged = ?1,
               until_read = until_read OR (read_at NOT NULL AND NOT ?2),
               read_at = iif(?2, coalesce(read_at, ?4), NULL),
               answered_at = coalesce(answered_at, iif(?3, ?4, NULL)) WHERE id = ?5""",
            ((it.flagged, it.seen, it.answered, now, job.id) for job, it in found),
        )

    def note_marked_unread(self, jobs: Iterable[Job]) -> None:
        if ids := [job.id for job in jobs]:
            sql = f"UPDATE jobs SET until_read = 1, read_at = NULL WHERE id IN {EACH}"
            self._db.run(sql, each(ids))

    def note_answers(self, jobs: Iterable[Job]) -> None:
        if ids := [job.id for job in jobs]:
            sql = f"UPDATE jobs SET answered_at = ? WHERE id IN {EACH}"
            self._db.run(sql, self._clock.now(), each(ids))

    def follow_clock(self) -> None:
        """If the clock was ahead when mail was read, its grace would last until that wrong day."""
        self._db.run(
            """UPDATE jobs SET read_at = min(read_at, ?1), answered_at = min(answered_at, ?1)
               WHERE state = 'waiting' AND (read_at > ?1 OR answered_at > ?1)""",
            self._clock.now(),
        )

    def follow_settings(self, *, timed: bool, never_unread: bool, grace: float) -> None:
        """The config may have changed since the jobs were made."""
        self._db.run(
            """UPDATE jobs SET timed = ?1, grace = ?3, until_read = until_read OR ?2
               WHERE state IN ('queued', 'waiting', 'decided', 'moving') AND kind = 'new'
               AND (timed != ?1 OR (timed AND grace != ?3) OR until_read < ?2)
               AND folder IS NOT 'INBOX'""",
            *(timed, never_unread, grace),
        )
