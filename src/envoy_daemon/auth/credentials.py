"""An account's login, from whichever source its config names. OAuth2 tokens are kept fresh."""

import asyncio
import os
import time
from dataclasses import dataclass
from pathlib import Path

import structlog

from envoy_daemon.auth import sources
from envoy_daemon.auth.grants import Grant, GrantFile
from envoy_daemon.config import AccountConfig, OAuthConfig, netrc
from envoy_daemon.core.errors import AccountRefused, ConfigError, ConnectionLost
from envoy_daemon.core.ports import Credentials
from envoy_daemon.core.tasks import start_thread
from envoy_daemon.core.values import Login

log = structlog.get_logger()
_RENEWAL_SECONDS = 30.0


def credentials_for(account: AccountConfig, state_dir: Path) -> Credentials:
    """Nothing is read until `login`, and then afresh, so a changed secret needs no restart."""
    return _Configured(account, state_dir)


def user_of(account: AccountConfig) -> str:
    if user := account.login_name():
        return user
    raise ConfigError(f'There is no user for {account.host}; add user = "..." to the account.')


@dataclass(frozen=True)
class _Configured:
    account: AccountConfig
    state_dir: Path

    async def login(self) -> Login:
        account = self.account
        if account.uses_netrc:
            return _from_netrc(account)
        user = user_of(account)
        secret = await self._secret()
        if secret != secret.strip():
            log.warning("The password starts or ends with a space; remove it if it is a stray one")
        return Login(user, secret, bool(account.oauth or account.token_command))

    async def _secret(self) -> str:
        account = self.account
        if account.password_file:
            return sources.from_file(account.password_file, "password_file")
        if account.password_command:
            return await sources.from_command(account.password_command, "password_command")
        if account.token_command:
            return (await sources.from_command(account.token_command, "token_command")).strip()
        if account.password_env:
            return _from_variable(account.password_env)
        assert account.oauth  # the one source left

        return await _access_token(account.name, account.oauth, self.state_dir)


def _from_variable(name: str) -> str:
    if password := os.environ.get(name, "").rstrip("\r\n"):
        return password
    # Some people put the password itself there, so only what looks like a name is repeated.
    shown = f"${name}" if name.isidentifier() and name.isupper() else "The variable"
    raise ConfigError(
        f"{shown}, which password_env names, is not set; export it, or use password_file "
        "(cron and systemd drop exported variables)."
    )


def _from_netrc(account: AccountConfig) -> Login:
    entry = netrc.find(account.host, account.user)
    if entry and entry.password and (user := account.user or entry.user):
        return Login(user, entry.password)
    raise ConfigError(
        f"There is no password for {account.host}; add `machine {account.host} login "
        f"{account.user or 'USER'} password SECRET` to {netrc.location()}, or set password_file."
    )


async def _access_token(account: str, config: OAuthConfig, state_dir: Path) -> str:
    file = GrantFile(state_dir, account)
    grant = _stored(file)
    if grant.fresh(time.time()):
        return grant.access_token

    # The thread stores a rotated token even if the caller gives up.
    renewal = start_thread(lambda: _renewed(file, config))
    try:
        async with asyncio.timeout(_RENEWAL_SECONDS):
            return (await asyncio.wrap_future(renewal)).access_token
    except TimeoutError:
        raise ConnectionLost("Renewing the OAuth2 token timed out; check the network.") from None


def _stored(file: GrantFile) -> Grant:
    if grant := file.read():
        return grant
    raise AccountRefused("The account is not signed in; run envoyd login.")


def _renewed(file: GrantFile, config: OAuthConfig) -> Grant:
    from envoy_daemon.auth.issuer import IssuerClient

    with file.locked():
        grant = _stored(file)
        if not grant.fresh(time.time()):  # else whoever held the lock has just renewed it
            grant = IssuerClient(config).renew(grant)
            file.write(grant)
        return grant
