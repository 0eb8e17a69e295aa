"""The header fields that Envoy uses.

They are read from the raw bytes. A MIME library stops at the first broken line, and decodes a
display name before the addresses are told apart; either would hide an address from privacy rules.
"""

import re
from collections.abc import Iterator
from itertools import chain

from envoy_daemon.core import charsets, text
from envoy_daemon.message import addresses, encoded_words, limits

# Where SimpleLogin, Proton Pass, addy.io and DuckDuckGo keep the From that they rewrite.
_TRUE_SENDER_FIELDS = (
    "x-simplelogin-original-from",
    "x-anonaddy-original-from-header",
    "x-anonaddy-original-sender",
    "duck-original-from",
)
_ICLOUD_SENDER = re.compile(r"(?i)(?:^|;)\s*s=([^;]*)")  # in "p=ALIAS; f=OWNER; s=SENDER"
_ADDRESS_FIELDS = (
    *("from", "to", "cc"),
    *_TRUE_SENDER_FIELDS,
    "x-simplelogin-envelope-from",
    "x-anonaddy-original-envelope-from",
    "duck-original-reply-to",
    "sender",
    "reply-to",
    "bcc",
    "delivered-to",
    "x-original-to",
    "envelope-to",
    "resent-from",
    "resent-sender",
    "resent-to",
    "resent-cc",
    "resent-bcc",
    "return-path",
)
_PRIORITY_FIELDS = ("importance", "priority", "x-priority")
_ORIGINAL_ID_FIELDS = ("x-microsoft-original-message-id", "x-google-original-message-id")
_FORGE_REASON_FIELDS = ("x-github-reason", "x-gitlab-notificationreason", "x-gitea-reason")
_SPAM_FIELDS = ("x-spam-flag", "x-spam-status", "x-spam")
_FIELD = re.compile(rb"\n([A-Za-z-]++)[ \t]*:(.*(?>\n[ \t].*)*+)")
HEADER_END = re.compile(rb"\n\r?\n")
_HIGH = re.compile(r"(high|highest|urgent|1|2)\b", re.IGNORECASE)
# Some servers mark an absence notice by its subject alone.
_AWAY = re.compile(
    r"(auto(matic)?[- ]?(reply|response)|out of (the )?office( auto-?reply)?|abwesenheitsnotiz"
    r"|automatische antwort|réponse automatique|respuesta automática|risposta automatica"
    r"|resposta automática|automatisch antwoord|automatiskt svar|autosvar|автоответ) ?:",
    re.IGNORECASE,
)
_FORWARD = re.compile(
    r"\W*(\[[^]]*\] *)?(fwd?|forward(ed)?|wg|tr|rv|enc|doorst|vb|vl|pd|i|ilt|转发|轉寄|転送|전달"
    r"|пересл\w*|πρθ)\.? ?[:\uff1a]",
    re.IGNORECASE,
)
_ID = re.compile(r"<([^<>]{1,900})>")
_BARE_ID = re.compile(r"(?:^|(?<=[\s,]))[^\s,<>()@]{1,600}@[^\s,<>()]{1,300}(?=[\s,]|$)")
_BRIDGE_ID = re.compile(r"@protonmail\.(internal|conversation)id>", re.IGNORECASE)
_ROBOT = re.compile(r"(mailer-daemon|postmaster|(do-?not|no)[-_.]?reply)\b")


