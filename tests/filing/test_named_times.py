from datetime import date, datetime

import pytest

from envoy_daemon.config import SnoozeConfig
from envoy_daemon.core.errors import Refusal
from envoy_daemon.filing.named_times import time_named, wake_moment
from tests.support.envoy import DAY

WEDNESDAY = date(2027, 3, 3)


@pytest.mark.parametrize(
    ("names", "meaning"),
    [
        ("6s|6 seconds", 6),
        ("2h|2 Hours|in 2 Stunden|1h 60m", 7200),
        ("3 days|3d|In 3 days|3 Tage|3\u00a0días", 3 * DAY),
        ("1 month|In a month|1mo|un mois|1 Monat", 30 * DAY),
        ("15min|15 minutes|in 15 Minuten|14m60s", 900),
        ("1h30m|90 mins|1 hour and 30 minutes|1.5 hours", 5400),
        ("In an hour|for one hour|dans une heure", 3600),
        ("Later today|later-today|Später heute", 3 * 3600),
        ("In a week|1-week|one week from now|in einer Woche|dans une semaine", 7 * DAY),
        ("1y|In a year|1 Jahr|1 an|dans un an|un año", 365 * DAY),
        ("Next Monday|next_monday|Until Mon|nächsten Montag|lundi prochain", date(2027, 3, 8)),
        ("Segunda-feira|Monday morning|Next week morning", date(2027, 3, 8)),
        ("This Friday|Next Friday|End of week|Day after tomorrow|Übermorgen", date(2027, 3, 5)),
        ("Next weekend|Nächstes Wochenende", date(2027, 3, 13)),
        ("End of the month", date(2027, 3, 31)),
        ("Next month|NEXT MONTH|Le mois prochain|April|1st April|1er avril", date(2027, 4, 1)),
        ("Next year|January|Jan 2028|Next January|Volgend jaar", date(2028, 1, 1)),
        ("4th January|Jan 4th|the 4th of January|4. Januar|4 de enero|4-Jan", date(2028, 1, 4)),
        ("January 4th, 2028|Jan. 4, 2028|4Jan", date(2028, 1, 4)),
        ("Tomorrow morning|Demain matin|Morgen früh", date(2027, 3, 4)),
        ("Next|The|Today|4.10|15|2027|Friday 5|Tomorrow 25:00|Tonight 8:00|Last Monday", None),
        ("Tomorrow|MAÑANA|Man\u0303ana|Huomenna|Thu", date(2027, 3, 4)),
        ("This weekend|Wochenende|saturday|6 March|Mar 6, 2027|2027-03-06", date(2027, 3, 6)),
        ("Next week|Lundi|Nächste Woche", date(2027, 3, 8)),
        ("Wednesday", date(2027, 3, 10)),
        ("29 Feb", date(2028, 2, 29)),
        ("0001-01-01|2027-03-02", date(2027, 3, 2)),
        ("Someday|3|3 apples|-3d|2027-02-30|04-01-2027|31 Foo|9999-01-01|999999999w|a/2h", None),
    ],
)
def test_what_a_name_means(names, meaning):
    config = SnoozeConfig(tomorrow="Huomenna")
    assert {time_named(it, config, WEDNESDAY) for it in names.split("|")} == {meaning}


def test_this_weekend_is_always_still_to_come():
    days = [time_named("This weekend", SnoozeConfig(), date(2027, 3, it)).day for it in (5, 6, 7)]
    assert days == [6, 7, 13]


@pytest.mark.parametrize("name", ["6m", "6M", "in 6 m", "6m 2d"])
def test_a_bare_m_is_neither_minutes_nor_months(name):
    with pytest.raises(Refusal, match='write "6 minutes" or "6 months"'):
        time_named(name, SnoozeConfig(), WEDNESDAY)


@pytest.mark.parametrize(
    ("names", "dragged", "back"),
    [
        ("Tonight|This evening|Evening|Heute Abend|Ce soir", "03 09:00", "03 18:00"),
        ("Tonight|This evening", "03 17:59", "03 19:59"),
        ("Tonight|This evening|This afternoon|This morning", "03 23:30", "04 01:30"),
        ("This afternoon|2pm|Today at 2 PM|14:00", "03 09:00", "03 14:00"),
        ("Tonight 9pm|tonight at 21:00", "03 09:00", "03 21:00"),
        ("8am|8 am|at 8:00|Morning", "03 09:00", "04 08:00"),
        ("Tomorrow 3pm|3pm tomorrow|Thu at 3 PM|Morgen um 15:00", "03 23:00", "04 15:00"),
        ("Huomenna 15:00|4 March 3pm|March 4 3 pm|2027-03-04 15:00", "03 23:00", "04 15:00"),
        ("Tomorrow evening|Tomorrow night|Demain soir", "03 23:00", "04 18:00"),
        ("Next week 9am|Next Monday 9:00", "03 09:00", "08 09:00"),
    ],
)
def test_a_name_with_a_time_of_day(names, dragged, back):
    config = SnoozeConfig(tomorrow="Huomenna")
    now, then = (datetime.fromisoformat(f"2027-03-{it}").timestamp() for it in (dragged, back))
    for name in names.split("|"):
        assert wake_moment(time_named(name, config, WEDNESDAY), config, now) == then, name
