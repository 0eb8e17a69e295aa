"""Read the headers of the mail that has come into some folders since they were last read."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager

import structlog

from envoy_daemon.core.errors import CommandRefused, Throttled
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import FolderStatus, Mail, Ref
from envoy_daemon.filing.chores import next_headers
from envoy_daemon.precedent.compare import MAILS_PER_FOLDER
from envoy_daemon.store import Store
from envoy_daemon.store.facts import Key

log = structlog.get_logger()


class NewHeaders:
    def __init__(
        self, mailbox: Mailbox, store: Store, key: Key, take: Callable[[list[Mail]], None]
    ) -> None:
        """The fact `key` holds how far it has got. After a crash, `take` may get a mail again."""
        self._mailbox = mailbox
        self._store = store
        self._key = key
        self._take = take
        self.to_read: dict[str, tuple[FolderStatus, list[Ref]]] = {}  # newest first
        self.has_missed = False  # whether a folder could not be read since the last `find`

    async def skip(self, folders: Collection[str]) -> None:
        """Mark all mail that is in these folders now as done, without reading it."""
        statuses = await self._mailbox.status(folders)
        passed = {name: (it.uidvalidity, max(0, it.uidnext - 1)) for name, it in statuses.items()}
        self._store.facts.set(self._key, passed)

    def passed_among(self, refs: Iterable[Ref]) -> set[Ref]:
        """Those of these places that have been read or skipped."""
        marks = self._store.facts.get(self._key, {})
        return {
            ref
            for ref in refs
            if (mark := marks.get(ref.folder)) and mark[0] == ref.uidvalidity and ref.uid <= mark[1]
        }

    async def find(self, folders: Collection[str]) -> None:
        statuses: dict[str, FolderStatus] = {}
        with self._unless_refused(*folders):
            statuses = await self._mailbox.status(folders) if folders else {}
        self.has_missed = len(statuses) < len(folders)
        read = self._store.facts.get(self._key, {})
        for name, status in statuses.items():
            with self._unless_refused(name):
                await self._find_in(name, status, *read.get(name, (None, 0)))

    async def read_some(self) -> None:
        for folder in list(self.to_read)[:1]:
            with self._unless_refused(folder):
                await self._read(folder)

    async def _find_in(
        self, name: str, status: FolderStatus, uidvalidity: int | None, passed: int
    ) -> None:
        if uidvalidity != status.uidvalidity:
            listing, passed = await self._mailbox.listing(name, newest=MAILS_PER_FOLDER), 0
        elif status.uidnext != passed + 1:
            listing = await self._mailbox.listing(name, first=passed + 1)
        else:
            return
        highest = max([status.uidnext - 1, *listing.uids, passed * (not status.uidnext)])
        reached = FolderStatus(listing.uidvalidity, highest + 1, status.total, status.unread)
        self.to_read[name] = reached, listing.refs(name)[: -MAILS_PER_FOLDER - 1 : -1]

    async def _read(self, folder: str) -> None:
        status, refs = self.to_read[folder]
        self._take(await next_headers(self._mailbox, self._store, refs))
        if not refs:
            reached = {folder: (status.uidvalidity, status.uidnext - 1)}
            self._store.facts.set(self._key, self._store.facts.get(self._key, {}) | reached)
            del self.to_read[folder]

    @contextmanager
    def _unless_refused(self, *folders: str) -> Iterator[None]:
        """If the server refuses, leave these folders to the next `find`."""
        try:
            yield
        except Throttled:
            raise
        except CommandRefused as error:
            self.has_missed = True
            self.to_read = {name: it for name, it in self.to_read.items() if name not in folders}
            log.warning("Some mail cannot be searched for replies just now", cause=str(error))
