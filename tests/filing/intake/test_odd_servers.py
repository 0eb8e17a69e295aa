"""Sizes, dates, flag lists and the mail in view are not what they should be."""

import re
import time
from email.utils import formatdate

import pytest

from envoy_daemon.filing.intake.surprises import MANY
from tests.support.envoy import DAY
from tests.support.quirks import estimates_sizes, garbles_dates, shows_only_newest
from tests.support.user import compose

LONG_AGO = time.time() - 400 * DAY


@pytest.fixture(autouse=True)
def all_is_a_bill(model, envoy, relay):
    model.says("Bills")
    envoy.through(relay)


def dated(subject, date):
    line = b"" if date is None else b"Date: %b\r\n" % date.encode()
    return re.sub(rb"Date: .*\r\n", line, compose(subject))


@pytest.mark.variant("dovecot", "no-uidplus")
def test_size_is_no_part_of_a_mails_identity(user, envoy, model, relay):
    estimates_sizes(relay)
    dragged, undone = user.receives("Dragged"), user.receives("Undone")
    envoy.run_once()
    assert user.count("Bills") == 2
    user.drags(dragged, "INBOX", source="Bills")
    assert envoy.command("undo", envoy.entry(undone)["id"]).code == 0
    envoy.run_once()
    assert (user.folder_of(dragged), user.folder_of(undone)) == ("INBOX", "INBOX")
    assert len(model.requests) == 2


@pytest.mark.parametrize(
    "value",
    [
        b'"00-Jan-0000 00:00:00 +0000"',
        b'"01-Jan-1970 00:00:00 +0000"',
        b'"31-Dec-9999 23:59:59 -1200"',
        b"NIL",
        b"",
        None,
    ],
)
def test_new_mail_is_filed_and_old_mail_left_whatever_the_date(user, envoy, relay, value):
    garbles_dates(relay, value)
    old = user.receives(raw=dated("Old", formatdate(LONG_AGO)), arrived=LONG_AGO)
    dates = (formatdate(), formatdate(LONG_AGO), "soon", None)
    new = [user.receives(raw=dated("New", it)) for it in dates]
    envoy.run_once()
    new.append(user.receives(raw=dated("Later", None)))
    envoy.run_once()
    assert {user.folder_of(it) for it in new} == {"Bills"}
    user.drags(new[0], "INBOX")
    envoy.run_once()
    assert (user.folder_of(old), user.folder_of(new[0])) == ("INBOX", "INBOX")


def test_much_new_mail_without_any_date_is_no_import(user, envoy, relay):
    garbles_dates(relay)
    envoy.run_once()
    for _ in range(MANY + 1):
        user.receives(raw=dated("New", None))
    envoy.run_once()
    assert user.count() == 0


def test_years_of_mail_do_not_move_on_the_word_of_a_search_alone(user, envoy, relay):
    garbles_dates(relay)
    for _ in range(MANY + 1):
        user.receives(raw=dated("Old", formatdate(LONG_AGO)))
    new = user.receives("New")
    envoy.run_once()
    assert (user.count("Bills"), user.folder_of(new)) == (1, "Bills")
    assert len(user.notices()) == 1


def test_wild_dates_do_not_pass_for_a_slow_clock(user, envoy):
    mails = [user.receives(arrived=time.time() + it * 365 * DAY) for it in (0, 10, 11)]
    envoy.run_once()
    assert {user.folder_of(it) for it in mails} == {"Bills"}


@pytest.mark.parametrize(
    "flags",
    [rb"(\1 a(b)", rb'(\1 "open)', rb"((\1))", rb"(a)b \1)", "(\\1 Büro[)".encode(), b"NIL"],
)
def test_an_odd_flag_list_neither_stops_filing_nor_hides_a_flag(user, envoy, relay, flags):
    relay.replace(rb"(?<=\d FLAGS )\(([^)]*)\)", flags)
    new, flagged = user.receives("New"), user.receives("Flagged", flagged=True)
    envoy.run_once()
    assert (user.folder_of(new), user.folder_of(flagged)) == ("Bills", "INBOX")
    assert envoy.entry(new)["subject"] == "New"


def test_old_mail_that_slides_into_view_is_left_alone(user, envoy, model, relay):
    old = [user.receives(f"Old {n}", arrived=LONG_AGO, seen=n == 7) for n in range(8)]
    shows_only_newest(relay, 4)
    envoy.run_once()
    for _ in range(2):  # it pushes one out of view, which comes back once it is filed
        new = user.receives("New")
        envoy.run_once()
        envoy.run_once()
        assert user.folder_of(new) == "Bills"
    user.deletes(old[6])
    user.deletes(old[5])
    envoy.run_once()
    assert len(model.requests) == 2
    envoy.filing["grace"] = "0s"
    for step in (user.marks_unread, user.reads):
        step(old[7])
        envoy.run_once()
    assert (user.folder_of(old[7]), user.count("Bills")) == ("Bills", 3)
