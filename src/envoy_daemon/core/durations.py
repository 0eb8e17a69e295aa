"""Lengths of time as people type them: 90s, 15m, 1h, 2d, 1w, 1h30m."""

import re
from datetime import datetime, timedelta

from envoy_daemon.core.errors import ConfigError

_UNITS = {
    "seconds": 1,
    "secs": 1,
    "minutes": 60,
    "mins": 60,
    "hours": 3600,
    "hrs": 3600,
    "days": 86400,
    "weeks": 7 * 86400,
}
_SECONDS = {form: it for unit, it in _UNITS.items() for form in (unit, unit[:-1], unit[0])}
_PART = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) *([a-z]+) *")


def parse_duration(written: str) -> float:
    """In seconds."""
    text = written.strip().lower()
    parts = _PART.findall(text)
    if not parts or _PART.sub("", text) or any(unit not in _SECONDS for _, unit in parts):
        raise ConfigError(f'"{written}" is not a duration; write it like 30m, 1h, 2d or 1w.')
    return sum(float(number) * _SECONDS[unit] for number, unit in parts)


def end_skipping_weekends(start: float, written: str) -> float:
    """Whole days count from Monday to Friday. Weeks, hours and the like are plain time."""
    parts = _PART.findall(written.lower())
    days = int(sum(float(number) for number, unit in parts if _SECONDS[unit] == _UNITS["days"]))
    end = datetime.fromtimestamp(start)  # noqa: DTZ006 (it keeps the time of day)
    for _ in range(days):
        end += timedelta(days={4: 3, 5: 2}.get(end.weekday(), 1))
    return end.timestamp() + parse_duration(written) - days * _UNITS["days"]
