"""All that is derived from one set of examples, and how it makes a mail's precedent."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from envoy_daemon.core.values import (
    DOUBTFUL_BELOW,
    INBOX,
    MIN_SUPPORT,
    Candidate,
    Nature,
    Precedent,
)
from envoy_daemon.precedent.learner import sketch
from envoy_daemon.precedent.learner.arrays import Floats, Ints, ranges
from envoy_daemon.precedent.learner.combiner import Combiner
from envoy_daemon.precedent.learner.corrections import Corrections
from envoy_daemon.precedent.learner.drags import DragsBack, often_corrected_until
from envoy_daemon.precedent.learner.evidence import EvidenceFinder, Findings
from envoy_daemon.precedent.learner.index import Index
from envoy_daemon.precedent.learner.nature import nature_of
from envoy_daemon.precedent.learner.senders import Senders
from envoy_daemon.precedent.learner.series import Series
from envoy_daemon.precedent.learner.table import Table

CANDIDATES = 5
_NEAREST = 8
_THIN_CEILING = 0.85  # the most that a folder of under MIN_SUPPORT examples can get


class Fitted:
    def __init__(self, table: Table, combiner: Combiner) -> None:
        self.series = Series(table)
        table = table.renamed(self.series.learnt_as)
        are_put_back = table.are_put_back()
        self._drags_back = DragsBack(table.examples(are_put_back))
        self._is_empty = bool(are_put_back.all())
        if self._is_empty:
            return
        self._index = index = Index(table[~are_put_back] if are_put_back.any() else table)
        self._is_filed = index.core.folder != index.number.get(INBOX, -1)
        self._combiner = combiner
        self._finder = EvidenceFinder(index)
        self._corrections = Corrections(index)
        self._senders = Senders(index)
        until = often_corrected_until(table)
        self._often_corrected_until = np.array([until.get(name, -np.inf) for name in index.folders])
        self._ceiling = np.where(index.support < MIN_SUPPORT, _THIN_CEILING, 1.0)

    def consult(
        self, mails: Sequence[tuple[bytes, float]], nature_from: float
    ) -> Iterator[Precedent]:
        if self._is_empty:
            for blob, _ in mails:
                yield self._drags_back.added_to(Precedent(), blob, lambda _: [])
            return
        senders, corrections = self._senders, self._corrections
        for findings in self._finder.gather(mails):
            table = np.zeros(findings.from_sender.shape)
            shortlisted = self._combiner.probabilities(findings.columns, self._finder.plainness)
            np.put_along_axis(table, findings.shortlist, shortlisted, axis=1)
            each = list(zip(findings.mails, findings.kin, findings.likeness, strict=True))
            rulings = [
                corrections.apply(probabilities, blob, kin, likeness)
                for probabilities, ((blob, _), kin, likeness) in zip(table, each, strict=True)
            ]
            ranked = self._candidates(np.minimum(table, self._ceiling), findings)
            for ((blob, arrived), kin, likeness), candidates, ruled_out in zip(
                each, ranked, rulings, strict=True
            ):
                nature = Nature.URGENT
                if candidates[0].probability >= nature_from:
                    read = sketch.read(blob)
                    nature = nature_of(read, senders.of(read, arrived))
                drags = tuple(drag for drags in ruled_out.values() for drag in drags)
                is_doubtful = candidates[0].probability < DOUBTFUL_BELOW
                nearest = self._nearest(likeness) if is_doubtful else ()
                precedent = Precedent(
                    candidates, tuple(ruled_out), nature, nearest=nearest, drags=drags
                )
                stayed = partial(corrections.stayed, kin=kin, likeness=likeness)
                yield self._drags_back.added_to(precedent, blob, stayed)
        senders.end_batch()

    def _nearest(self, likeness: Floats) -> tuple[int, ...]:
        """The ids of the most similar examples in any folder but INBOX, the best first."""
        filed = likeness * self._is_filed
        least = np.partition(filed, -min(_NEAREST, len(filed)))[-_NEAREST:].min()
        rows = np.flatnonzero((filed >= least) & (filed > 0))[::-1]  # in a tie, the newer
        best = rows[np.argsort(-filed[rows], kind="stable")[:_NEAREST]]
        return tuple(self._index.core.ids[best].tolist())

    def _candidates(self, probabilities: Floats, findings: Findings) -> list[tuple[Candidate, ...]]:
        """For each mail, the best first."""
        index = self._index
        best = np.argsort(-probabilities, axis=1, kind="stable")[:, :CANDIDATES]
        width = best.shape[1]
        mail, folder = np.repeat(np.arange(len(best)), width), best.ravel()
        arrived = np.array([arrived for _, arrived in findings.mails])
        candidates = list(
            map(
                Candidate,
                [index.folders[number] for number in folder.tolist()],
                probabilities[mail, folder].tolist(),
                index.support[folder].tolist(),
                findings.from_sender[mail, folder].astype(int).tolist(),
                self._most_similar(findings.likeness, mail, folder),
                (arrived[mail] < self._often_corrected_until[folder]).tolist(),
            )
        )
        return [tuple(candidates[at : at + width]) for at in range(0, len(candidates), width)]

    def _most_similar(self, likeness: Floats, mail: Ints, folder: Ints) -> list[tuple[int, ...]]:
        """For each mail and folder, the ids of up to two examples. In a tie, the newer wins."""
        core = self._index.core
        sizes = core.support[folder]
        cells = ranges(mail * core.size + core.first_row[folder], sizes)
        # Floats that are not negative sort as their bits do, so one number ranks likeness and row.
        ranks = likeness.take(cells).view(np.int32).astype(np.int64) << 32
        ranks |= np.arange(len(cells))
        starts, found = np.cumsum(sizes) - sizes, []
        for _ in range(2):
            greatest = np.maximum.reduceat(ranks, starts)
            at = greatest & 0xFFFFFFFF
            ids = core.ids[cells[at] % core.size].tolist()
            found.append(zip(ids, (greatest >> 32).tolist(), strict=True))
            ranks[at] = at
        return [tuple([id_ for id_, is_like in two if is_like]) for two in zip(*found, strict=True)]
