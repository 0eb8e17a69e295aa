import time
from datetime import date

import pytest

from envoy_daemon.core.clock import utc
from envoy_daemon.core.errors import Ambiguous, ConfigError
from envoy_daemon.core.times_of_day import (
    moment_on,
    parse_time_of_day,
    parse_weekday,
    parse_weekdays,
)


@pytest.mark.parametrize(
    ("day", "at", "expected"),
    [
        (date(2027, 3, 27), " 8:00", "2027-03-27T07:00:00Z"),
        (date(2027, 3, 28), "08:00", "2027-03-28T06:00:00Z"),
        (date(2027, 3, 28), "02:30", "2027-03-28T01:30:00Z"),  # skipped
        (date(2027, 10, 31), "02:30", "2027-10-31T00:30:00Z"),  # repeated
    ],
)
def test_a_time_of_day_follows_daylight_saving(monkeypatch, day, at, expected):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        moment = moment_on(day, parse_time_of_day(at))
    time.tzset()
    assert utc(moment) == expected


def test_weekdays_are_read_short_or_in_full():
    assert [parse_weekday(it) for it in ("mon", "Tues", " SUNDAY")] == [0, 1, 6]


@pytest.mark.parametrize("written", ["", "8", "24:00", "08:60", "13am", "s", "mondays"])
def test_anything_else_is_refused(written):
    for parse in (parse_time_of_day, parse_weekday):
        with pytest.raises(ConfigError):
            parse(written)


@pytest.mark.parametrize(
    ("forms", "meaning"),
    [
        ("8am|8 AM|8 a.m.|8:00|08:00:00|8.00|8:00\u202fAM", "08:00"),
        ("5:30 PM|5.30pm|17.30|17:30 pm", "17:30"),
        ("noon|12 Noon|12pm|12:00", "12:00"),
        ("midnight|12am|12:00 AM|0:00", "00:00"),
        ("17|5pm", "17:00"),
    ],
)
def test_a_time_of_day_as_people_type_it(forms, meaning):
    assert {f"{parse_time_of_day(it):%H:%M}" for it in forms.split("|")} == {meaning}


@pytest.mark.parametrize(
    ("forms", "days"),
    [
        ("Mon-Fri|weekdays|Mon \u2013 Fri|Monday to Friday|Mo-Fr|M-F|every weekday", "01234"),
        ("mon, wed|Mondays and Wednesdays|Mon/Weds.|mon wed", "02"),
        ("Tues & Thurs|Tu, Th", "13"),
        ("Weekends|sat-sun", "56"),
        ("daily|Every day", "0123456"),
        ("Sun-Thu|from Sunday through Thursday", "60123"),
        ("mon-wed, fri", "0124"),
    ],
)
def test_weekdays_as_people_type_them(forms, days):
    assert {"".join(map(str, parse_weekdays(it))) for it in forms.split("|")} == {days}


@pytest.mark.parametrize("written", ["", "mon-", "mon-wed-fri", "weekly", "not sunday"])
def test_what_names_no_weekdays_is_refused(written):
    with pytest.raises(ConfigError):
        parse_weekdays(written)


@pytest.mark.parametrize(
    ("parse", "written", "cause"),
    [
        (parse_time_of_day, "8", "morning or evening"),
        (parse_weekdays, "M, T", "Tuesday or Thursday"),
        (parse_weekdays, "1-5", "Sunday or on Monday"),
    ],
)
def test_what_has_two_meanings_is_refused_with_both(parse, written, cause):
    with pytest.raises(Ambiguous, match=cause):
        parse(written)
