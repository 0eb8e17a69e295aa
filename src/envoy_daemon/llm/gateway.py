"""The way to the model that all accounts share, and each conversation's meter for using it."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from envoy_daemon.config import LlmConfig
from envoy_daemon.core.errors import ModelTimedOut
from envoy_daemon.core.ports import Budget, Clock
from envoy_daemon.core.tasks import on_loop, start_thread
from envoy_daemon.core.values import Effort
from envoy_daemon.llm.prices import estimate_usage, price_of
from envoy_daemon.llm.wire import Reply, Request, Usage

if TYPE_CHECKING:
    from envoy_daemon.llm.client import Client


class Gateway:
    """Any thread may use it. Requests are made on the event loop on which it was created."""

    def __init__(
        self,
        config: LlmConfig,
        api_key: Callable[[], Awaitable[str | None]],
        clock: Clock,
        state_dir: Path | None,
    ) -> None:
        self.price = price_of(config)
        self._loop = asyncio.get_running_loop()
        self._arguments = (config, api_key, clock, state_dir)
        self._loading: Future[Client] | None = None

    async def load(self) -> None:
        if not (self._loading and self._loading.done()):
            await on_loop(self._loop, self._client())

    async def send(self, request: Request, last_check: Callable[[], None] | None = None) -> Reply:
        async def sent() -> Reply:
            return await (await self._client()).send(request, last_check)

        return await on_loop(self._loop, sent())

    async def _client(self) -> "Client":
        if self._loading is None:
            self._loading = start_thread(self._load)
        if self._loading.done():
            return self._loading.result()
        return await asyncio.wrap_future(self._loading)

    async def close(self) -> None:
        loading, self._loading = self._loading, None
        if loading and loading.done() and not loading.exception():
            await loading.result().close()

    def _load(self) -> "Client":
        from envoy_daemon.llm.client import Client

        return Client(*self._arguments)


class Meter:
    """Every request for one mail or question goes through here, and is paid for at once."""

    def __init__(
        self, gateway: Gateway, budget: Budget, last_check: Callable[[], None] | None
    ) -> None:
        self._last_check = last_check
        self._gateway = gateway
        self._budget = budget
        self.effort = Effort()
        self.requests_left = budget.most_requests

    def used_tool(self, name: str) -> None:
        if name not in self.effort.tools:
            self.effort = replace(self.effort, tools=(*self.effort.tools, name))

    def used_note(self, name: str) -> None:
        if name not in self.effort.notes:
            self.effort = replace(self.effort, notes=(*self.effort.notes, name))

    async def send(self, request: Request) -> Reply:
        self.requests_left -= 1
        await self._gateway.load()
        self._budget.check()
        try:
            reply = await self._gateway.send(request, self._last_check)
        except (ModelTimedOut, asyncio.CancelledError):
            # The API bills a request that its client has stopped waiting for.
            self._pay(estimate_usage(request))
            raise
        self._pay(reply.usage or estimate_usage(request, reply))
        return reply

    def _pay(self, usage: Usage) -> None:
        cost = self._gateway.price.cost_usd(usage)
        self._budget.charge(cost)
        self.effort = replace(
            self.effort,
            cost_usd=self.effort.cost_usd + cost,
            input_tokens=self.effort.input_tokens + usage.all_input_tokens,
            output_tokens=self.effort.output_tokens + usage.output_tokens,
        )
