"""Spare the round trips that would only repeat the last FETCH."""

from collections.abc import Collection, Sequence
from weakref import ref

from envoy_daemon.imap import headers
from envoy_daemon.imap.fetched import Items, delivered_in, key_of
from envoy_daemon.imap.fetching import Fetcher
from envoy_daemon.imap.protocol import CommandReply
from envoy_daemon.imap.session import Session, Visit


class RememberingFetcher(Fetcher):
    """Within one moment, a mail that has been described is not described again."""

    def __init__(self) -> None:
        super().__init__()
        self._last: tuple[ref[Session], str, int] | None = None
        self._last_uids: frozenset[int] = frozenset()

    async def fetch(self, visit: Visit, uids: Sequence[int], *items: str) -> dict[int, Items]:
        if not uids or headers.IDENTITY not in items:
            return await super().fetch(visit, uids, *items)
        session = visit.session
        known = session.answers_about(visit.folder).get((visit.uidvalidity, *items), {})
        if all(uid in known for uid in uids):
            return {uid: known[uid] for uid in sorted(uids)}
        found = await super().fetch(visit, uids, *items)
        session.answers_about(visit.folder)[visit.uidvalidity, *items] = dict(found)
        self._last, self._last_uids = _place(visit), frozenset(found)
        return found

    def remember(
        self, visit: Visit, reply: CommandReply, uids: Sequence[int], items: Sequence[str]
    ) -> None:
        """What another command has fetched of these mails."""
        found = delivered_in(reply, uids, [key_of(it.encode()) for it in items])
        visit.session.answers_about(visit.folder)[visit.uidvalidity, *items] = found

    def has_just_fetched(self, visit: Visit, uids: Collection[int]) -> bool:
        return self._last == _place(visit) and self._last_uids.issuperset(uids)


def _place(visit: Visit) -> tuple[ref[Session], str, int]:
    return ref(visit.session), visit.folder, visit.uidvalidity
