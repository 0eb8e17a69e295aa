"""A linear classifier that needs no training loop: kernel ridge regression on groups of examples.

Neighbours say what a mail is like; this says what sets one folder apart from the others. A
folder's newest examples stand alone and its older ones are averaged in ever larger groups, which
keeps the system at a few hundred equations and, on real mail, costs almost no accuracy.
"""

from collections.abc import Iterator

import numpy as np

from envoy_daemon.precedent.learner.arrays import Floats, Ints, later_in_run, ranges, runs, sums
from envoy_daemon.precedent.learner.features import Field
from envoy_daemon.precedent.learner.index import Index
from envoy_daemon.precedent.learner.postings import BagPostings

MIX = {Field.PEOPLE: 0.2, Field.SUBJECT: 0.15, Field.BODY: 0.65}  # a mail's likeness to another
_GROUPS = 320
_PENALTY = 0.3
_FADING_PENALTY = 0.15
_HALF_LIFE = 40 * 86_400
_FEW = 8  # a term in more groups than this is cheaper in a matrix product than pair by pair
_BLOCK = 2048  # terms in one such product


class Ridge:
    """Two classifiers: to one, all examples are equal; to the other, they fade with time."""

    def __init__(self, index: Index) -> None:
        core = index.core
        self._starts, self._sizes = _groups(core.folder)
        self._times = core.arrived[self._starts + self._sizes // 2]
        count = len(self._starts)
        group = np.repeat(np.arange(count), self._sizes)
        gram = sum(part * _gram(index.bags[f], group, count) for f, part in MIX.items())
        gram = gram / np.outer(self._sizes, self._sizes)
        wanted = core.folder[self._starts, None] == np.arange(len(index.folders))
        fading = _faded(gram, self._times[:, None] - self._times)
        self._lasting = np.linalg.solve(gram + np.diag(_PENALTY / self._sizes), wanted)
        self._fading = np.linalg.solve(fading + np.diag(_FADING_PENALTY / self._sizes), wanted)

    def scores(self, likeness: Floats, arrived: Floats) -> Iterator[Floats]:
        """For each mail and folder: about 1 if it belongs there, and about 0 if not."""
        means = np.add.reduceat(likeness, self._starts, axis=1) / self._sizes
        yield means @ self._lasting
        yield _faded(means, arrived[:, None] - self._times) @ self._fading


def _faded(likeness: Floats, seconds: Floats) -> Floats:
    # The constant lets a busy spell in a folder count even for mail that is like none of it.
    faded: Floats = (likeness + 0.02) * (0.3 + 0.7 / (1 + np.abs(seconds) / _HALF_LIFE))
    return faded


def _groups(folder: Ints) -> tuple[Ints, Ints]:
    """The finest grouping within _GROUPS, or else one group for each folder."""
    rank = later_in_run(folder)
    fineness = 2.0 * _GROUPS
    while True:
        level = np.ceil(fineness * np.log1p(rank / fineness) - 0.5).astype(np.intp)
        starts, sizes = runs(folder * len(rank) + level)
        if len(starts) <= _GROUPS or not level.any():
            return starts, sizes
        fineness *= 0.8


def _gram(postings: BagPostings, group: Ints, count: int) -> Floats:
    """The dot products of the groups' summed vectors."""
    groups = group[postings.rows]
    term = np.repeat(np.arange(len(postings.terms)), postings.spread)
    cells, _ = runs(term * count + groups)
    groups, weights = groups[cells], np.add.reduceat(postings.weights, cells)
    starts, spread = runs(term[cells])

    few = spread <= _FEW
    left = ranges(starts[few], spread[few])
    later = np.repeat(starts[few] + spread[few], spread[few]) - left - 1
    right = ranges(left + 1, later)
    pairs = np.repeat(groups[left] * count, later) + groups[right]
    upper = sums(pairs, np.repeat(weights[left], later) * weights[right], count, count)
    gram: Floats = upper + upper.T + np.diag(sums(groups[left], weights[left] ** 2, count))

    starts, spread = starts[~few], spread[~few]
    for first in range(0, len(starts), _BLOCK):
        lengths = spread[first : first + _BLOCK]
        at = ranges(starts[first : first + _BLOCK], lengths)
        block = np.zeros((len(lengths), count), np.float32)
        block[np.repeat(np.arange(len(lengths)), lengths), groups[at]] = weights[at]
        gram += block.T @ block
    return gram
