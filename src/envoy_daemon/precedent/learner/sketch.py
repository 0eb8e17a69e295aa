"""A blob read back: one mail's words in order, its signs and its cues."""

import struct
from bisect import bisect_left
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from envoy_daemon.precedent.learner import features
from envoy_daemon.precedent.learner.features import (
    FIELD_SHIFT,
    HASH_MASK,
    KINSHIP,
    STRENGTH_MASK,
    Field,
)
from envoy_daemon.precedent.learner.signs import Sign


class Cue(NamedTuple):
    kind: int
    word: int
    place: int


@dataclass(frozen=True, slots=True)
class Sketch:
    """Words are hashes, and the same word has the same hash in every field."""

    order: list[int]  # the words of the subject and the text, by first use
    words: frozenset[int]
    subject: frozenset[int]
    key: dict[int, int]  # by field
    cues: list[Cue]
    signs: int  # those that it is known to have
    has_signs: bool  # False if the blob has none, so that what `signs` lacks is unknown

    @property
    def is_numbered(self) -> bool:
        """Whether its subject has digits."""
        return self.key.get(Field.PATTERN) != self.key.get(Field.TITLE)

    def length(self, boilerplate: Collection[int]) -> int:
        """About how many distinct words it has of its own, in any script."""
        return len(self.words.difference(boilerplate)) // (2 if self.has(Sign.UNSPACED) else 1)

    def has(self, sign: int) -> bool:
        return bool(self.signs & sign)

    def lacks(self, sign: int) -> bool:
        return self.has_signs and not self.signs & sign


def read(blob: bytes) -> Sketch:
    bags, tail = _terms(features.packed_bags(blob)), _terms(features.packed_signs(blob))
    subject, body = (
        bisect_left(bags, field << FIELD_SHIFT) for field in (Field.SUBJECT, Field.BODY)
    )
    order = [term & HASH_MASK for term in bags[body:]]
    found = _terms(features.packed_keys(blob))
    key = {term >> FIELD_SHIFT: term & HASH_MASK for term in found}
    has_list_id = key.get(Field.SOURCE) != key.get(Field.SENDER)
    has_references = len(found) > len(key)  # no other key than the thread has several terms
    return Sketch(
        order=order,
        words=frozenset(order),
        subject=frozenset([term & HASH_MASK for term in bags[subject:body]]),
        key=key,
        cues=[
            Cue(packed >> FIELD_SHIFT, packed & HASH_MASK, packed & STRENGTH_MASK)
            for packed in tail[1:]
        ],
        signs=tail[0] if tail else Sign.LISTED * has_list_id | Sign.REPLY * has_references,
        has_signs=bool(tail),
    )


def kinship(blob: bytes) -> list[int]:
    """The terms that make other mail like this one."""
    return [term for term in _terms(features.packed_keys(blob)) if term >> FIELD_SHIFT in KINSHIP]


def _terms(packed: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(packed) // 4}I", packed)
