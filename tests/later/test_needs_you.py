"""`on_needs_you` runs once for each new mail that stays in INBOX unread, and for no other."""

import json
import time

import pytest

from envoy_daemon.later.needs_you import MOST_CALLS
from tests.support.envoy import DAY, eventually
from tests.support.model_replies import keep, move


@pytest.fixture
def told(envoy, model):
    advice = {"Filed": move("Bills"), "Waits": move("Bills", when="read")}
    model.says(lambda asked: advice.get(asked.subject) or keep())
    envoy.top["on_needs_you"] = ["sh", "-c", "cat >> told"]
    (envoy.home / "told").touch()
    return lambda: [json.loads(line) for line in (envoy.home / "told").read_text().splitlines()]


def subjects(lines):
    return sorted(line["subject"] for line in lines)


def test_it_runs_once_for_new_unread_mail_that_is_kept_or_waits(user, envoy, told):
    user.receives("Old", arrived=time.time() - DAY)
    user.receives("Backlog", arrived=time.time() - 30 * DAY)
    kept = user.receives("Kept")
    envoy.run_once()
    assert told() == [envoy.entry(kept) | {"more": 0}]
    filed, read = user.receives("Filed"), user.receives("Read", seen=True)
    user.receives("Waits"), user.reads(kept)
    envoy.run_once()
    user.marks_unread(kept), user.marks_unread(read), user.drags(filed, "INBOX")
    envoy.run_once()
    assert envoy.command("backlog", "--apply", "--yes").code == 0
    envoy.clock.skip(DAY)
    envoy.run_once()
    assert subjects(told()) == ["Kept", "Waits"]


def test_a_dry_run_is_quiet_and_so_is_its_mail_afterwards(user, envoy, told):
    envoy.filing["dry_run"] = True
    user.receives("Kept"), envoy.run_once()
    envoy.filing["dry_run"] = False
    envoy.run_once()
    assert told() == []


@pytest.mark.parametrize("cause", ["outage", "budget", "pause"])
def test_mail_that_cannot_be_decided_is_not_hidden(user, envoy, model, told, cause):
    if cause == "outage":
        envoy.llm["base_url"] += "/nowhere"
    elif cause == "budget":
        envoy.llm["daily_budget_usd"] = 0
    else:
        envoy.command("pause")
    user.receives("Kept"), envoy.try_once()
    if cause == "outage":
        assert told() == []
        envoy.clock.skip(61)
        envoy.try_once()
    assert subjects(told()) == ["Kept"]
    envoy.llm = {"base_url": model.url}
    envoy.command("resume"), envoy.run_once()
    assert [line["state"] for line in envoy.journal()] == ["kept"] and len(told()) == 1


def test_mail_that_is_filed_once_an_outage_is_over_is_quiet(user, envoy, model, told):
    envoy.llm["base_url"] += "/nowhere"
    mail = user.receives("Filed")
    envoy.try_once()
    envoy.llm["base_url"] = model.url
    envoy.clock.skip(900)
    envoy.run_once()
    assert (user.folder_of(mail), told()) == ("Bills", [])


def test_blocked_mail_is_quiet_in_a_pause_but_for_a_login_code(user, envoy, told):
    envoy.block["folder"] = "Blocked"
    user.receives("Offer", folder="Blocked")
    envoy.command("pause")
    user.receives("Again"), user.receives("Your login code is 917364")
    envoy.run_once()
    [line] = told()
    assert "login code" in line["subject"] and "917364" not in line["subject"]


def test_a_suspected_forgery_is_quiet(user, envoy, told):
    for _ in range(3):
        user.receives("Statement", "Northbank <info@northbank.example>", folder="Bills", seen=True)
    forged = user.receives("Statement", "Northbank <info@n0rthbank.example>")
    envoy.run_once()
    assert "forged" in envoy.entry(forged)["reason"] and told() == []


def test_parked_mail_is_not_hidden(user, envoy, model, told):
    model.says(lambda asked: "Trash" if asked.subject == "Hopeless" else move("Bills"))
    user.receives("Hopeless")
    for _ in range(5):
        user.receives("Filed"), envoy.try_once()
    assert [(line["subject"], line["state"]) for line in told()] == [("Hopeless", "parked")]


def test_a_flood_gives_few_calls_that_count_all_its_mail(user, envoy, told):
    for _ in range(3):
        for _ in range(MOST_CALLS - 1):
            user.receives("Kept")
        envoy.run_once()
    assert [line["more"] for line in told()] == [0] * (MOST_CALLS - 1) + [MOST_CALLS - 2]
    envoy.clock.skip(601)
    envoy.run_once()
    assert sum(1 + line["more"] for line in told()) == 3 * (MOST_CALLS - 1)


def test_the_daemon_runs_it_at_once(user, envoy, told):
    with envoy.daemon():
        user.receives("Filed"), user.receives("Kept")
        eventually(told)
    assert subjects(told()) == ["Kept"]


def test_a_first_run_by_a_clock_that_was_ahead_does_not_silence_it(user, envoy, told):
    envoy.clock.skip(60 * DAY)
    envoy.run_once()
    envoy.clock.skip(-60 * DAY)
    user.receives("Kept")
    envoy.run_once()
    assert subjects(told()) == ["Kept"]
