"""Turn the bytes of a mail, a note or a plan into text."""

import re

from w3lib.encoding import html_to_unicode, to_unicode

# The library leans towards the charset that is usual in an address's country. With none, it takes
# the "£5" of Windows-1252 for a Polish "Ł5". It fetches nothing.
_WESTERN = "file://example.uk"
# Only a whole run of ISO-2022-JP, since one that is cut off would swallow the addresses after it.
_JAPANESE = re.compile(r"(?>\x1b(?:\$[@B]|\(I)[!-~]*+)++\x1b\([BJ]")


def decode(data: bytes, label: str = "") -> str:
    """As browsers do: by a byte order mark, the label, a <meta> tag, or else the bytes themselves.

    What cannot be read becomes U+FFFD.
    """
    return html_to_unicode(f"charset={label}", data, url=_WESTERN)[1]


def decode_whole(data: bytes, label: str = "") -> str:
    """For text that ends where it is meant to, so that a last "é" is not UTF-8 that was cut off."""
    return decode(data + b"\0\0", label).rstrip("\0")


def decode_field(data: bytes) -> str:
    """A header's value, which has no label."""
    if not data.isascii():
        return decode_whole(data)
    return _JAPANESE.sub(lambda run: to_unicode(run[0].encode(), "iso-2022-jp"), data.decode())
