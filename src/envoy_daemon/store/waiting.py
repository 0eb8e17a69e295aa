"""The jobs whose mail waits for its time, in INBOX or snoozed, and what has been observed of it."""

import json
from collections.abc import Collection, Iterable
from typing import NamedTuple

from envoy_daemon.core.condition import NOW, ONCE_READ
from envoy_daemon.core.values import Mail, Ref, Stub
from envoy_daemon.store.database import EACH, Table, each
from envoy_daemon.store.job import Job, State, Timing, select
from envoy_daemon.store.kinds import FILINGS, Kind

# A parked move is followed too, so that it is reported only for as long as its mail is there.
# SQLite uses a partial index only if the query repeats its condition word for word.
_IN_INBOX = """state IN ('waiting', 'parked') AND kind IN ('new', 'backlog')
               AND condition NOT NULL AND folder NOT NULL"""
_WANTS_ANSWER = "answered_at IS NULL AND instr(condition, 'answered')"
_WATCHED = f"""jobs INDEXED BY jobs_watched WHERE {_IN_INBOX}
    AND (read_at NOT NULL OR answered_at NOT NULL OR flagged OR instr(condition, 'answered'))"""
_BY_UID = f"jobs INDEXED BY jobs_in_inbox WHERE {_IN_INBOX}"
_UNMOVED = "state IN ('queued', 'waiting', 'planned')"
_LATEST = 200  # of one party's mails, which a later one may settle
_SNOOZED = "state = 'waiting' AND kind = 'snooze'"
_BY_DUE = "jobs INDEXED BY jobs_due WHERE state = 'waiting' AND due NOT NULL"


class LastSeen(NamedTuple):
    """The UIDs of the mail that waits in INBOX, by what was last seen of it."""

    read: set[int]
    flagged: set[int]
    wants_answer: set[int]
    no_longer_unread: set[int]  # by the last scan, so it has been read or has left
    stale: set[int]  # under another UIDVALIDITY, and in none of the other sets


class Snoozed(NamedTuple):
    id: int
    created: float
    ref: Ref


