"""An account's working connection; `ports.Mailbox` says what each call promises."""

import asyncio
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from envoy_daemon.config import AccountConfig
from envoy_daemon.core.errors import CommandRefused, ConnectionLost
from envoy_daemon.core.ports import Credentials, Recall
from envoy_daemon.core.values import (
    INBOX,
    Flags,
    Folder,
    FolderStatus,
    Listing,
    Query,
    RawMail,
    Ref,
    Role,
    Stub,
)
from envoy_daemon.imap import changing, counting, folders, listing, reading, searching
from envoy_daemon.imap.connection import Deadlines
from envoy_daemon.imap.fetching import delivered_in
from envoy_daemon.imap.login import log_in
from envoy_daemon.imap.names import Names
from envoy_daemon.imap.paths import Namespaces
from envoy_daemon.imap.session import Session, Visit


@dataclass(eq=False)
class ImapMailbox:
    account: AccountConfig
    credentials: Credentials
    deadlines: Deadlines | None = None
    files: bool = False  # if so, INBOX is always opened for writing: a large one is slow to reopen
    recall: Recall = list
    own_folders: Mapping[Role, str] | None = None

    def __post_init__(self) -> None:
        self._searched_only: set[str] = set()
        self._connecting = asyncio.Lock()
        self._last: Session | None = None  # it may have ended

    @property
    def capabilities(self) -> frozenset[str]:
        # They outlast a lost connection, which must not look like a server without MOVE.
        return self._last.connection.capabilities if self._last else frozenset()

    @property
    def search_faults(self) -> list[str]:
        """What has proved wrong with the server's searches on this connection, as sentences."""
        return list(self._session.searches.faults.values())

    async def connect(self) -> None:
        async with self._connecting:
            if self._last:
                self._last.connection.abort()
            connection = await log_in(self.account, self.credentials, self.deadlines or Deadlines())
            session = Session(connection, self.own_folders, files=self.files)
            if self._last:
                connection.may_pipeline = not self._last.connection.ended_in_pipeline
                session.hang_ups = self._last.hang_ups
            try:
                await folders.explore(session)
            except CommandRefused as refusal:
                connection.abort()
                raise ConnectionLost(str(refusal)) from None
            except BaseException:
                connection.abort()
                raise
            self._last = session

    async def close(self) -> None:
        if self._last:
            await self._last.close()

    @contextmanager
    def one_moment(self) -> Iterator[None]:
        session = self._session
        session.moment = object()
        try:
            yield
        finally:
            session.moment = None

    async def overview(self) -> tuple[list[Folder], dict[str, FolderStatus]]:
        return await folders.overview(self._session)

    async def flags(
        self, folder: str, uids: range, *, since: int = 0, for_stubs: bool = False
    ) -> Flags | None:
        if not uids or folder in self._searched_only:
            return None
        visit = Visit(self._session, folder)
        along = for_stubs and visit.session.connection.pipelines(2)
        items = reading.stub_items(visit) if along else ("FLAGS",)
        try:
            flags = await listing.flags_in(visit, uids[0], since, uids[-1], items)
        except ConnectionLost:
            # One of its mails may break any FETCH, and only a later step can tell which.
            self._searched_only.add(folder)
            raise
        if flags and along and visit.first_reply:
            delivered = delivered_in(visit, visit.first_reply, sorted(flags.listing.uids), items)
            reading.remember_stubs(visit, delivered)
        return flags

    async def folders(self) -> list[Folder]:
        return await folders.list_all(self._session)

    async def folders_in(self, root: str) -> list[Folder]:
        return await folders.list_within(self._session, root)

    async def status(self, folders: Collection[str]) -> dict[str, FolderStatus]:
        return await counting.statuses(self._session, folders)

    async def unread(
        self, folder: str, *, since: float | None = None, status: FolderStatus | None = None
    ) -> Listing:
        return await listing.unread(Visit(self._session, folder), since, status)

    async def listing(self, folder: str, *, newest: int | None = None, first: int = 1) -> Listing:
        return await listing.listing(Visit(self._session, folder), newest, first)

    async def lowest_uid(self, folder: str) -> int:
        return await listing.lowest_uid(Visit(self._session, folder))

    async def may_be(self, folder: str, first: int, last: int, state: str) -> set[int]:
        return await listing.may_be(Visit(self._session, folder), first, last, state)

    async def may_be_older(self, folder: str, moment: float) -> list[Ref]:
        return await listing.may_be_older(Visit(self._session, folder), moment)

    async def present(self, refs: Sequence[Ref]) -> set[Ref]:
        found = await listing.undeleted(*self._visit(refs))
        return {ref for ref in refs if ref.uid in found}

    async def stubs(self, refs: Sequence[Ref]) -> list[Stub]:
        found = await reading.stubs(*self._visit(refs))
        return self.recall([found[ref.uid] for ref in refs if ref.uid in found])

    async def read(self, refs: Sequence[Ref], *, limit: int) -> list[RawMail]:
        visit, uids = self._visit(refs)
        stubs = self.recall(list((await reading.stubs(visit, uids)).values()))
        found = await reading.mails(visit, stubs, limit)
        return [found[ref.uid] for ref in refs if ref.uid in found]

    async def search(self, query: Query) -> list[tuple[Ref, float]]:
        return await searching.matches(Visit(self._session, query.folder), query)

    def name_problem(self, folder: str) -> str | None:
        return (self._last.names if self._last else Names([], Namespaces())).problem(folder)

    async def create(self, folder: str) -> None:
        await folders.create(self._session, folder)

    async def subscribe(self, folder: str) -> None:
        await folders.subscribe(self._session, folder)

    async def move(self, refs: Sequence[Ref], target: str) -> dict[Ref, Ref]:
        return await changing.transfer(*self._visit(refs, writes=True), "MOVE", target)

    async def copy(self, refs: Sequence[Ref], target: str) -> dict[Ref, Ref]:
        # For writing: a source that cannot be removed should fail before there is a second copy.
        return await changing.transfer(*self._visit(refs, writes=True), "COPY", target)

    async def remove(self, refs: Sequence[Ref]) -> None:
        await changing.remove(*self._visit(refs, writes=True))

    async def mark_seen(self, refs: Sequence[Ref], *, seen: bool = True) -> None:
        await changing.set_flag(*self._visit(refs, writes=True), "\\Seen", on=seen)

    async def append(self, folder: str, data: bytes) -> None:
        await changing.append(self._session, folder, data)

    def _visit(self, refs: Sequence[Ref], *, writes: bool = False) -> tuple[Visit, list[int]]:
        """A visit to their folder, and their UIDs. Without any, no command is sent."""
        places = {(ref.folder, ref.uidvalidity) for ref in refs} or {(INBOX, 0)}
        folder, uidvalidity = places.pop()
        if any(other != folder for other, _ in places):
            raise ValueError("the refs of one call must lie in one folder")
        if places:
            uidvalidity = -1  # some of them are stale, whatever the server says
        uids = sorted({ref.uid for ref in refs})
        return Visit(self._session, folder, uidvalidity, writes=writes), uids

    @property
    def _session(self) -> Session:
        if self._last is None:
            raise ConnectionLost(f"{self.account.host} is not connected yet; try again later.")
        return self._last
