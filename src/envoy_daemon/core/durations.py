"""Lengths of time as people type them (90s, 1h30m, a week, 1.5 years), and moments before now."""

import re
from datetime import datetime, timedelta

from envoy_daemon.core.errors import Ambiguous, ConfigError

_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_WEEK, _MONTH = 7 * _DAY, 30 * _DAY
_UNITS = {
    1: "s sec secs second seconds",
    _MINUTE: "m min mins minute minutes",
    _HOUR: "h hr hrs hour hours",
    _DAY: "d day days",
    _WEEK: "w wk wks week weeks",
    2 * _WEEK: "fortnight fortnights",
    _MONTH: "mo mos mth mths month months",
    365 * _DAY: "y yr yrs year years",
}
_SECONDS = {unit: seconds for seconds, units in _UNITS.items() for unit in units.split()}
_COUNTING = "one two three four five six seven eight nine ten eleven twelve"
_NUMBERS = {"half an": 0.5, "half a": 0.5, "an": 1, "a": 1}
_NUMBERS |= {word: number for number, word in enumerate(_COUNTING.split(), 1)}
_PART = re.compile(
    rf"(?:([0-9]{{1,9}}(?:\.[0-9]{{1,9}})?)[ -]?|({'|'.join(_NUMBERS)})[ -])([a-z]+),? ?(?:and )?",
    re.IGNORECASE | re.ASCII,
)

_YEARS = range(1970, 9000)  # beyond them, the arithmetic of time zones overflows
_FAR_AHEAD = 2e11  # in the year 8307


def parse_duration(written: str, *, m_is_minutes: bool = True) -> float:
    """In seconds. A month is 30 days, and a year 365.

    Where months are as likely as minutes, pass `m_is_minutes=False`. A capital M is months to
    many people and programs, so it is taken for minutes only where its place shows that: 1H30M.
    """
    parts = _parts(written)
    sizes = [_SECONDS[unit.lower()] for _, unit in parts]
    for index, (number, unit) in enumerate(parts):
        before, after = sizes[:index], sizes[index + 1 :]
        is_shown = any(size < _MONTH for size in before) or after == [1]
        is_usual = unit == "m" and m_is_minutes and not before and max(after, default=0) < _DAY
        if unit in ("m", "M") and not (is_shown or is_usual):
            raise Ambiguous(
                f'"{number:g}{unit}" could mean minutes or months; '
                f'write "{number:g} minutes" or "{number:g} months".'
            )
    return sum(number * size for (number, _), size in zip(parts, sizes, strict=True))


def end_skipping_weekends(start: float, written: str) -> float:
    """Whole days count from Monday to Friday. Weeks, hours and the like are plain time."""
    days = int(sum(number for number, unit in _parts(written) if _SECONDS[unit.lower()] == _DAY))
    end = datetime.fromtimestamp(start)  # noqa: DTZ006 (it keeps the time of day)
    for _ in range(days):
        end += timedelta(days={4: 3, 5: 2}.get(end.weekday(), 1))
    return end.timestamp() + parse_duration(written) - days * _DAY


def _parts(written: str) -> list[tuple[float, str]]:
    """Each number with its unit, in the case in which that was written."""
    text = " ".join(written.split())
    found = _PART.findall(text)
    if not found or _PART.sub("", text) or any(unit.lower() not in _SECONDS for *_, unit in found):
        raise ConfigError(
            f'"{written}" is not a duration; write it like 30min, 1h, 2d, 1w or "6 months".'
        )
    return [(float(digits or _NUMBERS[word.lower()]), unit) for digits, word, unit in found]


def parse_moment(written: str, now: float) -> float:
    """A duration back from now, or a date: the start of that local day, unless a time follows."""
    if moment := _dated(written):
        if moment.year in _YEARS:
            return moment.timestamp()
        return 0.0 if moment.year < _YEARS[0] else _FAR_AHEAD
    try:
        return max(0.0, now - parse_duration(written))
    except Ambiguous:
        raise
    except ConfigError:
        raise ConfigError(
            f'"{written}" is not a date or a duration; write it like 2026-12-25, 2h or 3d.'
        ) from None


def since_in_words(written: str) -> str:
    return f"since {written}" if _dated(written) else f"in the last {written}"


def _dated(written: str) -> datetime | None:
    try:
        return datetime.fromisoformat(written.strip())
    except ValueError:
        return None
