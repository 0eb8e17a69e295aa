"""What privacy goes by: who wrote each mail and what it answers, and the marks on private mail.

A mark is a fingerprint or a Message-ID, so it finds a mail wherever a copy of it turns up. Its
cause is a private folder, a listed address in angle brackets, or `FOR_GOOD`.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from envoy_daemon.core.values import FolderStatus, Mail, Stub
from envoy_daemon.store.database import EACH, Database, each

FOR_GOOD = ""  # the cause once the folder is gone
NOT_PRIVATE = "//"  # before the name under which another folder is read
_MOST = 1000  # rows that one question looks at


@dataclass(frozen=True, slots=True)
class KnownMail:
    fingerprint: str
    message_id: str
    references: list[str]
    addresses: list[str]
    sender: str


def marks_of(mail: Stub | KnownMail) -> list[str]:
    return [mark for mark in (mail.fingerprint, mail.message_id) if mark]


class Marks:
    """Every write here can be repeated, so commands may make them without the lock."""

    def __init__(self, db: Database) -> None:
        self._db = db

    # The mail

    def note(self, mails: Iterable[Mail], *, were_sent: bool = False) -> None:
        """A mail may be read again with or without its text, which can quote further addresses."""
        self._db.run_many(
            """INSERT INTO known_mail VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, NULL)
               ON CONFLICT DO UPDATE SET author = ?6, was_sent = max(was_sent, ?7),
               addresses = iif(length(?4) > length(addresses), ?4, addresses)
               WHERE ?7 > was_sent OR length(?4) > length(addresses)""",
            (
                (
                    *(mail.stub.fingerprint, mail.stub.message_id, " ".join(mail.references)),
                    "\n".join(dict.fromkeys(mail.addresses)),
                    *(mail.sender, mail.true_sender or mail.sender, were_sent),
                )
                for mail in mails
            ),
        )

    def _select(self, condition: str, *parameters: object) -> list[KnownMail]:
        rows = self._db.rows(
            f"""SELECT fingerprint, message_id, refers_to, addresses, sender FROM known_mail
                WHERE {condition} ORDER BY rowid DESC LIMIT {_MOST}""",
            *parameters,
        )
        return [
            KnownMail(fingerprint, message_id, references.split(), addresses.split("\n"), sender)
            for fingerprint, message_id, references, addresses, sender in rows
        ]

    def known(self, fingerprints: Iterable[str]) -> list[KnownMail]:
        return self._select(f"fingerprint IN {EACH}", each(fingerprints))

    def before(self, references: Iterable[str]) -> list[KnownMail]:
        """The mails with these Message-IDs, those that they answer, and so on."""
        found: list[KnownMail] = []
        asked: set[str] = set()
        wanted = set(references)
        while wanted and len(found) < _MOST:
            asked |= wanted
            found += (parents := self._select(f"message_id IN {EACH}", each(wanted)))
            wanted = {key for parent in parents for key in parent.references} - asked
        return found

    def latest(self, *, were_sent: bool) -> list[KnownMail]:
        return self._select("was_sent = ?", were_sent)

    def homes_of(self, author: str) -> dict[str | None, int]:
        """How many of their mails have lain in each private folder, and how many in none."""
        sql = "SELECT home, count(*) FROM known_mail WHERE author = ? GROUP BY home"
        return {row[0]: row[1] for row in self._db.rows(sql, author)}

    def authors_behind(self, alias: str) -> list[str]:
        sql = "SELECT DISTINCT author FROM known_mail WHERE sender = ? AND sender != author"
        return self._db.column(sql, alias)

    def prune(self) -> None:
        """Once anything is private all is kept, since a reply can come after its mail has gone."""
        self._db.run(
            """DELETE FROM known_mail WHERE NOT EXISTS (SELECT 1 FROM private_folders)
               AND fingerprint NOT IN (SELECT fingerprint FROM jobs
               UNION SELECT fingerprint FROM sightings UNION SELECT mark FROM private_marks)"""
        )

    # The marks

    def add(self, cause: str, marks: Iterable[str]) -> None:
        sql = "INSERT OR IGNORE INTO private_marks VALUES (?, ?)"
        self._db.run_many(sql, ((mark, cause) for mark in marks))

    def lie_in(self, folder: str, stubs: list[Stub], *, with_earlier_mail: bool) -> None:
        """From now on this folder answers for these mails, in place of one that is gone."""
        fingerprints = [stub.fingerprint for stub in stubs]
        marks = [mark for stub in stubs for mark in marks_of(stub)]
        if with_earlier_mail:
            marks += (key for mail in self.known(fingerprints) for key in mail.references)
        with self._db.transaction():
            self.add(folder, marks)
            sql = f"DELETE FROM private_marks WHERE cause = ? AND mark IN {EACH}"
            self._db.run(sql, FOR_GOOD, each(marks))
            sql = f"UPDATE known_mail SET home = ? WHERE fingerprint IN {EACH}"
            self._db.run(sql, folder, each(fingerprints))

    def causes_of(self, marks: Iterable[str]) -> list[str]:
        return self._db.column(f"SELECT cause FROM private_marks WHERE mark IN {EACH}", each(marks))

    def folders(self) -> list[str]:
        """The causes that are, or were, folders."""
        return self._db.column(
            "SELECT DISTINCT cause FROM private_marks WHERE cause NOT LIKE '<%@%>'"
        )

    def hand_over(self, folder: str, cause: str) -> None:
        with self._db.transaction():
            sql = "UPDATE OR REPLACE private_marks SET cause = ? WHERE cause = ?"
            self._db.run(sql, cause, folder)
            self._db.run("UPDATE known_mail SET home = ? WHERE home = ?", cause, folder)
            self._db.run("DELETE FROM private_folders WHERE name = ?", folder)

    # How far each folder has been read

    def first_unread(self, folder: str, status: FolderStatus) -> int | None:
        """None if the folder is new, or has been renumbered."""
        sql = "SELECT uidnext FROM private_folders WHERE name = ? AND uidvalidity = ?"
        return next(iter(self._db.column(sql, folder, status.uidvalidity)), None)

    def folders_read(self) -> list[str]:
        """Those that were private then."""
        return self._db.column(
            "SELECT name FROM private_folders WHERE instr(name, ?) != 1", NOT_PRIVATE
        )

    def read_up_to(self, folder: str, uidvalidity: int, uidnext: int) -> None:
        sql = "INSERT OR REPLACE INTO private_folders VALUES (?, ?, ?)"
        self._db.run(sql, folder, uidvalidity, uidnext)

    def forget_progress(self) -> None:
        self._db.run("DELETE FROM private_folders")
