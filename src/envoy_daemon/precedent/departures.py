"""Count the mail that has left a folder without Envoy ever knowing it.

It came and went between two surveys, or lay below what the survey looks at. Only the folder's
UIDs and counts show that it was there.
"""

from collections.abc import Collection
from dataclasses import astuple, dataclass
from statistics import median

from envoy_daemon.core.values import FolderStatus
from envoy_daemon.store import Store
from envoy_daemon.store.sightings import Sighting

_MOST = 20  # more is a folder being emptied or a server that skips UIDs, and no drag


@dataclass(slots=True)
class Departures:
    passed_through: int
    older: int
    older_than: float  # those arrived before this


def count(
    before: FolderStatus,
    now: FolderStatus,
    known: Collection[Sighting],
    listed: Collection[int],
    known_left: int,
) -> Departures | None:
    """`known` was in the folder `before`; `listed` is there `now`."""
    came = range(before.uidnext, now.uidnext)
    if before.uidvalidity != now.uidvalidity or not (before.uidnext and now.exact):
        return None
    passed = len(came) - sum(uid in came for uid in {*listed, *(it.ref.uid for it in known)})
    older = before.total + len(came) - now.total - known_left - passed
    if not known or before.total <= len(known):
        older = 0
    passed, older = (it if 0 < it <= _MOST else 0 for it in (passed, older))
    if not (passed or older):
        return None
    return Departures(passed, older, median(it.arrived for it in known) if older else 0)


def load(store: Store) -> dict[str, Departures]:
    return {folder: Departures(*it) for folder, it in store.survey.departures.items()}


def save(store: Store, departures: dict[str, Departures]) -> None:
    store.survey.departures = {folder: astuple(it) for folder, it in departures.items()}
