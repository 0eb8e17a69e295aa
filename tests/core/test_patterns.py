"""The source's regular expressions work on every Python that Envoy installs on."""

import re
from pathlib import Path

import envoy_daemon

# `(?:…)*+`, with up to two levels of groups inside.
_LETTER = r"(?:\\.|\[(?:\\.|[^\]\\])++\]|[^()\\\[])"
_INSIDE = rf"(?:{_LETTER}|\((?:{_LETTER}|\({_LETTER}*\))*\))*"
_POSSESSIVE_GROUP = re.compile(rf"(?<!\\)\((?!\?>){_INSIDE}\)(?:[*+?]|\{{+[\d,]+\}}+)\+")


def test_a_group_that_is_repeated_possessively_is_atomic():
    """Debian 12's Python 3.11.2 goes on from the wrong place when a round of `(?:…)*+` fails
    halfway (CPython's gh-106052). It misses matches, or finds one for ever. `(?>…)*+` is sound.
    """
    found = [
        f"{file.name}: {group[0]}"
        for file in Path(envoy_daemon.__file__).parent.rglob("*.py")
        for line in file.read_text(encoding="utf-8").splitlines()
        if (group := _POSSESSIVE_GROUP.search(line))
    ]
    assert found == []
