"""What a sender's mail is usually like."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import chain, compress

import numpy as np

from envoy_daemon.precedent.learner.arrays import Bools, Floats, Ints
from envoy_daemon.precedent.learner.features import Field
from envoy_daemon.precedent.learner.signs import Sign
from envoy_daemon.precedent.learner.sketch import Sketch
from envoy_daemon.precedent.learner.templates import Template

MOSTLY = 0.8
_NEARLY_ALL = 0.9
ENOUGH = 3  # mails, to speak of a habit
_BLANK_WORDS = 7  # two mails that differ by no more may differ in their blanks alone
_TEMPLATED = 0.6  # the share of its mails with a twin, from which a sender is taken for a program
_TEMPLATES = 6  # with more wordings in equal use, a sender is repeating itself by chance
_CONVERSING = 0.1  # the share of replies, from which it is taken for a person
_PROSE_WORDS = 4  # from this many new words in each mail, what looks like a blank may be prose
_BY_CHANCE = 5  # so many mails may agree in their blanks
_LOOSE, _TIGHT = 0.4, 0.7  # the share of a template that is fixed


class Habits:
    """`boilerplate` is the words of most of the mails, as of a footer; `frame`, of nearly all."""

    def __init__(self, mails: Sequence[Sketch], has_many_authors: bool) -> None:
        self.mails = mails
        self.lengths = sorted(len(mail.order) for mail in mails)
        self._unprompted = np.array([not _is_answer(mail) for mail in mails])
        self.converses = has_many_authors or bool((~self._unprompted).mean() >= _CONVERSING)
        self._templates: dict[bytes, Template] = {}
        self._words, self._holds = _table([mail.order for mail in mails])
        self._spread, self._sizes = self._holds.sum(axis=0), self._holds.sum(axis=1)
        self._is_boilerplate = self._spread >= MOSTLY * len(mails)
        self.boilerplate = frozenset(self._words[self._is_boilerplate].tolist())
        self.frame = frozenset(self._words[self._spread >= _NEARLY_ALL * len(mails)].tolist())

    def share(self, sign: int) -> float:
        return share(self.mails, sign)

    def uses_subject(self, mail: Sketch) -> int:
        """How many of the mails have this one's subject, but for its digits."""
        pattern = mail.key.get(Field.PATTERN)
        return sum(earlier.key.get(Field.PATTERN) == pattern for earlier in self.mails)

    @cached_property
    def is_program(self) -> bool:
        """Whether most of its mail follows a few templates."""
        twins = self._twins.sum(axis=1)
        if (twins > 1).mean() < _TEMPLATED or twins.max() * _TEMPLATES < len(twins):
            return False
        return self._template(self._twins[twins.argmax()]).tightness >= self._needed_tightness

    @cached_property
    def is_series(self) -> bool:
        """Whether its subjects have a word in common and a number, as in "Issue 41: slugs"."""
        counts = Counter(
            chain.from_iterable(earlier.subject for earlier in self.mails if earlier.is_numbered)
        )
        return max(counts.values(), default=0) >= MOSTLY * len(self.mails)

    @cached_property
    def singles(self) -> list[Sketch]:
        """The mails that have no twin."""
        return list(compress(self.mails, self._twins.sum(axis=1) <= 1))

    def template_of(self, mail: Sketch) -> Template | None:
        """The template that the mail was made from, though it may have been altered."""
        if _is_answer(mail):
            return None
        copies = [earlier for earlier in self.mails if earlier.order == mail.order]
        if len(copies) >= ENOUGH:
            return Template(copies)
        at = np.minimum(np.searchsorted(self._words, mail.order), len(self._words) - 1)
        known = at[self._words[at] == mail.order] if len(self._words) else at[:0]
        shared = self._holds[:, known].sum(axis=1)
        likeness = shared / (self._sizes + len(mail.order) - shared + 1) * self._unprompted
        if likeness.max() < _LOOSE / 2:
            return None
        # A lone mail that happens to name the same product must not outbid a whole template.
        row = int((likeness + 0.1 * (self._twins.sum(axis=1) > 1)).argmax())
        template = self._wider(mail, row, known) or self._template(self._twins[row])
        if len(template.mails) < ENOUGH and not self.is_program:
            return None
        is_near = len(template.fixed.keys() & mail.words) >= 0.6 * len(template.fixed)
        return template if is_near and template.tightness >= self._needed_tightness else None

    def _wider(self, mail: Sketch, row: int, known: Ints) -> Template | None:
        """A few mails whose long blanks happen to agree pass for a template, and hide the true one.

        That one is taken only if the mail fills it in exactly.
        """
        if not self.is_program or self._twins[row].sum() > _BY_CHANCE:
            return None
        shared = known[(self._holds[row, known] > 0) & ~self._is_boilerplate[known]]
        if self._has_headlines:
            family = self._unprompted
        elif len(shared) >= _PROSE_WORDS:
            family = (self._holds[:, shared].mean(axis=1) >= 0.7) & self._unprompted
        else:
            return None
        if family.sum() <= max(ENOUGH, self._twins[row].sum()):
            return None
        template = self._template(family)
        departure = template.departure(mail)
        fits = departure.prose and mail.words <= template.fixed.keys() | departure.filled
        return template if fits and not departure.lost else None

    @cached_property
    def _has_headlines(self) -> bool:
        """Whether its subjects fall into no sorts, as "Ordered: ..." and "Shipped: ..." would."""
        subjects = [mail.subject - self.boilerplate for mail in self.mails]
        counts = Counter(chain.from_iterable(subjects))
        sorts = {word for word, n in counts.items() if n >= max(ENOUGH + 1, len(subjects) / 8)}
        is_varied = len(set(subjects)) >= MOSTLY * len(subjects)
        return is_varied and 2 * sum(bool(subject & sorts) for subject in subjects) < len(subjects)

    def _template(self, twins: Bools) -> Template:
        if (key := twins.tobytes()) not in self._templates:
            self._templates[key] = Template(list(compress(self.mails, twins)))
        return self._templates[key]

    @cached_property
    def _needed_tightness(self) -> float:
        """A few lines of prose above a signature must not pass for a template with blanks."""
        new_words = np.median(self._holds[:, self._spread == 1].sum(axis=1))
        is_person = self.converses or self.share(Sign.NAMED) >= MOSTLY
        return _TIGHT if is_person or new_words >= _PROSE_WORDS else _LOOSE

    @cached_property
    def _twins(self) -> Bools:
        """Which two mails are of one template. A common footer is not enough for that."""
        own = self._holds[:, (self._spread > 1) & ~self._is_boilerplate]
        common = self._holds[:, self._is_boilerplate]
        own_shared, own_sizes = own @ own.T, self._sizes - common.sum(axis=1)
        shared = own_shared + common @ common.T
        apart = np.maximum.outer(self._sizes, self._sizes) - shared

        subjects = _table([list(mail.subject) for mail in self.mails])[1]
        subject_sizes, subject_shared = subjects.sum(axis=1), subjects @ subjects.T
        subjects_apart = np.maximum.outer(subject_sizes, subject_sizes) - subject_shared
        related = (subject_shared > 0) | (apart <= subjects_apart + 1)

        in_substance = 2 * own_shared > np.maximum.outer(own_sizes, own_sizes)
        but_for_blanks = related & (apart <= np.maximum(_BLANK_WORDS, shared / 5))
        twins: Bools = (in_substance | but_for_blanks) & (shared >= apart)
        twins &= np.outer(self._unprompted, self._unprompted)
        np.fill_diagonal(twins, True)
        return twins


def _is_answer(mail: Sketch) -> bool:
    """A person's reply repeats what it quotes, and that is no template."""
    return mail.has(Sign.REPLY) and not mail.has(Sign.AUTOMATIC)


def share(mails: Sequence[Sketch], sign: int) -> float:
    """Of the mails of which it is known, the share that has the sign."""
    having = sum(mail.has(sign) for mail in mails)
    return having / max(1, having + sum(mail.lacks(sign) for mail in mails))


def _table(rows: list[list[int]]) -> tuple[Ints, Floats]:
    """The distinct words, and a 1 for each row and word that it holds."""
    sizes = list(map(len, rows))
    flat = np.fromiter(chain.from_iterable(rows), np.uint32, sum(sizes))
    words, columns = np.unique(flat, return_inverse=True)
    holds = np.zeros((len(rows), len(words)), np.float32)
    holds[np.repeat(np.arange(len(rows)), sizes), columns] = 1
    return words, holds
