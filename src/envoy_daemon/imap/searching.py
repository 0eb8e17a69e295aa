"""Finding the mail that a query asks for. The server only narrows down what Envoy checks itself."""

import math
import unicodedata
from collections.abc import Collection
from datetime import date, timedelta

from envoy_daemon import message
from envoy_daemon.core import text
from envoy_daemon.core.clock import local_day, start_of
from envoy_daemon.core.fingerprints import fields_in
from envoy_daemon.core.values import Query, RawMail, Ref
from envoy_daemon.imap import reading, refusals, syntax
from envoy_daemon.imap.fetching import fetch
from envoy_daemon.imap.listing import listing
from envoy_daemon.imap.responses import flags_of, key_of, string
from envoy_daemon.imap.selecting import search_uids
from envoy_daemon.imap.session import Visit
from envoy_daemon.imap.syntax import Argument

_MARGIN = timedelta(days=2)
_EARLIEST, _LATEST = date(1970, 1, 5), date(2100, 1, 1)
_FIELDS = f"BODY.PEEK[HEADER.FIELDS (FROM SUBJECT MESSAGE-ID)]<0.{reading.MAX_IDENTITY}>"
_SAMPLE = 100  # the newest mails, against which a search by headers or days is checked
_TEXT_SAMPLE = 10  # likewise for a search by text
_SAMPLE_BYTES = 16_000
_PROBES = 5
_WORDS_PER_MAIL = 100
_MOST_WORDS = 8  # the longest; servers limit a command's length
_LONGEST_WORD = 40

Hits = list[tuple[Ref, float]]


async def matches(visit: Visit, query: Query) -> Hits:
    asked = {
        "FROM": query.sender,
        "SUBJECT": query.subject_contains,
        "HEADER Message-ID": query.message_id,
    }
    # Headers are searched unfolded, and no command can carry a NUL.
    words = {key: (wanted or "").replace("\0", " ").split() for key, wanted in asked.items()}
    texts = {key: " ".join(wanted) for key, wanted in words.items() if wanted}
    days = {}
    if query.since is not None and (day := local_day(_moment(query.since))) > _EARLIEST:
        days["SINCE"] = syntax.day(day - _MARGIN)
    if query.before is not None and (day := local_day(_moment(query.before))) < _LATEST:
        days["BEFORE"] = syntax.day(day + _MARGIN)

    by_text = await _may_hold(visit, query.text)
    if by_text is not None and not by_text:
        return []

    async def among(uids: Collection[int]) -> Hits:
        left = uids if by_text is None else by_text.intersection(uids)
        return await _check(visit, query, texts, left)

    if (found := await _candidates(visit, texts, days)) is not None:
        kind = (*days, *((key, wanted.isascii()) for key, wanted in texts.items()))
        proven = visit.session.searches.proven
        if hits := await among(found):
            proven.add(kind)
        # Some servers find nothing by a criterion or a charset that they do not know.
        if kind in proven or not await among((await listing(visit, _SAMPLE)).uids - found):
            return hits
    return await among((await listing(visit)).uids)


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
            if not visit.session.total:
                return None
            with refusals.passed_over():
                return await search_uids(visit, *criteria, utf8=not words.keys() <= plain.keys())
    return None


async def _check(visit: Visit, query: Query, texts: dict[str, str], uids: Collection[int]) -> Hits:
    items = ["FLAGS", "INTERNALDATE", *([_FIELDS] if texts else [])]
    earliest = -math.inf if query.since is None else _moment(query.since)
    latest = math.inf if query.before is None else _moment(query.before)
    hits = []
    for chunk in visit.chunks(sorted(uids)):
        fetched = await fetch(visit, chunk, *items)
        if not texts:
            # A mail whose date or flags are missing is delivered only beside a part of it.
            fetched |= await fetch(visit, [*set(chunk) - fetched.keys()], *items, _FIELDS)
        for uid, found in fetched.items():
            arrived = syntax.moment(string(found.get(b"INTERNALDATE")))
            head = string(found.get(key_of(_FIELDS.encode())))
            flags = flags_of(found)
            if earliest <= arrived < latest and b"\\deleted" not in flags and _holds(head, texts):
                hits.append((visit.ref(uid), arrived))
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
            and text.folded(wanted) in text.folded(message.decode_header(value))
            for name, value in fields_in(head)
        )
        for key, wanted in texts.items()
    )


async def _may_hold(visit: Visit, wanted: str) -> set[int] | None:
    """The UIDs of the mail that may hold all the words, or None if any mail may."""
    typed = unicodedata.normalize("NFC", text.line(wanted)).split()
    words = sorted(typed, key=len, reverse=True)[:_MOST_WORDS]
    # Microsoft 365 searches only for ASCII.
    for some in dict.fromkeys((tuple(words), tuple(filter(str.isascii, words)))):
        with refusals.passed_over():
            if some and (found := await _if_able(visit, some)) is not None:
                return found
    return None


async def _if_able(visit: Visit, words: tuple[str, ...]) -> set[int] | None:
    plain = all(map(str.isascii, words))
    if ("TEXT", plain) in visit.session.searches.proven:
        return await _search_text(visit, *words, utf8=not plain)
    newest = (await listing(visit, _TEXT_SAMPLE)).uids
    stubs = await reading.stubs(visit, sorted(newest))
    sample = await reading.mails(visit, list(stubs.values()), _SAMPLE_BYTES)
    bodies = {raw: message.parse(raw).text for raw in sample.values()}
    if not await _finds_known_words(visit, bodies, plain=plain):
        return None
    seen = {raw.stub.ref.uid for raw, body in bodies.items() if text.holds(body, words)}
    return seen | await _search_text(visit, *words, utf8=not plain)


async def _finds_known_words(visit: Visit, bodies: dict[RawMail, str], *, plain: bool) -> bool:
    """Some servers say OK and find nothing, and some search mail without decoding it."""
    probes = [
        (word.isascii() == plain, word.encode() not in raw.data, len(word), word, raw.stub.ref.uid)
        for raw, body in bodies.items()
        for word in _words_in(body)
    ]
    hardest = sorted(set(probes), reverse=True)[:_PROBES]
    for is_alike, is_encoded, _, word, uid in hardest:
        if (is_alike, is_encoded) != hardest[0][:2]:
            break
        if uid in await _search_text(visit, word, utf8=not (plain and word.isascii())):
            if is_alike and is_encoded:
                visit.session.searches.proven.add(("TEXT", plain))
            return True
    return False


def _words_in(body: str) -> list[str]:
    words = (word.strip(".,:;!?") for word in body.split()[:_WORDS_PER_MAIL])
    return [word for word in words if word.isalpha() and len(word) <= _LONGEST_WORD]


async def _search_text(visit: Visit, *words: str, utf8: bool) -> set[int]:
    from html.entities import codepoint2name  # not at the top, since every `--once` would pay

    entities = {code: f"&{name};" for code, name in codepoint2name.items() if code > 127}
    criteria: list[Argument] = []
    for word in words:
        # Dovecot searches HTML as it is written, and there "Köln" may be "K&ouml;ln".
        if (escaped := word.translate(entities)) != word:
            criteria += ["OR TEXT", syntax.text(escaped.encode())]
        criteria += ["TEXT", syntax.text(word.encode())]
    async with visit.turn():
        if not visit.session.total:
            return set()
        return await search_uids(visit, "UID 1:*", *criteria, utf8=utf8)
