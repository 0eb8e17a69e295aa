"""Put a `Mail` together from its headers and its body."""

import codecs

import structlog

from envoy_daemon.core.clock import moment_in
from envoy_daemon.core.values import Invitation, Mail, RawMail
from envoy_daemon.message import addresses, authentication, limits, parts
from envoy_daemon.message.body import Body
from envoy_daemon.message.encoded_words import one_line
from envoy_daemon.message.headers import Headers

log = structlog.get_logger()


def assemble(raw: RawMail) -> Mail:
    data = raw.data[: limits.BYTES].removeprefix(codecs.BOM_UTF8)
    headers = Headers(data)
    body = _body(data)

    sender, sender_name = addresses.author(headers.first("from"))
    to, cc = headers.recipients("to"), headers.recipients("cc")
    others = dict.fromkeys(headers.mentioned())
    if true_sender := headers.true_sender():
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
        bcc=headers.recipients("bcc"),
        others=tuple(others),
        subject=headers.subject,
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
        reply_to=tuple(other for other in headers.recipients("reply-to") if other != sender),
        is_spam=headers.is_spam(),
        forge_reason=headers.forge_reason(),
        invitation=_invitation(body.calendar) if body.calendar else None,
        expires=moment_in(expires) if (expires := headers.first("expires")) else None,
    )


def _invitation(calendar: str) -> Invitation | None:
    from envoy_daemon.message.invitation import invitation_in  # its library is slow to load

    return invitation_in(calendar)


def _body(data: bytes) -> Body:
    try:
        return Body(parts.tree(data))
    except Exception as error:
        log.warning("A mail's text could not be read", cause=type(error).__name__)
        return Body(parts.Part("text/plain", cut=True))
