"""Put a `Mail` together from its headers and its body."""

import codecs
import re

import structlog

from envoy_daemon.core.clock import moment_in
from envoy_daemon.core.values import Invitation, Mail, RawMail
from envoy_daemon.message import addresses, authentication, limits, parts
from envoy_daemon.message.body import Body
from envoy_daemon.message.headers import (
    ICLOUD_FIELD,
    OTHER_ADDRESS_FIELDS,
    TRUE_SENDER_FIELDS,
    Headers,
    one_line,
)

log = structlog.get_logger()


def assemble(raw: RawMail) -> Mail:
    data = raw.data[: limits.BYTES].removeprefix(codecs.BOM_UTF8)
    headers = Headers(data)
    body = _body(data)

    sender, sender_name = addresses.author(headers.first("from"))
    to, cc = (_recipients(headers, name) for name in ("to", "cc"))
    others = dict.fromkeys(
        address
        for name in ("from", "to", "cc", *OTHER_ADDRESS_FIELDS)
        for value in headers.all(name)
        for address in addresses.mentioned(value)
    )
    if true_sender := _true_sender(headers):
        others[true_sender] = None
    for address in (sender, *to, *cc):
        others.pop(address, None)
    left_out = [one_line(name) for name in raw.attachments[: limits.PARTS]]
    return Mail(
        raw.stub,
        sender=sender,
        sender_name=sender_name,
        to=to,
        cc=cc,
        bcc=_recipients(headers, "bcc"),
        others=tuple(others),
        subject=headers.decoded("subject"),
        date=headers.decoded("date"),
        list_id=headers.list_id(),
        references=headers.references(),
        automatic=headers.automatic(sender),
        text=body.text,
        plain_text=body.plain_text[: limits.TEXT] if body.plain_text != body.text else "",
        attachments=tuple(dict.fromkeys(filter(None, body.attachments + left_out))),
        complete=raw.complete and body.complete and len(raw.data) <= limits.BYTES,
        unsubscribe=headers.decoded("list-unsubscribe"),
        high_priority=headers.high_priority(),
        generated=headers.generated(sender),
        own_id=headers.message_id(),
        original_id=headers.original_id(),
        is_called_forward=headers.is_called_forward(),
        true_sender=true_sender,
        quoted=addresses.quoted_in(body.text),
        passed=authentication.has_passed(headers),
        via=authentication.passed_on_by(headers),
        reply_to=tuple(other for other in _recipients(headers, "reply-to") if other != sender),
        is_spam=headers.is_spam(),
        forge_reason=headers.forge_reason(),
        invitation=_invitation(body.calendar) if body.calendar else None,
        expires=moment_in(headers.first("expires")),
    )


def _invitation(calendar: str) -> Invitation | None:
    from envoy_daemon.message.invitation import invitation_in  # its library is slow to load

    return invitation_in(calendar)


def _true_sender(headers: Headers) -> str:
    values = [headers.first(name) for name in TRUE_SENDER_FIELDS]
    values += re.findall(r"(?i)(?:^|;)\s*s=([^;]*)", headers.first(ICLOUD_FIELD))
    return next((found for value in values if value for found in addresses.mailboxes(value)), "")


def _recipients(headers: Headers, name: str) -> tuple[str, ...]:
    found = (address for value in headers.all(name) for address in addresses.mailboxes(value))
    return tuple(dict.fromkeys(found))


def _body(data: bytes) -> Body:
    try:
        return Body(parts.tree(data))
    except Exception as error:
        log.warning("A mail's text could not be read", cause=type(error).__name__)
        return Body(parts.Part("text/plain", cut=True))
