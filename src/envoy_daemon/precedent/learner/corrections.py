"""Two corrections of like mail outweigh any amount of older precedent.

This is a rule and not a weight, because it is a promise to the user.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache
from math import inf, sqrt

import numpy as np

from envoy_daemon.core.values import INBOX, Example
from envoy_daemon.precedent.learner import features
from envoy_daemon.precedent.learner.arrays import Bools, Floats
from envoy_daemon.precedent.learner.features import FIELD_SHIFT, STRENGTH_MASK, Field
from envoy_daemon.precedent.learner.index import Index

_AFTER_ONE = 0.25  # the share of a folder's probability that follows a single correction
_AFTER_TWO = 0.98
_CLEARLY = 0.33  # a difference in wording that sets two kinds of mail apart
_COMPARED = 30  # the newest examples that a mail is compared with, word by word
_LATEST = 4  # corrections that are also compared with each other


class Corrections:
    def __init__(self, index: Index) -> None:
        self._index = index
        records = index.table.records
        self._rows = np.flatnonzero(
            (records["origin"] > 0) & (records["origin"] != records["folder"])
        )

    def apply(
        self, probabilities: Floats, blob: bytes, kin: Bools, likeness: Floats
    ) -> dict[str, list[Example]]:
        """Shift one mail's probabilities, in place. Returns the folders ruled out, and by what."""
        if not len(self._rows) or not (is_related := kin[self._rows]).any():
            return {}
        related = self._index.table.examples(self._rows[is_related])
        in_force = standing(blob, related, lambda origin: self.stayed(origin, kin, likeness))
        # Oldest first, so that mail corrected from X to Y and then from Y to Z ends in Z.
        for origin in sorted(in_force, key=lambda origin: in_force[origin][-1].arrived):
            self._shift(probabilities, origin, in_force[origin], kin)
        return {o: left for o, left in in_force.items() if len(left) >= 2 and o != INBOX}

    def stayed(self, origin: str, kin: Bools, likeness: Floats) -> list[Example]:
        """Of the mail's kin in the folder, the newest and the most like it."""
        index = self._index
        there = kin & (index.folder == index.number.get(origin, -1))
        in_core = np.flatnonzero(there[index.in_core])
        likest = index.in_core[in_core[np.argsort(likeness[in_core], kind="stable")[-2:]]]
        return index.table.examples(np.concatenate((np.flatnonzero(there)[-_COMPARED:], likest)))

    def _shift(self, probabilities: Floats, origin: str, left: list[Example], kin: Bools) -> None:
        index = self._index
        source = index.number.get(origin, -1)
        targets = [index.number[example.folder] for example in left[-2:]]
        moved = 0.0
        if len(left) >= 2:
            # The split between the two folders also made the combiner doubt both. The user has
            # settled it, as far as such mail has gone nowhere else.
            settled = np.isin(index.folder[kin], [source, *targets]).mean()
            moved = 0.9 * settled**2 * (1 - probabilities.sum())
        if source >= 0:
            taken = probabilities[source] * (_AFTER_TWO if len(left) >= 2 else _AFTER_ONE)
            probabilities[source] -= taken
            moved += taken
        np.add.at(probabilities, targets, moved / len(targets))


def standing(
    blob: bytes, related: Iterable[Example], stayed: Callable[[str], list[Example]]
) -> dict[str, list[Example]]:
    """Those drags of its kin that bear on a mail and still hold, by origin and oldest first."""
    by_origin = defaultdict(list)
    for example in sorted(related, key=lambda example: (example.arrived, example.id)):
        by_origin[example.corrected_from or INBOX].append(example)
    return {
        origin: holding
        for origin, corrected in sorted(by_origin.items())
        if (holding := _holding(blob, corrected[-_COMPARED:], stayed(origin)))
    }


def _holding(blob: bytes, corrected: list[Example], stayed: list[Example]) -> list[Example]:
    nearest, best = _nearest(blob, corrected), _nearest(blob, stayed)
    if best > nearest + _CLEARLY and _are_apart(corrected[-_LATEST:], stayed, nearest, best):
        return []
    if corrected[-1].is_put_back:
        # Mail that waited until it was read obeyed the drag, and is no sign of a change of mind.
        stayed = [example for example in stayed if not example.left_read]
    alike = (
        example.arrived
        for example in stayed
        if _overlap(blob, example.features) >= nearest - _CLEARLY
    )
    filed_again = max(alike, default=-inf)
    return [example for example in corrected if _dates_from(example) >= filed_again]


def _dates_from(drag: Example) -> float:
    """A drag back counts even if newer mail lay in the folder already."""
    return max(drag.arrived, drag.corrected_at) if drag.is_put_back else drag.arrived


def _are_apart(
    corrected: list[Example], stayed: list[Example], nearest: float, best: float
) -> bool:
    """Whether the corrected mails are a kind of their own, and no mere sample of the folder.

    If they are a sample, the user has turned against all such mail, even if it has a twin.
    """
    mutual = max(_nearest(example.features, corrected[:n]) for n, example in enumerate(corrected))
    if mutual > nearest + _CLEARLY:
        return True
    return all(_nearest(example.features, stayed) < best - _CLEARLY for example in corrected)


def _nearest(blob: bytes, examples: list[Example]) -> float:
    return max((_overlap(blob, example.features) for example in examples), default=0.0)


def _overlap(one: bytes, other: bytes) -> float:
    """The share of their wording that two mails have in common.

    Rare words get no extra weight: it is the template that makes a kind of mail, not its blanks.
    """
    pairs = zip(_wording(one), _wording(other), strict=True)
    return sum(len(a & b) / sqrt(len(a) * len(b) or 1) for a, b in pairs) / 2


@lru_cache(maxsize=256)
def _wording(blob: bytes) -> tuple[frozenset[int], ...]:
    terms = np.frombuffer(features.packed_bags(blob), "<u4") | STRENGTH_MASK
    fields = terms >> FIELD_SHIFT
    return tuple(frozenset(terms[fields == f.value].tolist()) for f in (Field.SUBJECT, Field.BODY))
