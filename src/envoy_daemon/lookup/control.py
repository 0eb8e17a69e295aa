"""Read some other mail, to tell an unreadable mail from a server that delivers none."""

import random
from contextlib import suppress

from envoy_daemon.core.errors import CommandRefused
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import INBOX, Ref
from envoy_daemon.store import Store

_AMONG = 20
_TRIES = 3


async def delivers_other_mail(
    mailbox: Mailbox, store: Store, suspect: Ref, *, if_none: bool = False
) -> bool:
    """Whether a mail can be read that is not the suspect, nor in it if that is a whole folder."""
    try:
        in_inbox = (await mailbox.listing(INBOX, newest=_AMONG)).refs(INBOX)
    except CommandRefused:
        return False
    others = [
        ref
        for ref in {*in_inbox, *(it.ref for it in store.sightings.newest(_AMONG))}
        if suspect not in (ref, Ref.whole(ref.folder))
    ]
    # At random, since some of them may be unreadable too.
    for ref in random.sample(others, min(_TRIES, len(others))):
        with suppress(CommandRefused):
            if await mailbox.read([ref], limit=1000):
                return True
    return if_none and not others
