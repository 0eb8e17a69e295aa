"""A mail's MIME tree, with the transfer encodings of its text undone."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count, islice
from typing import TYPE_CHECKING, Any

from fast_mail_parser import PyLazyMimePart, parse_email_tree

from envoy_daemon.core import charsets
from envoy_daemon.message import encoded_words, limits
from envoy_daemon.message.headers import HEADER_END

if TYPE_CHECKING:
    from email.message import Message

QUOTED_FIELDS = ("from", "date", "subject")  # shown for a forwarded mail
CALENDAR_TYPES = ("text/calendar", "application/ics")
_TEXT_TYPES = ("text/", "message/delivery-status", *CALENDAR_TYPES)
_LABEL = re.compile(r"""charset\s*=\s*["']?([\w.:-]{1,40})""", re.IGNORECASE | re.ASCII)
_FIRST_BOUNDARY = re.compile(rb'\s*--([^\s"]{1,70})\r?\nContent-')
_QUOTED_PRINTABLE = re.compile(rb"(?i):\s*quoted-printable")
_QUICK_BYTES = 200_000
_QUICK_EFFORT = 300_000_000
# The standard library's time goes with lines times depth, and with a header's length squared.
_LENIENT_LINES = 10_000
_LENIENT_FIELD = 4_000


@dataclass(slots=True)
class Part:
    kind: str
    charset: str = ""
    filename: str = ""
    attached: bool = False
    content: bytes = b""  # of text only
    fields: dict[str, str] = field(default_factory=dict)
    children: list["Part"] = field(default_factory=list)
    cut: bool = False  # a limit left something out


class _Misread(Exception):
    """The quick parser would lose text here."""


def tree(data: bytes) -> Part:
    """fast-mail-parser reads nearly all mail. The standard library is slower, but more lenient."""
    data = _with_lost_boundary(data)
    try:
        if _suits_quick_parser(data):
            return _quick(parse_email_tree(data, mode="lazy"), 0, count())
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException:  # a panic in Rust is no Exception
        pass
    return _lenient_tree(data)


def _suits_quick_parser(data: bytes) -> bool:
    # It searches the rest of a header again for each encoded word.
    if data.count(b"=?") * len(data) > _QUICK_EFFORT:
        return False
    # It builds every part before a limit can apply, and copies a forwarded mail at each level.
    if len(data) > _QUICK_BYTES and (
        data.count(b"\n--") > 10 * limits.PARTS or b"message/rfc822" in data.lower()
    ):
        return False
    # Its quoted-printable decoder drops the 8-bit bytes that a careless sender left bare.
    return data.isascii() or not _QUOTED_PRINTABLE.search(data)


def _with_lost_boundary(data: bytes) -> bytes:
    """Some gateways drop the Content-Type of a multipart mail, whose first line then tells it."""
    gap = HEADER_END.search(data)
    first = gap and _FIRST_BOUNDARY.match(data, gap.end())
    if gap and first and b"content-type" not in data[: gap.start()].lower():
        return b'Content-Type: multipart/mixed; boundary="%b"\r\n%b' % (first[1], data)
    return data


def _label_in(content_type: str) -> str:
    """US-ASCII is the default (RFC 2045, 5.2), and so says no more than no label does."""
    found = _LABEL.search(content_type)
    return found[1] if found and found[1].lower() != "us-ascii" else ""


def _quick(node: PyLazyMimePart, depth: int, seen: Iterator[int]) -> Part:
    fields = {name.lower(): values[0] for name, values in node.headers.items()}
    part = Part(
        node.content_type,
        _label_in(fields.get("content-type", "")),
        node.filename,
        (node.disposition or "").lower() == "attachment",
        fields=fields,
    )
    if part.kind.startswith("multipart/") and not node.children:
        raise _Misread
    if not part.filename and "name*" in fields.get("content-disposition", "").lower():
        raise _Misread  # it knows fewer labels of charsets
    if part.kind.startswith(_TEXT_TYPES):
        part.content = node.content or b""
    for child in node.children:
        if depth >= limits.DEPTH or next(seen) >= limits.PARTS:
            part.cut = True
            break
        part.children.append(_quick(child, depth + 1, seen))
    return part


def _lenient_tree(data: bytes) -> Part:
    from email import message_from_bytes
    from email.message import Message
    from email.policy import Compat32

    class Tolerant(Message):
        def get_boundary(self, failobj: Any = None) -> Any:
            with suppress(ValueError, TypeError):  # malformed RFC 2231 parameters
                return super().get_boundary(failobj)
            return failobj

    class Bounded(Compat32):
        def header_source_parse(self, sourcelines: list[str]) -> tuple[str, str]:
            name, value = super().header_source_parse(sourcelines)
            return name, value[:_LENIENT_FIELD]

        def header_fetch_parse(self, name: str, value: str) -> str:
            return charsets.decode_whole(value.encode(errors="surrogateescape"))

    end = min(
        _start_of(rb"\r\n?|\n", _LENIENT_LINES, data),
        _start_of(rb"(?i)\ncontent-type:\s*(?:multipart|message)/", limits.DEPTH, data),
        _start_of(rb"(?i)\ncontent-type:", limits.PARTS, data),
    )
    root = _lenient(message_from_bytes(data[:end], Tolerant, policy=Bounded()))
    root.cut = end < len(data)
    return root


def _start_of(pattern: bytes, skipped: int, data: bytes) -> int:
    found = next(islice(re.finditer(pattern, data), skipped, None), None)
    return found.start() if found else len(data)


def _lenient(node: "Message") -> Part:
    part = Part(
        node.get_content_type(),
        _label_in(node.get("content-type", "")),
        attached=node.get_content_disposition() == "attachment",
        fields={name: node.get(name, "") for name in (*QUOTED_FIELDS, "content-type")},
    )
    with suppress(ValueError, TypeError):  # malformed RFC 2231 parameters
        name = node.get_param("filename", "", "content-disposition") or node.get_param("name", "")
        part.filename = encoded_words.decode_parameter(name)
    if node.is_multipart():
        part.children = [_lenient(child) for child in node.get_payload()]  # type: ignore[arg-type]
        return part
    if part.kind.startswith("multipart/"):  # whose boundary never came
        part.kind = "text/plain"
    if part.kind.startswith(_TEXT_TYPES):
        if node.get("content-transfer-encoding", "").strip().lower() == "base64":
            del node["content-transfer-encoding"]
            part.content = encoded_words.from_base64(_payload(node))
        else:
            part.content = _payload(node)
    return part


def _payload(node: "Message") -> bytes:
    payload = node.get_payload(decode=True)
    return payload if isinstance(payload, bytes) else b""
