"""One text from a mail's plain and HTML versions, which need not say the same.

The user sees the HTML, so nothing that it says is left out. The plain text stays whole where it
can, since it alone has the links and marks the quotes. Only letters and digits are compared, so
neither the language nor the layout matters.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate

from envoy_daemon.core.secrets import codes

_MARKUP = re.compile(
    r"<(?:html|body|table|div|span|style|br)[ />]|@media |!important|\{\s*[a-z-]+:"
)
# What the plain text has in place of a link or a picture.
_NOT_WORDS = re.compile(r"(?:https?://|mailto:|<tel:|cid:)[!-;=?-~]*|\[image: [^\[\]]*\]")
_NOT_LETTERS = re.compile(r"[\W_]+")
_SENTENCE_END = re.compile(r"(?<=[.!?।؟]) |(?<=[。！？])")
_STUB_LENGTH = 400
_LONGEST_HTML = 50_000  # a longer text is not compared, since nested parts multiply the time
# These count letters.
_TELLING = 30  # a sentence of this length is not found by chance
_NEAR = 200  # how far ahead a shorter one is looked for
_FAR = 10_000  # how far around a telling one, which bounds the time that a hostile mail takes


def joined(plain: str, html: str) -> str:
    """Both are tidied text."""
    if _MARKUP.search(plain) or (len(plain) < _STUB_LENGTH and len(html) > 2 * len(plain) + 80):
        return html
    if len(html) > _LONGEST_HTML:
        return f"{html}\n\n{plain}"
    lines = plain.split("\n")
    keys = list(map(_letters, lines))
    letters, starts = "".join(keys), list(accumulate(map(len, keys), initial=0))
    before: defaultdict[int, list[str]] = defaultdict(list)
    shared = 0
    for lacking, last_end, start, end in _runs(html, letters):
        shared += end - start
        if lacking:
            # Where both have words of their own, the shorter come first. That keeps a code in
            # either one next to the words that announce it.
            is_plain_first = start - last_end <= min(sum(map(len, lacking)), _NEAR)
            before[_line_from(start if is_plain_first else last_end, starts)] += lacking
    if 3 * shared < len(letters):  # it only stands in for the HTML
        return f"{html}\n\n{plain}"
    merged = (line for at, own in enumerate([*lines, ""]) for line in (*before[at], own))
    return "\n".join(merged).rstrip()


def _letters(line: str) -> str:
    return _NOT_LETTERS.sub("", _NOT_WORDS.sub("", line).casefold())


def _sentences(line: str, nearby: str) -> list[str]:
    """It stays whole if it may bring a login code, which the mask knows by the words around it."""
    sentences = _SENTENCE_END.split(line)
    unknown = (sentence for sentence in sentences if _letters(sentence) not in nearby)
    return [line] if len(sentences) > 1 and any(map(codes.may_hold_one, unknown)) else sentences


def _runs(html: str, letters: str) -> Iterator[tuple[list[str], int, int, int]]:
    """For each sentence of the HTML that `letters` has: those before it that they lack, where the
    last one ended, and its own start and end. The end of the text counts as such a sentence."""
    lacking: list[str] = []
    last, end = "", 0
    for line in html.split("\n"):
        for sentence in _sentences(line, letters[max(end - _FAR, 0) : end + _FAR]):
            if not (key := _letters(sentence)):
                continue
            start = letters.find(key, end, end + _NEAR + len(key))
            if start < 0 and len(key) >= _TELLING:
                start = letters.find(key, max(end - _FAR, 0), end + _FAR + len(key))
            if start < 0:
                lacking.append(sentence)
                continue
            if lacking and start < end:  # they go before this one, and so away from the last
                lacking.insert(0, last)
            yield lacking, end, start, start + len(key)
            lacking, last, end = [], sentence, start + len(key)
    yield lacking, end, len(letters), len(letters)


def _line_from(letter: int, starts: list[int]) -> int:
    """The first line that begins here or later, past those that hold only a link."""
    at = bisect_right(starts, letter)
    return at - 1 if starts[at - 1] == letter else at
