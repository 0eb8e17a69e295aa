"""Read the time that the model gives for a move."""

import re
from contextlib import suppress
from datetime import date

from envoy_daemon.core.errors import Refusal
from envoy_daemon.core.values import Time
from envoy_daemon.llm.shown_mail import field

_WORDS: dict[str, Time] = {"now": "now", "read": "read", "answered": "answered"}
_DAY = re.compile(r"\d{4}-\d\d-\d\d")  # `fromisoformat` also takes weeks and bare digits


def time_of(written: str, today: date) -> Time:
    word = written.strip().lower()
    if word in _WORDS:
        return _WORDS[word]
    day = _day(word)
    # Compared by its parts, since next year may have no 29 February.
    if day and (day.year - 1, day.month, day.day) <= (today.year, today.month, today.day):
        return day
    raise Refusal(
        f'when cannot be "{field(written, 40)}", so nothing was moved. Call again with "now", '
        f'"read", "answered", or a day as YYYY-MM-DD, at most a year after today, {today}.'
    )


def _day(written: str) -> date | None:
    if _DAY.fullmatch(written):
        with suppress(ValueError):
            return date.fromisoformat(written)
    return None
