"""The items in the responses to a FETCH (RFC 9051, 7.5.2)."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TypeAlias

from envoy_daemon.imap.protocol import CommandReply
from envoy_daemon.imap.responses import Response, Value, members, number, pairs, string

Items: TypeAlias = dict[bytes, Value]  # of one mail, by `key_of` their names

_DETAIL = re.compile(rb"\.PEEK| \(.*\)|<[\d.]+>")
_DISPENSABLE = frozenset({b"FLAGS", b"INTERNALDATE", b"RFC822.SIZE", b"SAVEDATE"})
_SYNTAX = re.compile(rb'[()"]')
_FLAG_LIST = re.compile(
    rb"(?<=[( ]FLAGS \()[^\n]*?(?=\) (?:UID |INTERNALDATE|RFC822|BODY|SAVEDATE|MODSEQ|X-)|\)\)\Z)",
    re.I,
)


@lru_cache(maxsize=256)
def key_of(item: bytes) -> bytes:
    """One spelling for a request and its answer: BODY.PEEK[1]<0.9> and BODY[1]<0> are BODY[1]."""
    return _DETAIL.sub(b"", item)


def delivered_in(
    reply: CommandReply, uids: Sequence[int], keys: Sequence[bytes]
) -> dict[int, Items]:
    """By UID, for the mails that have all the keys.

    If a part of the mail is among the keys, then flags, dates and the size may be missing.
    """
    # News of other mails' flags comes unasked, and one mail's items may come in several responses.
    found: dict[int, Items] = {uid: {} for uid in uids}
    for response in reply.of_kind("FETCH"):
        items = _items_in(response, flags=b"FLAGS" in keys)
        if (known := found.get(number(items.get(b"UID")))) is not None:
            known.update(items)
    wanted = set(keys) - _DISPENSABLE or set(keys)
    return {uid: items for uid, items in found.items() if wanted <= items.keys()}


def flags_by_uid(reply: CommandReply) -> dict[int, set[bytes] | None]:
    """Each mail's flags, or None where they cannot be read."""
    found: dict[int, set[bytes] | None] = {}
    for response in reply.of_kind("FETCH"):
        items = _items_in(response, flags=True)
        if uid := number(items.get(b"UID")):
            found[uid] = flags_of(items) if b"FLAGS" in items else found.get(uid)
    return found


def flags_of(items: Items) -> set[bytes]:
    """In lower case."""
    return {string(flag).lower() for flag in members(items.get(b"FLAGS"))}


def _items_in(response: Response, *, flags: bool) -> Items:
    """Items that are NIL are left out. `flags` says that the response should hold FLAGS."""
    # A keyword with a bracket or a quote in it would swallow the items that follow.
    if flags and (found := _FLAG_LIST.search(response.text)) and _SYNTAX.search(found[0]):
        text, (start, end) = response.text, found.span()
        response = replace(response, text=text[:start] + _SYNTAX.sub(b" ", found[0]) + text[end:])
    return {
        key_of(name): value
        for name, value in pairs(next(iter(response.values()), None)).items()
        if value is not None and (name != b"FLAGS" or isinstance(value, list))
    }
