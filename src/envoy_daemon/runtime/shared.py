"""All that accounts share: the clock, metrics, and a model that several of them use."""

import asyncio
from collections.abc import Iterable
from copy import copy
from functools import partial
from typing import Self

import structlog

from envoy_daemon import auth
from envoy_daemon.config import AccountConfig, Config, LlmConfig
from envoy_daemon.core.clock import SystemClock
from envoy_daemon.core.ports import Clock
from envoy_daemon.core.tasks import on_loop
from envoy_daemon.filing.decide.budget import price_warnings
from envoy_daemon.filing.decide.outage import Outage
from envoy_daemon.llm import Advisor, Gateway
from envoy_daemon.runtime.config_file import ConfigFile, Guard
from envoy_daemon.runtime.hooks import Hooks
from envoy_daemon.runtime.metrics import Metrics
from envoy_daemon.store import Store

log = structlog.get_logger()


class _CallersClock:
    """An injected clock may depend on its caller's event loop, so all threads sleep there."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._loop = asyncio.get_running_loop()

    def now(self) -> float:
        return self._clock.now()

    async def sleep(self, seconds: float) -> None:
        await on_loop(self._loop, self._clock.sleep(seconds))


class Shared:
    """`config`, `hooks`, `guard`, `gateway` and `outage` are one account's. See `using`."""

    def __init__(self, config: Config, clock: Clock | None = None, *, daemon: bool = False) -> None:
        self.daemon = daemon
        self.clock: Clock = _CallersClock(clock) if clock else SystemClock()
        self.metrics = Metrics(self.clock)
        self._models: dict[str, tuple[Gateway, Outage]] = {}
        self.file = ConfigFile(config)
        self._use(config, config.accounts)

    def using(self, config: Config, account: AccountConfig) -> Self:
        """A copy for another account, which needs no closing. Call it on this object's loop."""
        other = copy(self)
        other._use(config.of(account), [account])
        return other

    def _use(self, config: Config, accounts: Iterable[AccountConfig]) -> None:
        self.config, llm = config, config.llm
        if (key := model_key(llm)) not in self._models:
            gateway = Gateway(llm, partial(auth.api_key, llm), self.clock, config.state_dir)
            self._models[key] = gateway, Outage(self.clock, probes=self.daemon)
        self.gateway, self.outage = self._models[key]
        self.hooks = Hooks(config)
        self.guard = Guard(self.file, [account.name for account in accounts])

    def advisor_for(self, store: Store) -> Advisor:
        notes = store.notes(self.config.notes_dir)
        return Advisor(self.gateway, notes, self.clock, self.guard.check)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.metrics.close()
        await self.close_models()

    async def close_models(self, but: Iterable[Self] = ()) -> None:
        unused = self._models.keys() - {model_key(other.config.llm) for other in but}
        for gateway, _ in [self._models.pop(key) for key in unused]:
            await gateway.close()


def warn_of_unknown_prices(config: Config) -> None:
    for warning in price_warnings(config):
        log.warning(warning)


def model_key(llm: LlmConfig) -> str:
    """It is the same for accounts that can share a client."""
    return llm.model_dump_json(exclude={"daily_budget_usd"})
