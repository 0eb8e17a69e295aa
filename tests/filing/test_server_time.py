"""A clock that is ahead takes no mail out of sight, and erases nothing."""

import time
from datetime import timedelta

from envoy_daemon.core.clock import local_day
from tests.support.envoy import DAY, server_has_shown
from tests.support.model_replies import move

TRIP = local_day(time.time()) + timedelta(days=10)


def runs_after(envoy, *pauses):
    for seconds in pauses:
        envoy.clock.skip(seconds)
        envoy.run_once()


def test_a_ticket_waits_while_new_mail_shows_an_earlier_date(user, envoy, model):
    model.says(lambda it: move("Travel", when=TRIP if it.subject == "Ticket" else "now"))
    before = user.receives("Ticket")
    envoy.run_once()
    since, news = user.receives("Ticket"), user.receives("News")
    runs_after(envoy, 30 * DAY, 2 * 3600, DAY)
    assert [user.folder_of(it) for it in (before, since, news)] == ["INBOX", "INBOX", "Travel"]

    runs_after(envoy, 10 * DAY, 3601)  # the day comes by the server's count too
    assert user.count() == 0


def test_a_mail_that_bears_the_clock_out_ends_the_doubt(user, envoy, model):
    model.says(move("Travel", when=local_day(time.time() - 2 * DAY)))
    runs_after(envoy, -5 * DAY)
    ticket = user.receives(arrived=envoy.clock.now())
    runs_after(envoy, 5 * DAY)
    assert user.folder_of(ticket) == "INBOX"
    user.receives()
    envoy.run_once()
    assert user.folder_of(ticket) == "Travel"


def test_mail_does_not_age_by_a_clock_that_new_mail_contradicts(user, envoy):
    envoy.ageing = [{"folder": "News", "after": "14d", "to": "Archive"}]
    mail = user.receives(folder="News")
    envoy.run_once()
    user.receives()
    runs_after(envoy, 30 * DAY, 2 * 3600)
    assert user.folder_of(mail) == "News"


def test_the_journal_is_pruned_only_by_a_date_that_the_server_has_shown(user, envoy, model):
    model.says("Bills")
    first = user.receives()
    runs_after(envoy, 0, 730 * DAY)
    user.receives()
    runs_after(envoy, DAY + 1, DAY + 1)
    assert envoy.entry(first)["state"] == "filed"

    for _ in range(2):
        server_has_shown(envoy, envoy.clock.now() + DAY)
        runs_after(envoy, DAY + 1)
    assert first.message_id not in [it["message_id"] for it in envoy.journal()]