class WaitingJobs(Table):
    def next_due(self, but: Collection[int]) -> float | None:
        sql = f"SELECT due FROM {_BY_DUE} AND id NOT IN {EACH} ORDER BY due LIMIT 1"
        due: float | None = self._db.value(sql, each(but))
        return due

    def due(self) -> list[Job]:
        return self._among(f"{_BY_DUE} AND due <= ?", self._clock.now())

    def latest(self, limit: int) -> list[Job]:
        """The oldest of them first. A negative limit is none."""
        return self._among("jobs WHERE state = 'waiting' ORDER BY id DESC LIMIT ?", limit)

    def _among(self, source: str, *parameters: object) -> list[Job]:
        return select(self._db, f"id IN (SELECT id FROM {source}) ORDER BY id", *parameters)

    def set_timing(self, timings: Iterable[tuple[Job, Timing]]) -> None:
        assignments = ", ".join(f"{name} = ?" for name in Timing().as_columns())
        self._db.run_many(
            f"UPDATE jobs SET {assignments} WHERE id = ?",
            ((*timing.as_columns().values(), job.id) for job, timing in timings),
        )

    def observe(self, jobs: Iterable[Job], **changes: float | None) -> None:
        """Such as `answered_at`."""
        self.set_timing(
            (job, Timing(job.condition, job.observed._replace(**changes)))  # type: ignore[arg-type]
            for job in jobs
        )

    # In INBOX

    def last_seen(self, uidvalidity: int) -> LastSeen:
        """It follows every change of INBOX, so SQLite gathers the sets, and no job is loaded."""
        watched = f"FROM {_WATCHED} AND uidvalidity = ?1"
        sources = (
            f"{watched} AND read_at NOT NULL",
            f"{watched} AND flagged",
            f"{watched} AND {_WANTS_ANSWER}",
            f"FROM {_BY_UID} AND uidvalidity = ?1 AND read_at IS NULL AND uid NOT IN unread",
            f"FROM {_BY_UID} AND uidvalidity != ?1",
        )
        sets = ", ".join(f"(SELECT json_group_array(uid) {source})" for source in sources)
        (row,) = self._db.rows(f"SELECT {sets}", uidvalidity)
        return LastSeen(*(set(json.loads(uids)) for uids in row))

    def at(self, uids: Collection[int]) -> list[Job]:
        """Under any UIDVALIDITY."""
        return self._among(f"{_BY_UID} AND uid IN {EACH}", each(uids)) if uids else []

    def wanting_answers(self) -> list[Job]:
        return self._among(f"{_WATCHED} AND {_WANTS_ANSWER}")

    def observed_in_the_future(self) -> list[Job]:
        return self._among(f"{_WATCHED} AND (read_at > ?1 OR answered_at > ?1)", self._clock.now())

    def note(self, found: Iterable[tuple[Job, Stub]]) -> None:
        now = self._clock.now()
        stubs = {job.id: stub for job, stub in found}
        self.set_timing((job, _timing_with(job, stubs[job.id], now)) for job in self._afresh(stubs))

    def note_marked_unread(self, jobs: Iterable[Job]) -> None:
        self.set_timing(
            (job, Timing((job.condition or NOW) & ONCE_READ, job.observed._replace(read_at=None)))
            for job in self._afresh([job.id for job in jobs])
        )

    def _afresh(self, ids: Collection[int]) -> list[Job]:
        """A later mail can settle a job while the server is being asked about it."""
        return select(self._db, f"id IN {EACH}", each(ids)) if ids else []

    # Settling

    def before(self, job: Job, mail: Mail, party: str, *, for_model: bool = False) -> list[Job]:
        """The unsettled mail that came earlier, from this party or in this mail's conversation.

        With `for_model`, only that which the model has decided or may be about to.
        """
        ids = "(SELECT value FROM json_each(?4))"
        return select(
            self._db,
            f"""id IN (
                SELECT * FROM (SELECT id FROM jobs INDEXED BY jobs_by_party WHERE party = ?1
                    AND {_UNMOVED} AND arrived <= ?2 ORDER BY arrived DESC LIMIT {_LATEST})
                UNION SELECT id FROM jobs WHERE fingerprint IN (
                    SELECT fingerprint FROM known_mail WHERE message_id IN {ids}
                    UNION SELECT fingerprint FROM replies WHERE answers IN {ids}))
                AND +{_UNMOVED} AND +kind IN (SELECT value FROM json_each(?5)) AND party NOT NULL
                AND (arrived, uid) < (?2, ?3) AND done_at IS NULL AND forgery = '' AND NOT forgotten
                AND (state = 'queued' OR instr(condition, 'done'))
                AND (NOT ?6 OR decided_by = 'llm' OR +waits_for = 'model'
                    OR (state = 'queued' AND decided_by = '' AND stranger))""",
            *(party, job.arrived, job.uid, each(mail.references), each(FILINGS), for_model),
        )

    def bring_forward(self, job: Job, mail: Mail, party: str) -> bool:
        """Give their turn to the strangers' mails that would be `before` it, were they read."""
        return not job.stranger and bool(
            self._db.run(
                f"""UPDATE jobs SET stranger = 0 WHERE state = 'queued' AND kind = '{Kind.NEW}'
                    AND waits_for = '' AND goes_last = 0 AND not_before = 0 AND stranger = 1
                    AND id < ?1 AND (substr(sender, -length(?2)) = ?2
                        OR message_id IN (SELECT value FROM json_each(?3)))""",
                *(job.id, party, each(mail.references)),
            )
        )

    def settle(self, ids: Collection[int], by: Job) -> None:
        condition = f"id IN {EACH} AND +{_UNMOVED} AND done_at IS NULL"
        for job in select(self._db, condition, each(ids)) if ids else ():
            self.observe([job], done_at=self._clock.now())
            self._db.run("UPDATE jobs SET settled_by = ? WHERE id = ?", by.id, job.id)

    # Snoozed

    def snooze_folders(self) -> list[str]:
        """It hops from each name to the next in the index, and so reads one job of each."""
        return self._db.column(
            f"""WITH RECURSIVE hop(name) AS (SELECT '' UNION ALL
                    SELECT (SELECT min(source) FROM jobs INDEXED BY jobs_snoozed
                        WHERE {_SNOOZED} AND source > name) FROM hop WHERE name NOT NULL)
                SELECT name FROM hop WHERE length(name)"""
        )

    def snoozed_in(self, folder: str, *states: State) -> list[Snoozed]:
        """A folder may hold thousands, and whole jobs take several times as long to load."""
        sql = f"""SELECT id, created, uidvalidity, uid FROM jobs
                  WHERE state IN {EACH} AND kind = 'snooze' AND source = ?"""
        rows = self._db.rows(sql, each(states), folder)
        return [Snoozed(key, created, Ref(folder, *place)) for key, created, *place in rows]

    def snoozed_among(self, message_ids: Iterable[str]) -> list[Job]:
        """The snoozed mail that has one of these ids, or whose conversation began with one."""
        ids = "(SELECT value FROM json_each(?1))"
        return self._among(
            f"""jobs INDEXED BY jobs_snoozed_by_id
                WHERE {_SNOOZED} AND message_id COLLATE NOCASE IN {ids}
                UNION SELECT id FROM jobs INDEXED BY jobs_snoozed_by_thread
                WHERE {_SNOOZED} AND thread COLLATE NOCASE IN {ids}
                UNION SELECT id FROM jobs INDEXED BY jobs_by_fingerprint
                WHERE {_SNOOZED} AND fingerprint IN (
                    SELECT fingerprint FROM known_mail WHERE message_id IN {ids})""",
            each(message_ids),
        )


def _timing_with(job: Job, stub: Stub, now: float) -> Timing:
    """Mail that is marked unread again waits to be read again."""
    condition, observed = job.condition or NOW, job.observed._replace(flagged=stub.flagged)
    if stub.seen == (job.read_at is None):
        observed = observed._replace(read_at=now if stub.seen else None)
        condition &= NOW if stub.seen else ONCE_READ
    if stub.answered and job.answered_at is None:
        observed = observed._replace(answered_at=now)
    return Timing(condition, observed)
