"""Times of day and weekdays as people type them, and the local moments that they name."""

import re
from datetime import date, datetime, time

from envoy_daemon.core.errors import ConfigError

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

_TIME_OF_DAY = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])")


def parse_time_of_day(written: str) -> time:
    if not (found := _TIME_OF_DAY.fullmatch(written.strip())):
        raise ConfigError(f'"{written}" is not a time of day; write it like 08:00 or 17:30.')
    return time(int(found[1]), int(found[2]))


def parse_weekday(written: str) -> int:
    """0 for "mon" or "Monday", as `date.weekday` counts."""
    start = written.strip().lower()
    for number, name in enumerate(WEEKDAYS):
        if len(start) >= 3 and name.startswith(start):
            return number
    raise ConfigError(f'"{written}" is not a weekday; write it like mon or Friday.')


def moment_on(day: date, at: time) -> float:
    """One moment for each day, also where daylight saving skips that time or repeats it."""
    return datetime.combine(day, at).timestamp()
