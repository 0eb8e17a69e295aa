"""The examples, arranged so that those which share a term with a mail are quick to find."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from envoy_daemon.precedent.learner.arrays import Bools, Floats, Ints, later_in_run, runs
from envoy_daemon.precedent.learner.features import FIELD_SHIFT, Field, packed_bags, packed_keys
from envoy_daemon.precedent.learner.postings import BagPostings, Postings, Terms
from envoy_daemon.precedent.learner.table import Table

KEYS = tuple(field for field in Field if field < Field.PEOPLE)
BAGS = tuple(field for field in Field if field >= Field.PEOPLE)
# Words are most of the cost, so in a large mailbox only a core is indexed by them: each folder's
# newest examples, and the last two of senders who have since gone quiet. The others still speak
# through their keys.
CORE_NEWEST = 4000
CORE_QUIET = 1500


class Rows:
    """Examples by folder, arrival and id, so that the order of learning leaves no trace."""

    def __init__(self, ids: Ints, folder: Ints, arrived: Floats) -> None:
        self.ids, self.folder, self.arrived = ids, folder, arrived
        self.size = len(ids)
        self.first_row, self.support = runs(folder)

    def total(self, values: Floats) -> Floats:
        """From a value for each mail and row, the sum for each mail and folder."""
        totals: Floats = np.add.reduceat(values, self.first_row, axis=1)
        return totals

    def peak(self, values: Floats) -> Floats:
        greatest: Floats = np.maximum.reduceat(values, self.first_row, axis=1)
        return greatest


class Index(Rows):
    """The postings of a key count all rows; those of a bag count the rows of `core`."""

    def __init__(self, table: Table) -> None:
        records = table.records
        used = np.flatnonzero(np.bincount(records["folder"]))
        self.folders = sorted(table.names[number] for number in used)
        self.number = {name: number for number, name in enumerate(self.folders)}
        folder = np.array([self.number.get(name, -1) for name in table.names])[records["folder"]]
        arrived = sane_times(records["arrived"])
        order = np.lexsort((records["id"], arrived, folder))
        self.table = table[order]
        super().__init__(records["id"][order], folder[order], arrived[order])

        self.keys = {
            key: Postings(rows, terms, self.folder)
            for key, rows, terms in _by_field(*self.table.keys(), KEYS)
        }
        self.in_core = at = self._choose_core()
        self.core = Rows(self.ids[at], self.folder[at], self.arrived[at])
        found = _unpack(self.table.features(at), packed_bags)
        self.bags = {
            bag: BagPostings(bag, rows, terms, self.core.folder)
            for bag, rows, terms in _by_field(*found, BAGS)
        }

    def same_keys(self, blobs: Sequence[bytes]) -> dict[Field, Ints]:
        """By key, the pairs of a mail and a row that agree in it, each as mail * size + row."""
        pairs: dict[Field, Ints] = {}
        for key, mail, terms in _by_field(*_unpack(blobs, packed_keys), KEYS):
            term, rows = self.keys[key].holding(terms)
            pairs[key] = mail[term] * self.size + rows
        return pairs

    def shared_terms(self, blobs: Sequence[bytes]) -> dict[Field, Terms]:
        found = _by_field(*_unpack(blobs, packed_bags), BAGS)
        return {bag: self.bags[bag].find(mail, terms) for bag, mail, terms in found}

    def _choose_core(self) -> Ints:
        chosen = _newest(self.folder, CORE_NEWEST)
        rows = np.sort(self.keys[Field.SOURCE].last_two_in_each_folder())
        quiet = rows[~chosen[rows]]
        chosen[quiet] = _newest(self.folder[quiet], CORE_QUIET)
        return np.flatnonzero(chosen)


def _unpack(blobs: Sequence[bytes], part: Callable[[bytes], bytes]) -> tuple[Ints, Ints]:
    """The terms of that part, and the number of the blob that each is from."""
    packed = list(map(part, blobs))
    counts = np.fromiter(map(len, packed), np.intp) // 4
    return np.frombuffer(b"".join(packed), "<u4"), np.repeat(np.arange(len(packed)), counts)


def _by_field(
    terms: Ints, owners: Ints, wanted: Iterable[Field]
) -> Iterator[tuple[Field, Ints, Ints]]:
    fields = (terms >> FIELD_SHIFT).astype(np.uint8)
    for field in wanted:
        at = np.flatnonzero(fields == field.value)
        yield field, owners.take(at), terms.take(at)


def sane_times(times: Sequence[float] | Floats) -> Floats:
    sane: Floats = np.clip(np.nan_to_num(np.array(times, float)), -1e11, 1e11)
    return sane


def _newest(folder: Ints, total: int) -> Bools:
    """Mark each folder's last rows: equally many, with what small folders leave shared out."""
    sizes = np.sort(runs(folder)[1])
    shares = (total - (np.cumsum(sizes) - sizes)) // np.arange(len(sizes), 0, -1)
    marked: Bools = later_in_run(folder) < shares.max(initial=1)
    return marked
