"""Mail by its place and flags: by SEARCH, or by fetching the flags where SEARCH fails."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from envoy_daemon.core.errors import CommandRefused, TryLater
from envoy_daemon.imap import refusals, syntax
from envoy_daemon.imap.responses import CommandReply, number, pairs, string
from envoy_daemon.imap.session import Visit
from envoy_daemon.imap.syntax import Argument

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

    def fits(self, flags: frozenset[bytes] | None) -> bool:
        flags = flags or frozenset()
        is_deleted = b"\\deleted" in flags
        return not (self.unseen and b"\\seen" in flags) and self.deleted in (None, is_deleted)


async def select(visit: Visit, wanted: Wanted, hint: Sequence[str] = ()) -> set[int]:
    """Within a turn. The criteria in `hint` narrow the search if the server takes them."""
    session = visit.session
    if not session.total:
        return set()  # some servers refuse "*" in an empty folder
    if not session.connection.lacks(SEARCH):
        with refusals.passed_over():
            return await search_uids(visit, *wanted.criteria(), *hint)
        if hint:
            return await select(visit, wanted)
        session.searches.faults["refused"] = (
            f"A search of {visit.label} goes unanswered, so Envoy reads each mail's flags."
        )
    return {uid for uid, flags in (await fetch_flags(visit, wanted)).items() if wanted.fits(flags)}


async def fetch_flags(visit: Visit, wanted: Wanted) -> dict[int, frozenset[bytes] | None]:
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
    found: dict[int, frozenset[bytes] | None] = {}
    for command in commands:
        reply = await connection.attempt(*command, "(UID FLAGS)")
        if not (reply.ok or reply.codes("EXPUNGEISSUED")):
            raise connection.refusal(reply, f"read mail in {visit.label}")
        found |= reply.flags_by_uid()
    return found


async def search_uids(visit: Visit, *criteria: Argument, utf8: bool = False) -> set[int]:
    """Within a turn. An answer that does not hold all the UIDs is a refusal."""
    connection = visit.session.connection
    charset = ["CHARSET UTF-8"] if utf8 else []
    if "ESEARCH" not in connection.capabilities:
        return await _search(visit, charset, criteria)
    with refusals.passed_over(but=(TryLater,)):
        # ESEARCH answers in ranges (RFC 4731).
        return await _search(visit, ["RETURN (ALL)", *charset], criteria)
    found = await _search(visit, charset, criteria)
    connection.do_without("ESEARCH")
    visit.session.searches.faults["ESEARCH"] = "ESEARCH does not work, so Envoy uses plain SEARCH."
    return found


async def _search(visit: Visit, options: list[str], criteria: tuple[Argument, ...]) -> set[int]:
    connection = visit.session.connection
    found: set[int] = set()
    older: list[str] = []
    reached = math.inf
    while True:
        reply = await connection.run(
            "UID SEARCH", *options, *older, *criteria, doing=f"search {visit.label}"
        )
        try:
            found.update(_uids_in(reply))
        except ValueError as error:
            raise CommandRefused(
                f"{connection.host} answered a search of {visit.label} with {error}; "
                "tell its administrator."
            ) from None
        # Yahoo searches only the newest mails, and names the UID that it got down to (RFC 9738).
        stops = [
            number(code[1]) if len(code) > 1 else min(found, default=0)
            for code in reply.codes("MESSAGELIMIT")
        ]
        if not stops or not 1 < stops[0] < reached:
            return found
        reached = stops[0]
        older = [f"UID 1:{stops[0] - 1}"]


def _uids_in(reply: CommandReply) -> list[int]:
    uids = [
        uid
        for line in reply.of_kind("SEARCH")
        for word in line.text.split()
        if (uid := number(word))
    ]
    claimed = 0
    for line in reply.of_kind("ESEARCH"):
        words = [value.upper() for value in line.values() if isinstance(value, bytes)]
        told = pairs([word for word in words if word != b"UID"])
        if b"ALL" in told:
            if b"UID" not in words:
                raise ValueError("numbers that may not be UIDs")
            uids += syntax.uids_in(string(told[b"ALL"]))
        # iCloud may answer with a count alone.
        any_at_all = bool(number(told.get(b"MIN")) or number(told.get(b"MAX")))
        claimed = max(claimed, number(told.get(b"COUNT")), any_at_all)
    if len(uids) < claimed:
        raise ValueError("fewer UIDs than it counted")
    return uids
