"""Have the server narrow down which mail holds some words, if it proves able to."""

import unicodedata

from envoy_daemon import message
from envoy_daemon.core import text
from envoy_daemon.core.errors import CommandRefused, Throttled
from envoy_daemon.core.values import RawMail
from envoy_daemon.imap import syntax
from envoy_daemon.imap.fetching import Fetcher
from envoy_daemon.imap.listing import listing
from envoy_daemon.imap.reading import MailReader
from envoy_daemon.imap.session import Visit
from envoy_daemon.imap.syntax import Argument
from envoy_daemon.imap.uid_search import search_uids

_SAMPLE = 10
_SAMPLE_BYTES = 16_000
_PROBES = 5
_WORDS_PER_MAIL = 100
_MOST_WORDS = 8  # the longest; servers limit a command's length
_LONGEST_WORD = 40


async def may_hold(visit: Visit, fetcher: Fetcher, wanted: str) -> set[int] | None:
    """The UIDs of the mail that may hold all the words, or None if any mail may."""
    typed = unicodedata.normalize("NFC", text.line(wanted)).split()
    words = sorted(typed, key=len, reverse=True)[:_MOST_WORDS]
    # Microsoft 365 searches only for ASCII.
    for some in dict.fromkeys((tuple(words), tuple(filter(str.isascii, words)))):
        try:
            if some and (found := await _if_able(visit, fetcher, some)) is not None:
                return found
        except Throttled:
            raise
        except CommandRefused:
            continue
    return None


async def _if_able(visit: Visit, fetcher: Fetcher, words: tuple[str, ...]) -> set[int] | None:
    plain = all(map(str.isascii, words))
    if ("TEXT", plain) in visit.session.searches.proven:
        return await _search(visit, *words, utf8=not plain)
    newest = (await listing(visit, _SAMPLE, 1)).uids
    sample = await MailReader(visit, fetcher, list).mails(sorted(newest), _SAMPLE_BYTES)
    bodies = {raw: message.parse(raw).text for raw in sample.values()}
    if not await _finds_known_words(visit, bodies, plain=plain):
        return None
    seen = {raw.stub.ref.uid for raw, body in bodies.items() if text.holds(body, words)}
    return seen | await _search(visit, *words, utf8=not plain)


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
        if uid in await _search(visit, word, utf8=not (plain and word.isascii())):
            if is_alike and is_encoded:
                visit.session.searches.proven.add(("TEXT", plain))
            return True
    return False


def _words_in(body: str) -> list[str]:
    words = (word.strip(".,:;!?") for word in body.split()[:_WORDS_PER_MAIL])
    return [word for word in words if word.isalpha() and len(word) <= _LONGEST_WORD]


async def _search(visit: Visit, *words: str, utf8: bool) -> set[int]:
    from html.entities import codepoint2name  # not at the top, since every `--once` would pay

    entities = {code: f"&{name};" for code, name in codepoint2name.items() if code > 127}
    criteria: list[Argument] = []
    for word in words:
        # Dovecot searches HTML as it is written, and there "Köln" may be "K&ouml;ln".
        if (escaped := word.translate(entities)) != word:
            criteria += ["OR TEXT", syntax.text(escaped.encode())]
        criteria += ["TEXT", syntax.text(word.encode())]
    async with visit.turn():
        return await search_uids(visit, "UID 1:*", *criteria, utf8=utf8) if visit.total else set()
