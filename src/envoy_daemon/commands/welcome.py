"""The welcome that `go-live` puts in INBOX, so that there is always a mail to reply to."""

import os
import time

from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core.errors import StateError
from envoy_daemon.outbox.compose import compose
from envoy_daemon.outbox.deliver import deliver
from envoy_daemon.runtime.connect import connected
from envoy_daemon.store import Store
from envoy_daemon.store.lock import Bell, Lock
from envoy_daemon.store.outbox import WELCOME

_TEXT = """\
Envoy now files your mail. To correct it, drag a mail to where it belongs.

You can also reply to this mail, or to any other from Envoy. {what} The answer comes in the same \
thread, and lists what was changed.

Keep this mail, so that you always have one to reply to.
"""
_WITH_MODEL = """\
Say what you want in your own words, such as "put school mail in Family", \
"why did you move the trip mail?" or "pause until Monday"."""
_WITHOUT_MODEL = 'It understands "pause", "resume", and "undo" with a number from a digest.'
_NO_ADDRESS = "\nReplies work once `addresses` is set for this account in Envoy's config.\n"


async def welcome(config: Config, account: AccountConfig) -> None:
    """If it cannot be appended here, the lock's next holder does that."""
    if config.state_dir.exists() and config.state_dir.stat().st_uid != os.geteuid():
        # Under sudo, this might create files that the service could not open.
        raise StateError(
            f"{config.state_dir} belongs to another user; run go-live as that user too."
        )
    addresses = account.own_addresses()
    what = _WITHOUT_MODEL if config.filing.mode == "local" else _WITH_MODEL
    body = _TEXT.format(what=what) + _NO_ADDRESS * (not addresses)
    with Store.open(config.state_dir, account.name) as store:
        store.outbox.add(compose(WELCOME, "Welcome to Envoy", body, time.time(), suggesting=what))
        if not (lock := Lock(config.state_dir, account.name)).acquire():
            Bell(config.state_dir).ring()
            return
        try:
            if store.outbox.pending():
                async with connected(config, account, store) as mailbox:
                    await deliver(store.outbox, mailbox, addresses)
        finally:
            lock.release()
