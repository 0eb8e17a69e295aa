"""Read the times that the model gives for a move."""

import re
from contextlib import suppress
from datetime import date, timedelta

from envoy_daemon.core.durations import parse_duration
from envoy_daemon.core.errors import ConfigError, Refusal
from envoy_daemon.core.values import Expiry, Time
from envoy_daemon.llm.shown_mail import field

_WORDS: tuple[Time, ...] = ("now", "read", "answered", "done")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")  # `fromisoformat` also takes weeks and bare digits
_YEAR_SECONDS = 366 * 86400


def time_of(written: str, today: date) -> Time:
    word = written.strip().lower()
    if time := next((known for known in _WORDS if known == word), _day(word, today)):
        return time
    raise Refusal(
        f'when cannot be "{field(written, 40)}", so nothing was moved. Call again with "now", '
        f'"read", "answered", "done", or a day as YYYY-MM-DD, at most a year after today, {today}.'
    )


def expiry_of(written: str, today: date) -> Expiry | None:
    if not written.strip():
        return None
    if day := _day(written.strip(), today):
        return day
    with suppress(ConfigError):
        if 0 < (seconds := parse_duration(written)) <= _YEAR_SECONDS:
            return timedelta(seconds=seconds)
    raise Refusal(
        f'expires cannot be "{field(written, 40)}", so nothing was moved. Call again with "" for '
        'never, a time after arrival such as "30min" or "2d", or a day as YYYY-MM-DD, at most a '
        f"year after today, {today}."
    )


def _day(written: str, today: date) -> date | None:
    if _DAY.fullmatch(written):
        with suppress(ValueError):
            day = date.fromisoformat(written)
            # Compared by its parts, since next year may have no 29 February.
            if (day.year - 1, day.month, day.day) <= (today.year, today.month, today.day):
                return day
    return None
