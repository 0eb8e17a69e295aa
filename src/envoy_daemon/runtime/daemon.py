"""Watch one account: advance its pipeline at each wake, and reconnect whenever that fails."""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn

import structlog

from envoy_daemon import auth
from envoy_daemon.config import AccountConfig
from envoy_daemon.core.backoff import backoff
from envoy_daemon.core.errors import (
    AccountRefused,
    CommandRefused,
    ConfigError,
    ConnectionLost,
    EnvoyError,
    SecretLocked,
    Throttled,
)
from envoy_daemon.core.tasks import running
from envoy_daemon.filing.pipeline import Pipeline
from envoy_daemon.imap import ImapWatcher
from envoy_daemon.runtime.health import Health
from envoy_daemon.runtime.keep_alive import KeepAlive
from envoy_daemon.runtime.shared import Shared
from envoy_daemon.store.job import State

log = structlog.get_logger()

_STEADY_SECONDS = 30  # a connection that lasts this long ends the back-off
_SHORTEST_WAIT = 0.01


@dataclass(eq=False)
class Daemon:
    """`expect` is told, at each step, within how many seconds the next one is due.

    Any thread may add a notice's subject and message to `untold`.
    """

    account: AccountConfig
    shared: Shared
    pipeline: Pipeline
    health: Health
    expect: Callable[[float], None]
    untold: deque[tuple[str, str]]

    def __post_init__(self) -> None:
        self._keep_alive = KeepAlive(self.shared.clock)
        self._hastened = True
        self._online_since: float | None = None
        self._resting = asyncio.Event()  # it is waiting, for mail or to reconnect
        self.has_connected = False

    def retry(self) -> None:
        """End every back-off: the user has asked for something, or time has jumped.

        Any thread may call it.
        """
        self._hastened = True
        self.pipeline.wakeup.set()

    async def run(self) -> NoReturn:
        store, failures = self.pipeline.store, 0
        while True:
            findings = store.findings
            try:
                await self._stay_connected()
            except (ConnectionLost, CommandRefused, AccountRefused, ConfigError) as error:
                since, self._online_since = self._online_since, None
                if since and self._keep_alive.explains(error):
                    continue
                if since and abs(self.shared.clock.now() - since) > _STEADY_SECONDS:
                    failures = 0
                # Narrowing down a mail that breaks the link takes several connections.
                if not failures or store.findings == findings or isinstance(error, Throttled):
                    failures += 1
                store.troubles.report("server", error)
                await self.pipeline.mailbox.close()
                self._tell()
                await self.pipeline.notices.tell_of_troubles()
                wrong = isinstance(error, ConfigError) and not isinstance(error, SecretLocked)
                if wrong and not self.has_connected:
                    raise
                self.expect(wait := _wait_after(error, failures))
                self._resting.set()
                await self.shared.clock.sleep(wait)

    async def finish_decisions(self) -> None:
        await self.pipeline.workers.close()

    async def wind_down(self) -> None:
        """Begin no further decision, and return once those in flight are stored and moved."""
        pipeline = self.pipeline
        await pipeline.workers.close()
        decided = pipeline.store.jobs.any_under_way(pipeline.kinds, [State.DECIDED, State.MOVING])
        if decided and self._online_since:
            self._resting.clear()
            pipeline.wakeup.set()
            await self._resting.wait()

    async def _stay_connected(self) -> NoReturn:
        pipeline = self.pipeline
        self.expect(0)
        await pipeline.connect()
        self.has_connected, self._online_since = True, self.shared.clock.now()
        log.info("Watching INBOX", host=self.account.host)
        async with running(self._keep_watching()):
            while True:
                self._step()
                await pipeline.work_until_idle(self._step)
                wait = min(pipeline.seconds_until_due(), self._seconds_until_keep_alive())
                self.expect(wait := max(_SHORTEST_WAIT, wait))
                if not pipeline.wakeup.is_set:
                    self._resting.set()
                await pipeline.wakeup.wait(wait)
                if self._seconds_until_keep_alive() <= 0:
                    pipeline.inbox_changed()

    def _seconds_until_keep_alive(self) -> float:
        """A scan keeps the working connection in use."""
        now = self.shared.clock.now()
        return self._keep_alive.seconds() - abs(now - (self.health.last_check or now))

    def _step(self) -> None:
        self.expect(0)
        self.health.made_progress()
        self._tell()
        if self._hastened:
            self._hastened = False
            self.shared.outage.end_hold()
            self.pipeline.store.jobs.hasten()
            self.pipeline.survey.now()

    def _tell(self) -> None:
        while self.untold:
            subject, message = self.untold.popleft()
            self.pipeline.notices.tell(f"{subject} {self.shared.clock.now()}", subject, message)

    async def _keep_watching(self) -> NoReturn:
        """While the second connection cannot be had, the first one polls."""
        account, config, clock = self.account, self.shared.config, self.shared.clock
        credentials = auth.credentials_for(account, config.state_dir)
        watcher = ImapWatcher(
            account,
            credentials,
            clock,
            files=not config.filing.dry_run,
            longest_silence=self._keep_alive.seconds,
        )
        failures = 0
        while True:
            began = clock.now()
            try:
                await watcher.watch(self.pipeline.inbox_changed)
            except EnvoyError as error:
                if self._keep_alive.explains(error):
                    self.pipeline.inbox_changed()
                    continue
                failures = 1 if abs(clock.now() - began) > _STEADY_SECONDS else failures + 1
                report = log.warning if failures == 2 else log.debug
                report("Polling until INBOX can be watched again", cause=str(error))
                left = _wait_after(error, failures)
                while left > 0:
                    self.pipeline.inbox_changed()
                    await clock.sleep(min(left, account.poll_seconds))
                    left -= account.poll_seconds


def _wait_after(error: EnvoyError, failures: int) -> float:
    if isinstance(error, AccountRefused | ConfigError):  # slowly, so as not to be locked out
        return backoff(failures, first=30, longest=1800)
    return backoff(failures)
