"""Turn a mail's bytes into a `Mail`. The bytes are hostile, and often cut off.

Each function here imports what it needs, so that a run that finds no mail loads no parser.
"""

from envoy_daemon.core.values import Mail, RawMail, Stub
from envoy_daemon.message.encoded_words import decode_header, decode_parameter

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
