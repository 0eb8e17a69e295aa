"""Keep an account's OAuth2 access token fresh, unattended."""

import asyncio
import time
from pathlib import Path

from envoy_daemon.auth.grants import Grant, GrantFile
from envoy_daemon.config import OAuthConfig
from envoy_daemon.core.errors import AccountRefused, ConnectionLost
from envoy_daemon.core.tasks import start_thread

_RENEWAL_SECONDS = 30.0


async def access_token(account: str, config: OAuthConfig, state_dir: Path) -> str:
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
