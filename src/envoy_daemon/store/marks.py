"""The marks on private mail.

A mark is a fingerprint or a Message-ID, so it finds a mail wherever a copy of it turns up. Its
cause is a private folder or a listed address. Once the folder is gone, the mark holds for good.
Only this module knows how the three are stored in one column.
"""

from collections.abc import Iterable

from envoy_daemon.core.values import Stub
from envoy_daemon.store.database import EACH, Table, each
from envoy_daemon.store.known_mail import KnownMail, KnownMails

_FOR_GOOD = ""
_NOT_PRIVATE = "//"  # before the name under which another folder is read


def marks_of(mail: Stub | KnownMail) -> list[str]:
    return [mark for mark in (mail.fingerprint, mail.message_id) if mark]


def cause_for(address: str) -> str:
    return f"<{address if '@' in address else address + '@'}>"


def address_in(cause: str) -> str | None:
    if cause.startswith("<") and cause.endswith(">") and "@" in cause:
        return cause[1:-1].removesuffix("@")
    return None


class Marks(Table):
    """Every write here can be repeated, so commands may make them without the lock."""

    def add(self, cause: str, marks: Iterable[str]) -> None:
        sql = "INSERT OR IGNORE INTO private_marks VALUES (?, ?)"
        self._db.run_many(sql, ((mark, cause) for mark in marks))

    def lie_in(self, folder: str, stubs: list[Stub], *, with_earlier_mail: bool) -> None:
        """From now on this folder answers for these mails, in place of one that is gone."""
        fingerprints = [stub.fingerprint for stub in stubs]
        marks = [mark for stub in stubs for mark in marks_of(stub)]
        if with_earlier_mail:
            for mail in KnownMails(self._db, self._clock).known(fingerprints):
                marks += mail.references
        with self._db.transaction():
            self.add(folder, marks)
            sql = f"DELETE FROM private_marks WHERE cause = ? AND mark IN {EACH}"
            self._db.run(sql, _FOR_GOOD, each(marks))
            sql = f"UPDATE known_mail SET home = ? WHERE fingerprint IN {EACH}"
            self._db.run(sql, folder, each(fingerprints))

    def causes_of(self, marks: Iterable[str]) -> list[str]:
        return self._db.column(f"SELECT cause FROM private_marks WHERE mark IN {EACH}", each(marks))

    def folders(self) -> list[str]:
        """The causes that are, or were, folders."""
        sql = "SELECT DISTINCT cause FROM private_marks WHERE cause NOT LIKE '<%@%>' AND cause != ?"
        return self._db.column(sql, _FOR_GOOD)

    def any_for_good(self) -> bool:
        sql = "SELECT 1 FROM private_marks WHERE cause = ? LIMIT 1"
        return bool(self._db.value(sql, _FOR_GOOD))

    def keep_for_good(self, folder: str) -> None:
        self.hand_over(folder, _FOR_GOOD)

    def hand_over(self, folder: str, cause: str) -> None:
        with self._db.transaction():
            sql = "UPDATE OR REPLACE private_marks SET cause = ? WHERE cause = ?"
            self._db.run(sql, cause, folder)
            self._db.run("UPDATE known_mail SET home = ? WHERE home = ?", cause, folder)
            self._db.run("DELETE FROM private_folders WHERE name = ?", folder)

    # How far each folder has been read

    def next_uid(self, folder: str, uidvalidity: int, *, is_private: bool) -> int | None:
        """None if the folder is new, or has been renumbered."""
        sql = "SELECT uidnext FROM private_folders WHERE name = ? AND uidvalidity = ?"
        return next(iter(self._db.column(sql, _key(folder, is_private), uidvalidity)), None)

    def folders_read(self) -> list[str]:
        """Those that were private then."""
        sql = "SELECT name FROM private_folders WHERE instr(name, ?) != 1"
        return self._db.column(sql, _NOT_PRIVATE)

    def read_up_to(self, folder: str, uidvalidity: int, uidnext: int, *, is_private: bool) -> None:
        sql = "INSERT OR REPLACE INTO private_folders VALUES (?, ?, ?)"
        self._db.run(sql, _key(folder, is_private), uidvalidity, uidnext)

    def forget_progress(self) -> None:
        self._db.run("DELETE FROM private_folders")


def _key(folder: str, is_private: bool) -> str:
    """A folder that becomes private is read again, so the two have their own progress."""
    return folder if is_private else _NOT_PRIVATE + folder
