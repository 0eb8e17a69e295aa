"""Read the config again, and put it in force if it is sound."""

import asyncio
from collections.abc import Callable
from typing import NoReturn

import structlog

from envoy_daemon import auth
from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core import text
from envoy_daemon.core.errors import ConfigError
from envoy_daemon.core.faults import explained
from envoy_daemon.runtime import systemd
from envoy_daemon.runtime.fleet import Fleet
from envoy_daemon.runtime.shared import warn_of_unknown_prices

log = structlog.get_logger()


class Reload:
    def __init__(self, read_config: Callable[[], Config]) -> None:
        self._read_config = read_config
        self._asked = asyncio.Event()

    def ask(self) -> None:
        """Any number of requests during a reload lead to one more reload."""
        self._asked.set()

    async def serve(self, fleet: Fleet) -> NoReturn:
        while True:
            await self._asked.wait()
            self._asked.clear()
            systemd.notify("RELOADING=1")
            try:
                config = self._read_config()
                for account in fleet.changed_in(config):
                    await _require_secrets(config.of(account), account)
                changes = await fleet.follow(config)
            except Exception as error:
                cause = explained(error)
                log.error(f"The config was not reloaded, and the old one stays in force. {cause}")
                remark = f", on the old config. {cause}"
            else:
                warn_of_unknown_prices(config)
                log.info("Reloaded the config", **changes)
                remark = ""
            say_ready(fleet, remark)


def say_ready(fleet: Fleet, remark: str = "") -> None:
    accounts = text.count(len(fleet.config.accounts), "account")
    systemd.notify(f"READY=1\nSTATUS=Watching {accounts}{text.line(remark)}")


async def _require_secrets(config: Config, account: AccountConfig) -> None:
    """Check the secrets in files and variables. A command or OAuth2 could delay the reload."""
    try:
        auth.require_model_access(config)
        if account.password_file or account.password_env or account.uses_netrc:
            await auth.credentials_for(account, config.state_dir).login()
    except ConfigError as error:
        raise ConfigError(f"{account.name}: {error}") from None
