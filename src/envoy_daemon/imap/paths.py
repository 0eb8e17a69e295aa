"""A folder's path as servers write it in LIST, NAMESPACE and STATUS, and what it reads as.

Servers leave out quotes and escapes that the grammar asks for, so a path is cut from its line
by what stands around it.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from envoy_daemon.imap.responses import Response, Value, members, string

_BEFORE_PATH = re.compile(rb'\([^)]*+\)\s*+("(?:\\?.)?"|\S++) ++(?=.)', re.DOTALL)
_EXTENDED = re.compile(rb' \((?:\)|"[\w.-]++" |CHILDINFO |OLDNAME )', re.I)  # RFC 5258
_QUOTED = re.compile(rb'("(?>[^"\\]++|\\.)*+")(?:\s*+| ++\(.*)')
_ESCAPE = re.compile(rb'\\(["\\])')
_SHIFTED = re.compile(r"&[A-Za-z0-9+,]*+-")
# Printable ASCII stands for itself (RFC 3501, 5.1.3), but Yandex shifts an "&" with its neighbours.
_NEVER_SHIFTED = re.compile("[ -%'-~\ud800-\udfff]")
_UNSELECTABLE = frozenset({"\\noselect", "\\nonexistent"})


@dataclass(frozen=True, slots=True)
class Entry:
    """A line of LIST."""

    path: bytes
    separator: bytes = b"/"  # empty where folders do not nest
    flags: frozenset[str] = frozenset()  # in lower case

    @property
    def selectable(self) -> bool:
        return not self.flags & _UNSELECTABLE


@dataclass(frozen=True, slots=True)
class Namespaces:
    """The prefixes of RFC 2342. New folders go below the first personal one."""

    personal: tuple[bytes, ...] = (b"",)
    shared: tuple[bytes, ...] = ()


def namespaces_in(responses: Iterable[Response]) -> Namespaces:
    for response in responses:
        personal, *others = [
            tuple(string(members(member)[0]) for member in members(kind) if members(member))
            for kind in response.values() or [None]
        ]
        return Namespaces(personal or (b"",), sum(others, ()))
    return Namespaces()


def namespaces_shown_by(entries: Sequence[Entry]) -> Namespaces:
    """If every folder of the user's lies below INBOX, that is the prefix."""
    shared = {b"shared", b"#shared", b"#public", b"other users", b"shared folders", b"user"}
    tops = {
        entry.path.partition(entry.separator)[0] + entry.separator: entry.separator
        for entry in entries
        if entry.separator and entry.path != b"INBOX"
    }
    # These are the usual names, but a folder that can hold mail may be the user's own.
    own = {entry.path + entry.separator for entry in entries if entry.selectable}
    others = tuple(
        top
        for top, end in tops.items()
        if top.removesuffix(end).lower() in shared and top not in own
    )
    match [top for top in tops if top not in others]:
        case [top] if top == b"INBOX" + tops[top]:
            return Namespaces((top,), others)
    return Namespaces(shared=others)


def entries_in(responses: Iterable[Response]) -> list[Entry]:
    entries = []
    for response in responses:
        if found := listed(response):
            separator, path = found
            flags = (string(flag).decode("latin-1") for flag in members(response.values()[0]))
            entries.append(Entry(path, separator, frozenset(map(str.lower, flags))))
    return entries


def listed(response: Response) -> tuple[bytes, bytes] | None:
    """The separator and the path in a line of LIST."""
    if response.literals:
        match response.values():
            case [list(), separator, path, *_]:
                return string(separator), _proper(string(path))
    elif found := _BEFORE_PATH.match(response.text):
        written = response.text[found.end() :]
        if quoted := _QUOTED.fullmatch(written):
            written = quoted[1]
        elif extended := _EXTENDED.search(written):
            written = written[: extended.start()]
        return b"" if found[1].upper() == b"NIL" else _unquoted(found[1]), _path(written)
    return None


def counted(response: Response) -> tuple[bytes, Value]:
    """The path and the list of counts in a line of STATUS."""
    if response.literals:
        return _proper(response.literals[0]), response.values()[-1]
    written, _, counts = response.text.rpartition(b"(")
    return _path(written), list(counts.partition(b")")[0].split())


def _path(written: bytes) -> bytes:
    # Exchange pads lines with spaces. A tab at the end belongs to the name.
    return _proper(_unquoted(written.strip(b" ")))


def _unquoted(written: bytes) -> bytes:
    if len(written) > 1 and written[0] == written[-1] == ord('"'):
        return _ESCAPE.sub(rb"\1", written[1:-1])
    return written


def _proper(path: bytes) -> bytes:
    return b"INBOX" if path.upper() == b"INBOX" else path


def encode(name: str) -> bytes:
    """Modified UTF-7 (RFC 3501, 5.1.3)."""
    if name.isascii() and name.isprintable() and "&" not in name:
        return name.encode()
    from imapclient import imap_utf7  # slow to import, and most names do without

    # A lone surrogate has no encoding.
    return bytes(imap_utf7.encode(name.encode(errors="replace").decode()))


def decode(path: bytes) -> str:
    """Careless clients write UTF-8 or Latin-1, or a bare "&" beside modified UTF-7."""
    try:
        name = path.decode()
    except UnicodeDecodeError:
        name = path.decode("cp1252", errors="replace")
    return _SHIFTED.sub(_unshifted, name)


def _unshifted(run: re.Match[str]) -> str:
    from imapclient import imap_utf7

    with suppress(UnicodeError):
        if not _NEVER_SHIFTED.search(letters := str(imap_utf7.decode(run[0].encode()))):
            return letters
    return run[0]
