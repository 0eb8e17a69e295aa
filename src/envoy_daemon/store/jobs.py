"""Adding jobs, looking them up, and all that changes within a state."""

from collections.abc import Collection, Iterable, Sequence
from itertools import product

from envoy_daemon.core.batches import grouped
from envoy_daemon.core.condition import NOW, ONCE_READ
from envoy_daemon.core.domains import party_of
from envoy_daemon.core.secrets import masked_subject
from envoy_daemon.core.values import FolderStatus, Mail, Ref, Stub
from envoy_daemon.store.database import EACH, each
from envoy_daemon.store.job import (
    OPEN,
    UNDER_WAY,
    Decision,
    Job,
    State,
    Timing,
    Wait,
    select,
)
from envoy_daemon.store.kinds import EVERY_KIND, IN_SENT, ONWARD, Kind
from envoy_daemon.store.transitions import Step, Transitions


class Jobs(Transitions):
    def _update(self, jobs: Iterable[Job], assignments: str, *parameters: object) -> None:
        """Of these jobs, the ones that are still open."""
        if ids := [job.id for job in jobs]:
            self._db.run(
                f"""UPDATE jobs SET {assignments}, updated = ?
                    WHERE id IN {EACH} AND +state IN {EACH}""",
                *(*parameters, self._clock.now(), each(ids), each(OPEN)),
            )

    # Finding jobs

    def by_id(self, ids: Iterable[int]) -> list[Job]:
        return select(self._db, f"id IN {EACH} ORDER BY id", each(ids))

    def in_state(self, *states: State, kinds: Collection[Kind] = EVERY_KIND) -> list[Job]:
        condition = f"state IN {EACH} AND kind IN {EACH} ORDER BY id"
        return select(self._db, condition, each(states), each(kinds))

    def count(self, *states: State, kinds: Collection[Kind] = EVERY_KIND) -> int:
        sql = f"SELECT count(*) FROM jobs WHERE state IN {EACH} AND kind IN {EACH}"
        return int(self._db.value(sql, each(states), each(kinds)))

    def of_mail_in(self, folder: str, kind: Kind, *states: State) -> list[Job]:
        condition = f"state IN {EACH} AND kind = ? AND source = ? ORDER BY id"
        return select(self._db, condition, each(states), kind, folder)

    def last_id(self) -> int:
        return int(self._db.value("SELECT max(id) FROM jobs") or 0)

    def planned_places(self, kind: Kind) -> set[Ref]:
        sql = "SELECT source, uidvalidity, uid FROM jobs WHERE state = 'planned' AND kind = ?"
        return {Ref(*row) for row in self._db.rows(sql, kind)}

    def following(self, jobs: Iterable[Job]) -> list[Job]:
        return select(self._db, f"follows IN {EACH} ORDER BY id", each(job.id for job in jobs))

    def onward_from(self, filed: Job) -> list[Job]:
        """The moves by which Envoy has since taken the mail further, in their order."""
        chain = [filed]
        for job in reversed(self.about([filed.fingerprint]).get(filed.fingerprint, [])):
            is_made = job.state is State.FILED or job.state in OPEN
            if job.kind in ONWARD and is_made and job.ref == chain[-1].filed_at:
                chain.append(job)
        return chain[1:]

    def about(self, fingerprints: Iterable[str]) -> dict[str, list[Job]]:
        """Each mail's jobs, newest first."""
        condition = f"fingerprint IN {EACH} AND +kind NOT IN {EACH} ORDER BY id DESC"
        jobs = select(self._db, condition, each(fingerprints), each(IN_SENT))
        return grouped(jobs, lambda job: job.fingerprint)

    def any_under_way(self, kinds: Collection[Kind], states: Collection[State] = UNDER_WAY) -> bool:
        """Whether any such job is open, other than those that a failure has put off."""
        sql = f"""SELECT 1 FROM jobs WHERE state IN {EACH} AND kind IN {EACH} AND +not_before <= ?
                  LIMIT 1"""
        return bool(self._db.value(sql, each(states), each(kinds), self._clock.now()))

    def waiting_for(self, wait: Wait, kind: Kind, limit: int = -1) -> list[Job]:
        condition = "state = 'queued' AND kind = ? AND waits_for = ? LIMIT ?"
        return select(self._db, condition, kind, wait, limit)

    def count_waiting_for(self, wait: Wait, kind: Kind) -> int:
        sql = "SELECT count(*) FROM jobs WHERE state = 'queued' AND kind = ? AND waits_for = ?"
        return int(self._db.value(sql, kind, wait))

    def any_held_by(self, scope: str) -> bool:
        sql = "SELECT 1 FROM jobs WHERE held_by != '' AND held_by = ? LIMIT 1"
        return bool(self._db.value(sql, scope))

    def next_retry(self) -> float | None:
        sql = "SELECT min(not_before) FROM jobs WHERE not_before > 0 AND not_before > ?"
        due: float | None = self._db.value(sql, self._clock.now())
        return due

    def intended_folders(self, *, dry_run: bool) -> set[str]:
        """Where decided mail is bound, whether or not those folders exist yet."""
        planners = (Kind.BACKLOG, Kind.NEW) if dry_run else (Kind.BACKLOG,)
        bound = [
            *product((State.WAITING, State.DECIDED, State.MOVING), Kind),
            *product([State.PLANNED], planners),
        ]
        # It hops from each name to the next in the index, and so reads one job for each folder.
        sql = """WITH RECURSIVE hop(state, kind, name) AS (
                     SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]'), ''
                     FROM json_each(?) UNION ALL
                     SELECT state, kind, (SELECT min(folder) FROM jobs INDEXED BY jobs_bound
                         WHERE jobs.state IN ('waiting', 'decided', 'moving', 'planned')
                         AND jobs.state = hop.state AND jobs.kind = hop.kind AND folder > name)
                     FROM hop WHERE name NOT NULL)
                 SELECT name FROM hop WHERE length(name)"""
        return set(self._db.column(sql, each(bound)))

    def kept_early(self) -> list[Job]:
        return select(self._db, "state = 'kept' AND early AND kind = 'new'")

    # Queueing

    def add(self, stub: Stub, kind: Kind, state: State = State.QUEUED, **columns: object) -> int:
        """Returns the new job's id."""
        now, ref = self._clock.now(), stub.ref
        columns |= {"kind": kind, "state": state, "created": now, "updated": now}
        columns |= {"source": ref.folder, "uidvalidity": ref.uidvalidity, "uid": ref.uid}
        columns |= {name: getattr(stub, name) for name in ("fingerprint", "message_id", "arrived")}
        sql = f"INSERT INTO jobs ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        return self._db.insert(sql, *columns.values())

    def add_decided(self, mail: Mail, kind: Kind, state: State, **columns: object) -> int:
        """A job whose `folder` is given, so that there is nothing to decide."""
        described = {"sender": mail.sender, "subject": masked_subject(mail)}
        decided = {"decided": self._clock.now(), "decided_by": kind}
        return self.add(mail.stub, kind, state, **described | decided | columns)

    def add_undo(self, filed: Job, *, afresh: bool = False) -> int:
        """The job that takes `filed` back: a new one, unless one is under way.

        One that starts `afresh` is no correction, and pins nothing.
        """
        now = self._clock.now()
        last = [filed, *(later for later in self.onward_from(filed) if later.filed_at)][-1]
        self._db.run(
            f"""INSERT INTO jobs (kind, state, created, updated, source, uidvalidity, uid,
                fingerprint, message_id, arrived, sender, subject, folder, decided_by, undoes,
                voids_up_to)
                SELECT 'undo', 'decided', ?, ?, folder, target_uidvalidity,
                coalesce(target_uid, 0), fingerprint, message_id, arrived, sender, subject, ?,
                'user', ?, iif(?, coalesce((SELECT max(id) FROM sightings), 0), NULL)
                FROM jobs AS last WHERE id = ? AND NOT EXISTS (SELECT 1 FROM jobs
                WHERE fingerprint = last.fingerprint AND undoes = ? AND +state IN {EACH})""",
            *(now, now, filed.source, filed.id, afresh, last.id, filed.id, each(OPEN)),
        )
        sql = "SELECT max(id) FROM jobs WHERE fingerprint = ? AND undoes = ?"
        return int(self._db.value(sql, filed.fingerprint, filed.id))

    def replan(self, *, timed: bool) -> None:
        """Queue afresh the mail that a dry run planned. Unless `timed`, only the unread."""
        now = self._clock.now()
        self._db.run(
            """INSERT INTO jobs (kind, state, created, updated, source, uidvalidity, uid,
               fingerprint, message_id, arrived, sender, stranger, condition)
               SELECT kind, 'queued', ?, ?, source, uidvalidity, uid, fingerprint, message_id,
               arrived, sender, stranger, iif(?, iif(instr(condition, 'read') AND NOT EXISTS (
                   SELECT 1 FROM json_each(condition) AS way
                   WHERE way.type = 'array' AND NOT instr(way.value, 'read')), ?, ?), NULL)
               FROM jobs AS plan WHERE state = 'planned' AND kind = 'new'
               AND (uid IN unread OR (? AND condition NOT NULL))
               AND NOT EXISTS (SELECT 1 FROM jobs WHERE fingerprint = plan.fingerprint
                   AND uid = plan.uid AND id > plan.id
                   AND (kind = 'new' OR state != 'planned')) ORDER BY id""",
            *(now, now, timed, ONCE_READ.as_text(), NOW.as_text(), timed),
        )

    def put_strangers_last(self, jobs: Iterable[Job]) -> None:
        """Senders with precedent go first, so a flood of strangers cannot use up the budget."""
        self._update(
            jobs,
            """stranger = NOT EXISTS (SELECT 1 FROM sightings
               WHERE sightings.sender = jobs.sender AND teaches IS NOT NULL)""",
        )

    def put_last(self, jobs: Iterable[Job]) -> None:
        self._update(jobs, "goes_last = 1")

    # Waiting

    def put_off(self, jobs: Iterable[Job], seconds: float, remark: str, held_by: str = "") -> None:
        until = self._clock.now() + seconds
        assignments = "goes_last = 1, not_before = ?, remark = ?, held_by = ?"
        self._update(jobs, assignments, until, remark, held_by)

    def hasten(self) -> None:
        """End every back-off. Such jobs still come after the others."""
        self._db.run("UPDATE jobs SET not_before = 0 WHERE not_before > 0")

    def release(self, scope: str, only: Iterable[Job] | None = None) -> None:
        """That trouble is over, for all the jobs that it holds or for some."""
        jobs = select(self._db, "held_by != ''") if only is None else only
        held = (job for job in jobs if job.held_by == scope)
        self._update(held, "held_by = '', remark = '', not_before = 0")

    def wait_for(self, jobs: Iterable[Job], wait: Wait) -> None:
        self._update(jobs, "waits_for = iif(waits_for = 'user', 'user', ?)", wait)

    def hold_for_pause(self, jobs: Iterable[Job]) -> None:
        """No trouble holds them any longer, so none outlasts its cause for want of a try."""
        self._update(jobs, "waits_for = 'pause', held_by = '', remark = '', not_before = 0")

    def stop_waiting(self, wait: Wait) -> None:
        waiting = f"state IN {EACH} AND kind IN {EACH} AND waits_for = ?"
        parameters = each(OPEN), each(Kind), wait
        if self._db.value(f"SELECT 1 FROM jobs WHERE {waiting} LIMIT 1", *parameters):
            self._db.run(f"UPDATE jobs SET waits_for = '' WHERE {waiting}", *parameters)

    # Deciding

    def give_reason(self, jobs: Iterable[Job], reason: str) -> None:
        self._update(jobs, "reason = ?", reason)

    def mark_forged(self, job: Job, reason: str) -> None:
        self._update([job], "forgery = ?", reason)

    def describe(self, read: Iterable[tuple[Job, Mail]]) -> None:
        self._db.run_many(
            """UPDATE jobs SET sender = ?, subject = ?, party = ?, event = ?, event_sequence = ?
               WHERE id = ?""",
            (
                (mail.sender, masked_subject(mail), party_of(mail), *_event(mail), job.id)
                for job, mail in read
            ),
        )

    def decide(self, step: Step, decided: Iterable[tuple[Job, Decision, Timing]]) -> None:
        now = {"decided": self._clock.now()}
        columns = {
            job: now | decision.as_columns() | timing.as_columns()
            for job, decision, timing in decided
        }
        self.take_each(step, columns)

    # Moving

    def intend(self, jobs: Sequence[Job], target: FolderStatus) -> list[Job]:
        """Returns the jobs whose mail may now be moved."""
        with self._db.transaction(durable=True):
            return self.take(
                Step.BEGIN_MOVE,
                jobs,
                target_uidvalidity=target.uidvalidity,
                target_uidnext=target.uidnext,
            )

    def cancel_move(self, jobs: Iterable[Job]) -> None:
        """Their command may have been sent, so the mover sees how far they got."""
        self._update(jobs, "cancelled = 1")

    def found_at(self, job: Job, stub: Stub) -> None:
        """The mail is still to be dealt with, under another UID."""
        self._db.run(
            "UPDATE jobs SET source = ?, uidvalidity = ?, uid = ?, arrived = ? WHERE id = ?",
            *(*_place(stub.ref), stub.arrived, job.id),
        )

    def lie_at(self, places: Iterable[tuple[Job, Ref]]) -> None:
        self._db.run_many(
            "UPDATE jobs SET folder = ?, target_uidvalidity = ?, target_uid = ? WHERE id = ?",
            ((*_place(ref), job.id) for job, ref in places),
        )

    def correct(self, job: Job, folder: str | None) -> None:
        self._db.run("UPDATE jobs SET corrected_to = ? WHERE id = ?", folder, job.id)

    def follow_rename(self, old: str, new: str) -> None:
        for column in ("source", "folder", "corrected_to", "then_to"):
            self._db.run(f"UPDATE jobs SET {column} = ? WHERE {column} = ?", new, old)


def _event(mail: Mail) -> tuple[str | None, int | None]:
    return (mail.invitation.event, mail.invitation.sequence) if mail.invitation else (None, None)


def _place(ref: Ref) -> tuple[str, int, int]:
    return ref.folder, ref.uidvalidity, ref.uid
