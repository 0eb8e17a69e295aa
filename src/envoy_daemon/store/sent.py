"""What the user's own mail tells: to whom they have written, and what they have answered."""

from collections.abc import Iterable

from envoy_daemon.core.values import Mail
from envoy_daemon.store.database import Database
from envoy_daemon.store.job import Job
from envoy_daemon.store.jobs import select

_SKEW_SECONDS = 86400  # a reply's time may come from the user's own clock


class Sent:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, mails: Iterable[Mail]) -> None:
        self._db.run_many(
            """INSERT INTO sent VALUES (?, ?)
               ON CONFLICT DO UPDATE SET latest = max(latest, excluded.latest)""",
            (
                (key, mail.stub.arrived)
                for mail in mails
                for key in (*mail.to, *mail.cc, *mail.references[-1:])
            ),
        )

    def has_gone_to(self, address: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM sent WHERE key = ?", address))

    def answers(self, job: Job) -> bool:
        """Whether the user has replied. A reply that is older than the mail does not count."""
        sql = "SELECT 1 FROM sent WHERE key = ? AND latest >= ?"
        return bool(self._db.value(sql, job.message_id, job.arrived - _SKEW_SECONDS))

    def newly_answered(self) -> list[Job]:
        condition = """state = 'waiting' AND until_answered AND answered_at IS NULL
                       AND message_id IN (SELECT key FROM sent)"""
        return list(filter(self.answers, select(self._db, condition)))

    def forget_all(self) -> None:
        self._db.run("DELETE FROM sent")
