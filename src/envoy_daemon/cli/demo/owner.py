"""The demo mailbox's owner, at an ordinary IMAP client. Its calls block."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from email import message_from_bytes
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import make_msgid
from typing import Any

from imapclient import IMAPClient

from envoy_daemon.cli.demo.server import HOST, PASSWORD, USER
from envoy_daemon.core.values import INBOX, OWN_DOMAIN

ADDRESS = "you@home.example"


class Owner:
    def __init__(self, port: int) -> None:
        self._client = IMAPClient(HOST, port, ssl=False, timeout=10)
        self._client.login(USER, PASSWORD)

    def close(self) -> None:
        self._client.shutdown()

    def has_filed(self, history: list[Mapping[str, Any]]) -> None:
        for folder in {mail.get("folder", INBOX) for mail in history} - {INBOX}:
            self._client.create_folder(folder)
            self._client.subscribe_folder(folder)
        for offset, series in enumerate(history):
            for age, subject in enumerate(reversed(series["subjects"])):
                arrived = datetime.now(UTC) - timedelta(days=8 + offset + 21 * age)
                mail = _compose({**series, "subject": subject}, arrived).as_bytes()
                self._client.append(series.get("folder", INBOX), mail, ["\\Seen"], arrived)

    def receives(self, written: Mapping[str, Any]) -> str:
        """Returns the Message-ID."""
        arrived = datetime.now(UTC) - timedelta(days=written.get("days_ago", 0))
        mail = _compose(written, arrived)
        self._client.append(INBOX, mail.as_bytes(), msg_time=arrived)
        return str(mail["Message-ID"])

    def replies(self, asked: EmailMessage, words: str) -> None:
        """As a client would, it keeps a copy in Sent."""
        written = {"sender": ADDRESS, "subject": f"Re: {asked['Subject']}", "text": words}
        mail = _compose(written | {"answers": asked["Message-ID"]}, datetime.now(UTC))
        self._client.create_folder("Sent")
        self._client.append("Sent", mail.as_bytes(), ["\\Seen"])
        self._client.append(INBOX, mail.as_bytes())

    def finds(self, subject: str) -> EmailMessage | None:
        """Envoy's mail in INBOX with this subject."""
        self._client.select_folder(INBOX)
        found = self._client.search(["FROM", OWN_DOMAIN, "SUBJECT", subject])
        for parts in self._client.fetch(found, ["BODY[]"]).values():
            return message_from_bytes(parts[b"BODY[]"], policy=SMTP)
        return None

    def drags(self, message_id: str, source: str, target: str) -> None:
        self._client.select_folder(source)
        self._client.move(self._client.search(["HEADER", "Message-ID", message_id]), target)

    def reads(self, message_id: str) -> None:
        self._client.select_folder(INBOX)
        found = self._client.search(["HEADER", "Message-ID", message_id])
        self._client.add_flags(found, ["\\Seen"])

    def folders(self) -> list[tuple[str, int, int]]:
        """Each folder with its total and unread counts."""
        rows = []
        for *_, name in self._client.list_folders():
            counts = self._client.folder_status(name, ["MESSAGES", "UNSEEN"])
            rows.append((name, counts[b"MESSAGES"], counts[b"UNSEEN"]))
        return sorted(rows, key=lambda row: (row[0] != INBOX, row[0]))


def _compose(written: Mapping[str, Any], sent: datetime) -> EmailMessage:
    mail = EmailMessage(SMTP)
    mail["From"], mail["To"] = written["sender"], ADDRESS
    mail["Subject"], mail["Date"] = written["subject"], sent
    mail["Message-ID"] = make_msgid(domain="demo.example")
    if "answers" in written:
        mail["In-Reply-To"] = written["answers"]
    mail.set_content(written["text"])
    if calendar := written.get("calendar"):
        start = sent + timedelta(days=written["days_ahead"])
        mail.add_alternative(calendar.format(start=f"{start:%Y%m%d}"), subtype="calendar")
    return mail
