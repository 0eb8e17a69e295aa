"""Choosing what a command works on: filters, ids, `--since` and `--before`, and completion."""

import re
import time
from datetime import datetime

import pytest

from envoy_daemon.core.clock import local_day
from envoy_daemon.core.durations import parse_moment
from tests.support.envoy import DAY
from tests.support.model_replies import keep, move


@pytest.fixture
def mails(user, envoy, model):
    """The first was filed five days ago, and the others now."""
    envoy.clock.skip(-5 * DAY)
    envoy.filing["workers"] = 1
    old = user.receives("Old", arrived=envoy.clock.now())
    model.queue(move("Clients/Ann", "Ann is a client."), "Clients", "Bills", keep())
    envoy.run_once()
    envoy.clock.skip(5 * DAY)
    new = [user.receives("Offer", "bo@b.example"), user.receives("Gas"), user.receives("Hi")]
    envoy.run_once()
    return [old, *new]


def subjects(envoy, *command):
    result = envoy.command(*command, "--json")
    assert result.code == 0, result.err
    return sorted(it["subject"] for it in result.lines)


def test_the_log_is_filtered_before_it_is_limited_and_gives_reasons(envoy, mails):
    assert subjects(envoy, "log", "--folder", "clients") == ["Offer"]
    assert subjects(envoy, "log", "--folder", "Clients/*") == ["Offer", "Old"]
    assert subjects(envoy, "log", "--folder", "inbox") == ["Hi"]
    assert subjects(envoy, "log", "--sender", "BO@", "--limit", 1) == ["Offer"]
    assert subjects(envoy, "log", "--state", "Filed", "--sender", "ann") == ["Gas", "Old"]
    assert subjects(envoy, "log", "--state", "kept", "--state", "parked") == ["Hi"]
    assert re.search(r"Old +Ann is a client\.\n", envoy.command("log").out)
    assert envoy.command("log", "--state", "parked").out == "No decision matches.\n"
    assert envoy.command("log", "--state", "fled").code == 2


@pytest.mark.parametrize("form", ["duration", "date"])
def test_since_and_before_mean_the_same_in_every_command(user, envoy, mails, form):
    when = "2d" if form == "duration" else local_day(time.time() - 2 * DAY)
    for command in ("log", "search"):
        assert subjects(envoy, command, "--since", when) == ["Gas", "Hi", "Offer"]
        assert subjects(envoy, command, "--before", when) == ["Old"]
        assert subjects(envoy, command, "--before", "0001-01-01") == []
        assert len(subjects(envoy, command, "--since", "99999w", "--before", "9999-12-31")) == 4
    assert re.search(
        rf"Filed 2 mails (since|in the last) {when};", envoy.command("digest", "--since", when).out
    )
    envoy.command("undo", "--since", "1w", "--before", when, "--yes")
    assert [user.folder_of(it) for it in mails[:3]] == ["INBOX", "Clients", "Bills"]
    envoy.command("undo", "--since", when, "--yes")
    assert user.count() == 4


def test_a_duration_is_not_rounded_to_a_day(user, envoy):
    user.receives("Earlier", arrived=time.time() - 600)
    user.receives("Now")
    assert subjects(envoy, "search", "--since", "5m") == ["Now"]


def test_a_date_is_local_unless_it_names_its_zone():
    assert parse_moment(" 20261225", 0) == datetime(2026, 12, 25).timestamp()  # noqa: DTZ001
    assert parse_moment("1970-01-02T00:00:00Z", 0) == DAY


def test_undo_takes_several_ids_or_none_of_them(user, envoy, mails):
    assert (envoy.command("undo", 1, 99).code, user.count()) == (2, 1)
    result = envoy.command("undo", 1, 3, 3, 4)
    assert "Mail 4 is kept" in result.out and "Put 2 mails back" in result.out
    assert [user.folder_of(it) for it in mails] == ["INBOX", "Clients", "INBOX", "INBOX"]


@pytest.mark.parametrize(
    ("typed", "offered"), [("un", "undo"), ("search --te", "--text"), ("log --state wa", "waiting")]
)
def test_the_shell_completes_commands_options_and_states(envoy, monkeypatch, typed, offered):
    monkeypatch.setenv("_ENVOYD_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", f"envoyd {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))
    assert envoy.command().out.split() == [offered]
