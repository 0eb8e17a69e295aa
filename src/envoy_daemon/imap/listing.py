"""Which UIDs a folder holds, and which of them are unread."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from envoy_daemon.core.errors import CommandRefused, Throttled
from envoy_daemon.core.values import Flags, Listing, Ref
from envoy_daemon.imap import syntax
from envoy_daemon.imap.fetched import flags_by_uid
from envoy_daemon.imap.selecting import Wanted, fetch_flags, lowest_in_view, select
from envoy_daemon.imap.session import Visit
from envoy_daemon.imap.uid_search import search_uids

# BEFORE leaves out the day that it names, and a server tells days in a zone of its own choice.
_A_DAY_EASTMOST = (24 + 14) * 3600


async def listing(visit: Visit, newest: int | None, first: int) -> Listing:
    # FETCH is safer here, since there is no count against which a search could be checked.
    if first > 1 and newest is None and (flags := await flags_in(visit, first, 0)):
        return flags.listing
    async with visit.turn():
        uids: list[int] = []
        window = visit.total if newest is None else newest
        while visit.total and window > 0:
            # By position, so that the server need not look at the older mail.
            start = max(1, visit.session.total - window + 1)
            wanted = Wanted(start, uids=f"{first}:*" if first > 1 else "", deleted=False)
            found = await select(visit, wanted)
            if first == 1 and await _lacks_some(visit, wanted, found):
                found |= {
                    uid
                    for uid, flags in (await _flags(visit, wanted)).items()
                    if wanted.fits(flags)
                }
            # "n:*" always matches the last mail, even below n (RFC 9051, 6.4.9).
            uids = sorted(uid for uid in found if uid >= first)
            if start == 1 or len(uids) >= (newest or 0):
                break
            window *= 4
        uids = uids[-newest:] if newest else uids
        span = f"{uids[0]}:{uids[-1]}" if uids else ""
        unseen = await select(visit, Wanted(uids=span, unseen=True)) if span else set()
    return Listing(visit.uidvalidity, frozenset(uids), frozenset(unseen.intersection(uids)))


async def lowest_uid(visit: Visit) -> int:
    async with visit.turn():
        return await lowest_in_view(visit) or min(await _flags(visit, Wanted(stop=1)), default=0)


async def may_be(visit: Visit, first: int, last: int, state: str) -> set[int]:
    async with visit.turn():
        return await select(visit, Wanted(uids=f"{first}:{last}", deleted=False), [state])


async def may_be_older(visit: Visit, moment: float) -> list[Ref]:
    day = datetime.fromtimestamp(max(0, moment) + _A_DAY_EASTMOST, UTC).date()
    async with visit.turn():
        uids = await select(visit, Wanted(deleted=False), ["UNFLAGGED", "BEFORE", syntax.day(day)])
    return [Ref(visit.folder, visit.uidvalidity, uid) for uid in sorted(uids)]


async def still_there(visit: Visit, uids: Sequence[int]) -> set[int]:
    """Flagged \\Deleted or not. A mail has gone only if neither SEARCH nor FETCH knows it."""
    found: set[int] = set()
    for chunk in syntax.chunks(uids, visit.session.chunk):
        async with visit.turn():
            # A server goes on showing an expunged mail until it gets a chance to report that.
            await visit.session.catch_up()
            found |= await select(visit, Wanted(uids=syntax.uid_set(chunk)))
            if missed := set(chunk) - found:
                found.update(await _flags(visit, Wanted(uids=syntax.uid_set(missed))))
    return found.intersection(uids)


async def undeleted(visit: Visit, uids: Sequence[int]) -> set[int]:
    """The mails that are there and not flagged \\Deleted. FETCH decides, as SEARCH may err."""
    found: set[int] = set()
    for chunk in syntax.chunks(uids, visit.session.chunk):
        async with visit.turn():
            await visit.session.catch_up()
            wanted = Wanted(uids=syntax.uid_set(chunk), deleted=False)
            told = {
                uid: flags
                for uid, flags in (await _flags(visit, wanted)).items()
                if flags is not None
            }
            found.update(uid for uid, flags in told.items() if wanted.fits(flags))
            if missed := set(chunk) - told.keys():
                found |= missed & await select(visit, replace(wanted, uids=syntax.uid_set(missed)))
    return found.intersection(uids)


async def having(visit: Visit, uids: Sequence[int], flag: str) -> set[int]:
    """By SEARCH alone, for mail whose flag list cannot be read."""
    found: set[int] = set()
    for chunk in syntax.chunks(uids, visit.session.chunk):
        async with visit.turn():
            found |= await search_uids(visit, "UID", syntax.uid_set(chunk), flag.upper())
    return found.intersection(uids)


async def _lacks_some(visit: Visit, wanted: Wanted, found: set[int]) -> bool:
    expected = visit.session.total - wanted.start + 1
    if len(found) >= expected:
        return False
    return len(found | await select(visit, replace(wanted, deleted=True))) != expected


async def _flags(visit: Visit, wanted: Wanted) -> dict[int, set[bytes] | None]:
    """The flags, to check a search against. If the server refuses, there are none."""
    try:
        return await fetch_flags(visit, wanted)
    except Throttled:
        raise
    except CommandRefused:
        return {}


async def flags_in(
    visit: Visit, first: int, since: int, last: int = 0, items: Sequence[str] = ("FLAGS",)
) -> Flags | None:
    """By one FETCH: of all the folder, or of its changes."""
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
