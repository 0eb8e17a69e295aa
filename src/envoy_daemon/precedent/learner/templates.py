"""The wording that some of a sender's mails share, and how a new mail departs from it.

A template is its fixed words in their order, and the blanks between them, where its mails differ.
Finding them takes no knowledge of the language.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from statistics import median

from envoy_daemon.precedent.learner.cues import CueKind, Place
from envoy_daemon.precedent.learner.signs import Sign
from envoy_daemon.precedent.learner.sketch import Cue, Sketch

COMPARED = 100  # words; the features of a long mail end at a point that depends on its blanks
_FIXED_SHARE = 0.9
_OPEN_FROM = 3  # different fillings, from which a blank takes anything, as for a product's name
_PROSE_FROM = 5  # words
_START = -1


@dataclass(frozen=True, slots=True)
class Departure:
    lost: frozenset[int]  # fixed words that the mail lacks
    added: frozenset[int]  # its words where the template has no blank, or more than one holds
    filled: frozenset[int]  # its words in open blanks
    prose: frozenset[int]  # those of them in blanks that take a sentence


class Template:
    def __init__(self, mails: Sequence[Sketch]) -> None:
        self.mails = mails
        needed = _FIXED_SHARE * len(mails)
        counts = Counter(chain.from_iterable(mail.order for mail in mails))
        self.vocabulary = counts.keys()
        fixed = {word for word, count in counts.items() if count >= needed}
        model = max(mails, key=lambda mail: len(fixed & mail.words))
        in_order = [word for word in model.order[:COMPARED] if word in fixed]
        self.fixed = {word: rank for rank, word in enumerate(in_order)}
        self.subject = {w for w in model.subject if sum(w in m.subject for m in mails) >= needed}
        self.tightness = len(in_order) / max(1, median(min(len(m.order), COMPARED) for m in mails))
        self._blanks: dict[int, set[tuple[int, ...]]] = defaultdict(set)
        for mail in mails:
            for after, run in self._runs(mail):
                self._blanks[after].add(run)

    def departure(self, mail: Sketch) -> Departure:
        lost = self.fixed.keys() - mail.words
        if mail.has(Sign.CUT):
            reached = max((self.fixed.get(word, 0) for word in mail.order[-10:]), default=0)
            lost = {word for word in lost if self.fixed[word] < reached}
        added: set[int] = set()
        filled: set[int] = set()
        prose: set[int] = set()
        for after, run in self._runs(mail):
            fillings = self._blanks.get(after, ())
            longest = max(map(len, fillings), default=0)
            if not longest or len(run) > 2 * longest + 3:
                # A word of the template's own can be pushed here by a blank that happens to use it.
                added.update(w for w in run if w in self.fixed or w not in self.vocabulary)
            elif len(fillings) >= min(_OPEN_FROM, len(self.mails)):
                filled.update(run)
                prose.update(run if longest >= _PROSE_FROM else ())
        lost |= self.subject - mail.subject
        return Departure(frozenset(lost), frozenset(added), frozenset(filled), frozenset(prose))

    def new_cues(self, mail: Sketch) -> list[Cue]:
        """Those of the mail's cues that the template's mails are known not to have."""
        usual = {(cue.kind, cue.word) for earlier in self.mails for cue in earlier.cues}
        is_known = any(earlier.has_signs for earlier in self.mails)
        # A word such as "no" is named by the next one, and in "order no. 5: lamp" that varies.
        denies_more = any(
            _denials(mail, up_to) > max(_denials(earlier, up_to) for earlier in self.mails)
            for up_to in (Place.SUBJECT, Place.LATER)
        )
        return [
            cue
            for cue in mail.cues
            if (cue.kind, cue.word) not in usual
            and (cue.word not in self.vocabulary or (is_known and cue.place != Place.LATER))
            and (cue.kind != CueKind.DENIAL or denies_more)
        ]

    def misses_a_denial(self, mail: Sketch) -> bool:
        """Whether "no errors" has become "3 errors". Only the cues hold a word such as "no"."""
        known = [earlier for earlier in self.mails if earlier.has_signs]
        if not known or not mail.has_signs or _denials(mail) >= min(map(_denials, known)):
            return False
        usual = (cue for cue in known[0].cues if cue.kind == CueKind.DENIAL)
        early = {cue.word for cue in usual if cue.place != Place.LATER}
        return not early <= {cue.word for cue in mail.cues if cue.kind == CueKind.DENIAL}

    def _runs(self, mail: Sketch) -> Iterator[tuple[int, tuple[int, ...]]]:
        """The stretches of a mail between fixed words, each with the fixed word before it."""
        order = mail.order[:COMPARED]
        in_place = self._in_place(order)
        after, start = _START, 0
        for at, word in enumerate(order):
            if word in in_place:
                if at > start:
                    yield after, tuple(order[start:at])
                after, start = word, at + 1
        if start < len(order) == len(mail.order) and not mail.has(Sign.CUT):
            yield after, tuple(order[start:])

    def _in_place(self, order: list[int]) -> set[int]:
        """The most fixed words that are in the template's order.

        Only a word's first use is stored, so a "not" that the footer has too shows by moving up.
        """
        present = [word for word in order if word in self.fixed]
        ranks = [self.fixed[word] for word in present]
        if ranks == sorted(ranks):
            return set(present)
        ends: list[int] = []  # the lowest rank that ends a rising sequence of each length
        lengths = []
        for rank in ranks:
            length = bisect_left(ends, rank)
            ends[length : length + 1] = [rank]
            lengths.append(length)
        kept: set[int] = set()
        for word, length in zip(reversed(present), reversed(lengths), strict=True):
            if length == len(ends) - 1 - len(kept):
                kept.add(word)
        return kept


def _denials(mail: Sketch, up_to: Place = Place.LATER) -> int:
    return sum(cue.kind == CueKind.DENIAL and cue.place <= up_to for cue in mail.cues)
