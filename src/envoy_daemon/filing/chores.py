"""What snooze, waking, stages and ageing share. Each finds mail that is due to be moved."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Protocol, TypeVar

from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import Mail, Ref
from envoy_daemon.lookup.control import delivers_other_mail
from envoy_daemon.lookup.read import read_mails
from envoy_daemon.store import Store
from envoy_daemon.store.troubles import Scope

BATCH = 250

T = TypeVar("T")


class Finder(Protocol):
    """It stores jobs for the mover, and moves nothing itself."""

    scope: Scope  # of its troubles

    def seconds_until_due(self) -> float: ...

    async def find(self) -> None:
        """One short step. After a refusal or a `ConfigError`, it is not due again at once."""


async def fetch_next(
    mailbox: Mailbox,
    store: Store,
    wanted: list[Ref],
    fetch: Callable[[list[Ref]], Awaitable[list[T]]],
) -> list[T]:
    """Take a batch off `wanted`. A mail that has proved to be unreadable is left out."""
    control = partial(delivers_other_mail, mailbox, store)
    return await store.blame("survey failures").attempt_next(wanted, BATCH, fetch, control) or []


async def next_headers(mailbox: Mailbox, store: Store, wanted: list[Ref]) -> list[Mail]:
    return await fetch_next(mailbox, store, wanted, partial(read_mails, mailbox, limit=0))
