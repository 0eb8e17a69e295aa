"""Mail as it was seen in the folders. This is what precedent is made of."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import Self

from envoy_daemon.core.values import INBOX, Mail, Ref, Stub
from envoy_daemon.store.database import EACH, Database, each

REMEMBER_LEFT_DAYS = 30


@dataclass(frozen=True, slots=True)
class Sighting:
    id: int
    ref: Ref
    fingerprint: str
    arrived: float
    seen: bool
    present: bool  # False once the mail has left that place
    fetched: bool  # False while only its place is known
    learnable: bool
    forgotten: bool = False  # by `envoyd forget`
    left_at: float = 0.0  # when Envoy noticed that


@dataclass(frozen=True, slots=True)
class Lesson:
    teaches: str
    counts_from: float = 0.0
    corrected_from: str | None = None
    left_read: bool = False


@dataclass(frozen=True, slots=True)
class Caption:
    """How an example is shown, and what decides whether it may be."""

    ref: Ref
    fingerprint: str
    sender: str
    subject: str
    addresses: list[str]
    thread: list[str]  # its Message-ID, and those that it refers to
    arrived: float

    @classmethod
    def of(cls, mail: Mail) -> Self:
        stub, thread = mail.stub, _thread_of(mail).split()
        shown = mail.sender, mail.subject, [*mail.addresses]
        return cls(stub.ref, stub.fingerprint, *shown, thread, stub.arrived)


def _thread_of(mail: Mail) -> str:
    return " ".join([mail.stub.message_id, *mail.references])


def _place_of(stub: Stub) -> tuple[object, ...]:
    ref = stub.ref
    return ref.folder, ref.uidvalidity, ref.uid, stub.fingerprint, stub.arrived, stub.seen


def _content_of(mail: Mail) -> tuple[str, ...]:
    return mail.sender, mail.subject, "\n".join(set(mail.addresses)), _thread_of(mail)


class Sightings:
    def __init__(self, db: Database) -> None:
        self._db = db
        # The ids whose lesson has changed, collected while a learner is in memory.
        self.changed: set[int] | None = None

    def _select(self, condition: str, *parameters: object) -> list[Sighting]:
        rows = self._db.rows(
            f"""SELECT id, folder, uidvalidity, uid, fingerprint, arrived, seen, left IS NULL,
                features IS NOT NULL, coalesce(length(features), 0) > 0, forgotten,
                coalesce(left, 0) FROM sightings WHERE {condition}""",
            *parameters,
        )
        return [Sighting(row[0], Ref(*row[1:4]), *row[4:]) for row in rows]

    def _update(self, ids: list[int], assignments: str, *parameters: object) -> None:
        if ids:
            sql = f"UPDATE sightings SET {assignments} WHERE id IN {EACH}"
            self._db.run(sql, *parameters, each(ids))
            self._note(ids)

    def _note(self, ids: Iterable[int]) -> None:
        if self.changed is not None:
            self.changed.update(ids)

    # What lies where

    def in_folder(self, folder: str) -> list[Sighting]:
        return self._select("folder = ? AND left IS NULL", folder)

    def last_in(self, folder: str, vanished: float) -> list[Sighting]:
        """What lay in a folder when it vanished."""
        return self._select("folder = ? AND left >= ?", folder, vanished)

    def of(self, fingerprints: Iterable[str]) -> dict[str, list[Sighting]]:
        """Each mail's sightings, newest first."""
        found: dict[str, list[Sighting]] = {}
        for sighting in self._select(f"fingerprint IN {EACH} ORDER BY id DESC", each(fingerprints)):
            found.setdefault(sighting.fingerprint, []).append(sighting)
        return found

    def newest(self, limit: int) -> list[Sighting]:
        return self._select("left IS NULL ORDER BY id DESC LIMIT ?", limit)

    def last_id(self) -> int:
        return int(self._db.value("SELECT max(id) FROM sightings") or 0)

    def count_from_inbox(self, after_id: int) -> int:
        """The mails that have since been seen in other folders, and once lay in INBOX."""
        sql = """SELECT count(DISTINCT fingerprint) FROM sightings AS s
                 WHERE id > ?1 AND +folder != ?2
                 AND +folder NOT IN (SELECT name FROM folders WHERE role = 'all') AND (
                     EXISTS (SELECT 1 FROM jobs WHERE fingerprint = s.fingerprint) OR EXISTS (
                     SELECT 1 FROM sightings WHERE fingerprint = s.fingerprint AND +folder = ?2))"""
        return int(self._db.value(sql, after_id, INBOX))

    def unfetched_and_only_in(self, folders: Collection[str]) -> list[Ref]:
        """Newest first. Unread mail in INBOX has a job in place of a sighting."""
        sql = f"""SELECT folder, uidvalidity, uid FROM sightings AS here
                  WHERE folder IN {EACH} AND +left IS NULL AND features IS NULL AND NOT EXISTS (
                      SELECT 1 FROM sightings WHERE fingerprint = here.fingerprint
                      AND +left IS NULL AND +folder NOT IN {EACH}) AND NOT EXISTS (
                      SELECT 1 FROM jobs WHERE fingerprint = here.fingerprint
                      AND +source = ? AND +uid IN unread) ORDER BY uid DESC"""
        return [Ref(*row) for row in self._db.rows(sql, each(folders), each(folders), INBOX)]

    def folders_of_sender(self, sender: str) -> list[str]:
        """The one with the latest mail comes first."""
        sql = """SELECT teaches FROM sightings WHERE sender = ? AND teaches IS NOT NULL
                 GROUP BY teaches ORDER BY max(id) DESC"""
        return self._db.column(sql, sender)

    def last_arrival(self, folder: str) -> float | None:
        """Among the last few mails to be put there, so that a large folder costs no more."""
        sql = """SELECT arrived FROM sightings WHERE folder = ? AND left IS NULL
                 ORDER BY uidvalidity DESC, uid DESC LIMIT 20"""
        arrivals: list[float] = self._db.column(sql, folder)
        return max(arrivals, default=None)

    def count_since(self, folder: str, moment: float) -> int:
        sql = "SELECT count(*) FROM sightings WHERE folder = ? AND +left IS NULL AND arrived >= ?"
        return int(self._db.value(sql, folder, moment))

    def newest_in(self, folder: str, limit: int) -> list[int]:
        sql = """SELECT id FROM sightings WHERE folder = ? AND +teaches NOT NULL
                 ORDER BY arrived DESC, id DESC LIMIT ?"""
        return self._db.column(sql, folder, limit)

    def of_main_senders(self, folder: str, limit: int) -> list[int]:
        """One mail from each of those who have the most there."""
        sql = """SELECT max(id) FROM sightings WHERE folder = ? AND +teaches NOT NULL
                 GROUP BY +sender ORDER BY count(*) DESC, 1 DESC LIMIT ?"""
        return self._db.column(sql, folder, limit)

    def in_conversation(self, mail: Mail, folders: Iterable[str]) -> list[int]:
        """Mail in these folders that is, or refers to, the start of the thread or this parent."""
        if not mail.references:
            return []
        sql = f"""SELECT id FROM sightings WHERE folder IN {EACH} AND +left IS NULL
                  AND (instr(thread, ?) OR instr(thread, ?)) ORDER BY +arrived DESC LIMIT 20"""
        return self._db.column(sql, each(folders), mail.references[0], mail.references[-1])

    def locate(self, stubs: Iterable[Stub]) -> None:
        """Record only where these lie; the survey fetches the rest if it comes to matter."""
        self._db.run_many(
            """INSERT INTO sightings (folder, uidvalidity, uid, fingerprint, arrived, seen)
               VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (folder, uidvalidity, uid)
               DO UPDATE SET settled = 0, left = NULL,
               features = iif(left IS NULL, features, NULL)""",
            map(_place_of, stubs),
        )

    def carry_over(self, places: Mapping[Ref, Ref]) -> None:
        """What was known of each mail at its old place holds at the new one, where it is located.

        Mail that the survey had left out is left out there too, or all of it would be downloaded.
        """
        at = "folder = ? AND uidvalidity = ? AND uid = ?"
        known = "seen, sender, subject, addresses, thread, features, forgotten"
        self._db.run_many(
            f"""UPDATE sightings SET ({known}, settled) = (
                SELECT {known}, 0 FROM sightings WHERE {at}
                UNION ALL SELECT 1, '', '', '', '', x'', 0, 1 LIMIT 1) WHERE {at}""",
            ((*astuple(old), *astuple(new)) for old, new in places.items()),
        )

    def add(self, mails: Iterable[tuple[Mail, bytes]]) -> None:
        self._add((mail.stub, (*_content_of(mail), features)) for mail, features in mails)

    def add_known(self, stubs: Sequence[Stub]) -> list[Stub]:
        """Add the mails that have been read in another place, and return the others."""
        rows = self._db.rows(
            f"""SELECT fingerprint, sender, subject, addresses, thread, CAST(features AS BLOB)
                FROM sightings WHERE fingerprint IN {EACH} AND length(features)""",
            each(stub.fingerprint for stub in stubs if stub.headers.strip()),
        )
        known = {fingerprint: content for fingerprint, *content in rows}
        if known:
            self._add(
                (stub, known[stub.fingerprint]) for stub in stubs if stub.fingerprint in known
            )
        return [stub for stub in stubs if stub.fingerprint not in known]

    def _add(self, mails: Iterable[tuple[Stub, Sequence[object]]]) -> None:
        self._db.run_many(
            """INSERT INTO sightings (folder, uidvalidity, uid, fingerprint, arrived, seen, sender,
               subject, addresses, thread, features) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
               ON CONFLICT (folder, uidvalidity, uid)
               DO UPDATE SET left = NULL, settled = 0, seen = excluded.seen,
               fingerprint = excluded.fingerprint, arrived = excluded.arrived,
               sender = excluded.sender, subject = excluded.subject,
               addresses = excluded.addresses, thread = excluded.thread,
               features = excluded.features""",
            ((*_place_of(stub), *content) for stub, content in mails),
        )

    def toggle_seen(self, sightings: Iterable[Sighting]) -> None:
        self._update([sighting.id for sighting in sightings], "seen = NOT seen, settled = 0")

    def leave(self, sightings: Iterable[Sighting], now: float) -> None:
        """The features stay, so that the mail is not downloaded again in its new place."""
        assignments = "left = ?, settled = 0, teaches = NULL"
        self._update([sighting.id for sighting in sightings], assignments, now)

    def drop(self, sightings: Iterable[Sighting]) -> None:
        if ids := [sighting.id for sighting in sightings]:
            self._db.run(f"DELETE FROM sightings WHERE id IN {EACH}", each(ids))
            self._note(ids)

    def drop_features(self) -> None:
        self._db.run("UPDATE sightings SET features = NULL WHERE left IS NOT NULL")
        self._db.run("DELETE FROM sightings WHERE features IS NOT NULL")

    def forget_all(self) -> None:
        self._db.run("DELETE FROM sightings")
        self.changed = None

    def prune(self, now: float) -> None:
        self._db.run("DELETE FROM sightings WHERE left < ?", now - REMEMBER_LEFT_DAYS * 86400)

    # What it teaches

    def unsettled(self, limit: int) -> list[str]:
        """Fingerprints of mail that has come, gone or changed since its lesson was drawn."""
        sql = "SELECT DISTINCT fingerprint FROM sightings WHERE NOT settled LIMIT ?"
        return self._db.column(sql, limit)

    def unsettle(self, fingerprints: Iterable[str]) -> None:
        sql = f"UPDATE sightings SET settled = 0 WHERE fingerprint IN {EACH}"
        self._db.run(sql, each(fingerprints))

    def follow_rename(self, old: str, new: str) -> None:
        ids = self._db.column(
            "SELECT id FROM sightings WHERE folder = ? OR ? IN (teaches, corrected_from)", new, old
        )
        self._update(ids, "settled = 0")

    def settle(self, lessons: dict[int, Lesson | None]) -> None:
        self._db.run_many(
            """UPDATE sightings SET settled = 1, teaches = ?, counts_from = ?, corrected_from = ?,
               left_read = ? WHERE id = ?""",
            (
                (lesson.teaches, lesson.counts_from, lesson.corrected_from, lesson.left_read, key)
                if lesson
                else (None, None, None, False, key)
                for key, lesson in lessons.items()
            ),
        )
        self._note(lessons)

    def captions(self, ids: Iterable[int]) -> dict[int, Caption]:
        rows = self._db.rows(
            f"""SELECT id, folder, uidvalidity, uid, fingerprint, sender, subject, addresses,
                thread, arrived FROM sightings WHERE id IN {EACH}""",
            each(ids),
        )
        return {
            key: Caption(
                Ref(*place), fingerprint, sender, subject, addresses.split("\n"), thread.split(), at
            )
            for key, *place, fingerprint, sender, subject, addresses, thread, at in rows
        }
