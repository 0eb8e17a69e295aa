"""A replay in which Envoy files, and learns from an owner who reads everything and corrects it."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from envoy_daemon.core.values import INBOX, Example
from envoy_daemon.core.when import When
from envoy_daemon.precedent.learner.learner import Learner
from envoy_daemon.precedent.learner.trial import Trial


@dataclass(frozen=True, slots=True)
class HandsFree:
    """What precedent alone did under one `when`. None is a share of nothing."""

    when: When
    threshold: float
    mails: int
    rate: float | None  # the share of the owner's filed mail that reached its folder untouched
    wrong_unread: float | None  # the share of all mail that left unread for a wrong folder


def play(
    learner: Learner,
    batches: Iterable[Sequence[Example]],
    threshold: float,
    when: When,
    owner_delay: float = 0,
    settle_delay: float = 0,
) -> Iterator[Trial]:
    """Decide each batch, oldest first, having learnt what has become precedent before it.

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
        precedents = learner.consult([(example.features, example.arrived) for example in batch])
        for trial in map(Trial, batch, precedents):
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
        rate=untouched / filed if filed else None,
        wrong_unread=moves.count(("now", False)) / len(trials) if trials else None,
    )
