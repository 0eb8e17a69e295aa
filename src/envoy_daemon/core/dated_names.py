"""Folder names that hold a year, a quarter or a month, such as Receipts/2025 or "Bills 2025-03"."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from itertools import islice, product

from envoy_daemon.core.clock import local_day, moment_in, start_of
from envoy_daemon.core.values import Mail

_YEARS = range(1990, 2100)
_TOKEN = re.compile(r"(?:19|20)\d\d(?=[01]\d(?!\d))|[Qq][1-4](?!\d)|\d+|[^\W\d_]+|.", re.DOTALL)
_LANGUAGES = (
    "january february march april may june july august september october november december",
    "jan feb mar apr may jun jul aug sep oct nov dec",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
    "januari februari maart april mei juni juli augustus september oktober november december",
    "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
)
_UNITS = ("年", "月", "년", "월")
_MOST_READINGS = 64

Spelling = tuple[str, ...]  # how each of the twelve months is written
_SPELLINGS: tuple[Spelling, ...] = (
    tuple(f"{month:02}" for month in range(1, 13)),
    tuple(f"{month}" for month in range(1, 13)),
    *(tuple(f"{q}{month // 3 + 1}" for month in range(12)) for q in "Qq"),
    *(
        tuple(case(language).split())
        for language in _LANGUAGES
        for case in (str.title, str.lower, str.upper)
    ),
)


@dataclass(frozen=True, slots=True)
class Pattern:
    """A name with its date taken out."""

    parts: tuple[str | Spelling | None, ...]  # None stands for the year

    def name_for(self, day: date) -> str:
        parts = (str(day.year) if part is None else part for part in self.parts)
        return "".join(part if isinstance(part, str) else part[day.month - 1] for part in parts)


@dataclass(frozen=True, slots=True)
class DatedName:
    pattern: Pattern
    start: float  # of the time that the name stands for
    end: float
    is_plain: bool  # the date has levels to itself, unlike in "Wedding 2025"


@lru_cache(maxsize=4096)
def readings(name: str) -> tuple[DatedName, ...]:
    """The ways to read the date in a name, the most usual first. "May" may be an abbreviation."""
    levels = [_TOKEN.findall(level) for level in name.split("/")]
    years = {int(token) for level in levels for token in level if _is_year(token)}
    if len(years) != 1:
        return ()
    (year,) = years
    choices: list[list[str | Spelling | None]] = []
    months, is_plain = set(range(12)), True
    for level in levels:
        words = [token for token in level if token.isalnum() and token not in _UNITS]
        only_date = all(_is_year(word) or any(_spellings(word)) for word in words)
        has_year = any(map(_is_year, words))
        is_plain &= only_date or not has_year
        for token in level:
            # The 3 in "Team 3/2025" is no month.
            if (only_date or has_year) and (spellings := list(_spellings(token))):
                months &= {n for spelling in spellings for n in range(12) if spelling[n] == token}
                choices.append([*spellings])
            else:
                choices.append([None if _is_year(token) else token])
        choices.append(["/"])
    if not months:
        return ()
    start = start_of(date(year, min(months) + 1, 1))
    end = start_of(date(year + (max(months) + 1) // 12, (max(months) + 1) % 12 + 1, 1))
    found = islice(product(*choices[:-1]), _MOST_READINGS)
    return tuple(DatedName(Pattern(parts), start, end, is_plain) for parts in found)


def day_of(*moments: float) -> date | None:
    """The local day of the earliest of these times that a mail can really have."""
    first, last = (start_of(date(year, 1, 1)) for year in (_YEARS.start, _YEARS.stop))
    return min((local_day(moment) for moment in moments if first <= moment < last), default=None)


def own_day(mail: Mail) -> date | None:
    """The earlier of a mail's arrival and its Date header, since an import resets the arrival."""
    return day_of(mail.stub.arrived, moment_in(mail.date) or 0)


def _is_year(token: str) -> bool:
    return len(token) == 4 and token.isascii() and token.isdigit() and int(token) in _YEARS


def _spellings(token: str) -> Iterator[Spelling]:
    return (spelling for spelling in _SPELLINGS if token in spelling)
