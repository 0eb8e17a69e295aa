"""The little that the adapter itself must read of a mail's headers."""

import re

from envoy_daemon.core.clock import moment_in
from envoy_daemon.core.fingerprints import FIELD, FIELDS

MAX_HEADERS = 64 * 1024  # of a mail that is not fetched whole
MAX_IDENTITY = 16 * 1024

IDENTITY = f"BODY.PEEK[HEADER.FIELDS ({FIELDS})]<0.{MAX_IDENTITY}>"

_MESSAGE_ID = re.compile(rb"<[^<>]+>")


def message_id_in(headers: bytes) -> str:
    written = _first(headers, b"message-id")[:998]
    if bracketed := _MESSAGE_ID.search(written):
        written = bracketed[0]
    elif bare := written.strip(b"<> "):
        written = b"<%b>" % bare
    else:
        written = b""
    return written.decode(errors="replace")


def written_at(headers: bytes) -> float | None:
    """The Date header, which stands in for an arrival time that the server cannot tell."""
    return moment_in(_first(headers, b"date").decode("latin-1"))


def _first(headers: bytes, name: bytes) -> bytes:
    for field in FIELD.finditer(headers):
        if field[1].lower() == name:
            return b" ".join(field[2].split())
    return b""


def without_content_fields(headers: bytes) -> bytes:
    """Without the fields that describe the body, and without the blank line."""
    fields = (field[0].rstrip(b"\r\n") for field in FIELD.finditer(headers))
    return b"".join(
        field + b"\r\n" for field in fields if not field.lower().startswith(b"content-")
    )
