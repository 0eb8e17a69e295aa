"""Store an event for `on_needs_you` for each new mail that stays in INBOX unread.

The user has turned their client's alerts off, so mail that cannot be decided counts too.
"""

import json
import math
from collections.abc import Collection
from dataclasses import dataclass

from envoy_daemon.config import Config
from envoy_daemon.core.clock import time_left
from envoy_daemon.core.ports import Clock
from envoy_daemon.core.values import Stub
from envoy_daemon.filing.chores import Chore
from envoy_daemon.filing.decide.budget import DailyBudget
from envoy_daemon.filing.intake.scan import Scanner
from envoy_daemon.filing.log_line import log_line
from envoy_daemon.store import Store
from envoy_daemon.store.facts import Fact, Facts
from envoy_daemon.store.job import OPEN, SILENCERS, UNDER_WAY, Job, State, Wait

MOST_CALLS, _WINDOW_SECONDS = 20, 600
_HELD_SECONDS, _SLOW_SECONDS = 60, 600  # for mail that something holds up, and for any other
_RECENT_SECONDS = 900  # at a first run, older mail is no news
_BATCH = 250


class _Facts(Facts):
    chore = "on_needs_you"
    undecided = Fact[list[int]]([])  # the jobs of new mail that may yet be filed
    untold = Fact[list[int]]([])  # those of mail that stays
    calls = Fact[list[float]]([])  # when the latest events were stored


@dataclass(eq=False)
class NeedsYou(Chore):
    """`in_hand` holds the jobs on which the model is at work."""

    name = "on_needs_you"
    patience = 1.0

    config: Config
    account: str
    store: Store
    scanner: Scanner
    in_hand: Collection[int]
    budget: DailyBudget
    clock: Clock

    def __post_init__(self) -> None:
        self.settings = is_wanted = bool(self.config.on_needs_you)
        self.is_on = is_wanted and not self.config.filing.dry_run
        self._facts = self.store.facts(_Facts)
        self._started = self.clock.now()
        if self.is_on:
            self.scanner.listeners.append(self._note_arrivals)

    async def reset(self) -> None:
        self._facts.forget()

    def _note_arrivals(self, stubs: list[Stub]) -> None:
        since = self.store.scan.began(self.clock.now()) - _RECENT_SECONDS
        new = {stub.ref for stub in stubs if not stub.seen and stub.arrived >= since}
        about = self.store.jobs.about(stub.fingerprint for stub in stubs).values()
        self._facts.undecided += sorted(job.id for jobs in about for job in jobs if job.ref in new)

    def due_in(self) -> float:
        return min([self._next_call_in(), *self._patience_left().values()])

    async def step(self) -> None:
        facts = self._facts
        with self.store.transaction():
            ripe = {job.id for job, left in self._patience_left().items() if not left}
            known = {job.id for job in self.store.jobs.by_id(facts.undecided[:_BATCH])} - ripe
            facts.undecided = [*sorted(known), *facts.undecided[_BATCH:]]
            unread = self.store.inbox.unread()
            jobs = self.store.jobs.by_id({*facts.untold, *ripe})
            jobs = [job for job in jobs if _stays(job) and job.uid in unread and not job.forgery]
            facts.untold = [job.id for job in jobs]
            if not self._next_call_in():
                self._call_for(jobs)

    def _patience_left(self) -> dict[Job, float]:
        """For how long each mail may yet be filed before the user is told of it."""
        ids, now = self._facts.undecided[:_BATCH], self.clock.now()
        jobs = self.store.jobs.by_id(ids) if ids else []
        is_spent = any(job.waits_for == Wait.MODEL for job in jobs) and not self.budget.left()

        def left(job: Job) -> float:
            if job.state not in UNDER_WAY or job.waits_for == Wait.PAUSE:
                return 0.0
            if not self.in_hand and (job.waits_for or job.remark):
                is_hopeless = is_spent and job.waits_for == Wait.MODEL
                return 0.0 if is_hopeless else time_left(_HELD_SECONDS, job.created, now)
            return time_left(_SLOW_SECONDS, max(job.created, self._started), now)

        return {job: left(job) for job in jobs}

    def _recent_calls(self) -> list[float]:
        now = self.clock.now()
        return [call for call in self._facts.calls if time_left(_WINDOW_SECONDS, call, now)]

    def _next_call_in(self) -> float:
        """A flood's last call waits a while for its mail to be decided, so as to say how many."""
        if not (untold := len(self._facts.untold)):
            return math.inf
        calls = self._recent_calls()
        if len(calls) >= MOST_CALLS:
            return time_left(_WINDOW_SECONDS, calls[0], self.clock.now())
        if calls and len(calls) + untold >= MOST_CALLS and self._facts.undecided:
            return time_left(_HELD_SECONDS, calls[-1], self.clock.now())
        return 0.0

    def _call_for(self, jobs: list[Job]) -> None:
        calls = self._recent_calls()
        more = len(jobs) - 1 if len(calls) + len(jobs) > MOST_CALLS else 0
        lines = [log_line(self.account, job) | {"more": more} for job in jobs[more:]]
        stdins = [f"{json.dumps(line)}\n".encode() for line in lines]
        self.store.hook_events.add(self.name, stdins, in_bulk=False)
        self._facts.calls, self._facts.untold = calls + [self.clock.now()] * len(lines), []


def _stays(job: Job) -> bool:
    if job.decided_by in SILENCERS.values() and job.state in UNDER_WAY:  # as in a pause
        return False
    return job.state in (*OPEN, State.KEPT, State.PARKED) and job.decided_by != "request"
