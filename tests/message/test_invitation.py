from datetime import date

import pytest

from envoy_daemon.core.secrets import masked_mail
from tests.message.test_parse import PLAIN, either_parser, multipart, read  # noqa: F401
from tests.support.invitations import calendar

CALENDAR = "Content-Type: text/calendar; method=REQUEST\n\n"
NOON = "DTSTART:20260306T120000"


@pytest.fixture(autouse=True)
def in_london(time_zone):
    time_zone("Europe/London")


def invited(*lines, **more):
    return read(CALENDAR + calendar(*lines, **more)).invitation


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize("kind", ["alternative", "mixed"])
@pytest.mark.parametrize(
    "head", [CALENDAR, "Content-Type: application/ics\nContent-Disposition: attachment\n\n"]
)
def test_it_is_found_beside_a_text_and_after_a_long_agenda(kind, head):
    agenda = "DESCRIPTION:" + "\n ".join(["One more item. " * 4] * 500)
    event = calendar(agenda, NOON, "LOCATION:Room 4\\, Leeds", "SEQUENCE:2")
    mail = read(multipart(kind, PLAIN + "Do come.", head + event))
    found = mail.invitation
    assert (mail.text, found.place, found.sequence) == ("Do come.", "Room 4, Leeds", 2)
    assert (f"{found.start:%d %H:%M}", found.last_day) == ("06 12:00", date(2026, 3, 6))


@pytest.mark.parametrize(
    ("lines", "last_day"),
    [
        (["DTSTART;VALUE=DATE:20260306"], date(2026, 3, 6)),
        (["DTSTART;VALUE=DATE:20260306", "DTEND;VALUE=DATE:20260309"], date(2026, 3, 8)),
        ([NOON, "DTEND:20260307T000000"], date(2026, 3, 6)),
        ([NOON, "DURATION:P2D"], date(2026, 3, 8)),
        (["DTSTART;TZID=America/Los_Angeles:20260306T200000"], date(2026, 3, 7)),
        (["DTSTART;TZID=Tokyo Standard Time:20260306T050000"], date(2026, 3, 5)),
        (["DTSTART;TZID=Customized Time Zone:20260306T200000"], date(2026, 3, 7)),
        ([NOON, "RRULE:FREQ=WEEKLY;UNTIL=20260501T110000Z"], date(2026, 5, 1)),
        ([NOON, "DURATION:PT1H", "RRULE:FREQ=WEEKLY;UNTIL=20260501"], date(2026, 5, 1)),
        ([NOON, "RRULE:FREQ=WEEKLY;COUNT=3;INTERVAL=2"], date(2026, 4, 3)),
        ([NOON, "RRULE:FREQ=DAILY;COUNT=3"], date(2026, 3, 8)),
        ([NOON, "RRULE:FREQ=WEEKLY"], None),
        ([NOON, "RRULE:FREQ=SECONDLY;COUNT=2;BYMONTH=2;BYMONTHDAY=31"], None),
        ([NOON, "RDATE:20260901T120000"], None),
    ],
)
def test_its_last_day_is_never_too_early(lines, last_day):
    assert invited(*lines).last_day == last_day


def test_one_meeting_of_a_series_is_an_event_of_its_own():
    moved = invited(NOON, "RECURRENCE-ID:20260305T120000Z")
    again = invited(NOON, "RECURRENCE-ID;TZID=Europe/Berlin:20260305T130000", method="CANCEL")
    assert invited(NOON).event != moved.event == again.event
    assert again.is_cancelled and not moved.is_cancelled
    assert invited(NOON, "STATUS:CANCELLED").is_cancelled


def test_a_senders_time_zone_has_no_effect_on_other_mail():
    zone = "BEGIN:VTIMEZONE\nTZID:Mine\nBEGIN:STANDARD\nDTSTART:19700101T000000\n"
    zone += "TZOFFSETFROM:+2300\nTZOFFSETTO:+2300\nEND:STANDARD\nEND:VTIMEZONE\nBEGIN:VEVENT"
    event = calendar("DTSTART;TZID=Mine:20260306T090000")
    for text in (event.replace("BEGIN:VEVENT", zone), event):
        assert read(CALENDAR + text).invitation.last_day == date(2026, 3, 6)


@pytest.mark.parametrize(
    "event",
    [
        calendar(NOON, method="REPLY"),
        calendar(),
        calendar("DTSTART:soon"),
        calendar(NOON, "RRULE:FREQ=DAILY;COUNT=99999999"),
        calendar(NOON)[:-30],
    ],
)
def test_an_answer_or_a_broken_calendar_is_no_invitation(event):
    mail = read(multipart("alternative", PLAIN + "Hello.", CALENDAR + event))
    assert (mail.invitation, mail.text) == (None, "Hello.")


def test_a_forwarded_invitation_is_not_the_mails_own():
    inner = "Content-Type: message/rfc822\n\nSubject: Talk\n" + CALENDAR + calendar(NOON)
    assert read(multipart("mixed", PLAIN + "Who goes next time?", inner)).invitation is None


def test_a_token_in_its_place_is_masked():
    link = "LOCATION:https://meet.example/j/1?token=Zx9Qk2LmP0aB7cD4eF6gH8"
    assert "Zx9Qk2" not in masked_mail(read(CALENDAR + calendar(NOON, link))).invitation.place
