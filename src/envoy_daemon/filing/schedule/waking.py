"""Release the snoozed mail whose time has come, and send it on its way once it is in INBOX."""

import math
from dataclasses import asdict
from datetime import date

from envoy_daemon.config import Config
from envoy_daemon.core.durations import parse_duration
from envoy_daemon.core.ports import Clock
from envoy_daemon.core.times_of_day import moment_on, parse_time_of_day
from envoy_daemon.core.values import Mail, Stub
from envoy_daemon.core.when import can_wait
from envoy_daemon.store import Store
from envoy_daemon.store.job import Job, Kind, State, Timing
from envoy_daemon.store.transitions import Step
from envoy_daemon.store.troubles import Scope


class Waking:
    """It works without `[snooze]` too, for the mail that was snoozed while that was set."""

    scope: Scope = "waking"

    def __init__(self, config: Config, store: Store, clock: Clock) -> None:
        self._filing = config.filing
        self._morning = parse_time_of_day(config.snooze.morning)
        self._store = store
        self._clock = clock
        self._has_followed_settings = False
        store.jobs.listeners.append(self._send_on)

    def seconds_until_due(self) -> float:
        if self._filing.dry_run:
            return math.inf
        if not self._has_followed_settings:
            return 0.0
        return max(0.0, (self._store.snoozed.next_due() or math.inf) - self._clock.now())

    async def find(self) -> None:
        store = self._store
        if not self._has_followed_settings:
            self._has_followed_settings = True
            # The time zone or `morning` may have changed since the mail was snoozed.
            store.snoozed.wake_at(
                (job, moment)
                for job in store.jobs.in_state(State.WAITING, kinds=[Kind.SNOOZE])
                if job.wake_day
                and (moment := moment_on(date.fromisoformat(job.wake_day), self._morning))
                != job.until_day
            )
        store.jobs.take(Step.RELEASE, store.snoozed.due(self._clock.now()))

    def _send_on(self, step: Step, jobs: list[Job]) -> None:
        if step is not Step.FILE or not can_wait(self._filing.when):
            return
        timing = Timing(timed=True, until_read=True, grace=parse_duration(self._filing.grace))
        for job in jobs:
            if job.then_to and job.filed_at:
                stub = Stub(job.filed_at, job.fingerprint, job.message_id, job.arrived, size=0)
                self._store.jobs.add_decided(
                    Mail(stub, sender=job.sender, subject=job.subject),
                    Kind.NEW,
                    State.WAITING,
                    folder=job.then_to,
                    decided_by=Kind.SNOOZE,
                    reason="It belonged there before you snoozed it.",
                    **asdict(timing),
                )
