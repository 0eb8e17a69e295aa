"""What the owner has asked for by mail, in their own words."""

from envoy_daemon.store.database import Database


class Wishes:
    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self) -> dict[str, float]:
        """Each with the time when it was saved, oldest first."""
        rows = self._db.rows("SELECT words, saved FROM wishes ORDER BY rowid")
        return {row[0]: row[1] for row in rows}

    def add(self, words: str, now: float) -> None:
        self._db.run("INSERT OR REPLACE INTO wishes VALUES (?, ?)", words, now)

    def remove(self, words: str) -> None:
        self._db.run("DELETE FROM wishes WHERE words = ?", words)
