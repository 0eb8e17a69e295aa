"""One request to the model, with its key and its retries, whichever API carries it."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import httpx2
import tenacity

from envoy_daemon.config import LlmConfig
from envoy_daemon.core.errors import EnvoyError, ModelDown, ModelTimedOut
from envoy_daemon.core.ports import Clock
from envoy_daemon.llm import failures
from envoy_daemon.llm.wire import Reply, Request

_TRIES = 3
_LONGEST_PAUSE = 10.0  # a longer retry-after is an outage, for the caller to wait out


class Api(Protocol):
    url: httpx2.URL

    async def post(self, request: Request, key: str) -> httpx2.Response:
        """The response, whatever its status. Raises `httpx2.HTTPError` if none comes."""

    def parse(self, body: bytes) -> Reply:
        """Raises `ValueError` or `RecursionError` for anything but a model's message."""

    async def close(self) -> None: ...


class Client:
    def __init__(
        self,
        config: LlmConfig,
        api_key: Callable[[], Awaitable[str | None]],
        clock: Clock,
        state_dir: Path | None,
    ) -> None:
        self._config = config
        self._clock = clock
        self._fetch_key = api_key
        self._key: str | None = None  # "" once it is known that there is none
        self._key_lock = asyncio.Lock()
        self._api = _api_for(config, state_dir)
        self._host = self._api.url.netloc.decode()

    async def send(self, request: Request, last_check: Callable[[], None] | None) -> Reply:
        """Raises `ModelDown`, or `MailFailed` if the server rejects this request.

        `last_check` is called just before each try, and may raise to stop it.
        """
        key = await self._current_key()
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(_worth_retrying),
            stop=tenacity.stop_after_attempt(_TRIES)
            | tenacity.stop_before_delay(self._config.timeout_seconds),
            wait=_pause,
            sleep=self._clock.sleep,
            reraise=True,
        )
        try:
            async with asyncio.timeout(self._config.timeout_seconds):
                return await retrying(self._send_once, request, key, last_check)
        except TimeoutError:
            raise ModelTimedOut(
                f"The model at {self._host} did not answer within "
                f"{self._config.timeout_seconds:g} s; if it is just slow, raise "
                "llm.timeout_seconds."
            ) from None
        except failures.KeyRefused:
            self._key = None
            raise

    async def close(self) -> None:
        await self._api.close()

    async def _send_once(
        self, request: Request, key: str, last_check: Callable[[], None] | None
    ) -> Reply:
        if last_check:
            last_check()
        try:
            response = await self._api.post(request, key)
        except (httpx2.HTTPError, OSError) as error:  # some TLS errors are not wrapped
            raise failures.of_connection(error, host=self._host) from None
        if response.is_success:
            with suppress(ValueError, RecursionError):
                return self._api.parse(response.content)
        if reply := failures.malformed_call(response):
            return reply
        raise failures.of_response(response, self._config, host=self._host, key=key)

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


def _api_for(config: LlmConfig, state_dir: Path | None) -> Api:
    try:
        if config.api == "openai":
            from envoy_daemon.llm.openai_api import OpenAiApi

            return OpenAiApi(config, state_dir)
        from envoy_daemon.llm.anthropic_api import MessagesApi

        return MessagesApi(config)
    except (OSError, ValueError, ImportError, httpx2.InvalidURL):
        raise ModelDown(
            "The connection to the model cannot be set up; check llm.base_url, HTTPS_PROXY and "
            "SSL_CERT_FILE."
        ) from None


def _worth_retrying(error: BaseException) -> bool:
    return isinstance(error, failures.Transient) and error.retry_after <= _LONGEST_PAUSE


def _pause(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    asked = error.retry_after if isinstance(error, ModelDown) else 0.0
    return max(asked, random.uniform(0.25, 0.5) * state.attempt_number**2)
