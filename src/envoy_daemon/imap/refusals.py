"""What a server's NO or BAD means, by its response code (RFC 5530) or else by its words."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from envoy_daemon.core import text
from envoy_daemon.core.errors import (
    AccountRefused,
    CommandRefused,
    EnvoyError,
    FolderMissing,
    Impossible,
    PasswordRefused,
    Throttled,
    TryLater,
    TurnedAway,
)
from envoy_daemon.core.values import Login
from envoy_daemon.imap.responses import Response

_PASSING_CODES = frozenset({"INUSE", "LIMIT", "SERVERBUG", "UNAVAILABLE"})
_LASTING_CODES = frozenset(
    {"AUTHENTICATIONFAILED", "AUTHORIZATIONFAILED", "CANNOT", "EXPIRED", "NONEXISTENT", "NOPERM"}
)
_QUOTA = re.compile(rb"over ?quota|quota exceeded|exceeds? .{0,20}quota|mailbox is full", re.I)
_THROTTLED = re.compile(
    rb"\[THROTTLED\]|is throttled|backoff time|rate limit|bandwidth limits"
    rb"|too many (simultaneous|concurrent|connections|requests|commands)"
    rb"|maximum number of connections|connection limit",
    re.I,
)
_PASSING = re.compile(
    rb"try again|temporar(y|ily) |server unavailable|system error|internal error|is locked"
    rb"|authenticated but not connected",
    re.I,
)
_TIMING = re.compile(rb" \([\d. +]+ secs\)")  # Dovecot's, which makes each refusal look new
_TELLING = 6  # so many bytes of a secret are too many to show


def words_of(response: Response, secrets: Collection[bytes]) -> str:
    """The server's text, fit to be shown. Some servers echo the command, or a piece of it."""
    said = _TIMING.sub(b"", response.text[:400])
    shown = bytearray(said)
    for secret in secrets:
        width = min(len(secret), _TELLING)
        for start in range(len(said) - width + 1):
            if said[start : start + width] in secret:
                shown[start : start + width] = b"*" * width
    return text.line(shown[:200].decode(errors="replace")).strip(" .") or "no reason given"


def _passes(status: Response) -> bool:
    code, _ = status.code
    if code in _LASTING_CODES:
        return False
    return code in _PASSING_CODES or bool(
        _PASSING.search(status.text) or _THROTTLED.search(status.text)
    )


def of_command(host: str, doing: str, status: Response, words: str) -> CommandRefused:
    code, _ = status.code
    cause = f"{host} refused to {doing} ({words})"
    if code == "TRYCREATE":
        return FolderMissing(f"{cause}; create the folder first.")
    if _THROTTLED.search(status.text):
        return Throttled(f"{cause}; it is limiting this account, so try again later.")
    if code == "OVERQUOTA" or _QUOTA.search(status.text):
        return TryLater(f"{cause}; the account is over its quota, so free some space.")
    if _passes(status):
        return TryLater(f"{cause}; try again later.")
    kind = Impossible if code == "CANNOT" else CommandRefused
    return kind(f"{cause}; see whether your mail client can do it.")


def of_login(host: str, login: Login, status: Response, words: str) -> EnvoyError:
    user = text.line(login.user)
    if _passes(status):
        return TurnedAway(
            f"{host} cannot take the login of {user} now ({words}); "
            "close some mail clients, or try again later."
        )
    if login.oauth:
        return AccountRefused(
            f"{host} refused the login of {user} by access token ({words}); "
            "run `envoyd login`, or check token_command."
        )
    return PasswordRefused(
        f"{host} refused the login of {user} ({words}); "
        "check the password, which for Gmail, iCloud and Yahoo must be an app password."
    )


@contextmanager
def passed_over(but: tuple[type[CommandRefused], ...] = (Throttled,)) -> Iterator[None]:
    """Go on after a refusal, since a plainer way of asking for the same comes next."""
    try:
        yield
    except but:
        raise
    except CommandRefused:
        pass
