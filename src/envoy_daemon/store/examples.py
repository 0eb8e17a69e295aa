"""The sightings that teach something, as the learner reads them."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import Any

from envoy_daemon.core.values import INBOX, Example
from envoy_daemon.store.database import EACH, Table, each

_BATCH = 1000


class Examples(Table):
    def ids(self, now: float, limit: int) -> list[int]:
        """Past `limit`, each folder keeps the same number of its newest examples."""
        counting = "FROM sightings WHERE teaches IS NOT NULL AND counts_from <= ?"
        # Lists come as JSON, which is several times quicker than a row for each id.
        if self._db.value(f"SELECT count(*) {counting}", now) <= limit:
            return list(json.loads(self._db.value(f"SELECT json_group_array(id) {counting}", now)))
        folders = self._db.rows(
            f"""SELECT json_group_array(CAST(arrived AS INTEGER)), json_group_array(id)
                {counting} GROUP BY teaches ORDER BY teaches""",
            now,
        )
        newest_first = (_by_arrival(*map(json.loads, folder)) for folder in folders)
        in_turns = chain.from_iterable(zip_longest(*newest_first))
        return list(islice(filter(None, in_turns), limit))

    def forgotten(self) -> set[int]:
        return set(self._db.column("SELECT id FROM sightings WHERE forgotten"))

    def ripened(self, since: float, now: float) -> list[int]:
        """Examples that have begun to count, by being left alone, between these times."""
        sql = "SELECT id FROM sightings WHERE teaches IS NOT NULL AND counts_from BETWEEN ? AND ?"
        return self._db.column(sql, since, now)

    def batches(
        self, ids: Iterable[int], now: float, *, left_in_inbox: bool = True
    ) -> Iterator[Sequence[Sequence[Any]]]:
        """The fields of those of `ids` that count, with or without mail merely left in INBOX."""
        wanted = sorted(ids)
        for start in range(0, len(wanted), _BATCH):
            yield self._db.rows(
                f"""SELECT id, teaches, arrived, CAST(features AS BLOB), corrected_from, left_read,
                    iif(corrected_from IS NULL, 0, coalesce(
                        (SELECT noticed FROM corrections WHERE fingerprint = it.fingerprint), 0))
                    FROM sightings AS it
                    WHERE id IN {EACH} AND +teaches IS NOT NULL AND +counts_from <= ?
                    AND (? OR folder != ? OR corrected_from IS NOT NULL)""",
                *(each(wanted[start : start + _BATCH]), now, left_in_inbox, INBOX),
            )

    def whole(self, ids: Iterable[int], now: float) -> list[Example]:
        """Those of `ids` that count."""
        return [Example(*row) for batch in self.batches(ids, now) for row in batch]

    def features(self, ids: Iterable[int]) -> dict[int, bytes]:
        sql = f"""SELECT id, CAST(features AS BLOB) FROM sightings
                  WHERE id IN {EACH} AND length(features)"""
        return {key: blob for key, blob in self._db.rows(sql, each(ids))}  # noqa: C416


def _by_arrival(arrivals: list[int], ids: list[int]) -> list[int]:
    """The newest comes first."""
    return [ids[at] for at in sorted(range(len(ids)), key=arrivals.__getitem__, reverse=True)]
