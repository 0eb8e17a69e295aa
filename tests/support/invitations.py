"""Invitations as calendar programs send them."""

from datetime import datetime
from email import message_from_bytes
from email.policy import SMTP

from tests.support.user import compose


def calendar(*lines, start=None, uid="talk@firm.example", method="REQUEST"):
    """`start` is a moment, from which the event lasts a minute."""
    if start is not None:
        local = datetime.fromtimestamp(start)  # noqa: DTZ006 (a floating time)
        lines = (*lines, f"DTSTART:{local:%Y%m%dT12%M00}", "DURATION:PT1M")
    event = ["BEGIN:VEVENT", f"UID:{uid}", *lines, "END:VEVENT"]
    return "\n".join(["BEGIN:VCALENDAR", f"METHOD:{method}", *event, "END:VCALENDAR", ""])


def invitation(event, *, attachment=b"", **mail):
    """A mail's bytes, with the calendar part beside its text."""
    message = message_from_bytes(compose(**mail), policy=SMTP)
    message.add_alternative(event, subtype="calendar")
    if attachment:
        message.add_attachment(attachment, "application", "pdf", filename="slides.pdf")
    return message.as_bytes()
