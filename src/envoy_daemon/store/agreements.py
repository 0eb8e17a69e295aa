"""The mail on which the model has agreed with precedent, under the present notes."""

from typing import NamedTuple

from envoy_daemon.store.database import Table

_KEPT = 24  # for each list or sender


class Agreement(NamedTuple):
    folder: str
    features: bytes
    follows_template: bool
    left_unread: bool  # the model let it go at once, though it had not been read


class StoredAgreements(Table):
    """`notes` is their digest, and `source` the List-Id or else the sender."""

    def of(self, notes: str, source: str) -> list[Agreement]:
        sql = """SELECT folder, CAST(features AS BLOB), follows_template, left_unread
                 FROM agreements WHERE source = ? AND notes = ?"""
        return [Agreement(*row) for row in self._db.rows(sql, source, notes)]

    def add(self, notes: str, source: str, agreement: Agreement) -> None:
        sql = "INSERT INTO agreements VALUES (NULL, ?, ?, ?, ?, ?, ?)"
        self._db.run(sql, notes, source, *agreement)
        sql = """DELETE FROM agreements WHERE notes != ? OR id IN (SELECT id FROM agreements
                 WHERE source = ? ORDER BY id DESC LIMIT -1 OFFSET ?)"""
        self._db.run(sql, notes, source, _KEPT)
