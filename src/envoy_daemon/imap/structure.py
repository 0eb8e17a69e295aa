"""A large mail without its attachments: which parts to fetch, and how to join them again."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from email.utils import decode_params, unquote

from envoy_daemon.core.fingerprints import FIELD, fields_in
from envoy_daemon.imap.responses import Value, members, number, pairs, string
from envoy_daemon.message import decode_parameter

MAX_HEADERS = 64 * 1024  # of a mail that is not fetched whole
MAX_DEPTH = 32
MAX_TEXTS = 8  # text parts that are fetched
MAX_NAMES = 100  # attachments that are named
_MAX_NAME = 1000
_FORWARDED_HEADERS = 16 * 1024
_LINE = 1000  # RFC 5322, 2.1.1

_WORD = re.compile(rb"[\w.+:-]{1,60}")
_PARAMETER = re.compile(rb'; *([\w*]+)="?([^";]*)')


class Unusable(Exception):
    """The BODYSTRUCTURE is malformed, or nested too deeply."""


@dataclass(slots=True)
class _Text:
    section: str
    size: int
    encoding: bytes
    content_type: bytes


@dataclass(slots=True)
class _Multipart:
    subtype: bytes
    parts: "list[_Part]"


@dataclass(slots=True)
class _Forwarded:
    section: str  # that of its headers
    body: "_Part"


_Part = _Text | _Multipart | _Forwarded


@dataclass(slots=True)
class Outline:
    """The readable parts of a mail, and the names of the others."""

    attachments: list[str] = field(default_factory=list)
    _texts: list[_Text] = field(default_factory=list)
    _forwarded: list[_Forwarded] = field(default_factory=list)
    _body: _Part | None = None
    _all_texts: bool = True

    @classmethod
    def of(cls, bodystructure: Value) -> "Outline":
        outline = cls()
        outline._body = outline._message(members(bodystructure), "", 0)
        if not outline.attachments and {part.size for part in outline._texts} == {0}:
            raise Unusable  # what Dovecot makes of a multipart with damaged boundaries
        return outline

    def sections(self, limit: int) -> dict[str, int]:
        """How many bytes to fetch of which section. Short texts leave their share to long ones."""
        wanted = {"HEADER": MAX_HEADERS}
        wanted |= {mail.section: _FORWARDED_HEADERS for mail in self._forwarded}
        left = limit
        for done, part in enumerate(sorted(self._texts, key=lambda part: part.size)):
            share = max(1, left // (len(self._texts) - done))
            # One figure for all that fit lets mails of the same shape share a FETCH.
            wanted[part.section] = limit + 1 if part.size <= share else share
            left -= min(part.size, share)
        return dict(sorted(wanted.items()))

    def join(self, head: bytes, fetched: Mapping[str, bytes], limit: int) -> tuple[bytes, bool]:
        """The mail made of the fetched sections, and whether all of its text is in it."""
        asked = self.sections(limit)
        contents = dict(fetched)
        complete = self._all_texts
        for part in self._texts:
            content = contents[part.section]
            if len(content) >= asked[part.section]:
                complete = False
                content = at_line_end(content)
                if part.encoding == b"base64":
                    letters = b"".join(content.split())
                    content = letters[: len(letters) // 4 * 4]
                contents[part.section] = content
        if isinstance(self._body, _Text) and _is_undeclared_mime(head):
            return head.rstrip(b"\r\n") + b"\r\n\r\n" + contents[self._body.section], complete
        body = _write(self._body, contents) if self._body else b"\r\n"
        return without_content_fields(head) + body, complete

    def _message(self, body: list[Value], prefix: str, depth: int) -> _Part | None:
        # The only part of a mail that is no multipart is number 1 (RFC 9051, 6.4.5.1).
        if body and isinstance(body[0], list):
            return self._multipart(body, prefix, depth)
        return self._part(body, prefix + "1", depth)

    def _multipart(self, body: list[Value], prefix: str, depth: int) -> _Part | None:
        parts = []
        subtype = b"mixed"
        for index, child in enumerate(body, 1):
            if not isinstance(child, list):
                subtype = _word(child) or subtype
                break
            if part := self._part(child, f"{prefix}{index}", depth + 1):
                parts.append(part)
        return _Multipart(subtype, parts) if parts else None

    def _part(self, body: list[Value], section: str, depth: int) -> _Part | None:
        if depth > MAX_DEPTH or not body:
            raise Unusable
        if isinstance(body[0], list):
            return self._multipart(body, section + ".", depth)
        kind, subtype = _word(body[0]), _word(body[1] if len(body) > 1 else None)
        if len(body) < 7 or kind == b"multipart":
            raise Unusable
        forwarded = (kind, subtype) == (b"message", b"rfc822") and len(body) > 8
        # Where the disposition stands depends on the type (RFC 9051, 7.5.2).
        place = 11 if forwarded else 9 if kind == b"text" else 8
        disposition, parameters = _disposition(body[place] if len(body) > place else None)
        name = _parameter(parameters, "filename") or _parameter(body[2], "name")
        attached = disposition == b"attachment"
        if kind == b"text" and subtype in (b"plain", b"html") and not attached:
            return self._text(body, section, subtype)
        if name and not subtype.endswith(b"-signature") and len(self.attachments) < MAX_NAMES:
            self.attachments.append(name)
        if (kind, subtype) in ((b"text", b"calendar"), (b"application", b"ics")):
            return self._text(body, section, b"calendar")
        if forwarded and (inner := self._message(members(body[8]), section + ".", depth + 1)):
            if len(self._forwarded) == MAX_TEXTS:
                return inner
            self._forwarded.append(_Forwarded(section + ".HEADER", inner))
            return self._forwarded[-1]
        return None

    def _text(self, body: list[Value], section: str, subtype: bytes) -> _Text | None:
        if len(self._texts) == MAX_TEXTS:
            self._all_texts = False
            return None
        given = pairs(body[2])
        content_type = b"text/" + subtype
        for name in (b"charset", b"format", b"delsp"):
            if value := _word(given.get(name.upper())):
                content_type += b'; %b="%b"' % (name, value)
        self._texts.append(_Text(section, number(body[6]), _word(body[5]) or b"8bit", content_type))
        return self._texts[-1]


def at_line_end(data: bytes) -> bytes:
    """Without its unfinished last line, unless that is most of some minified HTML."""
    end = data.rfind(b"\n", -_LINE)
    return data[: end + 1] if end >= 0 else data


def without_content_fields(headers: bytes) -> bytes:
    """Without the fields that describe the body, and without the blank line."""
    fields = (field[0].rstrip(b"\r\n") for field in FIELD.finditer(headers))
    return b"".join(
        field + b"\r\n" for field in fields if not field.lower().startswith(b"content-")
    )


def _is_undeclared_mime(head: bytes) -> bool:
    """Courier takes a mail without MIME-Version for plain text, whatever its Content-Type."""
    names = {name for name, _ in fields_in(head)}
    return b"content-type" in names and b"mime-version" not in names


def _word(value: Value) -> bytes:
    """In lower case; empty unless it is safe to write into a header."""
    return string(value).lower() if _WORD.fullmatch(string(value)) else b""


def _disposition(value: Value) -> tuple[bytes, Value]:
    if isinstance(value, bytes):  # pymap gives the header as it stands
        parameters = [
            member for pair in _PARAMETER.findall(value[: 2 * _MAX_NAME]) for member in pair
        ]
        return _word(value.partition(b";")[0]), parameters
    kind, given, *_ = *members(value), None, None
    return _word(kind), given


def _parameter(parameters: Value, wanted: str) -> str:
    """One parameter, whether it is plain, in RFC 2231's pieces or in RFC 2047's words."""
    pieces = [
        (name.decode("latin-1").lower(), string(value)[:_MAX_NAME].decode(errors="replace"))
        for name, value in pairs(parameters).items()
        if name.startswith(wanted.upper().encode())
    ]
    try:
        value = dict(decode_params([("", ""), *pieces])).get(wanted, "")
    except (TypeError, ValueError):  # pieces that are both numbered and not, or numbered wildly
        value = pieces[0][1]
    if isinstance(value, tuple):
        return decode_parameter((value[0], value[1], unquote(value[2])))[:_MAX_NAME]
    return decode_parameter(unquote(value)[:_MAX_NAME])


def _write(part: _Part, contents: Mapping[str, bytes]) -> bytes:
    """A part's content fields, a blank line and its body."""
    if isinstance(part, _Text):
        fields = b"Content-Type: %b\r\nContent-Transfer-Encoding: %b\r\n\r\n"
        return fields % (part.content_type, part.encoding) + contents[part.section]
    if isinstance(part, _Forwarded):
        head = without_content_fields(contents[part.section])
        return b"Content-Type: message/rfc822\r\n\r\n" + head + _write(part.body, contents)
    written = [_write(child, contents) for child in part.parts]
    # A digest of the parts cannot occur within them, so it is a safe boundary.
    boundary = hashlib.blake2b(b"".join(written), digest_size=16).hexdigest().encode()
    return b"".join(
        [b'Content-Type: multipart/%b; boundary="%b"\r\n' % (part.subtype, boundary)]
        + [b"\r\n--%b\r\n%b" % (boundary, child) for child in written]
        + [b"\r\n--%b--\r\n" % boundary]
    )
