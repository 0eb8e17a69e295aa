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
    blame, chunk = store.blame("survey failures"), wanted[:BATCH]
    ended, found = set(filter(blame.reason_to_give_up, chunk)), []
    for some in blame.batches(chunk)[:1]:
        control = partial(delivers_other_mail, mailbox, store)
        found = await blame.attempt(some, partial(fetch, some), control)
        ended.update(some)
    wanted[:BATCH] = [ref for ref in chunk if ref not in ended]
    return found


async def next_headers(mailbox: Mailbox, store: Store, wanted: list[Ref]) -> list[Mail]:
    return await fetch_next(mailbox, store, wanted, partial(read_mails, mailbox, limit=0))
