"""Finds the words of `cues.toml` in a text. All languages are tried at once."""

import tomllib
from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum
from functools import cache
from importlib.resources import files
from itertools import compress, count, filterfalse, islice
from typing import NamedTuple

from envoy_daemon.precedent.learner.words import FILLER, tokens

OPENING = 50  # words: what is urgent is said early
_SEARCHED = 140
_CALM_REACH = 8  # words
_CACHED_WORDS = 32_768


class CueKind(IntEnum):
    """Up to ACCOUNT, kinds are stored in blobs, so their numbers must not change."""

    DENIAL = 0  # "not"
    TROUBLE = 1  # "failed"
    HASTE = 2  # "call me"
    ACCESS = 3  # "password"
    SOON = 4  # "tonight"
    NEED = 5  # "must"
    CONCERN = 6  # "however": common, and of weight only where a template did not have it
    ACCOUNT = 7  # "card": a matter of the reader's own
    CALM = 8  # "no rush", "any questions": a "call me" beside it is a courtesy
    CODE = 9  # names a number that is to be typed in
    OTHER_CODE = 10  # "postal": the number beside it is of another sort
    BULK = 11  # "unsubscribe"
    PUBLISHER = 12  # "digest", in the name of a sender or a folder
    ROLE = 13  # "billing", in the name of a sender
    COMMON = 14  # shows that the text is in a language whose lists are thorough
    LASTING = 15  # "invoice", "new device": a bill or an alert, which time does not end


class Place(IntEnum):
    SUBJECT = 0
    OPENING = 1
    LATER = 2


class _Entry(NamedTuple):
    kind: CueKind
    following: list[bytes]  # the rest of a phrase
    is_stem: bool  # whether its last word may go on, as "fail*" does


# The kinds that a word is by itself, and the phrases that it starts, by their next byte.
_Meaning = tuple[tuple[CueKind, ...], dict[bytes, list[_Entry]]] | None


def in_mail(subject: list[bytes], text: list[bytes]) -> Iterator[tuple[CueKind, bytes, Place]]:
    """The cues to store. Each is named by a word that the body's terms hold too."""
    for found in subject, text[:_SEARCHED]:
        cues = list(find(found))
        calm = [at for kind, at in cues if kind is CueKind.CALM]
        for kind, at in cues:
            if kind > CueKind.ACCOUNT or (calm and _is_calmed(kind, at, calm)):
                continue
            word = next(filterfalse(FILLER.__contains__, found[at : at + 5]), found[at])
            in_text = Place.OPENING if at < OPENING else Place.LATER
            yield kind, word, Place.SUBJECT if found is subject else in_text


def _is_calmed(kind: CueKind, at: int, calm: list[int]) -> bool:
    reach = _CALM_REACH if kind is CueKind.HASTE else 0
    return any(abs(at - other) <= reach for other in calm)


def kinds(found: list[bytes]) -> list[CueKind]:
    return [kind for kind, _ in find(found)]


def has_at_least(least: int, wanted: CueKind, found: list[bytes]) -> bool:
    """It stops as soon as it knows."""
    matches = (at for kind, at in find(found) if kind is wanted)
    return next(islice(matches, least - 1, None), None) is not None


def find(found: list[bytes]) -> Iterator[tuple[CueKind, int]]:
    """The kind of each cue among these words, and the position at which it starts."""
    for at in compress(count(), map(_meanings.__getitem__, found)):
        alone, phrases = _meanings[found[at]] or ((), {})
        for kind in alone:
            yield kind, at
        if phrases and at + 1 < len(found):
            for entry in phrases.get(found[at + 1][:1], ()):
                if _continues(entry, found[at + 1 : at + 1 + len(entry.following)]):
                    yield entry.kind, at


def _continues(entry: _Entry, coming: list[bytes]) -> bool:
    if entry.is_stem:
        return b" ".join(coming).startswith(b" ".join(entry.following))
    return coming == entry.following


class _Meanings(dict[bytes, _Meaning]):
    """A cache that every word of every mail passes through. `lru_cache` takes longer."""

    def __missing__(self, word: bytes) -> _Meaning:
        if len(self) >= _CACHED_WORDS:
            self.clear()
        meaning = self[word] = _meaning_of(word)
        return meaning


_meanings = _Meanings()


def _meaning_of(word: bytes) -> _Meaning:
    starts, stems = _lists()
    alone = [kind for stem, kind in stems.get(word[:3], ()) if word.startswith(stem)]
    phrases: dict[bytes, list[_Entry]] = {}
    for entry in starts.get(word, ()):
        if entry.following:
            phrases.setdefault(entry.following[0][:1], []).append(entry)
        else:
            alone.append(entry.kind)
    return (tuple(sorted(set(alone))), phrases) if alone or phrases else None


@cache
def _lists() -> tuple[dict[bytes, list[_Entry]], dict[bytes, list[tuple[bytes, CueKind]]]]:
    """Words and phrases by their first word, and stems by their first three bytes."""
    starts, stems = defaultdict(list), defaultdict(list)
    source = files("envoy_daemon.precedent.learner") / "cues.toml"
    for language in tomllib.loads(source.read_text(encoding="utf-8")).values():
        for name, entries in language.items():
            kind = CueKind[name.upper()]
            for entry in entries.split():
                first, *following = tokens(entry)
                if entry.endswith("*") and not following:
                    stems[first[:3]].append((first, kind))
                else:
                    starts[first].append(_Entry(kind, following, entry.endswith("*")))
    return starts, stems
