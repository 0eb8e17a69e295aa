"""Fetch and decode mail."""

import random
from collections.abc import Iterable, Sequence
from contextlib import suppress

from envoy_daemon import message
from envoy_daemon.core.batches import grouped
from envoy_daemon.core.errors import CommandRefused, FolderMissing, Renumbered
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import INBOX, Mail, Ref
from envoy_daemon.store import Store

DECISION_BYTES = 256 * 1024  # fetched of a mail that is to be decided
SURVEY_BYTES = 64 * 1024  # fetched of a mail that is to be learnt
_AMONG = 20  # of the newest mails, from which other mail is tried
_TRIES = 3


async def read_mails(mailbox: Mailbox, refs: Sequence[Ref], *, limit: int) -> list[Mail]:
    """Fetch and decode mails of one folder."""
    return [message.parse(raw) for raw in await mailbox.read(refs, limit=limit)]


async def read_anywhere(mailbox: Mailbox, refs: Sequence[Ref], *, limit: int) -> list[Mail]:
    """Mails of any folders, in the order asked for. Those that have gone are left out."""
    found: dict[Ref, Mail] = {}
    for group in _by_folder(refs):
        with suppress(FolderMissing, Renumbered):
            for mail in await read_mails(mailbox, group, limit=limit):
                found[mail.stub.ref] = mail
    return [found[ref] for ref in refs if ref in found]


async def occupied(mailbox: Mailbox, places: Iterable[Ref]) -> set[Ref]:
    """Those of the places, in any folders, at which a mail still lies."""
    found: set[Ref] = set()
    for group in _by_folder(places):
        with suppress(FolderMissing, Renumbered):
            found |= await mailbox.present(group)
    return found


def _by_folder(refs: Iterable[Ref]) -> Iterable[list[Ref]]:
    return grouped(refs, lambda ref: (ref.folder, ref.uidvalidity)).values()


async def delivers_other_mail(
    mailbox: Mailbox, store: Store, suspect: Ref, *, if_none: bool = False
) -> bool:
    """Whether a mail can be read that is not the suspect, nor in it if that is a whole folder.

    That tells an unreadable mail from a server that delivers none.
    """
    try:
        in_inbox = (await mailbox.listing(INBOX, newest=_AMONG)).refs(INBOX)
    except CommandRefused:
        return False
    others = [
        ref
        for ref in {*in_inbox, *(sighting.ref for sighting in store.sightings.newest(_AMONG))}
        if suspect not in (ref, Ref.whole(ref.folder))
    ]
    # At random, since some of them may be unreadable too.
    for ref in random.sample(others, min(_TRIES, len(others))):
        with suppress(CommandRefused):
            if await mailbox.read([ref], limit=1000):
                return True
    return if_none and not others
