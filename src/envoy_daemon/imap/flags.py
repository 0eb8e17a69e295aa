"""Which mail a folder holds and which is unread, by one FETCH: of all of it, or of its changes."""

from collections.abc import Sequence

from envoy_daemon.core.values import Flags, Listing
from envoy_daemon.imap.fetched import flags_by_uid
from envoy_daemon.imap.session import Visit


async def flags_in(
    visit: Visit, first: int, since: int, last: int = 0, items: Sequence[str] = ("FLAGS",)
) -> Flags | None:
    connection = visit.session.connection
    if since and ("CONDSTORE" not in connection.capabilities or connection.lacks("CHANGEDSINCE")):
        return None
    changed = [f"(CHANGEDSINCE {since})"] if since else []  # RFC 7162, 3.1.4.1
    command = ("UID FETCH", f"{first}:{last or '*'}", f"(UID {' '.join(items)})", *changed)
    visit.first_command = command
    async with visit.turn():
        reply = visit.first_reply or await connection.attempt(*command)
        total = visit.session.total
    connection.raise_if_throttled(reply, f"read mail in {visit.label}")
    if not reply.ok or reply.codes("MESSAGELIMIT"):
        if since and connection.not_understood(reply):
            connection.do_without("CHANGEDSINCE")
        return None

    # "n:*" always matches the last mail, even below n (RFC 9051, 6.4.9).
    told = {uid: flags for uid, flags in flags_by_uid(reply).items() if uid >= first}
    found = {uid: flags for uid, flags in told.items() if flags is not None}
    if len(found) < len(told):
        return None
    if not since and first == 1 and len(found) != total:
        return None
    deleted = frozenset(uid for uid, flags in found.items() if b"\\deleted" in flags)
    present = frozenset(found) - deleted
    unread = frozenset(uid for uid in present if b"\\seen" not in found[uid])
    return Flags(Listing(visit.uidvalidity, present, unread), deleted, total)
