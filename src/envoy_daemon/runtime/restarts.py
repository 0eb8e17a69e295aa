"""Keep an account's daemon alive: take its lock, open its state, and restart it if it fails."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import structlog

from envoy_daemon.config import AccountConfig
from envoy_daemon.core.backoff import backoff
from envoy_daemon.core.errors import EnvoyError, explained
from envoy_daemon.core.tasks import Wakeup, running
from envoy_daemon.filing.intake.first_run import StateTakenOver
from envoy_daemon.runtime.daemon import Daemon
from envoy_daemon.runtime.shared import Shared
from envoy_daemon.runtime.wiring import pipeline_for
from envoy_daemon.store.lock import Lock

log = structlog.get_logger()

_SLACK_SECONDS = 600  # for one step, each of whose commands has its own deadline
_GRACE_SECONDS = 5  # at a stop, for decisions that have been paid for


@dataclass(eq=False)
class Restarter:
    """`run` has a thread of its own. The supervisor uses the rest from another."""

    account: AccountConfig
    shared: Shared
    on_failed_start: Callable[[], object]

    def __post_init__(self) -> None:
        self._stop = Wakeup(self.shared.clock)
        self._retire = Wakeup(self.shared.clock)
        self._is_retiring = False
        self._untold: deque[tuple[str, str]] = deque()
        self._daemon: Daemon | None = None
        self._has_connected = self._ending = False
        self._due = time.monotonic() + _SLACK_SECONDS
        self.start_error: EnvoyError | None = None  # a wrong config or state, met at the start

    @property
    def has_stalled(self) -> bool:
        """Waiting for an outage to end does not count, since a restart would not help."""
        return time.monotonic() > self._due

    def retry(self) -> None:
        if daemon := self._daemon:
            daemon.retry()

    def tell(self, subject: str, message: str) -> None:
        """Have the account's own thread tell the user."""
        self._untold.append((subject, message))
        self.retry()

    def stop(self) -> None:
        self._stop.set()

    def retire(self) -> None:
        """Stop once the conversations in flight have ended, however long they take."""
        self._is_retiring = True
        self._retire.set()

    async def run(self) -> None:
        if self._is_retiring or self._stop.is_set:
            return  # it was stopped while it waited for the account's previous run to end
        structlog.contextvars.bind_contextvars(account=self.account.name)
        if self.shared.config.filing.dry_run:
            log.info("This is a dry run, which moves no mail; `envoyd go-live` ends it")
        async with (
            self.shared.hooks.running(self.account.name, daemon=True),
            running(self._run_and_restart(), self._stop_when_retired()),
        ):
            try:
                await self._stop.wait()
                with suppress(TimeoutError):
                    async with asyncio.timeout(_GRACE_SECONDS):
                        if self._daemon:
                            await self._daemon.wind_down()
            finally:
                self._ending = True  # an error on the way out would hide the cancellation

    async def _stop_when_retired(self) -> None:
        await self._retire.wait()
        if self._daemon:
            await self._daemon.finish_decisions()
        self.stop()

    async def _run_and_restart(self) -> None:
        clock, failures = self.shared.clock, 0
        while True:
            began = clock.now()
            try:
                await self._hold_and_run()
            except StateTakenOver:
                if not (self._ending or self._is_retiring):
                    continue
            except Exception as error:
                self._report(explained(error))
            if self._ending or self._is_retiring:
                self.stop()
                return
            failures = 1 if abs(clock.now() - began) > 600 else failures + 1
            self._expect(wait := backoff(failures, longest=60))
            await clock.sleep(wait)

    async def _hold_and_run(self) -> None:
        lock = Lock(self.shared.config.state_dir, self.account.name)
        waited = 0
        while not lock.acquire():
            if (waited := waited + 1) == 2:
                log.info("Waiting for another envoyd to let go of this account")
            self._expect(1)
            await self.shared.clock.sleep(0.5)
        try:
            async with pipeline_for(self.account, self.shared) as (pipeline, health):
                self._daemon = Daemon(
                    self.account, self.shared, pipeline, health, self._expect, self._untold
                )
                self.start_error = None
                await self._daemon.run()
        finally:
            self._has_connected |= bool(self._daemon and self._daemon.has_connected)
            self._daemon = None
            lock.release()

    def _report(self, error: EnvoyError) -> None:
        log.error(str(error))
        if not self._has_connected:
            self.start_error = error
            self.on_failed_start()

    def _expect(self, seconds: float) -> None:
        self._due = time.monotonic() + seconds + _SLACK_SECONDS
