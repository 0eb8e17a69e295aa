"""The server's bytes, cut into responses and parsed into values (RFC 9051, sections 7 and 9)."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TypeAlias

MAX_LINE = 16 * 2**20  # a response without its literals; SEARCH needs 8 MB for a million mails
MAX_LITERALS = 32 * 2**20  # the literals of one response

Value: TypeAlias = "bytes | list[Value] | None"
Items: TypeAlias = dict[bytes, Value]  # that FETCH gave of one mail, by `key_of` their names

_START = re.compile(rb"(\S*) *(?:(\d{1,10}) +)?([^\s({]*) ?")
_LITERAL = re.compile(rb"\{(\d{1,20})\}\r?\n")
_CODE = re.compile(rb"\[([^\] ]++) ?+([^\]]*+)\]")
_ESCAPE = re.compile(rb"\\(.)")
_TOKEN = re.compile(
    rb"""[()\n]
      | "(?>[^"\\\n]++|\\.)*+"?
      | (?i:BODY)\[[^\]\n]{0,200}\](?:<\d+>)?(?![^\s()"{])
      | [^\s()]+""",
    re.VERBOSE,
)
_STATUS = frozenset({"OK", "NO", "BAD", "BYE", "PREAUTH"})
_DETAIL = re.compile(rb"\.PEEK| \(.*\)|<[\d.]+>")
_SYNTAX = re.compile(rb'[()"]')
_FLAG_LIST = re.compile(
    rb"[( ]FLAGS \(([^\n]*?)\)(?: (?:UID |INTERNALDATE|RFC822|BODY|SAVEDATE|MODSEQ|X-)|\)\Z)",
    re.I,
)


class TooLong(Exception):
    """A response passes one of the limits."""


@dataclass(slots=True)
class Response:
    tag: bytes  # "*" if untagged, "+" if the server asks for more
    number: int  # as in "* 12 EXISTS", else 0
    kind: str  # in upper case: "OK", "FETCH", ...
    text: bytes  # what follows the kind, with "{size}" and a line end in place of each literal
    literals: list[bytes]

    @property
    def code(self) -> tuple[str, list[bytes]]:
        """The response code and its arguments, as in "OK [UIDNEXT 4]"."""
        found = _CODE.match(self.text) if self.kind in _STATUS else None
        return (found[1].decode("latin-1").upper(), found[2].split()) if found else ("", [])

    def values(self) -> list[Value]:
        return _parse(self.text, self.literals)


@dataclass(slots=True)
class CommandReply:
    """All that the server said to one command."""

    untagged: list[Response] = field(default_factory=list)
    status: Response | None = None  # None if the connection ended first

    @property
    def ok(self) -> bool:
        return self.status is not None and self.status.kind == "OK"

    def of_kind(self, kind: str) -> list[Response]:
        return [response for response in self.untagged if response.kind == kind]

    def codes(self, name: str) -> list[list[bytes]]:
        """The arguments of each response code of that name."""
        responses = [*self.untagged, self.status] if self.status else self.untagged
        codes = (response.code for response in responses)
        return [arguments for code, arguments in codes if code == name]

    def flags_by_uid(self) -> dict[int, frozenset[bytes] | None]:
        """Each fetched mail's flags, or None where they cannot be read."""
        found: dict[int, frozenset[bytes] | None] = {}
        for response in self.of_kind("FETCH"):
            items = items_with_flags(response.text, *response.literals)
            if uid := number(items.get(b"UID")):
                found[uid] = flags_of(items) if b"FLAGS" in items else found.get(uid)
        return found


class Framer:
    """Cuts a stream into responses, in linear time and without recursion."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._searched = 0  # so much of the buffer is known to hold no line end
        self._unfinished: Response | None = None  # it has announced a literal
        self._awaited: int | None = None  # the size of the literal that comes next
        self._lines: list[bytes] = []
        self._line_bytes = self._literal_bytes = 0

    def feed(self, data: bytes) -> Iterator[Response]:
        buffer = self._buffer
        buffer += data
        while True:
            response, size = self._unfinished, self._awaited
            if response and size is not None:
                if len(buffer) < size:
                    return
                response.literals.append(bytes(buffer[:size]))
                del buffer[:size]
                self._awaited = None
            end = buffer.find(b"\n", self._searched) + 1
            if self._line_bytes + (end or len(buffer)) > MAX_LINE:
                raise TooLong(f"a line of over {MAX_LINE:,} bytes")
            if not end:
                self._searched = len(buffer)
                return
            line = bytes(buffer[:end])
            del buffer[:end]
            self._searched = 0
            if response := self._continue(response, line) if response else self._begin(line):
                yield response

    def _begin(self, line: bytes) -> Response | None:
        whole = line.rstrip(b"\r\n")
        if not whole:
            return None
        start = _START.match(whole)
        assert start  # every part of the pattern is optional
        tag, count, written = start.groups()
        kind = written.decode("latin-1").upper()
        response = Response(tag, int(count or 0), kind, whole[start.end() :], [])
        # Text for people may end in "{5}" without announcing a literal.
        if tag == b"*" and kind not in _STATUS and self._expect_literal(line[start.end() :]):
            self._unfinished = response
            return None
        return response

    def _continue(self, response: Response, line: bytes) -> Response | None:
        if self._expect_literal(line):
            return None
        response.text = b"".join(self._lines) + line.rstrip(b"\r\n")
        self._unfinished, self._lines = None, []
        self._line_bytes = self._literal_bytes = 0
        return response

    def _expect_literal(self, line: bytes) -> bool:
        """If the line ends by announcing a literal, keep the line and wait for the literal."""
        brace = line.rfind(b"{")
        if brace < 0 or not (literal := _LITERAL.fullmatch(line, brace)):
            return False
        self._awaited = int(literal[1])
        self._lines.append(line)
        self._line_bytes += len(line)
        self._literal_bytes += self._awaited
        if self._literal_bytes > MAX_LITERALS:
            raise TooLong(f"a value of over {MAX_LITERALS:,} bytes")
        return True


def _parse(text: bytes, literals: Iterable[bytes]) -> list[Value]:
    """It never fails, so that one mail's odd data cannot fail the others."""
    unused = iter(literals)
    top: list[Value] = []
    current = top
    outer: list[list[Value]] = []
    # A line end stands for each literal, since no atom or unclosed quote can swallow that.
    for token in _TOKEN.findall(_LITERAL.sub(b"\n", text)):
        if token == b"(":
            outer.append(current)
            current = []
            outer[-1].append(current)
        elif token == b")":
            current = outer.pop() if outer else top
        elif token[0] == 0x22:  # a quote
            string = token[1:].removesuffix(b'"')
            current.append(_ESCAPE.sub(rb"\1", string) if b"\\" in string else string)
        elif token == b"\n":
            current.append(next(unused, None))
        else:
            current.append(None if token == b"NIL" else token)
    return top


def number(value: Value) -> int:
    """0 for what is no number."""
    return int(value) if isinstance(value, bytes) and value.isdigit() and len(value) <= 20 else 0


def string(value: Value) -> bytes:
    return value if isinstance(value, bytes) else b""


def members(value: Value) -> list[Value]:
    return value if isinstance(value, list) else []


def pairs(value: Value) -> dict[bytes, Value]:
    """A list of names and values, by the names in upper case."""
    items = iter(members(value))
    return {string(name).upper(): item for name, item in zip(items, items, strict=False)}


def items_in(text: bytes, *literals: bytes) -> Items:
    """Those of a response to FETCH (RFC 9051, 7.5.2) that are not NIL."""
    values = iter(members(next(iter(_parse(text, literals)), None)))
    items: Items = {
        key_of(name): value
        for name, value in zip(values, values, strict=False)
        if isinstance(name, bytes) and value is not None
    }
    if not isinstance(items.get(b"FLAGS", []), list):
        del items[b"FLAGS"]
    return items


def items_with_flags(text: bytes, *literals: bytes) -> Items:
    """A keyword with a bracket or a quote in it would swallow the items that follow."""
    if (found := _FLAG_LIST.search(text)) and _SYNTAX.search(found[1]):
        text = text[: found.start(1)] + _SYNTAX.sub(b" ", found[1]) + text[found.end(1) :]
    return items_in(text, *literals)


@lru_cache(maxsize=256)
def key_of(item: bytes) -> bytes:
    """One spelling for a request and its answer: BODY.PEEK[1]<0.9> and BODY[1]<0> are BODY[1]."""
    return _DETAIL.sub(b"", item.upper())


def flags_of(items: Items) -> frozenset[bytes]:
    """In lower case."""
    return frozenset(string(flag).lower() for flag in members(items.get(b"FLAGS")))
