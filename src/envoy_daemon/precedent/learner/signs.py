"""What a mail shows by itself of who wrote it and why, apart from its words."""

import re
from enum import IntEnum
from functools import lru_cache

from envoy_daemon.core.values import Mail
from envoy_daemon.precedent.learner import cues
from envoy_daemon.precedent.learner.cues import CueKind
from envoy_daemon.precedent.learner.words import encoded, is_unspaced, tokens

REPLY = re.compile(r"^(?:\s*(?:re|fwd?|aw|wg|sv|tr|rv|回复|回覆|转发|返信)\s*[:：])+")

_CODE_CHARS = 500  # a code comes early
_CODE_REACH = 45  # characters between a code and the word that names it
_FOOTER_WORDS = 40
_NOTE_WORDS = 12
_BRIEF_WORDS = 80
_NUMERAL = re.compile(r"\d[\d.,:/-]*(?: \d{3}\b)?")
_CODE = re.compile(r"(\d{4,8}|\d{3}[ -]\d{3})[.,:]?")
_YEAR = re.compile(r"(19|20)\d\d\D?")
_NUMBERED = re.compile(r"([#№°º]|\bn[or]\.?):? ?$", re.IGNORECASE)
_LETTERED_CODE = re.compile(r"\b(?=[A-Z-]*\d)(?=[\d-]*[A-Z])[A-Z\d]{3,4}-?[A-Z\d]{3,4}\b")
_MONEY = re.compile(r"[$€£¥₽₹₩₺₫฿₴₪円元원]|\d[.,]\d\d(?![\d.,]\d)\b")
_SENTENCE_END = re.compile(r"[.!?]\s|[。\n]")
_LINK = re.compile(r"://[^\s/]+/\S")
_TWO_NAMES = re.compile(r"[a-z]+[._]+[a-z]{2,}")
_MINUTES = ({"5"}, {"10"}, {"15"})  # for which a code is good


class Sign(IntEnum):
    """Bits that are stored in blobs, so their values must not change."""

    LISTED = 1  # it has List-Id or List-Unsubscribe
    AUTOMATIC = 2
    HIGH_PRIORITY = 4
    REPLY = 8  # or a forward
    CODE = 16  # it holds a number to be typed in
    NUMBER = 32  # it is brief, and holds a number that could be such a code
    LINK = 64  # to a page; a signature links to a site
    BULK = 128  # its text tells how to unsubscribe
    PUBLISHER = 256  # the sender is called something like "news"
    NAMED = 512  # the address is made of the sender's name, as a person's is
    SHOUTS = 1024
    UNDERSTOOD = 2048  # it is in a language whose cues are listed thoroughly
    CUT = 4096  # the features cover only the start of its text
    ROLE = 8192  # the sender is called something like "billing", or after its domain
    UNSPACED = 16384  # it is in a script without spaces, where a word counts about twice


def of(mail: Mail, text: str, in_subject: list[bytes], in_text: list[bytes], cut: bool) -> int:
    """The signs of a mail, given its text without the paths of links, and its words."""
    subject = mail.subject[:300]
    head = f"{subject}\n{text[:_CODE_CHARS]}"
    footer = tokens(mail.text[-400:]) if cut else in_text[-_FOOTER_WORDS:]
    opening = in_subject + in_text[:_BRIEF_WORDS]
    common_words = 1 if len(opening) <= _NOTE_WORDS else 2
    return (
        Sign.LISTED * bool(mail.list_id or mail.unsubscribe)
        | Sign.AUTOMATIC * mail.automatic
        | Sign.HIGH_PRIORITY * mail.high_priority
        | Sign.REPLY * bool(mail.references or REPLY.match(subject.lower()))
        | _code(head, brief=len(in_text) <= _BRIEF_WORDS)
        | Sign.LINK * bool(_LINK.search(mail.text, 0, 20_000))
        | Sign.BULK * (CueKind.BULK in cues.kinds(footer))
        | _of_sender(mail.sender[:200], mail.sender_name[:80])
        | Sign.SHOUTS * ("!!" in subject or "！！" in subject)
        | Sign.UNDERSTOOD * cues.has_at_least(common_words, CueKind.COMMON, opening)
        | Sign.CUT * (cut or not mail.complete)
        | Sign.UNSPACED * is_unspaced(head)
    )


