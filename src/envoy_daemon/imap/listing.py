"""Which UIDs a folder holds, and which of them are unread."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import structlog

from envoy_daemon.core import text
from envoy_daemon.core.errors import CommandRefused, Throttled
from envoy_daemon.core.values import Flags, FolderStatus, Listing, Ref
from envoy_daemon.imap import counting, refusals, syntax
from envoy_daemon.imap.selecting import SEARCH, Wanted, fetch_flags, select
from envoy_daemon.imap.session import Visit

log = structlog.get_logger()

# A server tells days in a zone of its own choice, at most this far behind UTC or ahead of it.
_WESTMOST, _EASTMOST = 12 * 3600, 14 * 3600
_UNREAD = Wanted(unseen=True, deleted=False)


async def listing(visit: Visit, newest: int | None = None, first: int = 1) -> Listing:
    # FETCH is safer here, since there is no count against which a search could be checked.
    if first > 1 and newest is None and (flags := await flags_in(visit, first, 0)):
        return flags.listing
    async with visit.turn():
        uids: list[int] = []
        window = visit.session.total if newest is None else newest
        while window > 0:
            # By position, so that the server need not look at the older mail.
            start = max(1, visit.session.total - window + 1)
            wanted = Wanted(start, uids=f"{first}:*" if first > 1 else "", deleted=False)
            found = await select(visit, wanted)
            if first == 1 and await _lacks_some(visit, wanted, found):
                told = await _flags(visit, wanted)
                found.update(uid for uid, flags in told.items() if wanted.fits(flags))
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
        return await _lowest_in_view(visit) or min(await _flags(visit, Wanted(stop=1)), default=0)


async def _lowest_in_view(visit: Visit) -> int:
    """Within a turn: the lowest UID that a search reaches, or 0."""
    return min(await select(visit, Wanted(stop=1)) or await select(visit, Wanted()), default=0)


async def may_be(visit: Visit, first: int, last: int, state: str) -> set[int]:
    async with visit.turn():
        return await select(visit, Wanted(uids=f"{first}:{last}", deleted=False), [state])


async def may_be_older(visit: Visit, moment: float) -> list[Ref]:
    day = _day(max(0, moment) + _EASTMOST + 24 * 3600)  # BEFORE leaves out the day that it names
    async with visit.turn():
        uids = await select(visit, Wanted(deleted=False), ["UNFLAGGED", "BEFORE", day])
    return [visit.ref(uid) for uid in sorted(uids)]


def _day(moment: float) -> str:
    return syntax.day(datetime.fromtimestamp(moment, UTC).date())


async def still_there(visit: Visit, uids: Sequence[int]) -> set[int]:
    """Flagged \\Deleted or not. A mail has gone only if neither SEARCH nor FETCH knows it."""
    found: set[int] = set()
    for chunk in visit.chunks(uids):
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
    for chunk in visit.chunks(uids):
        async with visit.turn():
            await visit.session.catch_up()
            wanted = Wanted(uids=syntax.uid_set(chunk), deleted=False)
            fetched = await _flags(visit, wanted)
            told = {uid: flags for uid, flags in fetched.items() if flags is not None}
            found.update(uid for uid, flags in told.items() if wanted.fits(flags))
            if missed := set(chunk) - told.keys():
                found |= missed & await select(visit, replace(wanted, uids=syntax.uid_set(missed)))
    return found.intersection(uids)


async def _lacks_some(visit: Visit, wanted: Wanted, found: set[int]) -> bool:
    expected = visit.session.total - wanted.start + 1
    if len(found) >= expected:
        return False
    return len(found | await select(visit, replace(wanted, deleted=True))) != expected


async def _flags(visit: Visit, wanted: Wanted) -> dict[int, frozenset[bytes] | None]:
    """The flags, to check a search against. If the server refuses, there are none."""
    with refusals.passed_over():
        return await fetch_flags(visit, wanted)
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
    told = {uid: flags for uid, flags in reply.flags_by_uid().items() if uid >= first}
    found = {uid: flags for uid, flags in told.items() if flags is not None}
    if len(found) < len(told):
        return None
    if not since and first == 1 and len(found) != total:
        return None
    deleted = frozenset(uid for uid, flags in found.items() if b"\\deleted" in flags)
    present = frozenset(found) - deleted
    unread = frozenset(uid for uid in present if b"\\seen" not in found[uid])
    return Flags(Listing(visit.uidvalidity, present, unread), deleted, total)


async def unread(visit: Visit, since: float | None, status: FolderStatus | None) -> Listing:
    """A search that misses some would stall in silence, so it is checked against `status`."""
    hint = ["SINCE", _day(since - _WESTMOST)] if since is not None and since > _WESTMOST else []
    async with visit.turn() as connection:
        uids = await select(visit, _UNREAD, hint)
    if status and not hint and not connection.lacks(SEARCH):
        surplus, explained = status.unread - len(uids), visit.session.searches.surplus
        if surplus not in (0, explained.get(visit.folder)):
            uids = await _reconcile(visit, uids, status)
    return Listing(visit.uidvalidity, frozenset(uids), frozenset(uids))


async def _reconcile(visit: Visit, uids: set[int], status: FolderStatus) -> set[int]:
    """Find out why SEARCH and STATUS differ. The harmless causes are cheap, so they go first."""
    session, record = visit.session, visit.session.searches
    count = len(uids)
    if count < status.unread:
        async with visit.turn():
            # STATUS also counts what is flagged \Deleted.
            count = len(uids | await select(visit, replace(_UNREAD, deleted=True)))
    if count != status.unread:
        with suppress(CommandRefused):
            later = (await counting.status_anew(session, visit.folder)).unread
            if min(status.unread, later) <= count <= max(status.unread, later):
                return uids  # mail has come, or has been read, meanwhile
        async with visit.turn() as connection:
            disagreement = (
                f"A search of {visit.label} finds {text.count(count, 'unread mail')}, but STATUS "
                f"counts {status.unread:,}"
            )
            if await _flags_contradict(visit, uids, status):
                fault = f"{disagreement}; the search is wrong, so Envoy reads each mail's flags."
                log.warning(fault)
                record.faults["wrong"] = fault
                connection.do_without("ESEARCH")
                connection.do_without(SEARCH)
                return await select(visit, _UNREAD)
        record.faults["count"] = f"{disagreement}; Envoy goes by the mail that the server shows."
    record.surplus[visit.folder] = status.unread - len(uids)
    return uids


async def _flags_contradict(visit: Visit, searched: set[int], status: FolderStatus) -> bool:
    session, record = visit.session, visit.session.searches
    # If STATUS always differs, as when Yahoo shows only a part, only the newest mail is checked.
    whole = not record.checked and status.total <= session.total
    start = 1 if whole else max(1, session.total - session.chunk + 1)
    try:
        flags = await fetch_flags(visit, Wanted(start=start))
    except CommandRefused as refusal:
        if isinstance(refusal, Throttled) or len(searched) < status.unread:
            raise
        return False
    record.checked |= whole
    readable = {uid for uid, mail_flags in flags.items() if mail_flags is not None}
    by_flags = {uid for uid in readable if _UNREAD.fits(flags[uid])}
    differing = (searched ^ by_flags) & readable
    if differing:
        # A search that reaches only the newest mail is limited, not wrong.
        lowest = await _lowest_in_view(visit)
        differing = {uid for uid in differing if uid >= lowest}
    # What the user has changed in between differs from only one of the two searches.
    return bool(differing and differing & (await select(visit, _UNREAD) ^ by_flags))
