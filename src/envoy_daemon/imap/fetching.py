"""FETCH, such that a mail which the server cannot deliver does not fail the others."""

import re
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Sequence
from weakref import ref

import structlog

from envoy_daemon.core.blame import SUSPECT_AFTER, one_by_one
from envoy_daemon.core.errors import CommandRefused, Throttled
from envoy_daemon.imap import headers, syntax
from envoy_daemon.imap.connection import Interrupted
from envoy_daemon.imap.fetched import Items, delivered_in, key_of
from envoy_daemon.imap.listing import listing, still_there
from envoy_daemon.imap.protocol import CommandReply
from envoy_daemon.imap.session import Session, Visit

_READ_ERROR = re.compile(rb"FETCH|internal error", re.I)

log = structlog.get_logger()


class Fetcher:
    """It outlives connections, to remember the items at which a server hangs up."""

    def __init__(self) -> None:
        self._fatal: Counter[tuple[str, int, int, bytes]] = Counter()

    async def fetch(self, visit: Visit, uids: Sequence[int], *items: str) -> dict[int, Items]:
        """The items by `key_of`, for those mails of which the server gives them all.

        Beside a part of the mail, its flags, dates and size may be missing.
        A mail that is refused is left out if the server delivers another. Else that is raised.
        """
        found: dict[int, Items] = {}
        place, last = (visit.folder, visit.uidvalidity), key_of(items[-1].encode())
        uids = sorted(uid for uid in uids if self._fatal[*place, uid, last] < SUSPECT_AFTER)

        async def ask(*some: int) -> None:
            delivered, refusal = await self._ask(visit, some, items)
            found.update(delivered)
            if refusal:
                raise refusal

        for chunk in syntax.chunks(uids, visit.session.chunk):
            try:
                await ask(*chunk)
            except Throttled:
                raise
            except CommandRefused as refusal:
                # Servers stop at the first mail that they cannot read.
                refused, untried = await one_by_one(set(chunk) - found.keys(), ask)
                if (refused or untried) and await still_there(visit, [*refused, *untried]):
                    control = next(iter(found), None) or await _other_than(chunk, visit)
                    if control is None:
                        raise refusal from None
                    await self._try_between(control, [*refused, *untried], ask)
        return {uid: found[uid] for uid in uids if uid in found}

    async def _try_between(
        self, control: int, uids: list[int], ask: Callable[[int], Awaitable[None]]
    ) -> None:
        """Fetch the `control` before and after these mails, to rule out an outage as the cause."""
        while uids:
            await ask(control)
            _, uids = await one_by_one(uids, ask)
        await ask(control)

    async def _ask(
        self, visit: Visit, uids: Sequence[int], items: Sequence[str]
    ) -> tuple[dict[int, Items], CommandRefused | None]:
        keys = [key_of(item.encode()) for item in items]
        async with visit.turn() as connection:
            try:
                reply = await connection.attempt(
                    "UID FETCH", syntax.uid_set(uids), f"(UID {' '.join(items)})"
                )
            except Interrupted as error:
                # Dovecot hangs up at a mail that it cannot read, and Envoy at one past its limits.
                # Asking for that mail again would stall all the others for good.
                farewell = connection.protocol.farewell
                if connection.protocol.overflowed or (
                    farewell and _READ_ERROR.search(farewell.text)
                ):
                    delivered = delivered_in(error.reply, uids, keys)
                    if uid := next((uid for uid in uids if uid not in delivered), None):
                        self._fatal[visit.folder, visit.uidvalidity, uid, keys[-1]] += 1
                        log.warning("A mail breaks the connection", folder=visit.folder, uid=uid)
                raise
        refusal = None if reply.ok else connection.refusal(reply, f"read mail in {visit.label}")
        return delivered_in(reply, uids, keys), refusal


async def _other_than(uids: Sequence[int], visit: Visit) -> int | None:
    others = (await listing(visit, len(uids) + 1, 1)).uids.difference(uids)
    return max(others, default=None)


class RememberingFetcher(Fetcher):
    """Within one moment, a mail that has been described is not described again."""

    def __init__(self) -> None:
        super().__init__()
        self._last: tuple[ref[Session], str, int] | None = None
        self._last_uids: frozenset[int] = frozenset()

    async def fetch(self, visit: Visit, uids: Sequence[int], *items: str) -> dict[int, Items]:
        if not uids or headers.IDENTITY not in items:
            return await super().fetch(visit, uids, *items)
        session = visit.session
        known = session.answers_about(visit.folder).get((visit.uidvalidity, *items), {})
        if all(uid in known for uid in uids):
            return {uid: known[uid] for uid in sorted(uids)}
        found = await super().fetch(visit, uids, *items)
        session.answers_about(visit.folder)[visit.uidvalidity, *items] = dict(found)
        self._last, self._last_uids = _place(visit), frozenset(found)
        return found

    def remember(
        self, visit: Visit, reply: CommandReply, uids: Sequence[int], items: Sequence[str]
    ) -> None:
        """What another command has fetched of these mails."""
        found = delivered_in(reply, uids, [key_of(item.encode()) for item in items])
        visit.session.answers_about(visit.folder)[visit.uidvalidity, *items] = found

    def has_just_fetched(self, visit: Visit, uids: Collection[int]) -> bool:
        return self._last == _place(visit) and self._last_uids.issuperset(uids)


def _place(visit: Visit) -> tuple[ref[Session], str, int]:
    return ref(visit.session), visit.folder, visit.uidvalidity
