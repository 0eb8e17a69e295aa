"""Read the event in a calendar part (RFC 5545)."""

import re
from datetime import date, datetime, timedelta

import structlog
from icalendar import Calendar, Event

from envoy_daemon.core.values import Invitation
from envoy_daemon.message import limits
from envoy_daemon.message.encoded_words import one_line

log = structlog.get_logger()

# The library would run a sender's rules for a time zone, and keep them for other people's mail.
# It knows the usual zones by their names, those of Windows too.
_ZONE = re.compile(r"(?ims)^BEGIN:VTIMEZONE.*?(?:^END:VTIMEZONE\s*|\Z)")
_UNKNOWN_ZONE = timedelta(hours=12)  # by which an event there may end later
_PLAIN_RULE = {"FREQ", "COUNT", "INTERVAL", "BYDAY", "WKST"}


def invitation_in(calendar: str) -> Invitation | None:
    """None for an attendee's answer, and for what cannot be read."""
    try:
        return _read(Calendar.from_ical(_ZONE.sub("", calendar[: limits.CALENDAR])))
    except Exception as error:
        log.debug("A mail's invitation could not be read", cause=type(error).__name__)
        return None


def _read(calendar: Calendar) -> Invitation | None:
    method, events = calendar.get("METHOD", "PUBLISH").upper(), calendar.events
    if method not in ("REQUEST", "CANCEL", "PUBLISH") or not events:
        return None
    event = min(events, key=lambda event: "RECURRENCE-ID" in event)  # the series, if it is there
    instance = _local(event.get("RECURRENCE-ID").dt) if "RECURRENCE-ID" in event else ""
    last_days = [day for day in map(_last_day, events) if day]
    return Invitation(
        one_line(f"{event['UID']} {instance}") if event.get("UID") else "",
        int(event.get("SEQUENCE", 0)),
        _local(event.start),
        max(last_days) if len(last_days) == len(events) else None,
        one_line(event.get("LOCATION", "")),
        is_cancelled=method == "CANCEL" or event.get("STATUS", "").upper() == "CANCELLED",
    )


def _last_day(event: Event) -> date | None:
    """It errs on the late side. No rule is expanded, since a hostile one takes minutes."""
    start, length = event.start, max(event.end - event.start, timedelta(seconds=1))
    rule = event.get("RRULE", {})
    if "RDATE" in event or isinstance(rule, list):
        return None
    if "UNTIL" in rule:
        start = rule["UNTIL"][0]
    elif (
        "COUNT" in rule and _PLAIN_RULE.issuperset(rule) and rule["FREQ"] in (["DAILY"], ["WEEKLY"])
    ):
        days = 7 if "BYDAY" in rule or rule["FREQ"] == ["WEEKLY"] else 1
        start += timedelta((rule["COUNT"][0] - 1) * rule.get("INTERVAL", [1])[0] * days)
    elif rule:
        return None
    end = start + length - timedelta(seconds=1)  # the end itself is no part of the event
    if not isinstance(end, datetime):
        return start + max(length - timedelta(days=1), timedelta())
    is_unknown = end.tzinfo is None and "TZID" in event["DTSTART"].params
    return (end + is_unknown * _UNKNOWN_ZONE).astimezone().date()


def _local(time: datetime | date) -> datetime | date:
    return time.astimezone() if isinstance(time, datetime) else time
