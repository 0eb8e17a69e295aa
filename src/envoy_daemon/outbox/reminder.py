"""The reminders of a sent mail: that it has had no reply, or that its snooze is over."""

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

To ask again, write from your own mail {where}. This reminder is not repeated.
"""


def reminder(follow_up: FollowUp, now: float, *, in_thread: bool) -> OwnMail:
    """Gmail deletes a whole thread, so there a reminder in it would take the sent mail along."""
    body = _BODY.format(
        who=listed(follow_up.recipients),
        sent=local_time(follow_up.sent),
        subject=follow_up.subject,
        reason=follow_up.reason,
        where="in this thread" if in_thread else "in Sent",
    )
    occasion = f"reminder {follow_up.message_id}"
    if not in_thread:
        return compose(occasion, f"No reply yet: {follow_up.subject}", body, now)
    stub = Stub(Ref.whole(""), "", follow_up.message_id, follow_up.sent, size=0)
    sent = Mail(stub, sender=follow_up.sender, references=follow_up.references)
    return compose(occasion, reply_subject(follow_up.subject), body, now, answering=sent)


def snooze_reminder(occasion: str, subject: str, now: float) -> OwnMail:
    body = f'You snoozed your own mail "{subject}" until now. It lies in Sent.\n'
    return compose(occasion, f"Snoozed until now: {subject}", body, now)


def listed(recipients: Sequence[str]) -> str:
    named, more = ", ".join(recipients[:_NAMED]), len(recipients) - _NAMED
    return f"{named} and {text.count(more, 'other')}" if more > 0 else named or "anyone"
