"""Turn the bytes of a mail, a note or a plan into text."""

from w3lib.encoding import html_to_unicode, to_unicode

# The library leans towards the charset that is usual in an address's country. With none, it takes
# the "£5" of Windows-1252 for a Polish "Ł5". It fetches nothing.
_WESTERN = "file://example.uk"


def decode(data: bytes, label: str = "") -> str:
    """As browsers do: by a byte order mark, the label, a <meta> tag, or else the bytes themselves.

    What cannot be read becomes U+FFFD.
    """
    return html_to_unicode(f"charset={label}", data, url=_WESTERN)[1]


def decode_whole(data: bytes, label: str = "") -> str:
    """For text that ends where it is meant to, so that a last "é" is not UTF-8 that was cut off."""
    return decode(data + b"\0\0", label).rstrip("\0")


def decode_field(data: bytes) -> str:
    """A header's value, which has no label. ISO-2022-JP is ASCII until it says otherwise."""
    return to_unicode(data, "iso-2022-jp") if data.isascii() else decode_whole(data)
