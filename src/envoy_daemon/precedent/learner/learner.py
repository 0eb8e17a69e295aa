"""Learns examples, and says where precedent would put a mail and what kind of mail it is."""

from collections.abc import Collection, Iterable, Sequence

from envoy_daemon.core.dated_names import day_of, own_day
from envoy_daemon.core.values import Example, Mail, Precedent
from envoy_daemon.precedent.learner import features
from envoy_daemon.precedent.learner.combiner import Combiner, packaged
from envoy_daemon.precedent.learner.fitted import Fitted
from envoy_daemon.precedent.learner.table import Fetch, Table, Values, values_of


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

    def forget(self, ids: Iterable[int]) -> None:
        self.replace([id_ for id_ in ids if self._blobs.pop(id_, None)], [])
