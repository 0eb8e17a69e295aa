"""Find the addresses in a header, however badly it is written (RFC 5322, 3.4 and 4.4)."""

import re

from envoy_daemon.core import text
from envoy_daemon.message import encoded_words, limits

_ATOM = r"""[^\s<>()\[\],;:@"\\]"""
_DOMAIN = r"(?:[^\s<>()\[\],;:@\"\\'?/=]++|\[[^\[\]\s]*+\])"
_ADDRESS = re.compile(rf"(?<!{_ATOM}){_ATOM}++@{_DOMAIN}")
_BRACKETED = re.compile(r"<([^<>@]*+@[^<>]*)")
# Quoted strings, comments and encoded words: what looks like an address in them is only a name.
_NAMES = re.compile(
    rf'"(?P<quoted>(?>[^"\\]|\\.)*+)"?(?P<at>@)?|\([^()]*\)|{encoded_words.WORD.pattern}(?!@)'
)
_QUOTING = re.compile(r'\\(.)|"')

# The line that a client puts above a forwarded mail or a quote, such as "From: Ann <ann@x>" or
# "On Monday, Ann <ann@x> wrote:".
_FROM = re.compile(r"[>*\s]*(from|von|de|da|van|från|fra|od|от|差出人|发件人)\s?[:\uff1a]", re.I)
_WROTE = re.compile(r"@[^\s<>]++\s?>[^\n<>]{0,40}:\s*$")
_QUOTED_CHARS = 32_000


def quoted_in(body: str) -> tuple[str, ...]:
    """Who wrote what this text forwards or quotes. A forward need not refer to its mail."""
    start = body[:_QUOTED_CHARS] if "@" in body else ""
    lines = (line[: limits.FIELD] for line in start.splitlines() if "@" in line)
    above_quotes = (line for line in lines if _FROM.match(line) or _WROTE.search(line))
    return tuple(dict.fromkeys(address for line in above_quotes for address in _scan(line)))


def mailboxes(value: str) -> list[str]:
    """The addresses that the header is from or to."""
    bare = _without_names(text.line(value))
    if "<" in bare:
        each = (mailbox for mailbox in bare.split(",") if "@" in mailbox)
        bare = " ".join(" ".join(_BRACKETED.findall(entry)) or entry for entry in each)
    return _scan(bare) or mentioned(value)


def mentioned(value: str) -> list[str]:
    """All that looks like an address, also in names: a list may put the author's there."""
    bare = _without_names(text.line(value))
    if bare == value and "=?" not in value:
        return _scan(value)
    return _scan(bare) + _scan(text.line(encoded_words.decode(value)))


def author(value: str) -> tuple[str, str]:
    """The address and name in a From header."""
    found = mailboxes(value)
    if found == [value]:
        return value, ""
    if not found:
        # Local mail has no domain: "root (Cron Daemon)".
        bare = _without_names(text.line(value)).rpartition("<")[2].strip("> ")
        found = [bare.lower() if re.fullmatch(f"{_ATOM}+", bare) else ""]
    value = value[: limits.FIELD * 20]
    comment = re.search(r"\(([^()]*)\)", value)
    if "<" in value:
        # A quoted name may hold brackets of its own.
        quoted = re.match(r'"(?>[^"\\]|\\.)*+"', value)
        name = value[: max(value.find("<", quoted.end() if quoted else 0), 0)]
    else:
        name = comment[1] if comment else "" if found[0] else value
    name = _QUOTING.sub(lambda found: found[1] or "", name)
    return found[0], encoded_words.line(name)


def _without_names(value: str) -> str:
    if '"' in value or "(" in value or "=?" in value:
        value = _NAMES.sub(_local_part, value)
    if " @" in value or "@ " in value:
        value = "@".join(side.strip() for side in value.split("@"))
    return value


def _local_part(name: re.Match[str]) -> str:
    """A quoted string before "@" is no name, and must not be able to pass for another address."""
    if not name["at"]:
        return ""
    return re.sub(r"""[\s<>()\[\],;:@"\\]""", "_", name["quoted"]) + "@"


def _scan(value: str) -> list[str]:
    return [address.strip("'.") for address in _ADDRESS.findall(value.lower())]
