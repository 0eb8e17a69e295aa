"""Logins from ~/.netrc, read as curl reads them.

The standard library's reader keeps one login per host, refuses a byte order mark, and quotes
passwords in its errors. The file is shared with other programs, so only the entry in use can be
at fault.
"""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from envoy_daemon.config.files import MAX_BYTES
from envoy_daemon.core.errors import ConfigError

_KEY = r"(?:machine|login|user|password|account|port|protocol)(?!\S)"
_DEFAULT = r"default(?!\S)"
# What is left unfinished must not swallow the entry on the next line.
_TOKEN = re.compile(
    rf"""
      (?P<first> ^[^\S\n]*+ )?
      (?: (?P<disabled> \#+ [^\S\n]* machine\b ) .* | \#.*
        | macdef\b .* (?: \n [^\S\n]*+ (?!machine\s|{_DEFAULT}) .+ )*
        | (?P<default>{_DEFAULT}) (?(first) | (?=\s+(?:{_KEY}|\#)) )
        | (?P<key>{_KEY}) (?: [^\S\n]++ | \s++ (?!{_KEY}|{_DEFAULT}) )
          (?: "(?P<quoted>(?:[^"\\\n]|\\.)*)"(?!\S)
            | (?P<misquoted>'[^'\s]*+[^\S\n][^'\n]*+')(?!\S)
            | (?P<bare>\S+) )
        | (?P<stray>\S+) )
    """,
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_NOT_UTF_8 = re.compile("[\0\udc80-\udcff]")
_EXPECTED = (
    "expected `machine HOST login USER password SECRET`; "
    "put a password that has spaces in double quotes"
)


@dataclass
class NetrcEntry:
    host: str | None  # None for `default`, "" for lines that belong to no host
    user: str = ""
    password: str = field(default="", repr=False)
    fault: str = ""


def location() -> Path:
    return Path(os.path.expanduser("~/.netrc"))


def user_at(host: str) -> str | None:
    entry = find(host)
    return entry.user if entry else None


def find(host: str, user: str | None = None) -> NetrcEntry | None:
    """The first entry for this host, and for this user if one is given."""
    if not os.path.lexists(location()):
        return None
    entries = [
        entry
        for entry in _entries(_read(location()))
        if not (user and entry.user) or entry.user.casefold() == user.casefold()
    ]
    matches = (
        entry for wanted in (host.lower(), None) for entry in entries if entry.host == wanted
    )
    found = next(matches, None)
    if found and found.fault:
        raise ConfigError(f"{location()}, {found.fault}.")
    return found


def _read(path: Path) -> str:
    """Bytes that are not UTF-8 are kept, since they may lie in another program's entry."""
    try:
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            content = file.read(MAX_BYTES)
    except OSError as error:
        raise ConfigError(
            f"Cannot read {path} ({error.strerror}); check the path and its permissions."
        ) from None
    if "\0".join("password") in content:
        raise ConfigError(f"{path} is UTF-16 text; save it again as UTF-8.")
    return content


def _entries(content: str) -> list[NetrcEntry]:
    entries = [NetrcEntry("")]
    line, counted = 1, 0
    for token in _TOKEN.finditer(content):
        line += content.count("\n", counted, token.start())
        counted = token.start()
        entry, key = entries[-1], (token["key"] or "").lower()
        value = token["bare"] or re.sub(r"\\(.)", r"\1", token["quoted"] or "")
        unknown_line = token["first"] is not None and (token["stray"] or token["disabled"])
        if token["default"]:
            entries.append(NetrcEntry(None))
        elif key == "machine":
            entries.append(NetrcEntry(value.lower()))
        elif unknown_line and entry.user and entry.password:
            entries.append(NetrcEntry(""))  # its `machine` may be misspelt or commented out
        elif token["stray"] or token["misquoted"]:
            entry.fault = entry.fault or f"line {line}: {_EXPECTED}"
        elif key in ("login", "user", "password"):
            if _NOT_UTF_8.search(value):
                entry.fault = f"line {line}: the {key} is not UTF-8 text; save it again as UTF-8"
            if key == "password":
                entry.password = value
            else:
                entry.user = value
    return entries
