import time
from datetime import date

import pytest

from envoy_daemon.core.clock import utc
from envoy_daemon.core.errors import ConfigError
from envoy_daemon.core.times_of_day import moment_on, parse_time_of_day, parse_weekday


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


@pytest.mark.parametrize("written", ["", "8", "24:00", "08:60", "s", "mondays"])
def test_anything_else_is_refused(written):
    for parse in (parse_time_of_day, parse_weekday):
        with pytest.raises(ConfigError):
            parse(written)
