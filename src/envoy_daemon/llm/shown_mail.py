"""Mail as the model sees it: under short handles, and fenced off from the prompt's own words."""

import itertools
import re
import secrets
from collections.abc import Iterator, Sequence
from datetime import datetime

from envoy_daemon.core import text
from envoy_daemon.core.clock import local_time
from envoy_daemon.core.errors import Refusal
from envoy_daemon.core.values import Invitation, Mail, Ref
from envoy_daemon.llm import limits

# Whoever has an address such as reply+a1b2c3…@forge.example can post in the user's name.
_TOKEN = re.compile(r"(?<=\+)[^@]{8,}|[^@.+-]{24,}(?=.*@)|(?=[a-z]*\d)[a-z\d]{12,}(?=.*@)")


class ShownMail:
    """The mails shown in one conversation."""

    def __init__(self, numbers: Iterator[int] | None = None) -> None:
        """Instances that share `numbers` never give out the same handle."""
        self._numbers = numbers or itertools.count(1)
        # No sender can know the key, so no mail can close the fence, and none needs escaping.
        self._tag = f"data-{secrets.token_hex(4)}"
        self._handles: dict[Ref, str] = {}
        self.mails: dict[str, Mail] = {}

    def fenced(self, untrusted: str) -> str:
        # A summary is written by a model that has seen the tag.
        return f"<{self._tag}>\n{untrusted.replace(self._tag, 'data')}\n</{self._tag}>"

    def handle(self, mail: Mail) -> str:
        handle = self._handles.get(mail.stub.ref) or f"m{next(self._numbers)}"
        self._handles[mail.stub.ref] = handle
        self.mails.setdefault(handle, mail)
        return handle

    def find(self, message_id: str) -> str:
        """The handle of the mail with this handle or Message-ID."""
        wanted = message_id.strip()
        if (handle := wanted.strip("[]").lower()) in self.mails:
            return handle
        if bare := wanted.strip("<>"):
            for handle, mail in self.mails.items():
                if mail.stub.message_id.strip("<>") == bare:
                    return handle
        raise Refusal(f'No mail "{field(wanted)}" has been shown; use a handle from a search.')

    def line(self, mail: Mail) -> str:
        return f"{self.handle(mail)} | {summary_line(mail)}"

    def in_full(self, mail: Mail, body: str) -> str:
        headers = {
            "From": _sender(mail),
            "Reply-To": _some([_TOKEN.sub("…", address[-200:]) for address in mail.reply_to[:2]]),
            "To": _some(mail.to),
            "Cc": _some(mail.cc),
            "Subject": field(mail.subject, 600),
            "Arrived": moment(mail.stub.arrived),
            "Message-ID": field(mail.stub.message_id),
            "List-Id": field(mail.list_id),
            "Expires": moment(mail.expires) if mail.expires else "",
            "Invitation": _invitation(mail.invitation) if mail.invitation else "",
            "Automatic": "yes" if mail.by_program else "",
            "Notification reason": mail.forge_reason,
            "Sender check": "failed" if mail.passed is False else "",
            "Marked as spam": "yes" if mail.is_spam else "",
            "Attachments": _some(mail.attachments, 20),
        }
        lines = "\n".join(f"{name}: {value}" for name, value in headers.items() if value)
        return self.fenced(f"{lines}\n\n{body or '(no text)'}")


def summary_line(mail: Mail) -> str:
    stub = mail.stub
    people = f"{_sender(mail)} | to {_some(mail.to, 1) or 'nobody named'}"
    place = f"{moment(stub.arrived)} | {field(stub.ref.folder)}"
    return f"{place} | {stub.state} | {people} | {field(mail.subject)}"


def body_of(mail: Mail) -> str:
    return re.sub(r"\n{3,}", "\n\n", text.block(mail.text)).strip()


def field(value: str, room: int = 250) -> str:
    """One line of at most about `room` bytes."""
    whole = text.line(value).strip()
    return whole if limits.size(whole) <= room else limits.clipped(whole, room) + "…"


def moment(seconds: float, form: str = "%a %Y-%m-%d %H:%M") -> str:
    try:
        return local_time(seconds).strftime(form)
    except (OverflowError, OSError, ValueError):
        return "at an unknown time"


def _sender(mail: Mail) -> str:
    # Clipped apart, so that a long name cannot push the address out of sight.
    name, address = field(mail.sender_name, 120), field(mail.sender)
    return f"{name} <{address}>" if name else address


def _invitation(invitation: Invitation) -> str:
    status = "cancelled" if invitation.is_cancelled else "updated" if invitation.sequence else "new"
    time = f" {invitation.start:%H:%M}" if isinstance(invitation.start, datetime) else ""
    end = f"last day {invitation.last_day}" if invitation.last_day else "repeats with no known end"
    place = f"; place: {field(invitation.place, 150)}" if invitation.place else ""
    return f"{status}; starts {invitation.start:%a %Y-%m-%d}{time}; {end}{place}"


def _some(values: Sequence[str], most: int = 6) -> str:
    shown = ", ".join(field(value, 150) for value in values[:most])
    return f"{shown} and {len(values) - most:,} more" if len(values) > most else shown
