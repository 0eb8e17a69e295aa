"""The SEARCH command. An answer that does not hold all the UIDs is a refusal."""

import math

from envoy_daemon.core.errors import CommandRefused, TryLater
from envoy_daemon.imap import syntax
from envoy_daemon.imap.protocol import CommandReply
from envoy_daemon.imap.responses import number, pairs, string
from envoy_daemon.imap.session import Visit
from envoy_daemon.imap.syntax import Argument


async def search_uids(visit: Visit, *criteria: Argument, utf8: bool = False) -> set[int]:
    """Within a turn."""
    connection = visit.session.connection
    charset = ["CHARSET UTF-8"] if utf8 else []
    if "ESEARCH" not in connection.capabilities:
        return await _search(visit, charset, criteria)
    try:
        # ESEARCH answers in ranges (RFC 4731).
        return await _search(visit, ["RETURN (ALL)", *charset], criteria)
    except TryLater:
        raise
    except CommandRefused:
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
