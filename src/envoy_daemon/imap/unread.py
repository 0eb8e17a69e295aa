"""A folder's unread mail. A search that misses some would stall in silence, so it is checked."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import structlog

from envoy_daemon.core import text
from envoy_daemon.core.errors import CommandRefused, Throttled
from envoy_daemon.core.values import FolderStatus, Listing
from envoy_daemon.imap import counting, syntax
from envoy_daemon.imap.selecting import SEARCH, Wanted, fetch_flags, lowest_in_view, select
from envoy_daemon.imap.session import Visit

log = structlog.get_logger()

# A server tells days in a zone of its own choice, at most this far behind UTC.
_WESTMOST = 12 * 3600
_UNREAD = Wanted(unseen=True, deleted=False)


async def unread(visit: Visit, since: float | None, status: FolderStatus | None) -> Listing:
    hint = []
    if since is not None and since > _WESTMOST:
        hint = ["SINCE", syntax.day(datetime.fromtimestamp(since - _WESTMOST, UTC).date())]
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
        lowest = await lowest_in_view(visit)
        differing = {uid for uid in differing if uid >= lowest}
    # What the user has changed in between differs from only one of the two searches.
    return bool(differing and differing & (await select(visit, _UNREAD) ^ by_flags))
