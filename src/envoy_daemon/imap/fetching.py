"""FETCH, such that a mail which the server cannot deliver does not fail the others."""

import re
from collections.abc import Awaitable, Callable, Sequence

import structlog

from envoy_daemon.core.blame import SUSPECT_AFTER, one_by_one
from envoy_daemon.core.errors import CommandRefused, Throttled
from envoy_daemon.imap import syntax
from envoy_daemon.imap.connection import Interrupted
from envoy_daemon.imap.listing import listing, still_there
from envoy_daemon.imap.responses import (
    CommandReply,
    Items,
    items_in,
    items_with_flags,
    key_of,
    number,
)
from envoy_daemon.imap.session import Visit

_READ_ERROR = re.compile(rb"FETCH|internal error", re.I)
_DISPENSABLE = frozenset({b"FLAGS", b"INTERNALDATE", b"RFC822.SIZE", b"SAVEDATE"})

log = structlog.get_logger()


async def fetch(visit: Visit, uids: Sequence[int], *items: str) -> dict[int, Items]:
    """The items by `key_of`, for those mails of which the server gives them all.

    Beside a part of the mail, its flags, dates and size may be missing.
    A mail that is refused is left out if the server delivers another. Else that is raised.
    """
    found: dict[int, Items] = {}
    place, last = (visit.folder, visit.uidvalidity), key_of(items[-1].encode())
    uids = sorted(uid for uid in uids if visit.session.hang_ups[*place, uid, last] < SUSPECT_AFTER)

    async def ask(*some: int) -> None:
        delivered, refusal = await _ask(visit, some, items)
        found.update(delivered)
        if refusal:
            raise refusal

    for chunk in visit.chunks(uids):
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
                await _try_between(control, [*refused, *untried], ask)
    return {uid: found[uid] for uid in uids if uid in found}


async def _try_between(
    control: int, uids: list[int], ask: Callable[[int], Awaitable[None]]
) -> None:
    """Fetch the `control` before and after these mails, to rule out an outage as the cause."""
    while uids:
        await ask(control)
        _, uids = await one_by_one(uids, ask)
    await ask(control)


async def _ask(
    visit: Visit, uids: Sequence[int], items: Sequence[str]
) -> tuple[dict[int, Items], CommandRefused | None]:
    last = key_of(items[-1].encode())
    async with visit.turn() as connection:
        try:
            reply = await connection.attempt(
                "UID FETCH", syntax.uid_set(uids), f"(UID {' '.join(items)})"
            )
        except Interrupted as error:
            # Dovecot hangs up at a mail that it cannot read, and Envoy at one past its limits.
            # Asking for that mail again would stall all the others for good.
            farewell = connection.protocol.farewell
            if connection.protocol.overflowed or (farewell and _READ_ERROR.search(farewell.text)):
                delivered = delivered_in(visit, error.reply, uids, items)
                if uid := next((uid for uid in uids if uid not in delivered), None):
                    visit.session.hang_ups[visit.folder, visit.uidvalidity, uid, last] += 1
                    log.warning("A mail breaks the connection", folder=visit.folder, uid=uid)
            raise
    refusal = None if reply.ok else connection.refusal(reply, f"read mail in {visit.label}")
    return delivered_in(visit, reply, uids, items), refusal


async def _other_than(uids: Sequence[int], visit: Visit) -> int | None:
    others = (await listing(visit, len(uids) + 1)).uids.difference(uids)
    return max(others, default=None)


def delivered_in(
    visit: Visit, reply: CommandReply, uids: Sequence[int], asked: Sequence[str]
) -> dict[int, Items]:
    """By UID, for the mails that have all the items that were asked for, as `fetch` says."""
    keys = {key_of(item.encode()) for item in asked}
    # News of other mails' flags comes unasked, and one mail's items may come in several responses.
    found: dict[int, Items] = {uid: {} for uid in uids}
    for response in reply.of_kind("FETCH"):
        if b"FLAGS" in keys:  # a description, with none of the body
            items = visit.work_out(items_with_flags, response.text, *response.literals)
        else:
            items = items_in(response.text, *response.literals)
        if (known := found.get(number(items.get(b"UID")))) is not None:
            known.update(items)
    wanted = keys - _DISPENSABLE or keys
    return {uid: items for uid, items in found.items() if wanted <= items.keys()}
