"""Replay a mailbox's history, to see how well precedent would have filed it."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from envoy_daemon.core.values import INBOX, Example, Precedent
from envoy_daemon.core.when import WHENS, When, time_for
from envoy_daemon.precedent.learner.learner import Learner

STEP = 100
THRESHOLDS = (0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99)
WANTED_PRECISION = 0.95
_LOOPED_STEPS = 20  # each `when` needs a replay of its own, so those take only the newest mail
_MIN_FILED = 20  # with fewer, one mistake is the difference between good and bad


@dataclass(frozen=True, slots=True)
class Trial:
    """A mail, and what precedent said before it had seen where that mail went."""

    example: Example
    precedent: Precedent

    @property
    def guess(self) -> str:
        return self.precedent.candidates[0].folder if self.precedent.candidates else INBOX

    def is_filed_at(self, threshold: float) -> bool:
        """Whether precedent is sure of a folder other than INBOX."""
        return self.guess != INBOX and bool(self.precedent.sure_of(threshold))

    def leaves(self, threshold: float, when: When) -> Literal["now", "read"] | None:
        """When precedent alone would have moved the mail out of INBOX, if at all."""
        sure = self.precedent.sure_of(threshold)
        return time_for(self.precedent, sure, when) if sure and sure.folder != INBOX else None


@dataclass(frozen=True, slots=True)
class HandsFree:
    """What precedent alone did under one `when`. None is a share of nothing."""

    when: When
    threshold: float
    mails: int
    rate: float | None  # the share of the owner's filed mail that reached its folder untouched
    wrong_unread: float | None  # the share of all mail that left unread for a wrong folder


@dataclass(frozen=True, slots=True)
class Level:
    """What filing all mail from one probability up would have done. None is a share of nothing."""

    threshold: float
    filed: int  # mails moved, whether the owner had filed them or left them in INBOX
    coverage: float  # the share of the owner's filed mail that is moved
    precision: float | None  # the share of `filed` that went where the owner put it
    inbox_moved: float | None  # the share of the mail left in INBOX that is moved


@dataclass(frozen=True, slots=True)
class Confusion:
    folder: str  # the owner's
    guess: str
    mails: int


@dataclass(frozen=True, slots=True)
class Report:
    """Shares run from 0 to 1. Top-1 and top-5 are of all tested mail, with INBOX as a folder."""

    mails: int
    folders: int
    step: int  # less than was asked for, if the mailbox is small
    tested: int  # not the first step's mail, nor mail whose folder had not appeared yet
    top1: float
    top5: float
    levels: tuple[Level, ...]
    confused: tuple[Confusion, ...]
    recommended: Level | None  # None if no threshold is shown to be precise enough
    hands_free: tuple[HandsFree, ...]  # for each `when`


def step_for(mails: int, step: int = STEP) -> int:
    """The step to use: a mailbox of under two steps is replayed in tenths."""
    return step if mails >= 2 * step else max(1, min(step, mails // 10))


def replay(
    examples: Sequence[Example], step: int = STEP, learner: Learner | None = None
) -> Iterator[Trial]:
    """In order of arrival: learn a step's mail, test on the next step's, learn that, and so on."""
    learner = Learner() if learner is None else learner
    history = sorted(examples, key=_arrival)
    step = step_for(len(history), step)
    known: set[str] = set()
    for start in range(step, len(history), step):
        learnt = history[start - step : start]
        learner.learn(learnt)
        known.update(example.folder for example in learnt)
        batch = [example for example in history[start : start + step] if example.folder in known]
        yield from trials_of(learner, batch)


def trials_of(learner: Learner, batch: Sequence[Example]) -> list[Trial]:
    precedents = learner.consult([(example.features, example.arrived) for example in batch])
    return list(map(Trial, batch, precedents))


def report(
    examples: Sequence[Example], trials: Iterable[Trial], step: int = STEP, threshold: float = 0.9
) -> Report:
    """Sum up the trials that `replay` gave, and play the newest steps again in a closed loop."""
    tested = list(trials)
    errors = Counter((t.example.folder, t.guess) for t in tested if t.guess != t.example.folder)
    in_five = sum(any(c.folder == t.example.folder for c in t.precedent.candidates) for t in tested)
    levels = tuple(level(tested, threshold) for threshold in THRESHOLDS)
    return Report(
        mails=len(examples),
        folders=len({example.folder for example in examples}),
        step=step_for(len(examples), step),
        tested=len(tested),
        top1=_share(len(tested) - errors.total(), len(tested)) or 0.0,
        top5=_share(in_five, len(tested)) or 0.0,
        levels=levels,
        confused=tuple(Confusion(*pair, mails) for pair, mails in errors.most_common(5)),
        recommended=next(filter(_is_advisable, levels), None),
        hands_free=tuple(_of_newest(examples, step, threshold, when) for when in WHENS),
    )


def _of_newest(examples: Sequence[Example], step: int, threshold: float, when: When) -> HandsFree:
    history = sorted(examples, key=_arrival)
    step = step_for(len(history), step)
    starts = range(step, len(history), step)[-_LOOPED_STEPS:]
    learner = Learner()
    learner.learn(history[: starts[0] if starts else 0])
    batches = (history[start : start + step] for start in starts)
    return hands_free(list(closed_loop(learner, batches, threshold, when)), threshold, when)


def closed_loop(
    learner: Learner,
    batches: Iterable[Sequence[Example]],
    threshold: float,
    when: When,
    owner_delay: float = 0,
    settle_delay: float = 0,
) -> Iterator[Trial]:
    """A replay in which Envoy files, and learns from an owner who reads all and corrects it.

    The owner corrects or files a mail `owner_delay` seconds after it came. What Envoy filed
    rightly counts after `settle_delay`.
    """
    by_owner: deque[Example] = deque()
    by_envoy: deque[Example] = deque()
    for batch in batches:
        lessons = []
        for waiting, delay in (by_owner, owner_delay), (by_envoy, settle_delay):
            while waiting and waiting[0].arrived + delay <= batch[0].arrived:
                lessons.append(waiting.popleft())
        learner.learn(lessons)
        for trial in trials_of(learner, batch):
            time = trial.leaves(threshold, when)
            is_wrong = bool(time) and trial.guess != trial.example.folder
            lesson = replace(
                trial.example,
                corrected_from=trial.guess if is_wrong else None,
                left_read=time == "read",
            )
            (by_envoy if time and not is_wrong else by_owner).append(lesson)
            yield trial


def hands_free(trials: Sequence[Trial], threshold: float, when: When) -> HandsFree:
    moves = [
        (trial.leaves(threshold, when), trial.guess == trial.example.folder) for trial in trials
    ]
    filed = sum(trial.example.folder != INBOX for trial in trials)
    untouched = sum(bool(time) and is_right for time, is_right in moves)
    return HandsFree(
        when,
        threshold,
        mails=len(trials),
        rate=_share(untouched, filed),
        wrong_unread=_share(moves.count(("now", False)), len(trials)),
    )


def level(trials: Sequence[Trial], threshold: float) -> Level:
    moved = [trial for trial in trials if trial.is_filed_at(threshold)]
    left = sum(trial.example.folder == INBOX for trial in trials)
    left_but_moved = sum(trial.example.folder == INBOX for trial in moved)
    return Level(
        threshold,
        filed=len(moved),
        coverage=_share(len(moved) - left_but_moved, len(trials) - left) or 0.0,
        precision=_share(sum(trial.guess == trial.example.folder for trial in moved), len(moved)),
        inbox_moved=_share(left_but_moved, left),
    )


def _is_advisable(level: Level) -> bool:
    # An easy past is no reason to act on a guess that the learner itself calls doubtful.
    return (
        level.threshold >= 0.9
        and level.filed >= _MIN_FILED
        and (level.precision or 0.0) >= WANTED_PRECISION
    )


def _arrival(example: Example) -> tuple[float, bytes, int]:
    # An import gives all mail one time, and ids run folder by folder; the checksum mixes them.
    return example.arrived, example.features[:4], example.id


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
