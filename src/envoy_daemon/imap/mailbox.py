"""An account's working connection; `ports.Mailbox` says what each call promises."""

import asyncio
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

from envoy_daemon.config import AccountConfig
from envoy_daemon.core.errors import CommandRefused, ConnectionLost
from envoy_daemon.core.ports import Credentials, Recall
from envoy_daemon.core.values import (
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
from envoy_daemon.imap import changing, counting, listing, searching
from envoy_daemon.imap.connection import Deadlines
from envoy_daemon.imap.fetching import RememberingFetcher
from envoy_daemon.imap.folders import Folders
from envoy_daemon.imap.listing import flags_in
from envoy_daemon.imap.login import log_in
from envoy_daemon.imap.names import Names, Namespaces
from envoy_daemon.imap.reading import MailReader, stub_items
from envoy_daemon.imap.session import Session, Visit
from envoy_daemon.imap.unread import unread


class ImapMailbox:
    def __init__(
        self,
        account: AccountConfig,
        credentials: Credentials,
        deadlines: Deadlines | None = None,
        *,
        files: bool = False,
        recall: Recall = list,
        own_folders: Mapping[Role, str] | None = None,
    ) -> None:
        """With `files`, INBOX is always opened for writing, as a large one is slow to reopen."""
        self._files = files
        self._recall = recall
        self._own_folders = own_folders
        self._account = account
        self._credentials = credentials
        self._deadlines = deadlines or Deadlines()
        self._fetcher = RememberingFetcher()
        self._searched_only: set[str] = set()
        self._connecting = asyncio.Lock()
        self._last: tuple[Session, Folders] | None = None

    @property
    def capabilities(self) -> frozenset[str]:
        # They outlast a lost connection, which must not look like a server without MOVE.
        return self._last[0].connection.capabilities if self._last else frozenset()

    @property
    def search_faults(self) -> list[str]:
        """What has proved wrong with the server's searches on this connection, as sentences."""
        return list(self._session.searches.faults.values())

    async def connect(self) -> None:
        async with self._connecting:
            if self._last:
                self._last[0].connection.abort()
            connection = await log_in(self._account, self._credentials, self._deadlines)
            connection.may_pipeline = not (
                self._last and self._last[0].connection.ended_in_pipeline
            )
            session = Session(connection, files=self._files)
            folders = Folders(session, self._own_folders)
            try:
                await folders.explore()
            except CommandRefused as refusal:
                connection.abort()
                raise ConnectionLost(str(refusal)) from None
            except BaseException:
                connection.abort()
                raise
            self._last = session, folders

    async def close(self) -> None:
        if self._last:
            await self._last[0].close()

    @contextmanager
    def one_moment(self) -> Iterator[None]:
        session = self._session
        session.moment = object()
        try:
            yield
        finally:
            session.moment = None

    async def overview(self) -> tuple[list[Folder], dict[str, FolderStatus]]:
        return await self._folders.overview()

    async def flags(
        self, folder: str, uids: range, *, since: int = 0, for_stubs: bool = False
    ) -> Flags | None:
        if not uids or folder in self._searched_only:
            return None
        visit = Visit(self._session, folder)
        along = for_stubs and visit.session.connection.pipelines(2)
        items = stub_items(visit) if along else ("FLAGS",)
        try:
            flags = await flags_in(visit, uids[0], since, uids[-1], items)
        except ConnectionLost:
            # One of its mails may break any FETCH, and only a later step can tell which.
            self._searched_only.add(folder)
            raise
        if flags and along and visit.first_reply:
            self._fetcher.remember(visit, visit.first_reply, sorted(flags.listing.uids), items)
        return flags

    async def folders(self) -> list[Folder]:
        return await self._folders.all()

    async def folders_in(self, root: str) -> list[Folder]:
        return await self._folders.within(root)

    async def status(self, folders: Collection[str]) -> dict[str, FolderStatus]:
        return await counting.statuses(self._session, folders)

    async def unread(
        self, folder: str, *, since: float | None = None, status: FolderStatus | None = None
    ) -> Listing:
        return await unread(Visit(self._session, folder), since, status)

    async def listing(self, folder: str, *, newest: int | None = None, first: int = 1) -> Listing:
        return await listing.listing(Visit(self._session, folder), newest, first)

    async def lowest_uid(self, folder: str) -> int:
        return await listing.lowest_uid(Visit(self._session, folder))

    async def may_be(self, folder: str, first: int, last: int, state: str) -> set[int]:
        return await listing.may_be(Visit(self._session, folder), first, last, state)

    async def may_be_older(self, folder: str, moment: float) -> list[Ref]:
        return await listing.may_be_older(Visit(self._session, folder), moment)

    async def present(self, refs: Sequence[Ref]) -> set[Ref]:
        if not refs:
            return set()
        found = await listing.undeleted(self._visit(refs), _uids(refs))
        return {ref for ref in refs if ref.uid in found}

    async def stubs(self, refs: Sequence[Ref]) -> list[Stub]:
        if not refs:
            return []
        found = await MailReader(self._visit(refs), self._fetcher, self._recall).stubs(_uids(refs))
        return [found[ref.uid] for ref in refs if ref.uid in found]

    async def read(self, refs: Sequence[Ref], *, limit: int) -> list[RawMail]:
        if not refs:
            return []
        found = await MailReader(self._visit(refs), self._fetcher, self._recall).mails(
            _uids(refs), limit
        )
        return [found[ref.uid] for ref in refs if ref.uid in found]

    async def search(self, query: Query) -> list[tuple[Ref, float]]:
        return await searching.matches(Visit(self._session, query.folder), self._fetcher, query)

    def name_problem(self, folder: str) -> str | None:
        names = self._last[0].names if self._last else Names([], Namespaces())
        return names.problem(folder)

    async def create(self, folder: str) -> None:
        await self._folders.create(folder)

    async def subscribe(self, folder: str) -> None:
        await self._folders.subscribe(folder)

    async def move(self, refs: Sequence[Ref], target: str) -> dict[Ref, Ref]:
        return await self._transfer("MOVE", refs, target)

    async def copy(self, refs: Sequence[Ref], target: str) -> dict[Ref, Ref]:
        return await self._transfer("COPY", refs, target)

    async def remove(self, refs: Sequence[Ref]) -> None:
        offered = self.capabilities
        try:
            if refs:
                await changing.remove(self._visit(refs, writes=True), _uids(refs))
        except CommandRefused:
            if "UIDPLUS" not in offered - self.capabilities:
                raise
            await self.remove(refs)

    async def mark_seen(self, refs: Sequence[Ref], *, seen: bool = True) -> None:
        if refs:
            await changing.set_flag(self._visit(refs, writes=True), _uids(refs), "\\Seen", on=seen)

    async def append(self, folder: str, data: bytes) -> None:
        await changing.append(self._session, folder, data)

    async def _transfer(self, verb: str, refs: Sequence[Ref], target: str) -> dict[Ref, Ref]:
        if not refs:
            return {}
        # COPY too opens the folder for writing: a source that cannot be removed afterwards
        # should fail before there is a second copy.
        visit = self._visit(refs, writes=True)
        visit.has_looked = self._fetcher.has_just_fetched(visit, _uids(refs))
        places = await changing.transfer(visit, verb, _uids(refs), target)
        return {ref: places[ref.uid] for ref in refs if ref.uid in places}

    def _visit(self, refs: Sequence[Ref], *, writes: bool = False) -> Visit:
        folder, uidvalidity = refs[0].folder, refs[0].uidvalidity
        if any(ref.folder != folder for ref in refs):
            raise ValueError("the refs of one call must lie in one folder")
        if any(ref.uidvalidity != uidvalidity for ref in refs):
            uidvalidity = -1  # some of them are stale, whatever the server says
        return Visit(self._session, folder, uidvalidity, writes=writes)

    @property
    def _session(self) -> Session:
        return self._connected()[0]

    @property
    def _folders(self) -> Folders:
        return self._connected()[1]

    def _connected(self) -> tuple[Session, Folders]:
        if self._last is None:
            raise ConnectionLost(f"{self._account.host} is not connected yet; try again later.")
        return self._last


def _uids(refs: Sequence[Ref]) -> list[int]:
    return sorted({ref.uid for ref in refs})
