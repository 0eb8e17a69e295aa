"""Counting the mail in folders: by LIST-STATUS, else by STATUS, else by opening them."""

from collections.abc import Collection, Sequence
from functools import lru_cache

from envoy_daemon.core import text
from envoy_daemon.core.batches import chunks
from envoy_daemon.core.errors import CommandRefused, Throttled, TryLater
from envoy_daemon.core.values import INBOX, FolderStatus
from envoy_daemon.imap import syntax
from envoy_daemon.imap.connection import Connection
from envoy_daemon.imap.paths import counted
from envoy_daemon.imap.responses import CommandReply, Response, number, pairs, string
from envoy_daemon.imap.selecting import Wanted, select
from envoy_daemon.imap.session import Session, Visit

_NEEDED = ("UIDVALIDITY", "UIDNEXT", "MESSAGES", "UNSEEN")
_AT_ONCE = 50
_OF_OPEN_FOLDER = "STATUS of the open folder"

Counts = dict[str, int]  # by item; what the server has not told is left out


async def statuses(session: Session, folders: Collection[str]) -> dict[str, FolderStatus]:
    found: dict[str, FolderStatus] = {}
    if INBOX in folders and (status := session.answers_about(INBOX).get("STATUS")):
        found[INBOX] = status
    wanted = [name for name in folders if name not in found]
    # LIST-STATUS counts every folder, which is wasteful when few are wanted.
    if len(wanted) > max(2, len(session.names) // 10):
        reply = await list_with_counts(session, current=INBOX in wanted)
        found |= statuses_in(session, wanted, reply)
    postponed: TryLater | None = None
    for some in chunks([name for name in wanted if name not in found], _AT_ONCE):
        told = await _together(session, some)
        for folder in some:
            try:
                found[folder] = told.get(folder) or await status_anew(session, folder)
            except Throttled:
                raise
            except TryLater as error:
                postponed = error
            except CommandRefused:
                continue
    if postponed and not found:
        raise postponed
    if INBOX in wanted and INBOX in found:
        session.expect_total(b"INBOX", found[INBOX].total)
        session.answers_about(INBOX)["STATUS"] = found[INBOX]
    return {folder: found[folder] for folder in folders if folder in found}


async def list_with_counts(session: Session, *options: str, current: bool = False) -> CommandReply:
    """LIST-STATUS (RFC 5819). The reply is not OK where that does not work."""
    if "LIST-STATUS" not in session.connection.capabilities:
        return CommandReply()
    async with session.turn(current=current) as connection:
        returned = " ".join([*options, "STATUS", _items(connection)])
        reply = await connection.attempt("LIST", '"" "*"', f"RETURN ({returned})")
    connection.raise_if_throttled(reply, "list folders")
    if not (reply.ok or connection.postponed(reply)):
        connection.do_without("LIST-STATUS")
    return reply


def statuses_in(
    session: Session, folders: Sequence[str], *replies: CommandReply
) -> dict[str, FolderStatus]:
    """Those that lack an item are left out."""
    told = (counts for reply in replies for counts in _counts_in(reply).items())
    found = {path: _status(counts) for path, counts in told if _is_whole(counts)}
    return {name: found[path] for name in folders if (path := session.names.path(name)) in found}


async def _together(session: Session, folders: Sequence[str]) -> dict[str, FolderStatus]:
    if not session.connection.pipelines(len(folders)):
        return {}
    async with session.turn(current=INBOX in folders) as connection:
        names = (syntax.text(session.names.path(name)) for name in folders)
        commands = [("STATUS", name, _items(connection)) for name in names if isinstance(name, str)]
        replies = await connection.attempt_all(commands)
        for reply in replies:
            connection.raise_if_throttled(reply, "count the mail in its folders")
    return statuses_in(session, folders, *replies)


async def status_anew(session: Session, folder: str) -> FolderStatus:
    counts = await _ask(session, folder)
    return _status(counts) if _is_whole(counts) else await _by_opening(session, folder, counts)


async def _ask(session: Session, folder: str) -> Counts:
    """A refusal gives no counts, unless opening the folder would fail too: then it raises."""
    path = session.names.path(folder)
    if path == b"INBOX" and session.connection.lacks(_OF_OPEN_FOLDER):
        return {}
    async with session.turn(current=path == b"INBOX") as connection:
        name, doing = syntax.text(path), f'count the mail in "{text.line(folder)}"'
        reply = await connection.attempt("STATUS", name, _items(connection))
        connection.raise_if_throttled(reply, doing)
        is_open = session.is_open(path)
        if reply.codes("NONEXISTENT") or (connection.postponed(reply) and not is_open):
            raise connection.refusal(reply, doing)
        if not reply.ok and "CONDSTORE" in connection.capabilities:
            reply = await connection.attempt("STATUS", name, f"({' '.join(_NEEDED)})")
            if reply.ok:
                # The first refusal may have been chance.
                if (again := await connection.attempt("STATUS", name, _items(connection))).ok:
                    reply = again
                else:
                    connection.do_without("CONDSTORE")
        if is_open and not reply.ok:
            connection.do_without(_OF_OPEN_FOLDER)
    told = _counts_in(reply) if reply.ok else {}
    # The reply may spell the name in another way.
    return told.get(path) or next(reversed(told.values()), {})


async def _by_opening(session: Session, folder: str, told: Counts) -> FolderStatus:
    """Open the folder to find the counts that STATUS left out, rather than take them for 0."""
    visit = Visit(session, folder)
    async with session.turn_opening(folder) as (selection, reply):
        counts = told | {"UIDVALIDITY": selection.uidvalidity, "MESSAGES": selection.total}
        for item in ("UIDNEXT", "HIGHESTMODSEQ"):
            if value := next((number(code[0]) for code in reply.codes(item) if code), 0):
                counts[item] = value
        if "CONDSTORE" not in session.connection.capabilities:
            counts.pop("HIGHESTMODSEQ", None)
        if "UNSEEN" not in counts:
            counts["UNSEEN"] = len(await select(visit, Wanted(unseen=True)))
        exact = "UIDNEXT" in counts
        if not exact:
            last = await select(visit, Wanted(start=counts["MESSAGES"]))
            counts["UIDNEXT"] = max(last, default=0) + 1
    return _status(counts, exact=exact)


def _items(connection: Connection) -> str:
    modseq = " HIGHESTMODSEQ" if "CONDSTORE" in connection.capabilities else ""
    return f"({' '.join(_NEEDED)}{modseq})"


def _counts_in(reply: CommandReply) -> dict[bytes, Counts]:
    found: dict[bytes, Counts] = {}
    for response in reply.of_kind("STATUS"):
        path, counts = _counts_on(response.text, tuple(response.literals))
        found.setdefault(path, {}).update(counts)
    return found


@lru_cache(maxsize=8192)  # each check brings a line for every folder, and nearly all are as before
def _counts_on(line: bytes, literals: tuple[bytes, ...]) -> tuple[bytes, Counts]:
    path, values = counted(Response(b"*", 0, "STATUS", line, list(literals)))
    return path, {
        item.decode("latin-1"): number(value)
        for item, value in pairs(values).items()
        # No UID is 0 (RFC 9051, 2.3.1.1).
        if string(value).isdigit() and (number(value) or not item.startswith(b"UID"))
    }


def _is_whole(counts: Counts) -> bool:
    return all(item in counts for item in _NEEDED)


def _status(counts: Counts, *, exact: bool = True) -> FolderStatus:
    uidvalidity, uidnext, total, unread = (counts[item] for item in _NEEDED)
    return FolderStatus(uidvalidity, uidnext, total, unread, counts.get("HIGHESTMODSEQ", 0), exact)
