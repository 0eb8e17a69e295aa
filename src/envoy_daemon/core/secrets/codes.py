"""Login codes, which only the words around them tell from order numbers, prices and years."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Container, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from envoy_daemon.core.secrets.words import Span, Words, plain

HIDDEN = "[hidden code]"

_NEAR = 80  # characters between a code and the word for it
_INVISIBLE = re.compile(r"(?<=[\dA-Z])[\u00ad\u034f\u200b-\u200f\u2060\ufeff]+(?=[\dA-Z])")
# Most of any text. It is passed over in one step, and has no four consonants in a row.
_PLAIN_WORD = r"(?:[A-Z][a-z]++|(?>[b-df-hj-np-tv-xz]{0,3}+[aeiouy]++)*+[a-z]{0,3}+)[ ,.\n]++"
# A date, a price, an address or a phone number is one item, so that no part is taken for a code.
_ITEM = re.compile(
    r"""
    (?<![A-Za-z\d])
    (?: [A-Z\d] (?:(?:[ ]{1,3}|[ ]?[\n|][ \n]?) [A-Z\d] (?![A-Za-z\d]|[.,:/-]\d)){3,9}
      | \d{3} [ ]-[ ] \d{3} (?![A-Za-z\d]|[.,:/]\d|[ ]-[ ]\d)
      | \d{1,4} (?>[ ]\d{2,4} (?![A-Za-z\d]|[.,:/]\d))++
      | [A-Z\d]{3,4} [ ] (?=[A-Z]{0,3}\d)(?=\d{0,3}[A-Z]) [A-Z\d]{3,4} (?![A-Za-z\d])
      | [A-Za-z\d]++ (?>(?:[-@]|(?<=\d)(?<!\d{6})[.,:/](?=\d)) [A-Za-z\d]++)*+
    )
    """,
    re.VERBOSE,
)
# HTML can leave no space between a code and the words around it.
_GLUED = re.compile(r"(?<=[a-z]{2})\d{6}(?![\da-z])|(?<![A-Za-z\d-])\d{6}(?=[A-Z][a-z]|-[a-z]{2})")
_SIX_DIGITS = re.compile(r"\d\d{5}")  # much quicker to find
_ITEM_OR_PROSE = re.compile(rf"(?P<prose>(?>{_PLAIN_WORD})++) | {_ITEM.pattern}", re.VERBOSE)
_RANDOM_LETTERS = re.compile(r"[a-z]*[^\WaeiouyA-Z]{4}[a-z]*|(?:[A-Z]*[a-z]+(?=[A-Z])){2}[A-Za-z]+")
_PIECES = (_ITEM, re.compile(r"\d+"), re.compile(r"[A-Za-z\d]+"))
_WORD = re.compile(r"[!-~]+")
_AROUND_A_WORD = "\"'()<>.,;"

_IS = r"is|are|ist|lautet|est|es|é|è|är|er|on|je|to|adalah|là|это|هو|הוא|है"
_LEADS_IN = re.compile(rf"""(?:[:=为為是は는은]|\b(?:{_IS}))[\s:#"'*「【\[(«„“-]*\Z""", re.I)
_NOT_DIGIT = re.compile(r"\D")
_SPACING = re.compile(r"[\s|-]")
_NO_WORDS = re.compile(r"\W*")
_IS_YOUR = re.compile(rf"\W*(?:(?:{_IS})\b|[-—:是为為はが]|입니다)", re.IGNORECASE)
_AFTER_A_LABEL = re.compile(
    rf"\w{{0,12}}\W{{0,3}}(?:(?:number|no|nr|num\w+|n°|id|номер|{_IS})\b\W{{0,3}}){{0,2}}", re.I
)
_SIGN_BEFORE = re.compile(r"(?:[$€£¥₹₽№©+]|\b(?:USD|EUR|GBP|CHF|Rs\.?)) ?\Z|\(\d{2,4}\) \Z")
_UNIT_AFTER = re.compile(
    r" ?(?:[$€£¥₹₽%円元원年년]|(?:usd|eur|euros?|gbp|chf|kr|zł|kč|руб|km|kwh|points|miles)\b)", re.I
)
_SENTENCE_END = re.compile(r"\.(?=\s)|!(?=\s)|\?(?=\s)|。|।|\n(?<![:\n]\n)(?!\n*[a-z])")
_LINE_START = re.compile(r"""(?:\n|\A)[ >*"'\[(【「-]*\Z""")
_LINE_END = re.compile(r"""[ *"'.\])】」-]{0,20}(?:\n|\Z)""")
_PASSWORD = re.compile(
    rf"""[^\n:.!?]{{0,30}}?(?:[:=为為是は는]|\b(?:{_IS})\b:?)\s{{0,9}}(?P<word>[!-~]{{4,}}+)
       | [ \n]{{1,9}}(?P<next>[!-~]{{4,}}+)""",
    re.IGNORECASE | re.VERBOSE,
)
_NO_PASSWORD = re.compile(
    r"(?:[A-Z]?[a-z'-]+|[\d.:/-]*[.:/-][\d.:/-]*|\W+)[!?:]?|.*(?:://|\[hid).*"
)


class Shape(Enum):
    DIGITS = auto()  # 482913, 482 913, G-482913
    MIXED = auto()  # X7K9P2
    DOUBTFUL = auto()  # 2026, RTKMP, 4829130571: a code only where the text says so


@dataclass(frozen=True, slots=True)
class Code:
    key: str  # the same, however the code is spaced
    is_for_login: bool


def find(text: str, subject: str = "", *, quoted_in: str | None = None) -> list[Code]:
    """All of them, or at least those that stand in `quoted_in` too, which is quicker."""
    wanted = None if quoted_in is None else {key for _, key in _pieces(_visible(quoted_in))}
    return list(_Search(text, subject).codes(wanted))


def may_hold_one(text: str) -> bool:
    """Whether anything in it has the shape of a code. That is much quicker to tell than `find`."""
    return any(_shape(item[0]) for item in _items(plain(_visible(text))))


def masked(text: str, codes: list[Code]) -> str:
    """Hides each of these codes wherever it stands."""
    if not codes:
        return text
    keys = {code.key for code in codes}
    text = _visible(text)
    pieces, done = [], 0
    for start, end in sorted(span for span, key in _pieces(text) if key in keys):
        if start >= done:
            pieces += [text[done:start], HIDDEN]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def _visible(text: str) -> str:
    return text if text.isascii() else _INVISIBLE.sub("", text)


def _pieces(text: str) -> list[tuple[Span, str]]:
    """Each place where a known code could stand, with the key that it would have."""
    read = plain(text)
    spans = [found.span() for pattern in _PIECES for found in pattern.finditer(read)]
    spans += [_bare(word, 0) for word in _WORD.finditer(read)]
    return [(span, _key(read[slice(*span)])) for span in set(spans)]


class _Search:
    def __init__(self, text: str, subject: str) -> None:
        subject, text = (plain(_visible(part)) for part in (subject, text))
        self.text = f"{subject}\n\n{text}".replace(HIDDEN, "…" * len(HIDDEN))
        self.subject_end = len(subject or text.partition("\n")[0])
        self.words = Words(self.text)

    def codes(self, wanted: Container[str] | None) -> Iterator[Code]:
        for item in _items(self.text):
            if not (shape := _shape(item[0])):
                continue
            keys = [_key(item[0])]
            if shape is Shape.DIGITS:  # G-482913 is also written without its letter
                keys.append(_NOT_DIGIT.sub("", keys[0]))
            is_wanted = wanted is None or any(key in wanted for key in keys)
            if is_wanted and self._is_code(shape, *item.span()):
                is_for_login = self._is_for_login(shape, *item.span())
                yield from (Code(key, is_for_login) for key in keys)
        yield from self._passwords()

    def _is_code(self, shape: Shape, start: int, end: int) -> bool:
        text = self.text
        opening, _ = self._sentence(start, end)
        cue = self._cue(0, start)
        is_next = bool(cue and start - cue[1] < 9 and _NO_WORDS.fullmatch(text, cue[1], start))
        # In "the code for your order is 482913", the number is not the order's.
        is_called_a_code = bool(cue and cue[0] >= opening and (is_next or self._leads_in(start)))
        if not (is_called_a_code or self._stands_like_a_code(shape, start, end, is_next)):
            return False
        if _SIGN_BEFORE.search(text, max(0, start - 8), start) or _UNIT_AFTER.match(text, end):
            return False
        if not (is_next or is_called_a_code) and self._is_labelled(start):
            return False
        return shape is Shape.DIGITS or not self._is_trade(start, end)

    def _leads_in(self, start: int) -> bool:
        return bool(_LEADS_IN.search(self.text, max(0, start - 16), start))

    def _stands_like_a_code(self, shape: Shape, start: int, end: int, is_next: bool) -> bool:
        text, words = self.text, self.words
        opening, close = self._sentence(start, end)
        cue = self._cue(0, start)
        is_in_sentence = cue is not None and cue[0] >= opening
        later_cue = self._cue(end, close)
        if later_cue and _IS_YOUR.match(text, end):
            return True

        is_near = cue is not None and start - cue[1] <= _NEAR
        ends_line = bool(_LINE_END.match(text, end))
        is_alone = ends_line and bool(_LINE_START.search(text, max(0, start - 20), start))
        if shape is Shape.DOUBTFUL:
            return is_alone and (is_next or (is_near and self._speaks_of_login(start, end)))
        if shape is Shape.MIXED:
            if is_alone:
                return is_near or self._speaks_of_login(start, end)
            return bool(is_in_sentence or later_cue) and self._speaks_of_login(start, end)
        if is_in_sentence or later_cue:
            return True
        if is_alone and (cue or self._cue(end, end + _NEAR) or start <= 2):
            return True
        is_long = len(_key(text[start:end])) >= 6
        if is_long and self._is_to_be_typed(start, end):
            return True
        if is_alone or is_long or (ends_line and self._leads_in(start)):
            return (is_near and is_long) or self._speaks_of_login(start, end)
        return bool(words.last("access", opening, close) and words.last("enter", opening, start))

    def _is_to_be_typed(self, start: int, end: int) -> bool:
        """As in "Enter 482913" and "482913. It lasts ten minutes", where no word names a code."""
        text, words = self.text, self.words
        order = words.last("enter", self._sentence(start, end)[0], start)
        if order and re.fullmatch(r"(?: Sie)?\W*", text[order[1] : start]):
            return not self._is_trade(start, end)
        if start <= 2 and words.last("enter", 0, end + 2 * _NEAR):
            return bool(words.last("access", 0, end + 2 * _NEAR))
        is_set_off = self._leads_in(start) or text[start - 1] == "\n"
        return bool((order or is_set_off) and words.last("minutes", end, end + _NEAR))

    def _is_for_login(self, shape: Shape, start: int, end: int) -> bool:
        # A shop's login code has its offers around it, but not in the same sentence.
        sentence = self._sentence(start, end)
        is_apart = shape is Shape.DIGITS and not self.words.last("trade", *sentence)
        if self._is_trade(start, end) and not is_apart:
            return False
        around = start - _NEAR, end + _NEAR
        if self.words.last("parcel", *around) and not self.words.last("login_code", *around):
            return False
        if self._speaks_of_login(start, end) or self._is_to_be_typed(start, end):
            return True
        is_like_a_coupon = re.fullmatch(r"[A-Za-z]{4,}\d*", self.text[start:end])
        is_named = self._cue(start - _NEAR, end + _NEAR) or self._cue(0, self.subject_end)
        return not is_like_a_coupon and bool(is_named or start <= 2)

    def _speaks_of_login(self, start: int, end: int) -> bool:
        opening, close = self._sentence(start, end)
        return bool(
            self.words.last("login_code", 0, end + _NEAR)
            or self.words.last("access", 0, self.subject_end)
            or self.words.last("access", min(opening, start - _NEAR), close)
            or self.words.last("password", opening, close)
        )

    def _is_trade(self, start: int, end: int) -> bool:
        """Whether this is a coupon or a booking, by the words around it."""
        around = start - _NEAR, end + _NEAR
        return bool(self.words.last("trade", *around)) and not (
            self.words.last("login_code", *around)
            or self.words.last("login_code", 0, self.subject_end)
            or self.words.last("access", *self._sentence(start, end))
        )

    def _is_labelled(self, start: int) -> bool:
        for name in ("label", "other_code"):
            label = self.words.last(name, start - 40, start)
            if label and _AFTER_A_LABEL.fullmatch(self.text, label[1], start):
                return True
        word = self.words.last("code", start - 16, start)
        if word and self._is_other_code(word) and not self._cue(word[0] - 20, start):
            return bool(_AFTER_A_LABEL.fullmatch(self.text, word[1], start))
        return self.text.endswith(("#", " !", "(!"), 0, start)

    def _cue(self, start: int, end: int) -> Span | None:
        """The last word for a code that begins in this range."""
        index = bisect_right(self._cues, (end, 0)) - 1
        return self._cues[index] if index >= 0 and self._cues[index][0] >= start else None

    @cached_property
    def _cues(self) -> list[Span]:
        unqualified = [word for word in self.words.spans("code") if not self._is_other_code(word)]
        return sorted(unqualified + self.words.spans("login_code"))

    def _is_other_code(self, word: Span) -> bool:
        """As in "promo code", "Gutscheincode" and "código de descuento"."""
        start, end = word
        before = self.words.last("other_code", start - 20, start + 1)
        if before and re.fullmatch(r"\w{0,8}[ -]?", self.text[before[1] : start]):
            return True
        after = self.words.last("other_code", end, end + 5)
        return bool(after and re.fullmatch(r" (?:d[eiou] |d')?", self.text[end : after[0]]))

    def _sentence(self, start: int, end: int) -> Span:
        """The part of its sentence that is near an item."""
        ends = self._sentence_ends
        index = bisect_right(ends, start)
        return max(ends[index - 1], start - 2 * _NEAR), min(ends[index], end + _NEAR)

    @cached_property
    def _sentence_ends(self) -> list[int]:
        return [0, *(found.end() for found in _SENTENCE_END.finditer(self.text)), len(self.text)]

    def _passwords(self) -> Iterator[Code]:
        for start, end in self.words.spans("password"):
            if not (found := _PASSWORD.match(self.text, end, end + 200)):
                continue
            span = _bare(found, "word" if found["word"] else "next")
            word = self.text[slice(*span)]
            # A plain word counts only as all that follows "password:".
            is_given = ":" in self.text[end : end + 4] and _LINE_END.match(self.text, found.end())
            is_plain = _NO_PASSWORD.fullmatch(word) and not (is_given and word.isalpha())
            if len(word) >= 4 and not is_plain and not (found["next"] and word.isalpha()):
                yield Code(_key(word), bool(self.words.last("passing", start - 30, end + 20)))


def _items(text: str) -> Iterator[re.Match[str]]:
    yield from (item for item in _ITEM_OR_PROSE.finditer(text) if not item["prose"])
    if _SIX_DIGITS.search(text):
        yield from _GLUED.finditer(text)


def _shape(item: str) -> Shape | None:
    if item.isalpha() and not item.isupper():
        return Shape.DOUBTFUL if 6 <= len(item) <= 10 and _RANDOM_LETTERS.fullmatch(item) else None
    if len(item) < 4 or not {"@", ",", ":", "/"}.isdisjoint(item):
        return None
    if "." in item:
        return Shape.DOUBTFUL if re.fullmatch(r"\d{3}\.\d{3}", item) else None
    key = _key(item)
    if re.fullmatch(r"\d{4}-\d\d-\d\d|\d\d-\d\d-\d{4}|\d+-?(?:[a-z]{2}|-[a-z-]+)", item):
        return None  # a date, "24th" or "6-digit"
    if re.fullmatch(r"(?:19|20)\d\d(?:-20\d\d)?", item):
        return Shape.DOUBTFUL
    if re.fullmatch(r"(?:[A-Z]{1,3}-)?[\d\s|-]+", item):
        return Shape.DIGITS if 4 <= sum(map(str.isdigit, key)) <= 8 else Shape.DOUBTFUL
    if re.search(r"\d", key):
        return Shape.MIXED if 5 <= len(key) <= 12 else Shape.DOUBTFUL
    is_phrase = re.fullmatch(r"[a-z]{3,6}(?:-[a-z]{3,6}){2,}", item)
    return Shape.DOUBTFUL if is_phrase or (item.isupper() and len(key) >= 5) else None


def _key(code: str) -> str:
    bare = _SPACING.sub("", code)
    return bare if bare.isascii() else "".join(str(unicodedata.digit(c, c)) for c in bare)


def _bare(found: re.Match[str], group: int | str) -> Span:
    """Without the quotes and stops around it."""
    word = found[group]
    start = found.end(group) - len(word.lstrip(_AROUND_A_WORD))
    return start, start + len(word.strip(_AROUND_A_WORD))
