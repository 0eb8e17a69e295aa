"""The way to the model that all accounts share, and each conversation's meter for using it."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from envoy_daemon.config import LlmConfig
from envoy_daemon.core.errors import EnvoyError, ModelDown, ModelTimedOut
from envoy_daemon.core.ports import Budget, Clock
from envoy_daemon.core.tasks import on_loop, start_thread
from envoy_daemon.core.values import Effort
from envoy_daemon.llm.prices import estimate_usage, price_of
from envoy_daemon.llm.wire import KeyRefused, Reply, Request, Transient, Usage

if TYPE_CHECKING:
    from envoy_daemon.llm.api import Api

_TRIES = 3
_LONGEST_PAUSE = 10.0  # a longer retry-after is an outage, for the caller to wait out

Check = Callable[[], None]  # called just before each try, and may raise to stop it


class Gateway:
    """Any thread may use it. Requests are made on the event loop on which it was created.

    `api_key` is called at the first request, and again after the server refuses the key.
    """

    def __init__(
        self,
        config: LlmConfig,
        api_key: Callable[[], Awaitable[str | None]],
        clock: Clock,
        state_dir: Path | None,
    ) -> None:
        self.price = price_of(config)
        self._config = config
        self._fetch_key = api_key
        self._clock = clock
        self._state_dir = state_dir
        self._loop = asyncio.get_running_loop()
        self._loading: Future[Api] | None = None
        self._key: str | None = None  # "" once it is known that there is none
        self._key_lock = asyncio.Lock()

    async def load(self) -> None:
        """Import the SDK, if that is yet to be done. Raises `ModelDown`."""
        if not (self._loading and self._loading.done()):
            await on_loop(self._loop, self._api())

    async def send(self, request: Request, last_check: Check = lambda: None) -> Reply:
        """Raises `ModelDown`, or `MailFailed` if the server rejects this request."""
        return await on_loop(self._loop, self._send(request, last_check))

    async def close(self) -> None:
        loading, self._loading = self._loading, None
        if loading and loading.done() and not loading.exception():
            await loading.result().close()

    async def _send(self, request: Request, last_check: Check) -> Reply:
        api, key = await self._api(), await self._current_key()
        seconds = self._config.timeout_seconds
        try:
            async with asyncio.timeout(seconds):
                return await self._with_retries(api, request, key, last_check)
        except TimeoutError:
            raise ModelTimedOut(
                f"The model at {api.host} did not answer within {seconds:g} s; if it is just "
                "slow, raise llm.timeout_seconds."
            ) from None
        except KeyRefused:
            self._key = None
            raise

    async def _with_retries(self, api: "Api", request: Request, key: str, check: Check) -> Reply:
        deadline, tries = time.monotonic() + self._config.timeout_seconds, 0
        while True:
            check()
            try:
                return await api.send(request, key)
            except Transient as error:
                tries += 1
                pause = max(error.retry_after, random.uniform(0.25, 0.5) * tries**2)
                if tries == _TRIES or pause > min(_LONGEST_PAUSE, deadline - time.monotonic()):
                    raise
            await self._clock.sleep(pause)

    async def _api(self) -> "Api":
        if not self._loading or (self._loading.done() and self._loading.exception()):
            self._loading = start_thread(self._load)
        if self._loading.done():
            return self._loading.result()
        return await asyncio.wrap_future(self._loading)

    def _load(self) -> "Api":
        from httpx2 import InvalidURL

        try:
            if self._config.api == "openai":
                from envoy_daemon.llm.openai_api import OpenAiApi

                return OpenAiApi(self._config, self._state_dir)
            from envoy_daemon.llm.anthropic_api import MessagesApi

            return MessagesApi(self._config)
        except (OSError, ValueError, ImportError, InvalidURL):
            raise ModelDown(
                "The connection to the model cannot be set up; check llm.base_url, HTTPS_PROXY "
                "and SSL_CERT_FILE."
            ) from None

    async def _current_key(self) -> str:
        async with self._key_lock:
            if self._key is None:
                try:
                    key = (await self._fetch_key() or "").strip()
                except EnvoyError as error:
                    raise ModelDown(str(error)) from None
                if not key and self._config.is_at_vendor:
                    raise ModelDown(f"There is no API key; {self._config.key_remedy}.")
                if not (key.isascii() and key.isprintable()):
                    raise ModelDown("The API key holds characters that no key has; copy it again.")
                self._key = key
            return self._key


class Meter:
    """Every request for one mail or question goes through here, and is paid for at once."""

    def __init__(self, gateway: Gateway, budget: Budget, last_check: Check) -> None:
        self._gateway = gateway
        self._budget = budget
        self._last_check = last_check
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
        await self._gateway.load()  # which can take seconds, in which others spend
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
