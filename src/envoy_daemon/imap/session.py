"""A logged-in connection that tasks share: whose turn it is, and which folder is open."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import aioimaplib

from envoy_daemon.core import text
from envoy_daemon.core.batches import chunks
from envoy_daemon.core.errors import (
    CommandRefused,
    ConnectionLost,
    FolderMissing,
    Renumbered,
    Throttled,
)
from envoy_daemon.core.values import INBOX, Ref, Role
from envoy_daemon.imap import syntax
from envoy_daemon.imap.connection import Connection
from envoy_daemon.imap.names import Names
from envoy_daemon.imap.paths import Namespaces, entries_in
from envoy_daemon.imap.responses import CommandReply, Response, number

CHUNK = 500  # UIDs in one command, which keeps it under 8,192 bytes (RFC 7162, section 4)
_MOMENT_SECONDS = 2.0  # at most, however long its block takes
_RESULT_SECONDS = 60.0  # for which `Visit.work_out` keeps a result, at most
_MAX_RESULTS = 20_000  # two for each mail

T = TypeVar("T")


@dataclass(slots=True)
class Selection:
    folder: str
    path: bytes
    writable: bool
    uidvalidity: int = 0
    total: int = 0
    visit: "Visit | None" = None  # the last visit that brought this up to date
    moment: object = None  # the `Mailbox.one_moment` in which it did so
    updated: float = 0.0
    answers: dict[object, Any] = field(default_factory=dict)  # good for as long as that moment


@dataclass(slots=True)
class SearchRecord:
    """What one session has found out about its server's searches."""

    faults: dict[str, str] = field(default_factory=dict)  # for the user; the latest of each kind
    checked: bool = False  # against the flags of a whole folder
    # By folder: how many more unread mails STATUS counted than a search that proved right.
    surplus: dict[str, int] = field(default_factory=dict)
    # The kinds of search by sender, subject, day or text that have found a true hit.
    proven: set[object] = field(default_factory=set)


