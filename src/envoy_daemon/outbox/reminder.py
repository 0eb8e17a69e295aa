"""The reminder that a sent mail has had no reply. It lies in that mail's thread."""

from collections.abc import Sequence

from envoy_daemon.core import text
from envoy_daemon.core.clock import local_time
from envoy_daemon.core.values import Mail, Ref, Stub
from envoy_daemon.outbox.compose import compose, reply_subject
from envoy_daemon.store.follow_ups import FollowUp
from envoy_daemon.store.outbox import OwnMail

_NAMED = 3
_BODY = """\
No reply yet from {who} to your mail of {sent:%A} {sent.day} {sent:%B}, "{subject}".

{reason}

To ask again, write from your own mail in this thread. This reminder is not repeated.
"""


def reminder(it: FollowUp, now: float) -> OwnMail:
    body = _BODY.format(
        who=listed(it.recipients), sent=local_time(it.sent), subject=it.subject, reason=it.reason
    )
    stub = Stub(Ref.whole(""), "", it.message_id, it.sent, size=0)
    sent = Mail(stub, sender=it.sender, references=it.references)
    occasion = f"reminder {it.message_id}"
    return compose(occasion, reply_subject(it.subject), body, now, answering=sent)


def listed(recipients: Sequence[str]) -> str:
    named, more = ", ".join(recipients[:_NAMED]), len(recipients) - _NAMED
    return f"{named} and {text.count(more, 'other')}" if more > 0 else named or "anyone"
