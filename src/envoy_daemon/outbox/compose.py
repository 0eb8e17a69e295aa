"""Write a mail from Envoy to the user."""

import re
import secrets

from envoy_daemon.core import text
from envoy_daemon.core.clock import local_time
from envoy_daemon.core.values import OWN_DOMAIN, PRIVATE_ID_START, Mail
from envoy_daemon.store.outbox import OwnMail

_QUOTED = re.compile(r'["“][^"“”\n]+["”]')


def reply_subject(subject: str) -> str:
    return subject if subject.lower().startswith("re:") else f"Re: {subject}"


def compose(
    occasion: str,
    subject: str,
    body: str,
    now: float,
    *,
    answering: Mail | None = None,
    html: str = "",
    suggesting: str = "",
    id_start: str = PRIVATE_ID_START,
) -> OwnMail:
    """Whoever knows its Message-ID can write an instruction, so that cannot be guessed.

    `suggesting` is a part of the body that holds nothing private, and whose words in quotation
    marks the owner may send as their own.
    """
    from email.message import EmailMessage
    from email.policy import SMTP

    from envoy_daemon.message.html import to_text

    message_id = f"{id_start}{secrets.token_hex(16)}@{OWN_DOMAIN}>"
    mail = EmailMessage(SMTP)
    mail["From"] = f"Envoy <envoy@{OWN_DOMAIN}>"
    # The email package would decode an encoded word, line breaks and all.
    mail["Subject"] = text.line(subject).replace("=?", "= ?")
    mail["Date"] = local_time(now)
    mail["Message-ID"] = message_id
    mail["Auto-Submitted"] = "auto-replied" if answering else "auto-generated"  # RFC 3834, 5
    head = ""
    if answering:
        # Written as they are, since folding would encode a long id and break the thread.
        thread = [
            message_id
            for message_id in (*answering.references[-20:], answering.stub.message_id)
            if _bare(message_id)
        ]
        if _bare(answering.sender):
            head += f"To: {answering.sender}\r\n"
        if _bare(answering.stub.message_id):
            head += f"In-Reply-To: {answering.stub.message_id}\r\n"
        if thread:
            head += "References: " + "\r\n ".join(thread) + "\r\n"
    mail.set_content(text.block(body), cte="quoted-printable")
    if html:
        mail.add_alternative(html, subtype="html", cte="quoted-printable")
    words = "\f".join(text.block(f"{subject}\n{part}") for part in (body, to_text(html)))
    for suggestion in _QUOTED.findall(text.block(suggesting)):
        words = words.replace(suggestion, f"\v{suggestion[1:-1]}\v")
    data = head.encode() + mail.as_bytes()
    return OwnMail(message_id, data, occasion=occasion, words=words, written=now)


def _bare(value: str) -> bool:
    return 0 < len(value) < 900 and all("!" <= character <= "~" for character in value)