class Session:
    def __init__(
        self, connection: Connection, own_folders: Mapping[Role, str] | None = None, *, files: bool
    ) -> None:
        self.connection = connection
        self.own_folders = own_folders
        self._files = files
        self.names = Names([], Namespaces())
        self.listed: list[object] = []  # the lines of LIST that `names` was made from
        self.namespaces: Namespaces | None = Namespaces()  # None: the server would not name them
        self.refused_characters = ""  # in a new folder's name
        # Yahoo handles only so many mails in a command (RFC 9738).
        limits = [
            number(capability.partition("=")[2].encode()) or CHUNK
            for capability in connection.capabilities
            if capability.startswith(("MESSAGELIMIT=", "SAVELIMIT="))
        ]
        self.chunk = min([CHUNK, *limits])
        self.searches = SearchRecord()
        # How often the server has hung up, by folder, UIDVALIDITY, UID and the item asked for.
        self.hang_ups: Counter[tuple[str, int, int, bytes]] = Counter()
        # The folder, UIDVALIDITY and UIDs of the last stubs that were fetched.
        self.just_described: tuple[str, int, set[int]] = ("", 0, set())
        self.worked_out: dict[Hashable, Any] = {}
        self.moment: object = None  # see `Mailbox.one_moment`
        self._lock = asyncio.Lock()
        self._selection: Selection | None = None
        connection.protocol.on_untagged = self._follow

    @asynccontextmanager
    async def turn(self, *, current: bool = False) -> AsyncIterator[Connection]:
        """Have the connection for commands that need no open folder.

        Servers answer STATUS for the open folder as they last reported it, unless `current`.
        """
        async with self._lock:
            selection = self._selection
            if selection and selection.path != b"INBOX":
                # Dovecot hangs up on a client whose open folder the user has deleted.
                await self._leave()
            elif selection and current and not self._is_current(selection):
                await self.catch_up()
            yield self.connection

    @asynccontextmanager
    async def turn_in(self, visit: "Visit") -> AsyncIterator[Selection]:
        async with self._lock:
            path = self.names.path(visit.folder)
            selection = self._selection
            if not (selection and selection.visit is visit):
                if not (
                    selection and selection.path == path and selection.writable >= visit.writes
                ):
                    selection = await self._open_for(visit)
                elif not self._is_current(selection):
                    # Only opening a folder anew shows that it still has its name. INBOX always has.
                    if path != b"INBOX":
                        selection = await self._open_for(visit)
                    elif not visit.has_looked:
                        selection = await self.catch_up()
                selection.visit = visit
            if visit.writes:
                selection.moment = None
            yield selection

    async def catch_up(self) -> Selection:
        """Within a turn: have the server report what has changed in the open folder."""
        connection, before = self.connection, self._selection
        assert before
        if not connection.lacks("NOOP"):
            reply = await connection.attempt("NOOP")
            if reply.ok:
                return self._mark_current(before)
            connection.raise_if_throttled(reply, "report changes")
            connection.do_without("NOOP")
        after, _ = await self._open(before.folder, before.writable)
        if before.visit and before.uidvalidity != after.uidvalidity:
            raise ConnectionLost(f"{connection.host} has renumbered a folder; try again.")
        after.visit = before.visit
        return after

    @asynccontextmanager
    async def turn_opening(self, folder: str) -> AsyncIterator[tuple[Selection, CommandReply]]:
        """Have the connection, and all that the server says on opening a folder anew."""
        async with self._lock:
            selection, (reply, *_) = await self._open(folder)
            yield selection, reply

    def answers_about(self, folder: str) -> dict[object, Any]:
        """What the server has said of the open folder, and need not say again in this moment."""
        selection = self._selection
        if selection and selection.path == self.names.path(folder) and self._is_current(selection):
            return selection.answers
        return {}

    @property
    def total(self) -> int:
        """The mails in the open folder."""
        return self._selection.total if self._selection else 0

    def is_open(self, path: bytes) -> bool:
        return bool(self._selection and self._selection.path == path)

    def expect_total(self, path: bytes, total: int) -> None:
        """If STATUS counts other mail than the open folder shows, its answers are out of date."""
        if self._selection and self._selection.path == path and self._selection.total != total:
            self._selection.moment = None

    async def close(self) -> None:
        if self._lock.locked():
            self.connection.abort()
            return
        async with self._lock:
            await self.connection.close()

    async def explain(self, reply: CommandReply, doing: str, folder: str) -> CommandRefused:
        """Why a command on `folder` was refused. Many servers have no code for a missing one."""
        error = self.connection.refusal(reply, doing)
        if isinstance(error, Throttled):
            return error
        if isinstance(error, FolderMissing) or not await self.exists(self.names.path(folder)):
            return FolderMissing(
                f'{self.connection.host} has no folder "{text.line(folder)}"; '
                "`envoyd folders` lists those that it has."
            )
        return error

    async def exists(self, path: bytes) -> bool:
        if path == b"INBOX":
            return True
        reply = await self.connection.run("LIST", '""', syntax.text(path), doing="list folders")
        return any(
            entry.path == path and entry.selectable for entry in entries_in(reply.of_kind("LIST"))
        )

    def _is_current(self, selection: Selection) -> bool:
        age = self.connection.protocol.loop.time() - selection.updated
        return bool(self.moment) and selection.moment is self.moment and age < _MOMENT_SECONDS

    def _mark_current(self, selection: Selection) -> Selection:
        selection.moment, selection.answers = self.moment, {}
        selection.updated = self.connection.protocol.loop.time()
        return selection

    async def _open_for(self, visit: "Visit") -> Selection:
        then = [visit.first_command] if visit.first_command and self.connection.pipelines(2) else []
        selection, (_, *more) = await self._open(visit.folder, visit.writes, then)
        visit.first_reply = more[0] if more else None
        return selection

    async def _open(
        self, folder: str, writable: bool = False, then: Sequence[Sequence[str]] = ()
    ) -> tuple[Selection, list[CommandReply]]:
        connection, path = self.connection, self.names.path(folder)
        # A failed SELECT also closes the folder that was open (RFC 9051, 6.3.2).
        self._selection = None
        select = writable or (self._files and path == b"INBOX") or connection.lacks("EXAMINE")
        verb, name = "SELECT" if select else "EXAMINE", syntax.text(path)
        if then and isinstance(name, str):
            replies = await connection.attempt_all([(verb, name), *then])
        else:
            replies = [await connection.attempt(verb, name)]
        if not select and connection.not_understood(replies[0]):
            replies = [await connection.attempt("SELECT", name)]
            if replies[0].ok:
                connection.do_without("EXAMINE")
        reply = replies[0]
        if not reply.ok:
            error = await self.explain(reply, f'open "{text.line(folder)}"', folder)
            # Dovecot clings to the index of a folder that has been restored from a backup.
            if reply.status and b"deleted under us" in reply.status.text:
                connection.abort()
                raise ConnectionLost(str(error))
            raise error
        connection.protocol.state = aioimaplib.SELECTED
        selection = self._selection = Selection(
            folder, path, select and not reply.codes("READ-ONLY")
        )
        for response in (response for reply in replies for response in reply.untagged):
            self._follow(response)
        if writable and not selection.writable:
            raise CommandRefused(
                f'{connection.host} lets "{text.line(folder)}" be read but not changed; '
                "check the account's rights."
            )
        return self._mark_current(selection), replies

    async def _leave(self) -> None:
        """Never by CLOSE, which purges mail that other clients have flagged."""
        offered = "UNSELECT" in self.connection.capabilities
        if offered and (await self.connection.attempt("UNSELECT")).ok:
            self._selection = None
        else:
            await self._open(INBOX)

    def _follow(self, response: Response) -> None:
        selection = self._selection
        if selection is None or response.kind == "FETCH":
            return
        if response.kind == "EXISTS":
            selection.total = response.number
        elif response.kind == "EXPUNGE":
            selection.total -= 1
        elif (code := response.code)[0] == "UIDVALIDITY" and code[1]:
            selection.uidvalidity = number(code[1][0])


