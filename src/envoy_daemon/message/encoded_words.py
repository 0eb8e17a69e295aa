"""Text spelt in ASCII: encoded words (RFC 2047), parameters (RFC 2231) and base64."""

import binascii
import re
from collections.abc import Iterator
from itertools import groupby

from envoy_daemon.core import charsets, text
from envoy_daemon.message import limits

WORD = re.compile(r"=\?([^?\s]{1,60})\?([bBqQ])\?([^?]*)\?=")
_RUN = re.compile(rf"{WORD.pattern}(?:\s*{WORD.pattern})*")
# Each word of ISO-2022-JP ends in ASCII (RFC 1468), and two switches in a row are an error.
_SWITCH_BACK = re.compile(rb"\x1b\([BJ](?=\x1b)")


def decode(value: str) -> str:
    return _RUN.sub(_decode_run, value) if "=?" in value else value


def decode_header(value: bytes) -> str:
    return decode(charsets.decode_field(value))


def line(value: str) -> str:
    """A subject or a name, decoded and fit to be shown."""
    return one_line(decode(value[: limits.FIELD * 20]))


def one_line(value: str) -> str:
    return " ".join(text.line(value[: limits.FIELD * 2]).split())[: limits.FIELD]


def decode_parameter(value: str | tuple[str | None, str | None, str]) -> str:
    """From what `email` gives for a parameter: its text, or its charset, language and bytes."""
    if isinstance(value, tuple):
        value = charsets.decode_whole(value[2].encode("raw-unicode-escape"), value[0] or "")
    return decode(value)


def from_base64(data: bytes) -> bytes:
    """It may be cut off, padded midway, or followed by a list's footer."""
    encoded = re.split(rb"\n(?:--|__)", data, maxsplit=1)[0]
    runs = re.sub(rb"[^A-Za-z0-9+/=]", b"", encoded).split(b"=")
    return b"".join(
        binascii.a2b_base64((run[:-1] if len(run) % 4 == 1 else run) + b"==") for run in runs if run
    )


def _decode_run(run: re.Match[str]) -> str:
    # Senders split a character over two words, so neighbours are joined before they are decoded.
    return "".join(
        charsets.decode_whole(_SWITCH_BACK.sub(b"", b"".join(data for _, data in pieces)), label)
        for label, pieces in groupby(_pieces(run[0]), key=lambda piece: piece[0])
    )


def _pieces(run: str) -> Iterator[tuple[str, bytes]]:
    for label, encoding, word in WORD.findall(run):
        label = label.partition("*")[0].lower()  # RFC 2231, 5: a language may follow
        if encoding in "bB":
            yield label, from_base64(word.encode(errors="replace"))
            continue
        # Letters that the sender left bare were decoded along with the header.
        for piece in re.findall(r"[\0-\x7f]+|[^\0-\x7f]+", word):
            data = binascii.a2b_qp(piece.encode(errors="replace"), header=True)
            yield label if piece.isascii() else "utf-8", data
