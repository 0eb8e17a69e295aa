"""Listing, creating and subscribing folders."""

from envoy_daemon.core import text
from envoy_daemon.core.errors import CommandRefused, Throttled, TryLater
from envoy_daemon.core.folder_names import lies_in
from envoy_daemon.core.values import INBOX, Folder, FolderStatus
from envoy_daemon.imap import counting, exchange, syntax
from envoy_daemon.imap.names import Names
from envoy_daemon.imap.paths import Namespaces, entries_in, namespaces_in, namespaces_shown_by
from envoy_daemon.imap.responses import CommandReply
from envoy_daemon.imap.session import Session


async def explore(session: Session) -> None:
    """Learn how this server names its folders."""
    session.listed = []
    async with session.turn() as connection:
        if "NAMESPACE" in connection.capabilities:
            reply = await connection.attempt("NAMESPACE")
            connection.raise_if_throttled(reply, "name its namespaces")
            if connection.postponed(reply):
                reply = await connection.attempt("NAMESPACE")
            session.namespaces = namespaces_in(reply.of_kind("NAMESPACE")) if reply.ok else None
        greeting = connection.protocol.greeting
        if greeting and b"Cyrus" in greeting.text:
            session.refused_characters = '!";<>\\^`{|}'
        # Dovecot's Maildir takes no "." even where the separator is "/". It says so when asked
        # about any such name.
        probe = syntax.text((session.namespaces or Namespaces()).personal[0] + b"envoy.probe")
        if (await connection.attempt("STATUS", probe, "(UIDNEXT)")).codes("CANNOT"):
            session.refused_characters += "."
    await list_all(session)


async def list_all(session: Session) -> list[Folder]:
    async with session.turn() as connection:
        returning = ["RETURN (SPECIAL-USE)"] if _lists_special_use(session) else []
        reply = await connection.attempt("LIST", '"" "*"', *returning)
        if returning and not reply.ok and not connection.postponed(reply):
            reply = await connection.attempt("LIST", '"" "*"')
            if reply.ok:
                connection.do_without("SPECIAL-USE")
        if not reply.ok:
            raise connection.refusal(reply, "list folders")
    return _take_in(session, reply)


async def list_within(session: Session, root: str) -> list[Folder]:
    names = session.names
    start = names.path(names.spelling_of(root))
    async with session.turn() as connection:
        reply = await connection.attempt("LIST", '""', syntax.text(start + b"*"))
        connection.raise_if_throttled(reply, "list folders")
    listed = {entry.path for entry in entries_in(reply.of_kind("LIST")) if entry.selectable}
    is_known = reply.ok and listed == names.selectable_from(start)
    folders = names.folders() if is_known else await list_all(session)
    return [folder for folder in folders if lies_in(folder.name, root)]


async def overview(session: Session) -> tuple[list[Folder], dict[str, FolderStatus]]:
    options = ["SPECIAL-USE"] if _lists_special_use(session) else []
    reply = await counting.list_with_counts(session, *options)
    if not reply.ok:
        return await list_all(session), {}
    folders = _take_in(session, reply)
    others = [folder.name for folder in folders if folder.name != INBOX]
    return folders, counting.statuses_in(session, others, reply)


def _lists_special_use(session: Session) -> bool:
    return {"SPECIAL-USE", "LIST-EXTENDED"} <= session.connection.capabilities  # RFC 6154, 2


def _take_in(session: Session, reply: CommandReply) -> list[Folder]:
    """Every check lists the folders, which seldom change and may be thousands."""
    lines = list(reply.of_kind("LIST"))
    listed: list[object] = [(line.text, line.literals) for line in lines]
    if listed and listed == session.listed:
        return session.names.folders()
    entries, session.listed = entries_in(lines), listed
    session.names = Names(
        entries,
        session.namespaces or namespaces_shown_by(entries),
        session.refused_characters,
        own_folders=session.own_folders,
        exchange=exchange.announces_itself(session.connection),
    )
    return session.names.folders()


async def create(session: Session, folder: str) -> None:
    try:
        await _create(session, folder)
    except CommandRefused as error:
        if session.namespaces or len(session.names) > 1 or isinstance(error, TryLater):
            raise
        # No folder shows yet whether this server keeps them all below INBOX.
        await _create(session, f"{INBOX}/{folder}")
    if not session.namespaces:
        await list_all(session)


async def _create(session: Session, folder: str) -> None:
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
        if error and not (parents and (await connection.attempt("CREATE", syntax.text(path))).ok):
            raise error


async def subscribe(session: Session, folder: str) -> None:
    async with session.turn() as connection:
        for parent in session.names.parents(folder):
            await connection.attempt("SUBSCRIBE", syntax.text(parent))
        reply = await connection.attempt("SUBSCRIBE", syntax.text(session.names.path(folder)))
        # Proton Bridge says NO to a second subscription.
        if reply.status and not reply.ok and b"already subscribed" not in reply.status.text:
            raise await session.explain(reply, f'subscribe "{text.line(folder)}"', folder)
