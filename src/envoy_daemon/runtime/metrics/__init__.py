"""Serve metrics at the addresses that the config names. Without one, nothing more is imported."""

import asyncio
from typing import TYPE_CHECKING

from envoy_daemon.config import Config
from envoy_daemon.config.values import host_and_port
from envoy_daemon.core.errors import ConfigError
from envoy_daemon.core.ports import Clock
from envoy_daemon.store.transitions import Change

if TYPE_CHECKING:
    from wsgiref.simple_server import WSGIServer

    from envoy_daemon.runtime.metrics.figures import Figures


class Metrics:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._figures: Figures | None = None
        self._servers: dict[str, WSGIServer] = {}

    def notice(self, account: str, change: Change) -> None:
        """Any thread may call it."""
        if self._figures:
            self._figures.count(account, change)

    async def follow(self, config: Config) -> None:
        """If an address cannot be had, this raises and the earlier ones stay."""
        before = set(self._servers)
        wanted = {config.of(account).metrics.listen or "" for account in config.accounts} - {""}
        if wanted and not self._figures:
            from envoy_daemon.runtime.metrics.figures import Figures

            self._figures = Figures(config, self._clock)
        try:
            await self._listen_at(wanted)
        except ConfigError:
            await self._listen_at(before)
            raise
        if self._figures:
            self._figures.config = config

    async def close(self) -> None:
        await self._listen_at(set())

    async def _listen_at(self, addresses: set[str]) -> None:
        # The old ones go first, since a new address may have the same port.
        for address in self._servers.keys() - addresses:
            await asyncio.to_thread(self._servers[address].shutdown)
            self._servers.pop(address).server_close()
        for address in addresses - self._servers.keys():
            self._servers[address] = self._open(address)

    def _open(self, address: str) -> "WSGIServer":
        from prometheus_client import CollectorRegistry, start_http_server

        assert self._figures
        registry = CollectorRegistry()
        registry.register(self._figures.served_at(address))
        host, port = host_and_port(address)
        try:
            return start_http_server(port, host, registry)[0]
        except OSError as error:
            raise ConfigError(
                f"Cannot serve metrics at {address} ({error.strerror}); "
                "set listen under [metrics] to a free port of this machine."
            ) from None
