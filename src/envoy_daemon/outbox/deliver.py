"""Append Envoy's own mail to INBOX."""

from collections.abc import Sequence

from envoy_daemon.core.errors import TryLater
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import INBOX, Stub
from envoy_daemon.store.outbox import Outbox, OwnMail


async def deliver(outbox: Outbox, mailbox: Mailbox, addresses: Sequence[str]) -> None:
    """Append each pending mail once, even if the reply to an earlier APPEND was lost."""
    reply_to = f"Reply-To: {addresses[0]}\r\n".encode() if addresses else b""
    for mail in outbox.pending():
        if not await find_in_inbox(mail, mailbox):
            if not (inbox := (await mailbox.status([INBOX])).get(INBOX)):
                raise TryLater("The server cannot open INBOX just now; Envoy will try again.")
            outbox.intend(mail, inbox)
            await mailbox.append(INBOX, reply_to + mail.data)
        outbox.delivered(mail)


async def find_in_inbox(mail: OwnMail, mailbox: Mailbox) -> Stub | None:
    if mail.uidnext is None:
        return None
    listing = await mailbox.listing(INBOX, first=mail.uidnext)
    if listing.uidvalidity != mail.uidvalidity:
        listing = await mailbox.listing(INBOX, newest=1000)
    stubs = await mailbox.stubs(listing.refs(INBOX))
    return next((stub for stub in stubs if stub.message_id == mail.message_id), None)
