"""Count the mail that has left a folder, or INBOX unread, without Envoy ever knowing it.

It came and went between two surveys, or lay below what the survey looks at. Only the folder's
UIDs and counts show that it was there.
"""

from collections.abc import Collection, Iterable
from dataclasses import astuple, dataclass
from statistics import median

from envoy_daemon.core.values import INBOX, FolderStatus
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
    passed = len(came) - sum(
        uid in came for uid in {*listed, *(sighting.ref.uid for sighting in known)}
    )
    older = before.total + len(came) - now.total - known_left - passed
    if not known or before.total <= len(known):
        older = 0
    passed, older = (count if 0 < count <= _MOST else 0 for count in (passed, older))
    if not (passed or older):
        return None
    return Departures(passed, older, median(sighting.arrived for sighting in known) if older else 0)


def load(store: Store) -> dict[str, Departures]:
    return {folder: Departures(*stored) for folder, stored in store.survey.departures.items()}


def save(store: Store, departures: dict[str, Departures]) -> None:
    store.survey.departures = {folder: astuple(departed) for folder, departed in departures.items()}


class InboxBalance:
    """Unread mail in INBOX has no sighting, so only counts show that the user has moved some."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._last_sighting = 0

    def settle(self) -> None:
        """INBOX has been surveyed, and what had left it has been looked for."""
        self._last_sighting = self._store.sightings.last_id()

    def left(self, status: FolderStatus) -> int | None:
        """How many mails have left INBOX since it was surveyed, if that can be told."""
        before = self._before()
        if not (before and before.uidvalidity == status.uidvalidity and status.exact):
            return None
        return before.total + status.uidnext - before.uidnext - status.total

    def turned_up(self) -> int:
        """How many of them are known to lie in other folders."""
        return self._store.sightings.count_from_inbox(self._last_sighting)

    def user_has_acted(self, status: FolderStatus) -> bool:
        """Whether there is more to the change than new mail and Envoy's filing of it."""
        before, left = self._before(), self.left(status)
        if not before or left != self.turned_up():
            return True
        came = status.uidnext - before.uidnext
        if not (came or left):
            return (status.unread, status.modseq) != (before.unread, before.modseq)
        return status.unread != before.unread + came - left

    def _before(self) -> FolderStatus | None:
        inbox = self._store.folders.known().get(INBOX)
        return inbox.last_status if inbox else None


def any_is_nowhere(store: Store, fingerprints: Iterable[str]) -> bool:
    found = store.sightings.of(fingerprints).values()
    aside = store.folders.aside()
    return not all(
        any(sighting.present and sighting.ref.folder not in aside for sighting in sightings)
        for sightings in found
    )
