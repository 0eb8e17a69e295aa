"""What `--since` and `--before` take, in every command: a date, or a duration back from now."""

from datetime import datetime

from envoy_daemon.core.durations import parse_duration
from envoy_daemon.core.errors import Ambiguous, ConfigError

_YEARS = range(1970, 9000)  # beyond them, the arithmetic of time zones overflows
_FAR_AHEAD = 2e11  # in the year 8307


def parse_moment(written: str, now: float) -> float:
    """A date is the start of that local day, unless a time follows it."""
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
