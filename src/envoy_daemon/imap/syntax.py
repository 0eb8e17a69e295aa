"""Strings, dates and sets of UIDs as IMAP writes them (RFC 9051, section 9)."""

import re
from collections.abc import Iterable
from datetime import date
from typing import TypeAlias

from aioimaplib import quoted

MAX_UIDS = 5_000_000  # in one set from the server

# A str goes out as it is, so it never holds outside text unless `text` made it. Bytes go out as
# a literal.
Argument: TypeAlias = str | bytes

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MONTH_NUMBERS = {name.lower().encode(): index for index, name in enumerate(_MONTHS, 1)}
_MOMENT = re.compile(rb" ?(\d\d?)-(\w{3})-(\d{4}) (\d\d):(\d\d):(\d\d) ([+-])(\d\d)(\d\d)")
_EPOCH = date(1970, 1, 1).toordinal()
_PRINTABLE = re.compile(rb"[ -~]*")
_RANGE = re.compile(rb"(\d{1,10})(?::(\d{1,10}))?")


def text(value: bytes) -> Argument:
    """`value` in a form that the server cannot take for syntax."""
    return str(quoted(value.decode())) if _PRINTABLE.fullmatch(value) else value


def day(value: date) -> str:
    # strftime would name the month in the user's language.
    return f"{value.day}-{_MONTHS[value.month - 1]}-{value.year:04}"


def moment(internaldate: bytes) -> float:
    """Seconds since the epoch; 0 for a date that makes no sense."""
    found = _MOMENT.match(internaldate)
    if not found:
        return 0.0
    dd, month, year, hours, minutes, seconds, sign, zone_hours, zone_minutes = found.groups()
    try:
        days = date(int(year), _MONTH_NUMBERS[month.lower()], int(dd)).toordinal() - _EPOCH
    except (KeyError, ValueError):
        return 0.0
    zone = int(sign + zone_hours) * 3600 + int(sign + zone_minutes) * 60
    return days * 86400.0 + int(hours) * 3600 + int(minutes) * 60 + int(seconds) - zone


def uid_set(uids: Iterable[int]) -> str:
    """Exactly these UIDs, as in "1:3,7"."""
    runs: list[list[int]] = []
    for uid in sorted(set(uids)):
        if runs and runs[-1][1] == uid - 1:
            runs[-1][1] = uid
        else:
            runs.append([uid, uid])
    return ",".join(str(low) if low == high else f"{low}:{high}" for low, high in runs)


def uids_in(written: bytes) -> list[int]:
    """The UIDs of a set, in its order. Raises ValueError if it is malformed or too large."""
    uids: list[int] = []
    for part in written.split(b","):
        found = _RANGE.fullmatch(part)
        if not found:
            raise ValueError("a malformed set of UIDs")
        # 4:2 is the same as 2:4 (RFC 4315, section 4).
        low, high = sorted((int(found[1]), int(found[2] or found[1])))
        if len(uids) + high - low >= MAX_UIDS:
            raise ValueError(f"a set of over {MAX_UIDS:,} UIDs")
        uids.extend(range(low, high + 1))
    return uids
