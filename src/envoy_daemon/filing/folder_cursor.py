"""Read mail a batch at a time: any that is wanted, or what has come into some folders."""

from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

import structlog

from envoy_daemon.core.errors import CommandRefused, Throttled
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import FolderStatus, Mail, Ref
from envoy_daemon.lookup.read import delivers_other_mail, read_mails
from envoy_daemon.precedent.compare import MAILS_PER_FOLDER
from envoy_daemon.store import Store
from envoy_daemon.store.facts import Fact, Facts, Passed, passed_by_folder

log = structlog.get_logger()

BATCH = 250

T = TypeVar("T")


async def fetch_next(
    mailbox: Mailbox,
    store: Store,
    wanted: list[Ref],
    fetch: Callable[[list[Ref]], Awaitable[list[T]]],
) -> list[T]:
    """Take a batch off `wanted`. A mail that has proved to be unreadable is left out."""
    control = partial(delivers_other_mail, mailbox, store)
    return await store.blame("survey failures").attempt_next(wanted, BATCH, fetch, control) or []


async def next_headers(mailbox: Mailbox, store: Store, wanted: list[Ref]) -> list[Mail]:
    return await fetch_next(mailbox, store, wanted, partial(read_mails, mailbox, limit=0))


class _Facts(Facts):
    chore = "conversations"
    passed = Fact[dict[str, Passed]]({}, passed_by_folder)


class FolderCursor:
    """How far each folder has been read. After a crash, `take` may get a mail again."""

    def __init__(self, mailbox: Mailbox, store: Store, take: Callable[[list[Mail]], None]) -> None:
        self._mailbox = mailbox
        self._store = store
        self._facts = store.facts(_Facts)
        self._take = take
        self.to_read: dict[str, tuple[Passed, list[Ref]]] = {}  # newest first
        self.missed: set[str] = set()  # the folders that could not be read when last tried

    def has_read(self) -> Collection[str]:
        return self._facts.passed

    async def ends(self, folders: Collection[str]) -> dict[str, Passed]:
        statuses = await self._mailbox.status(folders)
        return {name: Passed(s.uidvalidity, max(0, s.uidnext - 1)) for name, s in statuses.items()}

    async def skip(self, folders: Collection[str]) -> None:
        """Take all that these folders hold now as read."""
        self._facts.passed |= await self.ends(folders)

    async def find(self, folders: Collection[str]) -> None:
        statuses: dict[str, FolderStatus] = {}
        with self._unless_refused(*folders):
            statuses = await self._mailbox.status(folders) if folders else {}
        self.missed = self.missed.union(folders) - statuses.keys()
        passed = self._facts.passed
        for name, status in statuses.items():
            with self._unless_refused(name):
                await self._find_in(name, status, passed.get(name))

    async def read_some(self, folder: str) -> None:
        end, refs = self.to_read[folder]
        with self._unless_refused(folder):
            self._take(await next_headers(self._mailbox, self._store, refs))
            if not refs:
                self._facts.passed |= {folder: end}
                del self.to_read[folder]

    async def _find_in(self, name: str, status: FolderStatus, passed: Passed | None) -> None:
        if not passed or passed.uidvalidity != status.uidvalidity:
            listing, last = await self._mailbox.listing(name, newest=MAILS_PER_FOLDER), 0
        elif status.uidnext != passed.uid + 1:
            listing, last = await self._mailbox.listing(name, first=passed.uid + 1), passed.uid
        else:
            return
        highest = max([status.uidnext - 1, *listing.uids, last * (not status.uidnext)])
        newest_first = listing.refs(name)[: -MAILS_PER_FOLDER - 1 : -1]
        self.to_read[name] = Passed(listing.uidvalidity, highest), newest_first

    @contextmanager
    def _unless_refused(self, *folders: str) -> Iterator[None]:
        """If the server refuses, leave these folders to the next `find`."""
        try:
            yield
        except Throttled:
            raise
        except CommandRefused as error:
            self.missed.update(folders)
            for folder in folders:
                self.to_read.pop(folder, None)
            log.warning("Some mail cannot be searched for replies just now", cause=str(error))
