"""What the user's drags say of when mail may leave INBOX, as opposed to where it belongs."""

from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np

from envoy_daemon.core.values import INBOX, Example
from envoy_daemon.precedent.learner import corrections, sketch
from envoy_daemon.precedent.learner.table import Table

_LATELY_MAILS = 20
_LATELY_SECONDS = 90 * 86_400
_OFTEN = 4  # of those mails; two corrections of one sender must not hold up the others


class DragsBack:
    """Mail that the user put back in INBOX. It is in no index, so it moves no probability."""

    def __init__(self, examples: Iterable[Example]) -> None:
        self._by_key: dict[int, list[Example]] = defaultdict(list)
        for example in examples:
            for key in sketch.kinship(example.features):
                self._by_key[key].append(example)

    def standing(self, blob: bytes, stayed: Callable[[str], list[Example]]) -> list[Example]:
        if not self._by_key:
            return []
        kin = {it for key in sketch.kinship(blob) for it in self._by_key.get(key, ())}
        return [it for drags in corrections.standing(blob, kin, stayed).values() for it in drags]


def often_corrected_until(table: Table) -> dict[str, float]:
    """The folders that the user took many of their latest mails out of, and when that lapses."""
    origins = table.records["origin"]
    went_to = np.where(origins > 0, origins, table.records["folder"])
    until = {}
    for origin in np.flatnonzero(np.bincount(origins) >= _OFTEN).tolist():
        if table.names[origin] in ("", INBOX):
            continue
        mails = table.records[went_to == origin]
        latest = mails[np.lexsort((mails["id"], mails["arrived"]))[::-1][:_LATELY_MAILS]]
        moved = latest["arrived"][latest["folder"] != origin]
        if len(moved) >= _OFTEN:
            until[table.names[origin]] = float(moved[_OFTEN - 1]) + _LATELY_SECONDS
    return until