class Headers:
    def __init__(self, data: bytes) -> None:
        data = b"\n" + data[: limits.HEADER_BYTES]
        end = HEADER_END.search(data)
        self._raw: dict[str, list[bytes]] = {}
        for name, value in _FIELD.findall(data, 0, end.start() if end else len(data)):
            self._raw.setdefault(name.decode().lower(), []).append(value)
        self.subject = self.decoded("subject")

    def all(self, *names: str) -> list[str]:
        return [_text(value) for name in names if name in self._raw for value in self._raw[name]]

    def first(self, name: str) -> str:
        return _text(self._raw[name][0][: limits.FIELD * 20]) if name in self._raw else ""

    def decoded(self, name: str) -> str:
        return encoded_words.line(self.first(name)) if name in self._raw else ""

    def list_id(self) -> str:
        """The id without its description and brackets (RFC 2919, 3)."""
        return self.decoded("list-id").rpartition("<")[2].partition(">")[0].strip().lower()

    def message_id(self) -> str:
        return next(iter(self._ids("message-id")), "")

    def references(self) -> tuple[str, ...]:
        """Some servers add an id of their own, or the mail's, which makes it no reply."""
        named = dict.fromkeys(self._ids("references", "in-reply-to"))
        own = self.message_id() if named else ""
        ids = tuple(key for key in named if key != own and not _BRIDGE_ID.search(key))
        return ids[:1] + ids[1:][1 - limits.REFERENCES :]

    def original_id(self) -> str:
        return next(iter(self._ids(*_ORIGINAL_ID_FIELDS)), "")

    def true_sender(self) -> str:
        values = self.all(*_TRUE_SENDER_FIELDS) + _ICLOUD_SENDER.findall(self.first("x-icloud-hme"))
        return next((found for value in values for found in addresses.mailboxes(value)), "")

    def recipients(self, name: str) -> tuple[str, ...]:
        if name not in self._raw:
            return ()
        return tuple(dict.fromkeys(chain.from_iterable(map(addresses.mailboxes, self.all(name)))))

    def mentioned(self) -> Iterator[str]:
        """Every address in a field that names people."""
        return chain.from_iterable(map(addresses.mentioned, self.all(*_ADDRESS_FIELDS)))

    def is_called_forward(self) -> bool:
        return bool(_FORWARD.match(self.subject))

    def _ids(self, *names: str) -> list[str]:
        """Clients write ids as encoded words, fold them in the middle, and drop their brackets."""
        ids: list[str] = []
        for value in self.all(*names):
            value = text.line(encoded_words.decode(value))
            found = _ID.findall(value) or _BARE_ID.findall(value)
            ids += (f"<{''.join(key.split())}>" for key in found if key.strip())
        return ids

    def automatic(self, sender: str) -> bool:
        """Whether a program sent it (RFC 3834, 2 and 5)."""
        return (
            self._from_program(sender)
            or self.first("precedence").lower() in ("bulk", "list", "junk")
            or not self._raw.keys().isdisjoint(("list-id", "list-unsubscribe"))
        )

    def generated(self, sender: str) -> bool:
        """Whether a program wrote it. A list passes on what people write, and calls it bulk."""
        return (
            self._from_program(sender)
            or (self.first("precedence").lower() in ("bulk", "junk") and not self.list_id())
            or "x-autorespond" in self._raw
            or bool(_AWAY.match(self.subject) and self.references())
        )

    def _from_program(self, sender: str) -> bool:
        submitted = self.first("auto-submitted").lower()
        return bool(
            (submitted and not re.match(r"no\b", submitted))
            or self.first("precedence").lower() == "auto_reply"
            or "x-autoreply" in self._raw
            or self.first("return-path").replace(" ", "") == "<>"
            or self.first("content-type").lower().startswith("multipart/report")
            or _ROBOT.match(sender)
        )

    def high_priority(self) -> bool:
        """RFC 2156 has "high" and "urgent". X-Priority counts from 1, the highest, to 5."""
        return any(map(_HIGH.match, self.all(*_PRIORITY_FIELDS)))

    def is_spam(self) -> bool:
        """Microsoft's spam confidence level means spam from 5 to 9."""
        marks = map(str.lower, self.all(*_SPAM_FIELDS))
        level = self.first("x-ms-exchange-organization-scl")
        return any(mark.startswith(("yes", "true")) for mark in marks) or "5" <= level <= "9"

    def forge_reason(self) -> str:
        """Only a plain word, so that it can hold no secret."""
        reasons = self.all(*_FORGE_REASON_FIELDS)
        return next((word for word in reasons if re.fullmatch("[A-Za-z_-]{1,40}", word)), "")


def _text(value: bytes) -> str:
    """With its encoded words still in it. The label of the mail's text is not that of a field."""
    return charsets.decode_field(value).replace("\r", "").replace("\n", "").strip()
