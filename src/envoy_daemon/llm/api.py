"""What both APIs have in common: the HTTP client's settings, and one try of a request."""

import ssl
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any

import httpx2

from envoy_daemon.config import LlmConfig
from envoy_daemon.config.values import is_loopback
from envoy_daemon.llm import failures
from envoy_daemon.llm.wire import Reply, Request

_LIMITS = httpx2.Limits(max_connections=1000, max_keepalive_connections=100)
TIMEOUT = httpx2.Timeout(None, connect=10)  # llm.timeout_seconds bounds the whole request


class Api(ABC):
    def __init__(self, config: LlmConfig) -> None:
        self._config = config
        self._url = httpx2.URL(config.url)
        self.host = self._url.netloc.decode()

    async def send(self, request: Request, key: str) -> Reply:
        try:
            response = await self._post(request, key)
        except (httpx2.HTTPError, OSError) as error:  # some TLS errors are not wrapped
            raise failures.of_connection(error, host=self.host) from None
        if response.is_success:
            with suppress(ValueError, RecursionError):
                return self._parse(response.content)
        if reply := failures.malformed_call(response):
            return reply
        raise failures.of_response(response, self._config, host=self.host, key=key)

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def _post(self, request: Request, key: str) -> httpx2.Response:
        """The response, whatever its status. Raises `httpx2.HTTPError` if none comes."""

    @abstractmethod
    def _parse(self, body: bytes) -> Reply:
        """Raises `ValueError` or `RecursionError` for anything but a model's message."""


def http_options(url: httpx2.URL) -> dict[str, Any]:
    options: dict[str, Any] = {"follow_redirects": False, "limits": _LIMITS, "timeout": TIMEOUT}
    if is_loopback(url.host):
        # Mail for a model on this machine must not travel through $HTTP_PROXY.
        # Plain HTTP needs none of the system's certificates, which are slow to load.
        verify = url.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        options["transport"] = httpx2.AsyncHTTPTransport(verify=verify, limits=_LIMITS)
    return options
