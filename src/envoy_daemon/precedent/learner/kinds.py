"""Tell apart the kinds of mail that one list or sender sends, with no filed mail to go by."""

from collections.abc import Sequence
from dataclasses import dataclass
from zlib import crc32

from envoy_daemon.core.values import Example, Nature
from envoy_daemon.precedent.learner import sketch
from envoy_daemon.precedent.learner.features import Field
from envoy_daemon.precedent.learner.signs import Sign
from envoy_daemon.precedent.learner.sketch import Sketch

SAME_KIND = 0.5  # the greatest distance between a mail and the first of its kind
_OPENING_WORDS = 40
_REMEMBERED = 24  # kinds, so that the work for a mail does not grow with its sender's mail
_FOLDS = 4
_MECHANICAL = Sign.LISTED | Sign.AUTOMATIC | Sign.BULK | Sign.ROLE


@dataclass(frozen=True, slots=True)
class Profile:
    """What a mail looks like at a glance."""

    subject: frozenset[int]
    opening: frozenset[int]
    pattern: int | None  # the subject without its digits
    cues: frozenset[int]  # the words that may be a warning
    signs: int

    @staticmethod
    def of(mail: Sketch) -> "Profile":
        return Profile(
            mail.subject,
            frozenset(mail.order[:_OPENING_WORDS]) - mail.subject,
            mail.key.get(Field.PATTERN),
            frozenset(cue.word for cue in mail.cues),
            mail.signs,
        )

    @property
    def is_mechanical(self) -> bool:
        return bool(self.signs & _MECHANICAL)

    @property
    def is_published(self) -> bool:
        return bool(self.signs & (Sign.BULK | Sign.PUBLISHER))

    @property
    def is_reply(self) -> bool:
        return bool(self.signs & Sign.REPLY)

    def distance(self, other: "Profile") -> float:
        """From 0 for the same words to 1 for none in common."""
        subjects = 0.0 if self.pattern == other.pattern else _apart(self.subject, other.subject)
        return (subjects + _apart(self.opening, other.opening)) / 2

    def warns_no_more_than(self, other: "Profile") -> bool:
        """Whether it is the same notice as the other, with no further sign of urgency."""
        is_same = self.pattern == other.pattern and self.distance(other) < SAME_KIND / 2
        new_signs = self.signs & (~other.signs | Sign.CODE)
        return is_same and self.cues <= other.cues and not new_signs


def _apart(words: frozenset[int], others: frozenset[int]) -> float:
    shared, either = len(words & others), len(words) + len(others)
    return 1 - shared / (either - shared) if either else 0.0


class Kinds:
    """Takes one source's mail, some at a time. A kind is named by the id of its first mail."""

    def __init__(self) -> None:
        self._firsts: dict[int, Profile] = {}
        self._sizes: dict[int, int] = {}

    def sort(self, mails: Sequence[Example]) -> list[tuple[Profile, int, Nature]]:
        sketches = [sketch.read(mail.features) for mail in mails]
        profiles = list(map(Profile.of, sketches))
        kinds = [
            self._kind_of(mail.id, profile) for mail, profile in zip(mails, profiles, strict=True)
        ]
        return list(zip(profiles, kinds, _natures(mails, sketches), strict=True))

    def _kind_of(self, key: int, profile: Profile) -> int:
        distances = ((profile.distance(first), kind) for kind, first in self._firsts.items())
        distance, kind = min(distances, default=(1.0, key))
        if distance >= SAME_KIND:
            if len(self._firsts) == _REMEMBERED:
                rarest = min(self._sizes, key=self._sizes.__getitem__)
                del self._firsts[rarest], self._sizes[rarest]
            kind, self._firsts[key], self._sizes[key] = key, profile, 0
        self._sizes[kind] += 1
        return kind


def is_plain_bulk_mail(features: bytes) -> bool:
    """Whether it was written for many, and holds neither a code nor a warning to the reader."""
    from envoy_daemon.precedent.learner.nature import warns_of_an_account  # and with it numpy

    mail = sketch.read(features)
    is_for_many = mail.has(Sign.LISTED | Sign.BULK | Sign.PUBLISHER)
    return is_for_many and not (mail.has(Sign.CODE) or warns_of_an_account(mail))


def _natures(mails: Sequence[Example], sketches: Sequence[Sketch]) -> list[Nature]:
    """Each mail is held against the others, since it would pass for routine beside itself."""
    # With these comes numpy, which a pass that finds no backlog does without.
    from envoy_daemon.precedent.learner.habits import ENOUGH
    from envoy_daemon.precedent.learner.index import Index
    from envoy_daemon.precedent.learner.nature import nature_of
    from envoy_daemon.precedent.learner.senders import Senders
    from envoy_daemon.precedent.learner.table import Table

    folds: list[list[int]] = [[] for _ in range(_FOLDS)]
    for turn, at in enumerate(sorted(range(len(mails)), key=lambda key: crc32(b"%d" % key))):
        folds[turn % _FOLDS].append(at)
    natures = {}
    for fold in filter(None, folds):
        others = [mails[at] for other in folds if other is not fold for at in other]
        senders = Senders(Index(Table.of(others))) if len(others) >= ENOUGH else None
        for at in sorted(fold):
            sender = senders.of(sketches[at], mails[at].arrived) if senders else None
            natures[at] = nature_of(sketches[at], sender)
    return [natures[at] for at in range(len(mails))]
