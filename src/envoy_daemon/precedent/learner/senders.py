"""Finds the examples by which a mail's sender is known."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from envoy_daemon.core.values import Example
from envoy_daemon.precedent.learner import cues, sketch
from envoy_daemon.precedent.learner.arrays import Ints
from envoy_daemon.precedent.learner.cues import CueKind
from envoy_daemon.precedent.learner.features import FIELD_SHIFT, HASH_MASK, Field
from envoy_daemon.precedent.learner.habits import ENOUGH, Habits
from envoy_daemon.precedent.learner.index import Index
from envoy_daemon.precedent.learner.sketch import Sketch
from envoy_daemon.precedent.learner.words import tokens

_COMPARED = 48
_STRIDE = 16  # mails of nearly one age share their examples, which are then read once
_REMEMBERED = 16  # senders, of up to 2 MB each, while a batch is decided
_KEPT = 4  # of them, between batches
_BUSY_SECONDS = 7 * 86_400  # within which a busy sender wrote the compared examples
_STREAM_MAILS = 30


@dataclass(frozen=True, slots=True)
class Sender:
    habits: Habits
    is_known: bool  # False if the habits are those of others in its domain
    is_filed_as_news: bool  # its usual folder is called something like "Newsletters"
    streams: frozenset[int]  # if it writes many times a day, the subjects that it keeps using


class Senders:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._found: dict[tuple[int, int], Sender] = {}  # the last used comes last

    def of(self, mail: Sketch, arrived: float) -> Sender | None:
        """By its list, its address or its domain: the first of these with enough examples."""
        found = []
        for field in Field.SOURCE, Field.SENDER, Field.DOMAIN:
            value = mail.key.get(field)
            # Without a list, the address also finds what the sender has sent through lists.
            if value is None or (field is Field.SOURCE and value == mail.key.get(Field.SENDER)):
                continue
            term = field << FIELD_SHIFT | value
            found.append((term, self._index.keys[field].rows_of(term), field))
        for needed in ENOUGH, 2:
            for term, rows, field in found:
                if len(rows) >= needed:
                    return self._around(arrived, term, rows, field)
        return None

    def end_batch(self) -> None:
        self._found = dict(list(self._found.items())[-_KEPT:])

    def _around(self, arrived: float, term: int, rows: Ints, field: Field) -> Sender:
        """Templates change over the years, so old mail is held against examples of its own age."""
        later = int((self._index.arrived[rows] > arrived).sum())
        skipped = max(0, min(later - _COMPARED // 2, len(rows) - _COMPARED)) // _STRIDE * _STRIDE
        sender = self._found.pop((term, skipped), None) or self._read(rows, skipped, field)
        self._found[term, skipped] = sender
        if len(self._found) > _REMEMBERED:
            del self._found[next(iter(self._found))]
        return sender

    def _read(self, rows: Ints, skipped: int, field: Field) -> Sender:
        newest_first = rows[np.argsort(self._index.arrived[rows], kind="stable")][::-1]
        examples = self._index.table.examples(newest_first[skipped : skipped + _COMPARED])
        [(folder, _)] = Counter(example.folder for example in examples).most_common(1)
        mails = [sketch.read(example.features) for example in examples]
        authors = {mail.key.get(Field.SENDER) for mail in mails}
        return Sender(
            Habits(mails, has_many_authors=field is Field.SOURCE and len(authors) >= ENOUGH),
            is_known=field is not Field.DOMAIN,
            is_filed_as_news=CueKind.PUBLISHER in cues.kinds(tokens(folder)),
            streams=self._streams(rows, examples),
        )

    def _streams(self, rows: Ints, compared: list[Example]) -> frozenset[int]:
        is_busy = compared[0].arrived - compared[-1].arrived <= _BUSY_SECONDS
        if len(rows) < 2 * _COMPARED or not is_busy:
            return frozenset()
        # It must have kept that up, or mail that was imported in one day would pass.
        if np.ptp(self._index.arrived[rows]) < _BUSY_SECONDS:
            return frozenset()
        patterns = self._index.keys[Field.PATTERN]
        used = np.add.reduceat(np.isin(patterns.rows, rows).astype(int), patterns.bounds[:-1])
        return frozenset((patterns.terms[used >= _STREAM_MAILS] & HASH_MASK).tolist())
