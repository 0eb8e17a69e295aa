"""The ledger of one kind of work, for `core.blame`. It holds few mails, so it is one fact."""

from dataclasses import fields
from operator import attrgetter
from typing import Literal

from envoy_daemon.core.blame import Record
from envoy_daemon.core.values import Ref
from envoy_daemon.store.database import Database
from envoy_daemon.store.facts import load, save

Failures = Literal[
    "scan failures", "survey failures", "read failures", "ask failures", "move failures"
]

_FIELDS = [field.name for field in fields(Record)]
_values = attrgetter(*_FIELDS)


class FailureLedger:
    def __init__(self, db: Database, key: Failures) -> None:
        self._db = db
        self._key = key
        self._stored = load(db, key, [])

    def load(self) -> dict[Ref, Record]:
        return {Ref(*row[:3]): Record(*row[3:]) for row in self._stored}

    def save(self, records: dict[Ref, Record]) -> None:
        rows = [
            [ref.folder, ref.uidvalidity, ref.uid, *_values(record)]
            for ref, record in records.items()
        ]
        if rows != self._stored:
            save(self._db, self._key, rows)
            self._stored = rows
