"""Tell whether mail has left the folders that were looked at, for one that was not."""

from collections.abc import Iterable

from envoy_daemon.core.values import INBOX, FolderStatus
from envoy_daemon.store import Store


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
    return not all(any(it.present for it in sightings) for sightings in found)