class Visit:
    """The work of one call in one folder. Other calls may use the connection between turns."""

    def __init__(
        self, session: Session, folder: str, uidvalidity: int | None = None, *, writes: bool = False
    ) -> None:
        self.session = session
        self.folder = folder
        self.label = f'"{text.line(folder)}"'
        self.writes = writes
        self.uidvalidity = uidvalidity or 0
        self.has_looked = False  # its mail has just been fetched, so the server shows it
        self.first_command: Sequence[str] = ()  # may be sent along if the folder has to be opened
        self.first_reply: CommandReply | None = None
        self._pinned = uidvalidity is not None

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[Connection]:
        """Have the connection, with the folder open and numbered as this visit knows it."""
        async with self.session.turn_in(self) as selection:
            connection = self.session.connection
            if self._pinned and selection.uidvalidity != self.uidvalidity:
                raise Renumbered(
                    f"{connection.host} has renumbered the mail in {self.label}; try again."
                )
            self.uidvalidity, self._pinned = selection.uidvalidity, True
            yield connection

    def chunks(self, uids: Sequence[int]) -> Iterator[Sequence[int]]:
        """As many at a time as one command may name."""
        return chunks(uids, self.session.chunk)

    def ref(self, uid: int) -> Ref:
        return Ref(self.folder, self.uidvalidity, uid)

    def work_out(self, function: Callable[..., T], *told: Hashable) -> T:
        """Each step has new mail described anew, but the same answer is not read a second time."""
        if self.folder != INBOX:
            return function(*told)
        results, key = self.session.worked_out, (function, told)
        result: T | None = results.get(key)
        if result is None:
            result = function(*told)
            if not results:
                asyncio.get_running_loop().call_later(_RESULT_SECONDS, results.clear)
            if len(results) < _MAX_RESULTS:
                results[key] = result
        return result
