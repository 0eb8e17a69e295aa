"""What the filing logic needs from the outside world."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from typing import Literal, Protocol

from envoy_daemon.core.values import (
    Flags,
    Folder,
    FolderStatus,
    Hits,
    Listing,
    Login,
    Mail,
    Query,
    RawMail,
    Ref,
    Stub,
)

# Gives each mail the fingerprint under which the state knows it.
Recall = Callable[[list[Stub]], list[Stub]]


class Clock(Protocol):
    """Every wait and timer uses it. Only deadlines on a network or a program do not."""

    def now(self) -> float:
        """Seconds since the epoch."""

    async def sleep(self, seconds: float) -> None: ...


class Mailbox(Protocol):
    """An account's working connection.

    Tasks may share it: calls take turns, and a long one gives way between chunks. Every call has
    a deadline and sees the server's present state. While disconnected, calls raise
    `ConnectionLost`. Nothing marks mail read except `mark_seen`. The refs of one call lie in one
    folder; stale ones raise `Renumbered` before anything is done, and vanished ones are left out.
    """

    @property
    def capabilities(self) -> frozenset[str]:
        """The server's capabilities after login, in upper case."""

    async def connect(self) -> None:
        """Drop any old connection, then log in."""

    async def close(self) -> None:
        """Log out. Quick, and never raises."""

    def one_moment(self) -> AbstractContextManager[None]:
        """Calls in this block may see the open folder as an earlier one did, up to 2 s before."""

    async def folders(self) -> list[Folder]: ...

    async def overview(self) -> tuple[list[Folder], dict[str, FolderStatus]]:
        """The folders, and those of their counts that take no further command. Never INBOX's."""

    async def folders_in(self, root: str) -> list[Folder]:
        """This folder and those below it. Only if they have changed are all folders listed."""

    async def status(self, folders: Collection[str]) -> dict[str, FolderStatus]:
        """Folders that have vanished or cannot be opened are left out."""

    async def unread(
        self, folder: str, *, since: float | None = None, status: FolderStatus | None = None
    ) -> Listing:
        """Unread mail. `since` may let older mail through. A fresh `status` checks the answer."""

    async def listing(self, folder: str, *, newest: int | None = None, first: int = 1) -> Listing:
        """All mail from UID `first` up, or only the `newest` by UID."""

    async def flags(
        self, folder: str, uids: range, *, since: int = 0, for_stubs: bool = False
    ) -> Flags | None:
        """The state of this mail, or of what of it has changed `since` a modseq.

        None if the server does not tell it reliably. For much mail, `listing` is cheaper.
        With `for_stubs`, the mail's stubs cost no further command in this moment.
        """

    async def lowest_uid(self, folder: str) -> int:
        """Of the mail that the server shows, which may be only the newest. 0 if there is none."""

    async def may_be(
        self, folder: str, first: int, last: int, state: Literal["ANSWERED", "UNFLAGGED", "ALL"]
    ) -> set[int]:
        """The UIDs in this span that one search finds in that state. Confirm them with `stubs`."""

    async def may_be_older(self, folder: str, moment: float) -> list[Ref]:
        """The unflagged mail that arrived before then, and perhaps more, by one search."""

    async def present(self, refs: Sequence[Ref]) -> set[Ref]:
        """Those at which a mail lies that is not flagged \\Deleted."""

    async def stubs(self, refs: Sequence[Ref]) -> list[Stub]: ...

    async def read(self, refs: Sequence[Ref], *, limit: int) -> list[RawMail]:
        """Fetch each mail's headers and about `limit` bytes of it at most; 0 for headers only."""

    async def search(self, query: Query) -> list[tuple[Ref, float]]:
        """The matches in one folder with their arrival times, newest first.

        `query.text` only narrows them down: whether a mail holds it shows when it is read.
        """

    def name_problem(self, folder: str) -> str | None:
        """Why this server cannot have a new folder of that name, if it cannot."""

    async def create(self, folder: str) -> None:
        """Create a folder, with its parents. One that exists already is no error."""

    async def subscribe(self, folder: str) -> None:
        """Subscribe a folder and its parents."""

    async def move(self, refs: Sequence[Ref], target: str) -> dict[Ref, Ref]:
        """MOVE. Returns the new places that COPYUID named, rightly or not: none without UIDPLUS."""

    async def copy(self, refs: Sequence[Ref], target: str) -> dict[Ref, Ref]:
        """COPY. Returns what `move` does."""

    async def remove(self, refs: Sequence[Ref]) -> None:
        """Flag these \\Deleted and, with UIDPLUS, expunge these alone."""

    async def mark_seen(self, refs: Sequence[Ref], *, seen: bool = True) -> None: ...

    async def append(self, folder: str, data: bytes) -> None:
        """Add an unread mail."""


class Lookup(Protocol):
    """The mailbox as the model may see it: read-only, and without what is private.

    An unknown folder or a vanished mail raises `Refusal`.
    """

    async def folders(self) -> list[tuple[Folder, FolderStatus]]: ...

    async def search(self, query: Query, *, limit: int) -> Hits: ...

    async def read(self, refs: Sequence[Ref], *, limit: int) -> list[Mail]:
        """Mails from any folders, in the order asked for, from about `limit` bytes of each."""


class Budget(Protocol):
    most_requests: float  # for one mail or question, its summaries included

    def check(self) -> None:
        """Raise `BudgetSpent` if no further request may be made."""

    def charge(self, cost_usd: float) -> None: ...


class Credentials(Protocol):
    async def login(self) -> Login:
        """Fetch the secret afresh. Raises `ConfigError`, `AccountRefused` or `ConnectionLost`."""
