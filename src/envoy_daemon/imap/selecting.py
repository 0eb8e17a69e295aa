"""Mail by its place and flags: by SEARCH, or by fetching the flags where SEARCH fails."""

from collections.abc import Sequence
from dataclasses import dataclass

from envoy_daemon.core.errors import CommandRefused, Throttled
from envoy_daemon.imap.fetched import flags_by_uid
from envoy_daemon.imap.session import Visit
from envoy_daemon.imap.uid_search import search_uids

SEARCH = "SEARCH"  # what a connection does without, once its searches have proved wrong
_PAGE = 5000


@dataclass(frozen=True, slots=True)
class Wanted:
    """Which mail to select. A server may ignore the range, so the caller checks the result."""

    start: int = 1  # the first position
    stop: int = 0  # the last, or 0 for the folder's end
    uids: str = ""  # a set of them
    unseen: bool = False
    deleted: bool | None = None

    def criteria(self) -> list[str]:
        positions = [f"{self.start}:{self.stop or '*'}"] if self.start > 1 or self.stop else []
        uids = [f"UID {self.uids}"] if self.uids else []
        deleted = {True: ["DELETED"], False: ["UNDELETED"], None: []}[self.deleted]
        # iCloud is reported to answer wrongly unless it is given a range.
        return [*(positions + uids or ["UID 1:*"]), *["UNSEEN"] * self.unseen, *deleted]

    def fits(self, flags: set[bytes] | None) -> bool:
        flags = flags or set()
        is_deleted = b"\\deleted" in flags
        return not (self.unseen and b"\\seen" in flags) and self.deleted in (None, is_deleted)


async def select(visit: Visit, wanted: Wanted, hint: Sequence[str] = ()) -> set[int]:
    """Within a turn. The criteria in `hint` narrow the search if the server takes them."""
    session = visit.session
    if not session.total:
        return set()  # some servers refuse "*" in an empty folder
    if not session.connection.lacks(SEARCH):
        try:
            return await search_uids(visit, *wanted.criteria(), *hint)
        except Throttled:
            raise
        except CommandRefused:
            if hint:
                return await select(visit, wanted)
            session.searches.faults["refused"] = (
                f"A search of {visit.label} goes unanswered, so Envoy reads each mail's flags."
            )
    return {uid for uid, flags in (await fetch_flags(visit, wanted)).items() if wanted.fits(flags)}


async def lowest_in_view(visit: Visit) -> int:
    """Within a turn: the lowest UID that a search reaches, or 0."""
    return min(await select(visit, Wanted(stop=1)) or await select(visit, Wanted()), default=0)


async def fetch_flags(visit: Visit, wanted: Wanted) -> dict[int, set[bytes] | None]:
    """Within a turn: the flags of all the mail at the wanted place."""
    session, connection = visit.session, visit.session.connection
    limited = any(capability.startswith("MESSAGELIMIT") for capability in connection.capabilities)
    page, stop = session.chunk if limited else _PAGE, wanted.stop or session.total
    if wanted.uids or (wanted.start == 1 and session.total == stop <= page):
        commands = [("UID FETCH", wanted.uids or "1:*")] if session.total else []
    else:
        # Positions hold meanwhile: no expunge is reported during FETCH (RFC 9051, 7.5.1).
        starts = range(wanted.start, stop + 1, page)
        commands = [("FETCH", f"{start}:{min(start + page - 1, stop)}") for start in starts]
    found: dict[int, set[bytes] | None] = {}
    for command in commands:
        reply = await connection.attempt(*command, "(UID FLAGS)")
        if not (reply.ok or reply.codes("EXPUNGEISSUED")):
            raise connection.refusal(reply, f"read mail in {visit.label}")
        found |= flags_by_uid(reply)
    return found
