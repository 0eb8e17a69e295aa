"""Mail that Envoy has written to the user, from before it is appended to INBOX."""

import hashlib
from dataclasses import dataclass

from envoy_daemon.core.values import OWN_DOMAIN, FolderStatus
from envoy_daemon.store.database import Table
from envoy_daemon.store.journal import RETENTION_DAYS

WELCOME = "welcome"  # an occasion


@dataclass(frozen=True, slots=True)
class OwnMail:
    message_id: str
    data: bytes
    uidvalidity: int | None = None  # with `uidnext`: INBOX when an APPEND was last attempted
    uidnext: int | None = None
    occasion: str = ""  # each is told once
    # All that a reply may quote of it, with "\f" between its parts and "\v" around a suggestion.
    words: str = ""
    written: float = 0.0


class Outbox(Table):
    def add(self, mail: OwnMail) -> None:
        self._db.run(
            """INSERT OR IGNORE INTO outbox (message_id, data, occasion, words, written)
               VALUES (?, ?, ?, ?, ?)""",
            *(mail.message_id, mail.data, _key(mail.occasion), mail.words, mail.written),
        )

    def remember(self, occasion: str) -> None:
        """Take it as told, with nothing to append."""
        sql = "INSERT OR IGNORE INTO outbox (message_id, occasion) VALUES (?1, ?1)"
        self._db.run(sql, _key(occasion))

    def has_told(self, occasion: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM outbox WHERE occasion = ?", _key(occasion)))

    def words_of(self, message_id: str) -> str | None:
        """None unless it is Envoy's, and its Message-ID cannot be guessed."""
        words: str | None = self._db.value(
            "SELECT words FROM outbox WHERE message_id = ?", message_id
        )
        return words

    def has_words(self) -> bool:
        sql = "SELECT 1 FROM outbox WHERE words NOTNULL ORDER BY rowid DESC LIMIT 1"
        return bool(self._db.value(sql))

    def prune(self, now: float) -> None:
        """The welcome can always be replied to."""
        sql = "UPDATE outbox SET words = NULL, written = NULL WHERE written < ? AND occasion != ?"
        self._db.run(sql, now - RETENTION_DAYS * 86400, _key(WELCOME))

    def has(self, message_id: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM outbox WHERE message_id = ?", message_id))

    def get(self, message_id: str) -> OwnMail:
        """Its data is empty once it has been appended."""
        sql = "SELECT coalesce(data, x''), uidvalidity, uidnext FROM outbox WHERE message_id = ?"
        return OwnMail(message_id, *self._db.rows(sql, message_id)[0])

    def message_ids(self) -> set[str]:
        return set(self._db.column("SELECT message_id FROM outbox"))

    def pending(self) -> list[OwnMail]:
        sql = """SELECT message_id, data, uidvalidity, uidnext FROM outbox
                 INDEXED BY outbox_pending WHERE data NOTNULL ORDER BY rowid"""
        return [OwnMail(*row) for row in self._db.rows(sql)]

    def intend(self, mail: OwnMail, inbox: FolderStatus) -> None:
        with self._db.transaction(durable=True):
            sql = "UPDATE outbox SET uidvalidity = ?, uidnext = ? WHERE message_id = ?"
            self._db.run(sql, inbox.uidvalidity, inbox.uidnext, mail.message_id)

    def delivered(self, mail: OwnMail) -> None:
        self._db.run("UPDATE outbox SET data = NULL WHERE message_id = ?", mail.message_id)


def _key(occasion: str) -> str:
    """The stored occasions have this form."""
    return f"<{hashlib.sha256(occasion.encode()).hexdigest()[:32]}@{OWN_DOMAIN}>"
