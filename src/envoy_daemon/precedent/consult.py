"""Keep the learner in step with the store, and consult it."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

from envoy_daemon.core import memory
from envoy_daemon.core.errors import PrecedentLost, StateError
from envoy_daemon.core.ports import Clock
from envoy_daemon.core.values import INBOX, Mail, Precedent
from envoy_daemon.precedent.learner import features
from envoy_daemon.store import Store

if TYPE_CHECKING:
    from envoy_daemon.precedent.learner.learner import LeanLearner, Learner

MAX_EXAMPLES = 30_000
_RELOAD_AT = MAX_EXAMPLES + MAX_EXAMPLES // 10
_IDLE_SECONDS = 600
_NEWEST_FILED = 2000

Asked = Sequence[tuple[bytes, float]]  # each mail's features and arrival


class _ExampleGone(StateError):
    """Another process has removed an example since the learner took it in."""


class Precedents:
    def __init__(self, store: Store, clock: Clock, threshold: float = 0.0) -> None:
        """A new mail's nature matters only if precedent is sure, so only from `threshold` up."""
        self._store = store
        self._clock = clock
        self._threshold = threshold
        self._learner: LeanLearner | None = None
        self._of_filed: Learner | None = None
        self._synced = 0.0
        self._for_backlog = False

    def consult(self, mails: Sequence[Mail], *, backlog: bool = False) -> list[Precedent]:
        """For a `backlog`, mail that lies in INBOX is in question, so it is no precedent."""
        asked = [(features.without_signs(mail), mail.stub.arrived) for mail in mails]
        return self._retried(asked, mails, backlog)

    def consult_again(self, mails: Sequence[Mail]) -> list[Precedent]:
        """Of the learner as it is loaded, be that for a backlog or not."""
        return self.consult(mails, backlog=self._for_backlog)

    def consult_sightings(self, arrivals: Mapping[int, float]) -> dict[int, Precedent]:
        """Likewise, for the mail with these ids, by its stored features."""
        stored = self._store.examples.features(arrivals) if arrivals else {}
        asked = [(blob, arrivals[key]) for key, blob in stored.items()]
        return dict(zip(stored, self._retried(asked, (), self._for_backlog), strict=True))

    def consult_filed(self, sighting: int, arrived: float) -> Precedent:
        """Of the newest filed mail alone, for an unfiled mail that would be its own precedent."""
        from envoy_daemon.precedent.learner.learner import Learner

        examples, now = self._store.examples, self._clock.now()
        if self._of_filed is None:
            self._of_filed = Learner()
            newest = examples.whole(examples.ids(now, _NEWEST_FILED), now)
            self._of_filed.learn(example for example in newest if example.folder != INBOX)
        asked = [(blob, arrived) for blob in examples.features([sighting]).values()]
        return next(iter(self._of_filed.consult(asked, nature_from=math.inf)), Precedent())

    def _retried(self, asked: Asked, whole: Sequence[Mail], backlog: bool) -> list[Precedent]:
        if not asked:
            return []
        try:
            return self._consult(asked, whole, backlog)
        except _ExampleGone:
            return self._consult(asked, whole, backlog)

    def unload_if_idle(self) -> None:
        """An idle account holds no learner, so that one process can watch hundreds."""
        if abs(self._clock.now() - self._synced) > _IDLE_SECONDS:
            was_loaded = self._learner is not None
            self._unload()
            if was_loaded:
                memory.give_back()

    def _unload(self) -> None:
        self._learner = self._of_filed = None
        self._store.sightings.changed = None

    def _consult(self, asked: Asked, whole: Sequence[Mail], backlog: bool) -> list[Precedent]:
        try:
            if (learner := self._up_to_date(backlog)) is None:
                return [Precedent()] * len(asked)
            nature_from = 0.0 if backlog else self._threshold
            return learner.consult(asked, whole, nature_from)
        except BaseException as error:
            self._unload()  # it may have missed some changes
            if not isinstance(error, features.DamagedFeatures):
                raise
            self._forget_survey()
            raise PrecedentLost(
                "What Envoy had learnt is damaged or outdated, and is being rebuilt from your "
                "folders; no mail is harmed."
            ) from None

    def _up_to_date(self, backlog: bool) -> "LeanLearner | None":
        """None while there is nothing to learn, which spares the import of numpy."""
        store, now = self._store, self._clock.now()
        changed = store.sightings.changed
        if (
            changed is None
            or len(changed) > MAX_EXAMPLES // 10
            or len(self._learner or ()) > _RELOAD_AT
            or backlog != self._for_backlog
        ):
            self._unload()
            ids = store.examples.ids(now, MAX_EXAMPLES)
        else:
            ids = list(changed.union(store.examples.ripened(self._synced, now)))
        if ids:
            self._of_filed = None
        store.sightings.changed, self._synced, self._for_backlog = set(), now, backlog

        batches = filter(None, store.examples.batches(ids, now, left_in_inbox=not backlog))
        first = next(batches, [])
        if self._learner is None:
            if not first:
                return None
            from envoy_daemon.precedent.learner.learner import LeanLearner  # and with it numpy

            self._learner = LeanLearner(partial(_stored_features, store))
        self._learner.replace(ids, chain([first], batches))
        return self._learner

    def _forget_survey(self) -> None:
        with self._store.transaction():
            self._store.sightings.drop_features()
            self._store.folders.forget_surveys()
            self._store.survey.surveyed = False


def _stored_features(store: Store, ids: list[int]) -> dict[int, bytes]:
    found = store.examples.features(ids)
    if len(found) < len(set(ids)):
        raise _ExampleGone("What Envoy has learnt changed while it was being read; try again.")
    features.check(found.values())
    return found
