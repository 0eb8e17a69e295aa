"""What the model has cost each day. All accounts, runs and commands share this one file."""

from datetime import date
from functools import cached_property
from pathlib import Path

from envoy_daemon.store.database import Database


class Spend:
    def __init__(self, state_dir: Path) -> None:
        self._path = state_dir / "spend.db"

    @cached_property
    def _db(self) -> Database:
        return Database(self._path, "spend")

    def close(self) -> None:
        if "_db" in vars(self):
            self._db.close()
            del self._db

    def on(self, day: date, account: str | None = None) -> float:
        sql = "SELECT total(usd) FROM spend WHERE day = ? AND account = coalesce(?, account)"
        return float(self._db.value(sql, day.isoformat(), account))

    def of_budget(self, day: date, account: str | None = None) -> float:
        """Without the costs that the user agreed to beforehand."""
        sql = """SELECT total(usd - agreed) FROM spend
                 WHERE day = ? AND account = coalesce(?, account)"""
        return float(self._db.value(sql, day.isoformat(), account))

    def add(self, day: date, account: str, usd: float, *, agreed: bool = False) -> None:
        self._db.run(
            """INSERT INTO spend VALUES (?, ?, ?, ?) ON CONFLICT (day, account)
               DO UPDATE SET usd = usd + excluded.usd, agreed = agreed + excluded.agreed""",
            *(day.isoformat(), account, usd, usd * agreed),
        )
