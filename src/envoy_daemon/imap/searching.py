"""Finding the mail that a query asks for. The server only narrows down what Envoy checks itself."""

import math
from collections.abc import Collection
from datetime import date, timedelta

from envoy_daemon.core.clock import local_day, start_of
from envoy_daemon.core.errors import CommandRefused, Throttled
from envoy_daemon.core.fingerprints import fields_in
from envoy_daemon.core.text import folded
from envoy_daemon.core.values import Query, Ref
from envoy_daemon.imap import headers, syntax
from envoy_daemon.imap.fetched import flags_of, key_of
from envoy_daemon.imap.fetching import Fetcher
from envoy_daemon.imap.listing import listing
from envoy_daemon.imap.responses import string
from envoy_daemon.imap.session import Visit
from envoy_daemon.imap.syntax import Argument
from envoy_daemon.imap.text_search import may_hold
from envoy_daemon.imap.uid_search import search_uids
from envoy_daemon.message import decode_header

_MARGIN = timedelta(days=2)
_EARLIEST, _LATEST = date(1970, 1, 5), date(2100, 1, 1)
_FIELDS = f"BODY.PEEK[HEADER.FIELDS (FROM SUBJECT MESSAGE-ID)]<0.{headers.MAX_IDENTITY}>"
_SAMPLE = 100

Hits = list[tuple[Ref, float]]


async def matches(visit: Visit, fetcher: Fetcher, query: Query) -> Hits:
    texts = {
        "FROM": query.sender,
        "SUBJECT": query.subject_contains,
        "HEADER Message-ID": query.message_id,
    }
    # Headers are searched unfolded, and no command can carry a NUL.
    texts = {
        key: " ".join(wanted.replace("\0", " ").split()) for key, wanted in texts.items() if wanted
    }
    texts = {key: wanted for key, wanted in texts.items() if wanted}
    days = {}
    if query.since is not None and (day := local_day(_moment(query.since))) > _EARLIEST:
        days["SINCE"] = syntax.day(day - _MARGIN)
    if query.before is not None and (day := local_day(_moment(query.before))) < _LATEST:
        days["BEFORE"] = syntax.day(day + _MARGIN)

    by_text = await may_hold(visit, fetcher, query.text)
    if by_text is not None and not by_text:
        return []

    async def among(uids: Collection[int]) -> Hits:
        left = uids if by_text is None else by_text.intersection(uids)
        return await _check(visit, fetcher, query, texts, left)

    if (found := await _candidates(visit, texts, days)) is not None:
        kind = (*days, *((key, wanted.isascii()) for key, wanted in texts.items()))
        proven = visit.session.searches.proven
        if hits := await among(found):
            proven.add(kind)
        # Some servers find nothing by a criterion or a charset that they do not know.
        if kind in proven or not await among((await listing(visit, _SAMPLE, 1)).uids - found):
            return hits
    return await among((await listing(visit, None, 1)).uids)


async def _candidates(visit: Visit, texts: dict[str, str], days: dict[str, str]) -> set[int] | None:
    """By as many of the criteria as the server takes, or None if it takes none."""
    # Microsoft 365 searches only for ASCII.
    plain = {key: wanted for key, wanted in texts.items() if wanted.isascii()}
    tried: list[object] = [({}, {})]
    for attempt in ((texts, days), (plain, days), (plain, {}), ({}, days)):
        if attempt in tried:
            continue
        tried.append(attempt)
        words, span = attempt
        criteria = ["UID 1:* UNDELETED", *map(" ".join, span.items()), *_criteria(words)]
        async with visit.turn():
            if not visit.total:
                return None
            try:
                return await search_uids(visit, *criteria, utf8=not words.keys() <= plain.keys())
            except Throttled:
                raise
            except CommandRefused:
                continue
    return None


async def _check(
    visit: Visit, fetcher: Fetcher, query: Query, texts: dict[str, str], uids: Collection[int]
) -> Hits:
    items = ["FLAGS", "INTERNALDATE", *([_FIELDS] if texts else [])]
    earliest = -math.inf if query.since is None else _moment(query.since)
    latest = math.inf if query.before is None else _moment(query.before)
    hits = []
    for chunk in syntax.chunks(sorted(uids), visit.session.chunk):
        fetched = await fetcher.fetch(visit, chunk, *items)
        if not texts:
            # A mail whose date or flags are missing is delivered only beside a part of it.
            fetched |= await fetcher.fetch(visit, [*set(chunk) - fetched.keys()], *items, _FIELDS)
        for uid, found in fetched.items():
            arrived = syntax.moment(string(found.get(b"INTERNALDATE")))
            head = string(found.get(key_of(_FIELDS.encode())))
            flags = flags_of(found)
            if earliest <= arrived < latest and b"\\deleted" not in flags and _holds(head, texts):
                hits.append((Ref(visit.folder, visit.uidvalidity, uid), arrived))
    return sorted(hits, key=lambda hit: (hit[1], hit[0].uid), reverse=True)


def _criteria(texts: dict[str, str]) -> list[Argument]:
    pairs = ((key, syntax.text(wanted.encode(errors="replace"))) for key, wanted in texts.items())
    return [argument for pair in pairs for argument in pair]


def _moment(bound: date | float) -> float:
    if isinstance(bound, date):
        return start_of(min(max(bound, _EARLIEST), _LATEST))
    return min(max(bound, start_of(_EARLIEST)), start_of(_LATEST))


def _holds(head: bytes, texts: dict[str, str]) -> bool:
    return all(
        any(
            name == key.split()[-1].lower().encode()
            and folded(text) in folded(decode_header(value))
            for name, value in fields_in(head)
        )
        for key, text in texts.items()
    )