def _code(head: str, brief: bool) -> int:
    """CODE, NUMBER or neither."""
    numerals, possible = list(_NUMERAL.finditer(head)), 0
    for found in numerals:
        if not _is_bare_number(head, found):
            continue
        near = _kinds_near(head, found)
        if _is_called_a_code(near):
            return Sign.CODE
        digits = sum(map(str.isdigit, found[0]))
        if brief and digits >= 5 and CueKind.OTHER_CODE not in near and not _MONEY.search(head):
            others = {numeral[0].strip(".,:") for numeral in numerals} - {found[0].strip(".,:")}
            if digits == 6 and (_has_a_line(head, found) or others in _MINUTES):
                return Sign.CODE
            possible = Sign.NUMBER
    if brief and numerals:
        for found in _LETTERED_CODE.finditer(head):
            if _is_called_a_code(_kinds_near(head, found)) and CueKind.ACCESS in cues.kinds(
                tokens(head)
            ):
                return Sign.CODE
    return possible


def _is_bare_number(head: str, found: re.Match[str]) -> bool:
    if not _CODE.fullmatch(found[0]) or _YEAR.fullmatch(found[0]):
        return False
    if _NUMBERED.search(head, max(0, found.start() - 6), found.start()):
        return False
    sides = head[max(0, found.start() - 1) : found.start()] + head[found.end() : found.end() + 1]
    return not any(side in "-_/=@%)" or (side.isascii() and side.isalpha()) for side in sides)


def _kinds_near(head: str, found: re.Match[str]) -> list[CueKind]:
    """In "ending 4410. Never share your PIN", the second sentence does not name the number."""
    near = head[max(0, found.start() - _CODE_REACH) : found.end() + _CODE_REACH]
    after = min(found.start(), _CODE_REACH) + len(found[0].rstrip(".,:"))
    if (end := _SENTENCE_END.search(near, after)) and not _may_be_named_later(head, found):
        near = near[: end.start()]
    return cues.kinds(tokens(near))


def _may_be_named_later(head: str, found: re.Match[str]) -> bool:
    return _has_a_line(head, found) or sum(map(str.isalnum, found[0])) == 6


def _is_called_a_code(near: list[CueKind]) -> bool:
    return CueKind.CODE in near and (CueKind.ACCESS in near or CueKind.OTHER_CODE not in near)


def _has_a_line(head: str, found: re.Match[str]) -> bool:
    before, after = head[: found.start()].rpartition("\n")[2], head[found.end() :]
    return not (before + after.partition("\n")[0]).strip()


@lru_cache(maxsize=1024)
def _of_sender(address: str, display_name: str) -> int:
    """NAMED, or ROLE and perhaps PUBLISHER, or none of these."""
    local, _, domain = address.partition("@")
    name, mailbox = tokens(display_name), tokens(local)
    kinds = cues.kinds(name + mailbox)
    if CueKind.PUBLISHER in kinds:
        return Sign.PUBLISHER | Sign.ROLE
    own = [part for part in name if len(part) > 2 and part not in encoded(domain)]
    is_own_name = len(name) <= 4 and any(part in encoded(local) for part in own)
    if CueKind.ROLE in kinds or (mailbox and b"".join(mailbox) in tokens(domain) and not own):
        return Sign.ROLE | Sign.PUBLISHER * (CueKind.PUBLISHER in cues.kinds(tokens(domain)))
    return Sign.NAMED * (is_own_name or bool(_TWO_NAMES.fullmatch(local)))
