"""The user's sent mail, whether it expects a reply, and whether one has come."""

from collections.abc import Iterable
from dataclasses import dataclass

from envoy_daemon.core.values import Mail
from envoy_daemon.store.database import EACH, Table, each
from envoy_daemon.store.journal import RETENTION_DAYS


@dataclass(frozen=True, slots=True)
class FollowUp:
    """A sent mail that expects a reply, and has none."""

    message_id: str
    sent: float
    sender: str
    recipients: tuple[str, ...]
    subject: str
    references: tuple[str, ...]
    reason: str


class StoredFollowUps(Table):
    def add(self, mail: Mail, sent: float) -> bool:
        """Returns whether it is new, as a second copy is not, even under another Message-ID."""
        own_id, ids = mail.message_id, each(filter(None, (mail.message_id, mail.original_id)))
        if self._db.run(
            f"""UPDATE follow_ups SET other_id = iif(message_id = ?, other_id, ?)
                WHERE message_id IN {EACH} OR other_id IN {EACH}""",
            *(own_id, own_id, ids, ids),
        ):
            return False
        self._db.run(
            """INSERT INTO follow_ups (message_id, other_id, sent, sender, recipients, subject,
               thread) VALUES (?, ?, ?, ?, ?, ?, ?)""",
            *(own_id, mail.original_id or None, sent, mail.sender, "\n".join(mail.recipients)),
            *(mail.subject, " ".join(mail.references)),
        )
        return True

    def expect_reply(self, message_id: str, reason: str) -> None:
        self._db.run("UPDATE follow_ups SET reason = ? WHERE message_id = ?", reason, message_id)

    def note_reply(self, references: Iterable[str], sender: str) -> None:
        """The user's own mail is no reply, even where a copy of it lies outside Sent."""
        ids = each(references)
        self._db.run(
            f"""UPDATE follow_ups SET replied = 1 WHERE NOT replied AND sender != ?
                AND (message_id COLLATE NOCASE IN {EACH} OR other_id COLLATE NOCASE IN {EACH})""",
            *(sender, ids, ids),
        )

    def awaited(self) -> list[FollowUp]:
        """Those that have had no reminder."""
        return self._select("reminded IS NULL")

    def reminded_since(self, moment: float) -> list[FollowUp]:
        return self._select("reminded >= ?", moment)

    def _select(self, condition: str, *parameters: object) -> list[FollowUp]:
        rows = self._db.rows(
            f"""SELECT message_id, sent, sender, recipients, subject, thread, reason
                FROM follow_ups WHERE reason NOT NULL AND NOT replied AND {condition}
                ORDER BY sent""",
            *parameters,
        )
        return [
            FollowUp(key, sent, sender, tuple(to.splitlines()), subject, tuple(thread.split()), why)
            for key, sent, sender, to, subject, thread, why in rows
        ]

    def mark_reminded(self, follow_up: FollowUp) -> None:
        sql = "UPDATE follow_ups SET reminded = ? WHERE message_id = ?"
        self._db.run(sql, self._clock.now(), follow_up.message_id)

    def prune(self, now: float) -> None:
        self._db.run("DELETE FROM follow_ups WHERE sent < ?", now - RETENTION_DAYS * 86400)

    def forget_all(self) -> None:
        self._db.run("DELETE FROM follow_ups")
