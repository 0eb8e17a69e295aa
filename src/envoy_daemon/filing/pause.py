"""While an account is paused, no mail leaves INBOX unasked, and no new mail goes to the model.

The scan and the survey go on, so mail that comes meanwhile has its job, and a drag is noticed.
"""

import math
from contextlib import suppress

from envoy_daemon.config import SnoozeConfig
from envoy_daemon.core.clock import local_day, local_time
from envoy_daemon.core.durations import parse_duration, parse_moment
from envoy_daemon.core.errors import ConfigError, Refusal
from envoy_daemon.core.ports import Clock
from envoy_daemon.core.values import INBOX
from envoy_daemon.filing.chores import Chore
from envoy_daemon.filing.decide.decider import Case, Decider
from envoy_daemon.filing.decide.policy import Policy
from envoy_daemon.filing.named_times import time_named, wake_moment
from envoy_daemon.store import Store
from envoy_daemon.store.facts import Fact, Facts
from envoy_daemon.store.job import SILENCERS, Job, State, Wait
from envoy_daemon.store.kinds import Kind, Trait
from envoy_daemon.store.transitions import Step

_MOST_SECONDS = 3660 * 86400


class _Facts(Facts):
    paused_until = Fact[float | None](None)
    resumed = Fact(0.0)


def pause(store: Store, until: float = math.inf) -> None:
    store.facts(_Facts).paused_until = until


def resume(store: Store, now: float) -> None:
    """A decision that was held is checked against later drags, where that costs nothing."""
    with store.transaction():
        if (facts := store.facts(_Facts)).paused_until:
            facts.paused_until, facts.resumed = None, now
        decided = store.jobs.in_state(State.DECIDED, kinds=[Kind.NEW])
        held = (job for job in decided if job.waits_for == Wait.PAUSE)
        free = (job for job in held if job.has_waited or job.decided_by in SILENCERS.values())
        store.jobs.take(Step.DECIDE_AGAIN, free)
        store.jobs.stop_waiting(Wait.PAUSE)


def paused_until(store: Store, now: float) -> float | None:
    """None if the account is not paused, and infinity if the pause has no end."""
    until = store.facts(_Facts).paused_until
    return until if until and until > now else None


def was_paused_since(store: Store, moment: float) -> bool:
    facts = store.facts(_Facts)
    return bool(facts.paused_until) or facts.resumed > moment


def hold_moves(store: Store, jobs: list[Job], now: float) -> list[Job]:
    """Returns the jobs that may go on. A move that has begun must end, or two copies remain."""
    with store.transaction():
        if not paused_until(store, now):
            return jobs
        unasked = (job for job in jobs if not job.kind.has(Trait.ASKED_FOR))
        unasked = (job for job in unasked if job.decided_by != "request")  # such as "pause" itself
        held = {job for job in unasked if job.source == INBOX and job.state is State.DECIDED}
        store.jobs.hold_for_pause(held)
    return [job for job in jobs if job not in held]


def end_of_pause(written: str, config: SnoozeConfig, now: float) -> float:
    """A duration, or whatever a snooze folder may be called. Raises `Refusal` if it is neither."""
    until = _moment_named(written.strip(), config, now)
    if until is None or until > now + _MOST_SECONDS:
        raise Refusal(
            f'"{written}" is not a time that Envoy knows; write it like 3d, Monday, '
            '"20 January" or "2027-01-20 14:00".'
        )
    if until <= now:
        raise Refusal(f'"{written}" has passed; name a time to come.')
    return until


def _moment_named(written: str, config: SnoozeConfig, now: float) -> float | None:
    with suppress(ConfigError):
        return now + parse_duration(written)
    if (named := time_named(written, config, local_day(now))) is not None:
        return wake_moment(named, config, now)
    with suppress(ConfigError):
        return parse_moment(written, now)
    return None


def pause_in_words(until: float) -> str:
    if until == math.inf:
        return "paused until you resume"
    return f"paused until {local_time(until):%a %Y-%m-%d %H:%M}"


class Pause(Decider, Chore):
    """It holds back the mail that is to be decided, and ends the pause at its time."""

    name = "pause"

    def __init__(self, store: Store, clock: Clock) -> None:
        self._store = store
        self._clock = clock

    def decide(self, case: Case, policy: Policy) -> Wait | None:
        """A backlog's plan is asked for, and moves nothing."""
        is_asked_for = case.job.kind.has(Trait.ASKED_FOR) or case.job.kind is Kind.BACKLOG
        if is_asked_for or not paused_until(self._store, self._clock.now()):
            return None
        self._store.jobs.hold_for_pause([case.job])
        return Wait.PAUSE

    def due_in(self) -> float:
        return max(0.0, (self._store.facts(_Facts).paused_until or math.inf) - self._clock.now())

    async def step(self) -> None:
        with self._store.transaction():
            if not self.due_in():  # a command may just have prolonged it
                resume(self._store, self._clock.now())
