"""Where the words of words.toml stand in a text."""

import re
import tomllib
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache, cached_property
from importlib.resources import files

Span = tuple[int, int]

# Each character stays in its place, so that a span in the result is one in the original.
_PLAIN = {
    **{wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F) if chr(wide) != "，"},
    **dict.fromkeys([0x09, 0x0D, 0xA0, *range(0x2000, 0x200B), 0x202F, 0x3000], ord(" ")),
    **dict.fromkeys([0x2010, 0x2011, 0x2012, 0x2013, 0x2212], ord("-")),
    ord("’"): ord("'"),
    ord("İ"): ord("I"),  # the one letter whose lower case is longer
}
_UNPLAIN = re.compile(f"[{''.join(map(chr, _PLAIN))}]")
_SPACED_LETTERS = re.compile(r"[^\W\d_\u0e00-\u0eff\u2e80-\uffff]{2}")  # not Thai or CJK


def plain(text: str) -> str:
    """With the ASCII forms of full-width characters, spaces and hyphens."""
    if text.isascii():  # only then is this the quicker way
        return text.translate(_PLAIN)
    return _UNPLAIN.sub(lambda found: chr(_PLAIN[ord(found[0])]), text)


class Words:
    """Looks for each list once, when it is first asked for."""

    def __init__(self, text: str) -> None:
        self._given = text
        self._spans: dict[str, list[Span]] = {}

    @cached_property
    def _text(self) -> str:
        return plain(self._given).lower().replace("\n", " ").replace("-", " ")

    def spans(self, name: str) -> list[Span]:
        if name not in self._spans:
            text = self._text
            present = [word for word in _lists()[name] if word[0] in text]
            self._spans[name] = sorted(span for word in present for span in self._find(*word))
        return self._spans[name]

    def last(self, name: str, start: int, end: int) -> Span | None:
        """The last word of this list that begins within the range."""
        spans = self.spans(name)
        index = bisect_left(spans, (end, 0)) - 1
        return spans[index] if index >= 0 and spans[index][0] >= start else None

    def _find(self, word: str, open_start: bool, open_end: bool) -> Iterator[Span]:
        text, end = self._text, 0
        while (start := text.find(word, end)) >= 0:
            end = start + len(word)
            if (open_start or not self._joins(start)) and (open_end or not self._joins(end)):
                yield start, end

    def _joins(self, place: int) -> bool:
        """Whether this place lies inside a word."""
        return place > 0 and bool(_SPACED_LETTERS.match(self._text, place - 1))


@cache
def _lists() -> dict[str, list[tuple[str, bool, bool]]]:
    lists = tomllib.loads(files(__package__).joinpath("words.toml").read_text(encoding="utf-8"))
    return {
        name: [
            (word.strip("*").replace("_", " "), word.startswith("*"), word.endswith("*"))
            for word in words.split()
        ]
        for name, words in lists.items()
    }
