"""The cases and the owner's filed mail, as `cases.toml` and `mailbox.toml` describe them."""

import hashlib
import tomllib
from dataclasses import dataclass
from datetime import date
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, parseaddr
from pathlib import Path

from envoy_daemon.core.clock import start_of
from envoy_daemon.core.domains import organisation

OWNER = "robin@vale.example"
OWNER_WITH_NAME = f"Robin Vale <{OWNER}>"
HOUR, DAY = 3600, 86_400
ARRIVAL = start_of(date(2026, 3, 10)) + 9 * HOUR
PARTS = {"open": slice(0, None, 2), "aside": slice(1, None, 2), "all": slice(None)}


def _read(name):
    return tomllib.loads(Path(__file__).with_name(name).read_text("utf-8"))


SENDERS = _read("mailbox.toml")
FOLDERS = {sender["folder"] for sender in SENDERS.values()}


@dataclass(frozen=True)
class Mail:
    fields: dict  # as in the file, labels included
    arrived: float
    answers: "Mail | None" = None

    @property
    def id(self):
        """It gives no label away."""
        words = "\n".join(self.fields[key] for key in ("from", "subject", "text"))
        return hashlib.sha256(words.encode()).hexdigest()[:10]

    @property
    def sender(self):
        return SENDERS.get(self.fields["from"], self.fields)["from"]

    @property
    def domain(self):
        return organisation(parseaddr(self.sender)[1])

    @property
    def message_id(self):
        return f"<{self.id}@{self.domain}>"

    def as_bytes(self):
        fields, mail = self.fields, EmailMessage(SMTP)
        verdict = "fail" if fields.get("fails") else "pass"
        headers = {
            "Authentication-Results": f"mx.vale.example; dmarc={verdict} header.from={self.domain}",
            "From": self.sender,
            "To": fields.get("to", OWNER_WITH_NAME),
            "Cc": fields.get("cc"),
            "Subject": fields["subject"],
            "Date": formatdate(self.arrived),
            "Message-ID": self.message_id,
            "References": self.answers and self.answers.message_id,
            **SENDERS.get(fields["from"], {}).get("headers", {}),
            **fields.get("headers", {}),
        }
        for name, value in headers.items():
            if value:
                mail[name] = value
        mail.set_content(fields["text"])
        return mail.as_bytes()


@dataclass(frozen=True)
class Case:
    topic: str
    mail: Mail
    earlier: tuple[Mail, ...]

    @property
    def domains(self):
        return {mail.domain for mail in (self.mail, *self.earlier)}


def load(part):
    topics = _read("cases.toml").items()
    return [_case(topic, fields) for topic, cases in topics for fields in cases[PARTS[part]]]


def _case(topic, fields):
    earlier = tuple(
        Mail({"from": fields["from"]} | written, ARRIVAL - DAY + place * 60)
        for place, written in enumerate(fields.get("earlier", ()))
    )
    return Case(topic, Mail(fields, ARRIVAL, earlier[0] if fields.get("reply") else None), earlier)


def filed_mail():
    """Each with its folder."""
    for offset, (key, sender) in enumerate(SENDERS.items()):
        for age, subject in enumerate(reversed(sender["subjects"])):
            fields = {"from": key, "subject": subject, "text": sender["text"]}
            yield sender["folder"], Mail(fields, ARRIVAL - (8 + offset + 30 * age) * DAY)
        if sender.get("written_to"):
            fields = {
                "from": OWNER_WITH_NAME,
                "to": sender["from"],
                "subject": "Hello",
                "text": key,
            }
            yield "Sent", Mail(fields, ARRIVAL - (100 + offset) * DAY)
