"""Times of day and weekdays as people type them, and the local moments that they name."""

import re
from datetime import date, datetime, time

from envoy_daemon.core.errors import Ambiguous, ConfigError

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

_NAMED_TIMES = {"noon": "12:00", "midday": "12:00", "midnight": "00:00"}
_TIME_OF_DAY = re.compile(
    r"(?P<hour>[01]?[0-9]|2[0-3])(?:[:.](?P<minute>[0-5][0-9])(?::(?P<second>[0-5][0-9]))?)?"
    r" ?(?:(?P<half>[ap])\.? ?m\.?)?"
)
_NAMED_DAYS = {
    r"daily|every ?day|all(?: days)?": "mon-sun",
    r"(?:week|work|working|business) ?days?": "mon-fri",
    r"week-?ends?": "sat-sun",
}
_RANGE = re.compile(r"\s*(?:[-\u2010-\u2015]+|\.\.+|\b(?:to|through|thru|until|till)\b)\s*")
_BETWEEN_DAYS = re.compile(r"[\s,;/&+]+")


def parse_time_of_day(written: str) -> time:
    """Without am or pm, it is on the 24-hour clock."""
    text = " ".join(written.lower().split())
    found = _TIME_OF_DAY.fullmatch(_NAMED_TIMES.get(text.removeprefix("12 "), text))
    hour = int(found["hour"]) if found else 0
    if not found or (found["half"] == "a" and hour > 12):
        raise ConfigError(f'"{written}" is not a time of day; write it like 08:00 or 5:30pm.')
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"] == "p")
    elif not found["minute"] and 1 <= hour <= 12:
        raise Ambiguous(f'"{text}" could mean morning or evening; write "{hour}am" or "{hour}pm".')
    return time(hour, int(found["minute"] or 0), int(found["second"] or 0))


def parse_weekday(written: str) -> int:
    """0 for "mon" or "Monday", as `date.weekday` counts."""
    start = written.strip().lower()
    for number, name in enumerate(WEEKDAYS):
        if len(start) >= 3 and name.startswith(start):
            return number
    raise ConfigError(f'"{written}" is not a weekday; write it like mon or Friday.')


def parse_weekdays(written: str) -> list[int]:
    """Those of "mon, wed", "weekdays", or a range such as "Mon-Fri" or "Sunday to Thursday"."""
    text = " ".join(written.lower().split())
    for name, days in _NAMED_DAYS.items():
        text = re.sub(rf"\b(?:{name})\b", days, text)
    numbers = []
    for part in _BETWEEN_DAYS.split(_RANGE.sub("-", text)):
        if part not in ("", "and", "every", "on", "from"):
            first, _, last = part.partition("-")
            start, end = _weekday_in_list(first), _weekday_in_list(last if "-" in part else first)
            numbers += [(start + step) % 7 for step in range((end - start) % 7 + 1)]
    if not numbers:
        raise ConfigError(f'"{written}" names no weekday; write it like mon or Mon-Fri.')
    return numbers


def _weekday_in_list(word: str) -> int:
    """Among weekdays, "Mo", "Weds." and "Fridays" can be nothing else."""
    start = re.sub(r"(?<=...)s?\.?$", "", word).removesuffix(".")
    if re.fullmatch("[0-7]", start):
        raise Ambiguous('a week may start on Sunday or on Monday; name the days, as in "Mon-Fri".')
    names = [name for name in WEEKDAYS if start and name.startswith(start)]
    if len(names) > 1:
        raise Ambiguous(f'"{word}" could mean {" or ".join(map(str.title, names))}; write it out.')
    return parse_weekday(names[0] if names else word)


def moment_on(day: date, at: time) -> float:
    """One moment for each day, also where daylight saving skips that time or repeats it."""
    return datetime.combine(day, at).timestamp()
