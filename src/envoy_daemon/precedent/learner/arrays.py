"""The few operations on ragged arrays that numpy lacks."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """The ranges from each start, of each length, end to end."""
    positions: Ints = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    positions += np.arange(len(positions))
    return positions


def changes(values: Ints) -> Bools:
    """Marks the start of each run of equal values, and the position after the last value."""
    edges = np.ones(len(values) + 1, bool)
    np.not_equal(values[1:], values[:-1], out=edges[1:-1])
    return edges


def runs(values: Ints) -> tuple[Ints, Ints]:
    """Where each run of equal values starts, and how long it is."""
    bounds = np.flatnonzero(changes(values))
    return bounds[:-1], bounds[1:] - bounds[:-1]


def later_in_run(values: Ints) -> Ints:
    """For each value, how many follow it in its run of equal values."""
    starts, lengths = runs(values)
    later: Ints = np.repeat(starts + lengths - 1, lengths) - np.arange(len(values))
    return later


def sums(cells: Ints, weights: Floats | Ints | None, *shape: int) -> Floats:
    """An array of that shape, with each weight added to its cell (a flat position)."""
    flat = np.bincount(cells, weights, minlength=math.prod(shape))
    return flat.astype(np.float32).reshape(shape)


def peaks(cells: Ints, weights: Floats, *shape: int) -> Floats:
    """Like `sums`, but each cell keeps its greatest weight."""
    flat = np.zeros(math.prod(shape), np.float32)
    np.maximum.at(flat, cells, weights.astype(np.float32, copy=False))
    return flat.reshape(shape)
