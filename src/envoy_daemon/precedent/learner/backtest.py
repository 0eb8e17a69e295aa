"""Replay a mailbox's history, to see how well precedent would have filed it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from envoy_daemon.core.values import INBOX, Example
from envoy_daemon.core.when import WHENS, When
from envoy_daemon.precedent.learner import closed_loop
from envoy_daemon.precedent.learner.closed_loop import HandsFree
from envoy_daemon.precedent.learner.learner import Learner
from envoy_daemon.precedent.learner.trial import Trial

__all__ = ["Level", "Report", "Trial", "level", "replay", "report"]

STEP = 100
THRESHOLDS = (0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99)
WANTED_PRECISION = 0.95
_LOOPED_STEPS = 20  # each `when` needs a replay of its own, so those take only the newest mail
_MIN_FILED = 20  # with fewer, one mistake is the difference between good and bad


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
        precedents = learner.consult([(example.features, example.arrived) for example in batch])
        yield from map(Trial, batch, precedents)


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
        hands_free=tuple(_hands_free(examples, step, threshold, when) for when in WHENS),
    )


def _hands_free(examples: Sequence[Example], step: int, threshold: float, when: When) -> HandsFree:
    history = sorted(examples, key=_arrival)
    step = step_for(len(history), step)
    starts = range(step, len(history), step)[-_LOOPED_STEPS:]
    learner = Learner()
    learner.learn(history[: starts[0] if starts else 0])
    batches = (history[start : start + step] for start in starts)
    trials = closed_loop.play(learner, batches, threshold, when)
    return closed_loop.hands_free(list(trials), threshold, when)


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
