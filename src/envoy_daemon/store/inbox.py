"""Which mail was unread in INBOX, and which the user put back, there or elsewhere."""

import json
from collections.abc import Iterable

from envoy_daemon.core.values import INBOX
from envoy_daemon.store.database import EACH, Table, each


class Inbox(Table):
    def unread(self) -> set[int]:
        return set(json.loads(self._db.value("SELECT json_group_array(uid) FROM unread")))

    def update_unread(self, *, add: Iterable[int], drop: Iterable[int]) -> None:
        self._db.run_many("DELETE FROM unread WHERE uid = ?", ((uid,) for uid in drop))
        self._db.run_many("INSERT OR IGNORE INTO unread VALUES (?)", ((uid,) for uid in add))

    def pin(self, fingerprint: str, arrived: float, folder: str) -> None:
        """An identical mail that arrives at another time is not pinned with it."""
        self._db.run("INSERT OR IGNORE INTO pins VALUES (?, ?, ?)", fingerprint, arrived, folder)

    def pins(self, fingerprints: Iterable[str], folder: str = INBOX) -> set[tuple[str, float]]:
        sql = f"SELECT fingerprint, arrived FROM pins WHERE fingerprint IN {EACH} AND folder = ?"
        return {(row[0], row[1]) for row in self._db.rows(sql, each(fingerprints), folder)}

    def pinned(self) -> list[int]:
        """The sightings of the pinned mail that still lies in INBOX."""
        sql = """SELECT id FROM pins CROSS JOIN sightings USING (fingerprint, arrived)
                 WHERE pins.folder = ?1 AND +sightings.folder = ?1 AND +left IS NULL"""
        return self._db.column(sql, INBOX)

    def follow_rename(self, old: str, new: str) -> None:
        self._db.run("UPDATE OR REPLACE pins SET folder = ? WHERE folder = ?", new, old)
