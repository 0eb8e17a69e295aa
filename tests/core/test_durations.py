from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from envoy_daemon.core.durations import end_skipping_weekends, parse_duration
from envoy_daemon.core.errors import Ambiguous, ConfigError

UNITS = {
    "s": 1,
    "min": 60,
    "H": 3600,
    " hours": 3600,
    "d": 86400,
    " day": 86400,
    "w": 604800,
    "mo": 30 * 86400,
    " Months": 30 * 86400,
    "y": 365 * 86400,
}


@settings(derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 10**6), st.sampled_from(sorted(UNITS))), min_size=1))
def test_the_parts_add_up(parts):
    written = " ".join(f"{number}{unit}" for number, unit in parts)
    assert parse_duration(written) == sum(number * UNITS[unit] for number, unit in parts)


@settings(derandomize=True)
@given(st.text("0123456789.-+ smhdwex٣", max_size=12))
def test_any_text_gives_a_length_of_time_or_a_message(written):
    try:
        assert 0 <= parse_duration(written) < float("inf")
    except ConfigError as error:
        assert "; write " in str(error)


@pytest.mark.parametrize("written", ["", "1", "h", "-1h", "1x", "1h2", "1e3s", "1,5h", "1 moon"])
def test_what_is_no_duration_is_refused(written):
    with pytest.raises(ConfigError):
        parse_duration(written)


@pytest.mark.parametrize(
    ("forms", "hours"),
    [
        ("30m|half an hour|30\u00a0Minutes", 0.5),
        ("1h30m|1H30M|1 hour, 30 minutes|an hour and 30 mins|89M60S", 1.5),
        ("two weeks|a fortnight|2 wks|14-day", 14 * 24),
        ("6 months|6mo|Six months|6 mths", 180 * 24),
        ("1.5 years|1.5y", 547.5 * 24),
    ],
)
def test_a_duration_as_people_type_it(forms, hours):
    assert {parse_duration(it) for it in forms.split("|")} == {hours * 3600}


@pytest.mark.parametrize("written", ["6M", "6 M", "1y6m", "6m 2d"])
def test_an_m_that_may_be_months_is_not_taken_for_minutes(written):
    with pytest.raises(Ambiguous, match='write "6 minutes" or "6 months"'):
        parse_duration(written)


@pytest.mark.parametrize(
    ("start", "written", "end"),
    [
        ("2027-03-23T10:00+01:00", "3d", "2027-03-26T10:00+01:00"),  # a Tuesday
        ("2027-03-25T10:00+01:00", "3d", "2027-03-30T10:00+02:00"),  # into summer time
        ("2027-03-20T10:00+01:00", "1 day 2h", "2027-03-22T12:00+01:00"),  # a Saturday
        ("2027-03-21T10:00+01:00", "1d", "2027-03-22T10:00+01:00"),
        ("2027-03-20T10:00+01:00", "48h", "2027-03-22T10:00+01:00"),
        ("2027-03-20T10:00+01:00", "1w", "2027-03-27T10:00+01:00"),
    ],
)
def test_only_days_skip_weekends(time_zone, start, written, end):
    time_zone("CET-1CEST,M3.5.0,M10.5.0/3")
    start, end = (datetime.fromisoformat(it).timestamp() for it in (start, end))
    assert end_skipping_weekends(start, written) == end
