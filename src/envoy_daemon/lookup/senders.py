"""Count the mailbox's mail by list or sender, from its headers alone."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import Mail, Ref
from envoy_daemon.lookup.read import read_anywhere
from envoy_daemon.lookup.search import is_first_copy

_CHUNK = 500
_ADDRESS = re.compile(r"<([^<>]+)>")
_arrival = attrgetter("stub.arrived")


@dataclass(slots=True)
class Tally:
    latest: Mail
    latest_offer: Mail | None = None  # the latest that tells how to unsubscribe
    mails: int = 0
    unread: int = 0

    def add(self, mail: Mail) -> None:
        self.mails += 1
        self.unread += not mail.stub.seen
        self.latest = max(self.latest, mail, key=_arrival)
        if mail.unsubscribe:
            self.latest_offer = max(self.latest_offer or mail, mail, key=_arrival)

    @property
    def unsubscribe(self) -> list[str]:
        header = self.latest_offer.unsubscribe if self.latest_offer else ""
        # White space inside the brackets is only folding (RFC 2369, 2). Some senders set none.
        bracketed = ["".join(address.split()) for address in _ADDRESS.findall(header)]
        return bracketed or ([header] if header else [])


async def tally_senders(mailbox: Mailbox, progress: Callable[[int, int], None]) -> list[Tally]:
    """Those with most mail come first. Sent, Junk, Trash and the like do not count."""
    names = [folder.name for folder in await mailbox.folders() if folder.role.takes_filing]
    refs: list[Ref] = []
    for name in await mailbox.status(names):
        refs += (await mailbox.listing(name)).refs(name)
    tallies: dict[str, Tally] = {}
    first_seen_in: dict[str, str] = {}
    for start in range(0, len(refs), _CHUNK):
        for mail in await read_anywhere(mailbox, refs[start : start + _CHUNK], limit=0):
            if is_first_copy(mail, first_seen_in):
                tallies.setdefault(mail.list_id or mail.sender, Tally(mail)).add(mail)
        progress(min(start + _CHUNK, len(refs)), len(refs))
    return sorted(
        tallies.values(), key=lambda tally: (-tally.mails, -tally.unread, tally.latest.sender)
    )
