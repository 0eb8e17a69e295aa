"""Learns examples, and says where precedent would put a mail and what kind of mail it is."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from envoy_daemon.core.dated_names import day_of, own_day
from envoy_daemon.core.values import (
    DOUBTFUL_BELOW,
    INBOX,
    MIN_SUPPORT,
    Candidate,
    Example,
    Mail,
    Precedent,
)
from envoy_daemon.precedent.learner import features, sketch
from envoy_daemon.precedent.learner.arrays import Floats, Ints
from envoy_daemon.precedent.learner.combiner import Combiner, packaged
from envoy_daemon.precedent.learner.corrections import Corrections
from envoy_daemon.precedent.learner.drags import (
    DragsBack,
    Stayed,
    often_corrected_until,
    with_drags,
)
from envoy_daemon.precedent.learner.evidence import EvidenceFinder, Findings
from envoy_daemon.precedent.learner.index import Index
from envoy_daemon.precedent.learner.nature import nature_of
from envoy_daemon.precedent.learner.senders import Senders
from envoy_daemon.precedent.learner.series import Series
from envoy_daemon.precedent.learner.table import Fetch, Table, Values, values_of

CANDIDATES = 5
_NEAREST = 8
_ROW = 0xFFFFFFFF  # the part of a rank that holds it
_THIN_CEILING = 0.85  # the most that a folder of under MIN_SUPPORT examples can get


class LeanLearner:
    """It leaves the examples' features with its owner, and uses `fetch` to get those it needs.

    `fetch` must check them for damage. The learner's answers depend on the present examples alone.
    """

    def __init__(self, fetch: Fetch, combiner: Combiner | None = None) -> None:
        self._combiner = combiner or packaged()
        self._table = Table.empty(fetch)
        self._fitted: Fitted | None = None

    def __len__(self) -> int:
        return len(self._table)

    def replace(self, ids: Collection[int], batches: Iterable[Sequence[Values]]) -> None:
        """Forget the examples with these `ids`, and learn those of them that are in `batches`."""
        if (table := self._table.replacing(ids, batches)) is not self._table:
            self._table, self._fitted = table, None

    def consult(
        self,
        mails: Sequence[tuple[bytes, float]],
        whole: Sequence[Mail] = (),
        nature_from: float = 0.0,
    ) -> list[Precedent]:
        """The precedent for each mail, given as its features and its time of arrival.

        Judging a mail's nature is slow, so it is done only if some folder's probability reaches
        `nature_from`. The other mails count as perhaps urgent.

        If the `whole` mails are at hand, their features come without signs, which few will need.
        In a series of folders they go by their own day, and not by their arrival.
        """
        features.check(blob for blob, _ in mails)
        if not mails:
            return []
        self._fitted = fitted = self._fitted or Fitted(self._table, self._combiner)

        def signed(at: int) -> bytes:
            blob, _ = mails[at]
            return features.with_signs(blob, whole[at]) if whole else blob

        precedents = list(fitted.consult(mails, nature_from, signed))
        if not fitted.series:
            return precedents
        dates = map(own_day, whole) if whole else (day_of(arrived) for _, arrived in mails)
        return list(map(fitted.series.dated, precedents, dates))


class Learner(LeanLearner):
    """It keeps the features itself."""

    def __init__(self, combiner: Combiner | None = None) -> None:
        blobs: dict[int, bytes] = {}
        self._blobs = blobs
        super().__init__(lambda _: blobs, combiner)

    def learn(self, examples: Iterable[Example]) -> None:
        """Add examples, or replace those of the same id. If one is damaged, none is learnt."""
        given = {example.id: example for example in examples}
        features.check(example.features for example in given.values())
        self.replace(given, [list(map(values_of, given.values()))])
        self._blobs.update((id_, example.features) for id_, example in given.items())


class Fitted:
    """All that is derived from one set of examples, and how it makes a mail's precedent."""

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
        self,
        mails: Sequence[tuple[bytes, float]],
        nature_from: float,
        signed: Callable[[int], bytes],
    ) -> Iterator[Precedent]:
        """`signed` gives the features of the mail at a position, with their signs."""
        for at, (precedent, stayed) in enumerate(self._by_evidence(mails)):
            blob, arrived = mails[at]
            if precedent.candidates and precedent.candidates[0].probability >= nature_from:
                read = sketch.read(signed(at))
                nature = nature_of(read, self._senders.of(read, arrived))
                precedent = replace(precedent, nature=nature)
            if drags := self._drags_back.akin_to(blob):
                precedent = with_drags(precedent, signed(at), drags, stayed)
            yield precedent

    def _by_evidence(
        self, mails: Sequence[tuple[bytes, float]]
    ) -> Iterator[tuple[Precedent, Stayed]]:
        """Where each mail belongs, and the way to its kin in any folder."""
        if self._is_empty:
            yield from [(Precedent(), lambda _: [])] * len(mails)
            return
        corrections = self._corrections
        for findings in self._finder.gather(mails):
            table = np.zeros(findings.from_sender.shape)
            shortlisted = self._combiner.probabilities(findings.columns, self._finder.plainness)
            np.put_along_axis(table, findings.shortlist, shortlisted, axis=1)
            each = list(zip(findings.mails, findings.kin, findings.likeness, strict=True))
            rulings = [
                corrections.apply(probabilities, blob, kin, likeness)
                for probabilities, ((blob, _), kin, likeness) in zip(table, each, strict=True)
            ]
            ranks = _ranks(findings.likeness)
            ranked = self._candidates(np.minimum(table, self._ceiling), findings, ranks)
            for (_, kin, likeness), candidates, ruled_out, nearest in zip(
                each, ranked, rulings, self._nearest(ranks), strict=True
            ):
                precedent = Precedent(
                    candidates,
                    tuple(ruled_out),
                    nearest=nearest if candidates[0].probability < DOUBTFUL_BELOW else (),
                    drags=tuple(chain.from_iterable(ruled_out.values())),
                )
                yield precedent, partial(corrections.stayed, kin=kin, likeness=likeness)
        self._senders.end_batch()

    def _candidates(
        self, probabilities: Floats, findings: Findings, ranks: Ints
    ) -> list[tuple[Candidate, ...]]:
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
                self._ids(self._best_two(ranks)[mail, folder]),
                (arrived[mail] < self._often_corrected_until[folder]).tolist(),
            )
        )
        return [tuple(candidates[at : at + width]) for at in range(0, len(candidates), width)]

    def _best_two(self, ranks: Ints) -> Ints:
        """For each mail and folder."""
        starts, others = self._index.core.first_row, ranks.copy()
        first = np.maximum.reduceat(ranks, starts, axis=1)
        np.put_along_axis(others, first & _ROW, 0, axis=1)
        return np.stack((first, np.maximum.reduceat(others, starts, axis=1)), axis=2)

    def _nearest(self, ranks: Ints) -> list[tuple[int, ...]]:
        """For each mail, the most similar examples in any folder but INBOX, the best first."""
        filed = ranks * self._is_filed
        filed.partition(-min(_NEAREST, filed.shape[1]))
        return self._ids(np.sort(filed[:, -_NEAREST:])[:, ::-1])

    def _ids(self, falling: Ints) -> list[tuple[int, ...]]:
        """Of the examples with these ranks, but for those that are not like the mail at all."""
        ids = self._index.core.ids[falling & _ROW].tolist()
        counts = (falling > _ROW).sum(axis=1).tolist()
        return [tuple(some[:count]) for some, count in zip(ids, counts, strict=True)]


def _ranks(likeness: Floats) -> Ints:
    """One number for likeness and then row, so that in a tie the newer example wins.

    Floats that are not negative sort as their bits do.
    """
    ranks = likeness.view(np.int32).astype(np.int64)
    ranks <<= 32
    ranks |= np.arange(likeness.shape[-1])
    return ranks
