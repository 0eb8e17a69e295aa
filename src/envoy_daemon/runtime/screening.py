"""Put an account's `Screen` together."""

import math
from contextlib import suppress

from envoy_daemon.config import AccountConfig, Config, PrivacyConfig
from envoy_daemon.core.clock import SystemClock
from envoy_daemon.core.errors import EnvoyError
from envoy_daemon.core.ports import Clock
from envoy_daemon.precedent.consult import Precedents
from envoy_daemon.privacy.folders import PrivateFolders, missing_among
from envoy_daemon.privacy.screen import Screen
from envoy_daemon.runtime.connect import connected
from envoy_daemon.store import Store

_PAUSE_SECONDS = 900  # between logins to the other accounts, so as not to be locked out


def screen_for(
    config: Config,
    account: AccountConfig,
    store: Store,
    precedents: Precedents | None = None,
    clock: Clock | None = None,
    privacy: PrivacyConfig | None = None,
) -> Screen:
    clock, asked = clock or SystemClock(), -math.inf

    async def elsewhere(roots: list[str]) -> list[str]:
        nonlocal asked
        if abs(clock.now() - asked) < _PAUSE_SECONDS:
            return []
        asked = clock.now()
        return await found_elsewhere(config, account, roots)

    return Screen(
        PrivateFolders(privacy or config.privacy_of(account), store, elsewhere),
        store,
        precedents or Precedents(store, clock),
        account.own_addresses(),
        [rule.to for rule in config.of(account).ageing],
    )


async def found_elsewhere(config: Config, account: AccountConfig, roots: list[str]) -> list[str]:
    """Those of the general private folders that another account has, so that they are no typo."""
    general = missing = [root for root in roots if root not in account.private_folders]
    for other in config.every_account:
        if missing and other.name != account.name:
            with suppress(EnvoyError):
                async with connected(config, other) as mailbox:
                    names = [folder.name for folder in await mailbox.folders()]
                    missing = missing_among(missing, names)
    return [root for root in general if root not in missing]
