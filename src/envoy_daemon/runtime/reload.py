"""Follow the config's file: put each new version in force, or tell the user why it is not."""

import asyncio
import time
from contextlib import suppress
from typing import NoReturn

import structlog

from envoy_daemon import auth
from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core import text
from envoy_daemon.core.errors import ConfigError, explained
from envoy_daemon.runtime import systemd
from envoy_daemon.runtime.config_file import POLL_SECONDS, ConfigFile, Version
from envoy_daemon.runtime.fleet import Fleet
from envoy_daemon.runtime.shared import warn_of_unknown_prices

log = structlog.get_logger()

_RETRY_SECONDS = 30  # for a sound config that lacks something else, such as its password file


class _SecretMissing(ConfigError):
    """Its message names a path or a variable, where the user may have put the secret itself."""


class Reload:
    def __init__(self) -> None:
        self._asked = asyncio.Event()
        self._refused: Version | None = None
        self._tried = 0.0
        self._told = ""  # the mistake, so that a further save with it is not told again

    def ask(self) -> None:
        """Reload now, changed or not. Any number of requests during a reload lead to one more."""
        self._asked.set()

    async def serve(self, fleet: Fleet, file: ConfigFile) -> NoReturn:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self._asked.wait()
            version, is_asked = file.read(), self._asked.is_set()
            self._asked.clear()
            if is_asked or (self._is_due(version, file) and file.has_settled(version)):
                await self._load(version, fleet, is_asked=is_asked)

    def _is_due(self, version: Version, file: ConfigFile) -> bool:
        if version != self._refused:
            return bool(self._refused) or version != file.in_force
        is_sound = isinstance(version.whole, Config)
        return is_sound and time.monotonic() - self._tried > _RETRY_SECONDS

    async def _load(self, version: Version, fleet: Fleet, *, is_asked: bool) -> None:
        self._tried, remark = time.monotonic(), ""
        systemd.notify("RELOADING=1")
        try:
            config = version.config()
            for account in fleet.changed_in(config):
                await _require_secrets(config.of(account), account)
            changes = await fleet.follow(config, version)
        except Exception as error:
            cause, is_new = explained(error), version != self._refused
            self._refused, remark = version, f", on the old config. {cause}"
            if is_new or is_asked:
                log.error(f"The config was not reloaded, and the old one stays in force. {cause}")
            if str(cause) != self._told:
                self._told = str(cause)
                secret = "A password or an API key cannot be read; `envoyd doctor` says which."
                fleet.tell_of_bad_edit(secret if isinstance(error, _SecretMissing) else str(cause))
        else:
            warn_of_unknown_prices(config)
            log.info("Reloaded the config", **changes)
            if self._refused:
                self._refused, self._told = None, ""
                fleet.retry()  # for the mail that the mistake has held back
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
        raise _SecretMissing(f"{account.name}: {error}") from None
