"""For each term of one field, the examples that hold it."""

from dataclasses import dataclass

import numpy as np

from envoy_daemon.precedent.learner import features
from envoy_daemon.precedent.learner.arrays import Bools, Floats, Ints, changes, ranges
from envoy_daemon.precedent.learner.features import STRENGTH_MASK, Field

_STRENGTHS = np.array(features.STRENGTHS, np.float32)
_WITHOUT_STRENGTH = ~np.uint32(STRENGTH_MASK)


@dataclass(frozen=True, slots=True)
class Shares:
    """How the examples that hold a term are shared among the folders: an entry for each pair."""

    term: Ints
    newest: Ints  # the folder's last row that holds the term
    count: Ints


@dataclass(frozen=True, slots=True)
class Terms:
    """One bag's terms in a batch of mails, each with the rows that hold it."""

    mail: Ints  # for each term
    value: Ints
    weight: Floats  # its rarity times its strength
    spread: Ints  # how many of `rows` are this term's
    rows: Ints
    row_weights: Floats
    shares: Shares


class Postings:
    """`rows` holds each term's rows in order, from its place in `bounds` to the next."""

    def __init__(self, rows: Ints, terms: Ints, folder: Ints) -> None:
        """`folder` is that of each row, and must not fall from one row to the next."""
        # Sorting term, row and strength as one number is several times quicker than an argsort.
        packed = np.empty((len(terms), 2), "<u4")
        packed[:, 0] = rows.astype(np.uint32) << 2 | terms & STRENGTH_MASK
        packed[:, 1] = terms & _WITHOUT_STRENGTH
        packed.view("<u8").reshape(-1).sort()
        self.rows: Ints = (packed[:, 0] >> 2).view(np.int32)
        is_new_term = changes(packed[:, 1])
        self.bounds = _positions(is_new_term)
        self.terms: Ints = packed[:, 1][self.bounds[:-1]]
        # Likewise, each term's rows in one folder lie between two of these.
        self._folder_bounds = _positions(is_new_term | changes(folder.take(self.rows)))
        self._first_folder = _positions(is_new_term.take(self._folder_bounds))
        self._weigh(packed[:, 0])

    def _weigh(self, rows_and_strengths: Ints) -> None:
        """Keys match or do not, so only bags have weights."""

    @property
    def spread(self) -> Ints:
        """For each term, how many rows hold it."""
        return np.diff(self.bounds)

    def locate(self, values: Ints) -> tuple[Ints, Ints]:
        """Each term's position in `terms`, and how many rows hold it, which may be none."""
        if not len(self.terms):
            return np.zeros(len(values), np.intp), np.zeros(len(values), np.intp)
        at = np.minimum(np.searchsorted(self.terms, values), len(self.terms) - 1)
        spread = (self.bounds[at + 1] - self.bounds[at]) * (self.terms[at] == values)
        return at, spread.astype(np.intp)

    def holding(self, values: Ints) -> tuple[Ints, Ints]:
        """Pairs of a position in `values`, and a row that holds that term."""
        at, spread = self.locate(values)
        rows = self.rows.take(ranges(self.bounds[at], spread))
        return np.repeat(np.arange(len(values)), spread), rows.astype(np.intp)

    def rows_of(self, term: int) -> Ints:
        at = int(self.terms.searchsorted(np.uint32(term)))
        is_known = at < len(self.terms) and self.terms[at] == term
        return self.rows[self.bounds[at] : self.bounds[at + 1]] if is_known else self.rows[:0]

    def shares(self) -> Shares:
        """Of all terms."""
        term = np.repeat(np.arange(len(self.terms)), np.diff(self._first_folder))
        return Shares(term, self.rows[self._folder_bounds[1:] - 1], np.diff(self._folder_bounds))

    def last_two_in_each_folder(self) -> Ints:
        """The rows, for all terms."""
        starts, last = self._folder_bounds[:-1], self._folder_bounds[1:] - 1
        rows: Ints = self.rows[np.concatenate((last, last[last > starts] - 1))]
        return rows


class BagPostings(Postings):
    """`weights` holds the term's TF-IDF in each of `rows`."""

    def __init__(self, field: Field, rows: Ints, terms: Ints, folder: Ints) -> None:
        self._size = len(folder)
        self._ceiling = 100 + self._size // 8 if field is Field.BODY else self._size
        super().__init__(rows, terms, folder)

    def _weigh(self, rows_and_strengths: Ints) -> None:
        spread, rows = self.spread, self.rows.astype(np.intp)
        self.weights: Floats = np.repeat(self._rarity(spread), spread)
        self.weights *= _STRENGTHS.take(rows_and_strengths & STRENGTH_MASK)
        norms = np.sqrt(np.bincount(rows, self.weights**2)).astype(np.float32)
        self.weights /= (norms + 1e-6).take(rows)

    def find(self, mail: Ints, terms: Ints) -> Terms:
        value = terms & _WITHOUT_STRENGTH
        at, spread = self.locate(value)
        rarity = self._rarity(spread)
        spread *= rarity > 0
        places = ranges(self.bounds[at], spread)
        weight = rarity * _STRENGTHS[terms & STRENGTH_MASK]
        rows, weights = self.rows.take(places), self.weights.take(places)
        return Terms(mail, value, weight, spread, rows, weights, self._shares_of(at, spread))

    def _shares_of(self, at: Ints, spread: Ints) -> Shares:
        held = np.flatnonzero(spread)
        first = self._first_folder[at[held]]
        folders = self._first_folder[at[held] + 1] - first
        pairs = ranges(first, folders)
        starts, ends = self._folder_bounds.take(pairs), self._folder_bounds[1:].take(pairs)
        return Shares(np.repeat(held, folders), self.rows.take(ends - 1), ends - starts)

    def _rarity(self, spread: Ints) -> Floats:
        """Inverse document frequency. The commonest words cost most and tell least: they get 0."""
        # The 10 keeps a word worth something when every mail of a tiny mailbox has it.
        rarity: Floats = np.log((self._size + 10) / (spread + 1)) * (spread <= self._ceiling)
        return rarity.astype(np.float32)


def _positions(marked: Bools) -> Ints:
    return np.flatnonzero(marked).astype(np.int32)
