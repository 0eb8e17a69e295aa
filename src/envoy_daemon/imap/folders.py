"""Listing, creating and subscribing folders."""

from collections.abc import Mapping, Sequence

from envoy_daemon.core import text
from envoy_daemon.core.errors import CommandRefused, Throttled, TryLater
from envoy_daemon.core.folder_names import lies_in
from envoy_daemon.core.values import INBOX, Folder, FolderStatus, Role
from envoy_daemon.imap import counting, exchange, syntax
from envoy_daemon.imap.connection import Connection
from envoy_daemon.imap.names import Entry, Names, Namespaces, entries_in, namespaces_in
from envoy_daemon.imap.protocol import CommandReply
from envoy_daemon.imap.session import Session


class Folders:
    def __init__(self, session: Session, own_folders: Mapping[Role, str] | None = None) -> None:
        self._own_folders = own_folders
        self._session = session
        self._namespaces: Namespaces | None = Namespaces()  # None: the server would not name them
        self._refused_characters = ""

    async def explore(self) -> None:
        """Learn how this server names its folders."""
        async with self._session.turn() as connection:
            if "NAMESPACE" in connection.capabilities:
                self._namespaces = await _namespaces_of(connection)
            greeting = connection.protocol.greeting
            if greeting and b"Cyrus" in greeting.text:
                self._refused_characters = '!";<>\\^`{|}'
            # Dovecot's Maildir takes no "." even where the separator is "/". It says so when
            # asked about any such name.
            probe = syntax.text((self._namespaces or Namespaces()).personal[0] + b"envoy.probe")
            if (await connection.attempt("STATUS", probe, "(UIDNEXT)")).codes("CANNOT"):
                self._refused_characters += "."
        await self.all()

    async def all(self) -> list[Folder]:
        async with self._session.turn() as connection:
            options = _list_options(connection)
            reply = await connection.attempt("LIST", '"" "*"', *_returning(options))
            if options and not reply.ok and not connection.postponed(reply):
                reply = await connection.attempt("LIST", '"" "*"')
                if reply.ok:
                    connection.do_without("SPECIAL-USE")
            if not reply.ok:
                raise connection.refusal(reply, "list folders")
        return self._take_in(reply)

    async def within(self, root: str) -> list[Folder]:
        names = self._session.names
        start = names.path(names.spelling_of(root))
        async with self._session.turn() as connection:
            reply = await connection.attempt("LIST", '""', syntax.text(start + b"*"))
            connection.raise_if_throttled(reply, "list folders")
        listed = {entry.path for entry in entries_in(reply.of_kind("LIST")) if entry.selectable}
        is_known = reply.ok and listed == names.selectable_from(start)
        return [
            folder
            for folder in (names.folders() if is_known else await self.all())
            if lies_in(folder.name, root)
        ]

    async def overview(self) -> tuple[list[Folder], dict[str, FolderStatus]]:
        session = self._session
        if "LIST-STATUS" in session.connection.capabilities:
            async with session.turn() as connection:
                options = [*_list_options(connection), f"STATUS {counting.items(connection)}"]
                reply = await connection.attempt("LIST", '"" "*"', *_returning(options))
                connection.raise_if_throttled(reply, "list folders")
            if reply.ok:
                folders, counts = self._take_in(reply), counting.whole_statuses_in(reply)
                paths = {
                    folder.name: session.names.path(folder.name)
                    for folder in folders
                    if folder.name != INBOX
                }
                return folders, {
                    name: counts[path] for name, path in paths.items() if path in counts
                }
            if not connection.postponed(reply):
                connection.do_without("LIST-STATUS")
        return await self.all(), {}

    def _take_in(self, reply: CommandReply) -> list[Folder]:
        entries = entries_in(reply.of_kind("LIST"))
        namespaces = self._namespaces or _namespaces_shown_by(entries)
        self._session.names = Names(
            entries,
            namespaces,
            self._refused_characters,
            own_folders=self._own_folders,
            exchange=exchange.announces_itself(self._session.connection),
        )
        return self._session.names.folders()

    async def create(self, folder: str) -> None:
        names = self._session.names
        try:
            await self._create(folder)
        except CommandRefused as error:
            if self._namespaces or len(names) > 1 or isinstance(error, TryLater):
                raise
            # No folder shows yet whether this server keeps them all below INBOX.
            await self._create(f"{INBOX}/{folder}")
        if not self._namespaces:
            await self.all()

    async def _create(self, folder: str) -> None:
        session = self._session
        path = session.names.path(folder)
        async with session.turn() as connection:
            reply = await connection.attempt("CREATE", syntax.text(path))
            error = None if reply.ok else connection.refusal(reply, f'create "{text.line(folder)}"')
            if reply.codes("ALREADYEXISTS"):
                return
            # Cyrus has no ALREADYEXISTS.
            if error and not isinstance(error, Throttled) and await session.exists(path):
                return
            if error and (isinstance(error, TryLater) or reply.codes("CANNOT")):
                raise error
            # Servers only "should" create parents, and Dovecot's are unable to hold mail. They
            # come second so that a name which is plainly refused leaves nothing behind.
            parents = session.names.parents(folder)
            for parent in parents:
                if not session.names.has(parent):
                    await connection.attempt("CREATE", syntax.text(parent))
            if error and not (
                parents and (await connection.attempt("CREATE", syntax.text(path))).ok
            ):
                raise error

    async def subscribe(self, folder: str) -> None:
        session = self._session
        async with session.turn() as connection:
            for parent in session.names.parents(folder):
                await connection.attempt("SUBSCRIBE", syntax.text(parent))
            reply = await connection.attempt("SUBSCRIBE", syntax.text(session.names.path(folder)))
            # Proton Bridge says NO to a second subscription.
            if reply.status and not reply.ok and b"already subscribed" not in reply.status.text:
                raise await session.explain(reply, f'subscribe "{text.line(folder)}"', folder)


async def _namespaces_of(connection: Connection) -> Namespaces | None:
    reply = await connection.attempt("NAMESPACE")
    connection.raise_if_throttled(reply, "name its namespaces")
    if connection.postponed(reply):
        reply = await connection.attempt("NAMESPACE")
    return namespaces_in(reply.of_kind("NAMESPACE")) if reply.ok else None


def _namespaces_shown_by(entries: Sequence[Entry]) -> Namespaces:
    """If every folder of the user's lies below INBOX, that is the prefix."""
    shared = {b"shared", b"#shared", b"#public", b"other users", b"shared folders", b"user"}
    tops = {
        entry.path.partition(entry.separator)[0] + entry.separator: entry.separator
        for entry in entries
        if entry.separator and entry.path != b"INBOX"
    }
    # These are the usual names, but a folder that can hold mail may be the user's own.
    own = {entry.path + entry.separator for entry in entries if entry.selectable}
    others = tuple(
        top
        for top, end in tops.items()
        if top.removesuffix(end).lower() in shared and top not in own
    )
    match [top for top in tops if top not in others]:
        case [top] if top == b"INBOX" + tops[top]:
            return Namespaces((top,), others)
    return Namespaces(shared=others)


def _list_options(connection: Connection) -> list[str]:
    extended = {"SPECIAL-USE", "LIST-EXTENDED"} <= connection.capabilities
    return ["SPECIAL-USE"] if extended else []  # RFC 6154, section 2


def _returning(options: list[str]) -> list[str]:
    return [f"RETURN ({' '.join(options)})"] if options else []
