"""The examples as arrays, without their words.

The words are most of an example's size and few of them are needed at any time, so they stay
wherever the examples are kept and are fetched by id.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from operator import attrgetter
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from envoy_daemon.core.values import INBOX, Example
from envoy_daemon.precedent.learner import features
from envoy_daemon.precedent.learner.arrays import Bools, Ints

Values = Sequence[Any]  # the fields of an `Example`, in their order, which are quicker to load
Fetch = Callable[[list[int]], Mapping[int, bytes]]  # the features of the examples with these ids
Records = NDArray[np.void]

values_of = attrgetter(*(field.name for field in fields(Example)))

# The start of an example's features, as `features` lays it out.
_HEAD = np.dtype(
    [
        ("checksum", "<u4"),
        ("version", "<u2"),
        ("keys_end", "u1"),
        ("signs", "u1"),
        ("keys", "<u4", features.MOST_KEYS),
    ]
)
_RECORD = np.dtype(
    [
        ("id", np.int64),
        ("arrived", np.float64),
        ("corrected_at", np.float64),
        ("folder", np.int32),  # a position in `names`
        ("origin", np.int32),  # likewise for `corrected_from`, or 0
        ("head", f"S{_HEAD.itemsize}"),
        ("left_read", np.bool_),
    ],
    align=True,
)


@dataclass(frozen=True, slots=True, eq=False)
class Table:
    fetch: Fetch
    records: Records
    names: tuple[str, ...] = ("",)  # of folders; the first stands for none

    @classmethod
    def empty(cls, fetch: Fetch) -> Self:
        return cls(fetch, np.empty(0, _RECORD))

    @classmethod
    def of(cls, examples: Collection[Example]) -> Self:
        blobs = {example.id: example.features for example in examples}
        return cls.empty(lambda _: blobs).replacing((), [list(map(values_of, examples))])

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, rows: Ints | Bools) -> Self:
        return replace(self, records=_picked(self.records, rows))

    def replacing(self, ids: Collection[int], batches: Iterable[Sequence[Values]]) -> Self:
        """With these examples in place of those with the `ids`. Itself, if that changes nothing."""
        numbers = {name: number for number, name in enumerate(self.names)}
        new = np.concatenate(
            [self.records[:0], *(_records(batch, numbers) for batch in batches if batch)]
        )
        if len(self):
            replaced = np.isin(self.records["id"], list(ids))
            if np.array_equal(_by_id(self.records[replaced]), _by_id(new)):
                return self
            new = np.concatenate((self[~replaced].records, new))
        return replace(self, records=new, names=tuple(numbers))

    def renamed(self, rename: Callable[[str], str]) -> Self:
        """Folders that get the same name become one."""
        new = ("", *map(rename, self.names[1:]))
        if new == self.names:
            return self
        names, numbers = np.unique(np.array(new, object), return_inverse=True)
        records = self.records.copy()
        for column in "folder", "origin":
            records[column] = numbers[records[column]]
        return replace(self, records=records, names=tuple(names))

    def are_put_back(self) -> Bools:
        """`Example.is_put_back`, for each row."""
        inbox = self.names.index(INBOX) if INBOX in self.names else -1
        folder, origin = self.records["folder"], self.records["origin"]
        put_back: Bools = (folder == inbox) & (origin != inbox) & (origin > 0)
        return put_back

    def keys(self) -> tuple[Ints, Ints]:
        """All examples' keys, and the row of each."""
        _, counts = _header(self.records)
        is_key = np.arange(features.MOST_KEYS) < counts[:, None]
        keys = self.records["head"].view(_HEAD)["keys"][is_key]
        return keys, np.repeat(np.arange(len(self)), counts)

    def features(self, rows: Ints | Bools) -> list[bytes]:
        ids = self.records["id"][rows].tolist()
        found = self.fetch(ids) if ids else {}
        return [found[key] for key in ids]

    def examples(self, rows: Ints | Bools) -> list[Example]:
        names = self.names
        whole = zip(self.records[rows].tolist(), self.features(rows), strict=True)
        return [
            Example(id_, names[folder], arrived, blob, names[origin] or None, left_read, at)
            for (id_, arrived, at, folder, origin, _, left_read), blob in whole
        ]


def _records(examples: Sequence[Values], numbers: dict[str, int]) -> Records:
    """Folders that are new to `numbers` are added to it.

    Of the features, only the header is checked. Damage to a key just makes it match nothing, and
    the checksum is tested when the rest is fetched.
    """
    ids, folders, arrived, blobs, origins, left_read, corrected_at = zip(*examples, strict=True)
    records = np.empty(len(ids), _RECORD)
    records["id"], records["arrived"], records["head"] = ids, arrived, blobs
    version, counts = _header(records)
    if ((version != features.VERSION) | (counts < 0) | (counts > features.MOST_KEYS)).any():
        raise features.DamagedFeatures
    records["left_read"], records["corrected_at"] = left_read, corrected_at
    for column, names in ("folder", folders), ("origin", origins):
        number = {
            name: numbers.setdefault(name or "", len(numbers)) for name in dict.fromkeys(names)
        }
        records[column] = list(map(number.__getitem__, names))
    return records


def _header(records: Records) -> tuple[Ints, Ints]:
    """The version of each example's features, and how many keys it has."""
    heads = records["head"].view(_HEAD)
    return heads["version"], (heads["keys_end"].astype(np.intp) - features.KEYS_START) // 4


def _picked(records: Records, rows: Ints | Bools) -> Records:
    """As plain bytes, since numpy would copy the records one field at a time."""
    return records.view(f"V{_RECORD.itemsize}")[rows].view(_RECORD)


def _by_id(records: Records) -> Records:
    return records[np.argsort(records["id"])]
