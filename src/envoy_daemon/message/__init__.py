"""Turn a mail's bytes into a `Mail`. The bytes are hostile, and often cut off.

Each function imports what it needs, so that a run that finds no mail loads no parser.
"""

from envoy_daemon.core import charsets
from envoy_daemon.core.values import Mail, RawMail, Stub

__all__ = ["decode_header", "decode_parameter", "parse", "sender_and_subject"]


def parse(raw: RawMail) -> Mail:
    """Decode whatever can be read. Never raises."""
    from envoy_daemon.message.assemble import assemble

    return assemble(raw)


def sender_and_subject(stub: Stub) -> tuple[str, str]:
    """What `parse` gives as these, before the mail is fetched."""
    from envoy_daemon.message import addresses
    from envoy_daemon.message.headers import Headers

    headers = Headers(stub.headers)
    return addresses.author(headers.first("from"))[0], headers.subject


def decode_header(value: bytes) -> str:
    """A field's value as text (RFC 2047). Never raises."""
    from envoy_daemon.message import encoded_words

    return encoded_words.decode(charsets.decode_field(value))


def decode_parameter(value: str | tuple[str | None, str | None, str]) -> str:
    """A parameter as text, from the form that `email` gives it in (RFC 2231). Never raises."""
    from envoy_daemon.message import encoded_words

    return encoded_words.decode_parameter(value)
