"""Look at a mailbox without its account's lock: from a command, or from another account."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from envoy_daemon import auth
from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core.clock import SystemClock
from envoy_daemon.core.errors import StateError, TurnedAway
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.imap import ImapMailbox
from envoy_daemon.runtime.health import Health
from envoy_daemon.store import Store
from envoy_daemon.store.lock import Lock


@asynccontextmanager
async def connected(
    config: Config, account: AccountConfig, store: Store | None = None
) -> AsyncIterator[Mailbox]:
    """A connection for looking, which needs no lock. Give the `store` that mail is looked up in."""
    config = config.of(account)
    credentials = auth.credentials_for(account, config.state_dir)
    recall = store.old_fingerprints.recall if store else list
    mailbox = ImapMailbox(account, credentials, recall=recall, own_folders=config.own_folders)
    try:
        await connect(mailbox, config, account)
        yield mailbox
    finally:
        await mailbox.close()


async def connect(mailbox: Mailbox, config: Config, account: AccountConfig) -> None:
    """If the server has no room for a command, the daemon may be what fills it."""
    try:
        await mailbox.connect()
    except TurnedAway as error:
        if not _daemon_is_connected(config, account):
            raise
        raise TurnedAway(
            f"{error} Also, the running envoyd daemon holds up to two connections to this "
            "account, so stopping it may make room."
        ) from None


def _daemon_is_connected(config: Config, account: AccountConfig) -> bool:
    try:
        if not Lock(config.state_dir, account.name).is_held():
            return False
        with Store.open(config.state_dir, account.name) as store:
            health = Health(store, SystemClock())
            return health.holder_is_daemon and health.holder_is_connected
    except (OSError, StateError):
        return False
