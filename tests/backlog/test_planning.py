import re
from collections import Counter
from contextlib import nullcontext
from datetime import date

import pytest

from envoy_daemon.core.clock import start_of
from envoy_daemon.core.secrets import masked
from tests.support.clutter import issue, issues, offer, piled_up, receipt
from tests.support.envoy import DAY, eventually
from tests.support.model_replies import NO_CREDIT, move
from tests.support.user import compose


@pytest.fixture(autouse=True)
def by_the_model(envoy):
    envoy.filing["mode"] = "llm"


def planned(envoy):
    return {it["subject"]: (it["folder"], it["until"]) for it in envoy.journal()}


@pytest.mark.parametrize(("mode", "running"), [("hybrid", False), ("llm", True)])
def test_lists_follow_a_few_of_their_mails_and_the_largest_names_the_folder(
    user, envoy, model, mode, running
):
    envoy.filing["mode"] = mode
    piled_up(user, [*issues("brew", 30), *issues("tide", 15)])
    model.says(lambda request: "brew" if "brew" in request.folders else request.sender[5:9])
    with envoy.daemon() if running else nullcontext():
        eventually(lambda: not running or envoy.status()["connected"])
        out = envoy.command("backlog", "--apply", "--yes").out
    assert user.count("brew") == 45
    assert len(model.requests) <= 14
    rows = [line.split() for line in out.splitlines()]
    assert ["brew", "(new)", "45"] in rows
    assert ["news@tide.example", "(tide.lists.example)", "15", "Tide", "14:"] in [
        r[:5] for r in rows
    ]
    follower = next(it for it in envoy.journal() if it["decided_by"] == "group")
    assert "by its group" in envoy.command("why", follower["id"]).out


def test_a_shops_kinds_are_told_apart_and_what_may_be_urgent_follows_none(user, envoy, model):
    envoy.filing["when"] = "judged"
    notices = [
        receipt(0) | {"subject": f"Your login code {it}", "body": f"Your login code is {it}."}
        for it in (481516, 234208, 907341)
    ]
    notices += [
        receipt(it) | {"body": f"{receipt(it)['body']} {trouble}"}
        for it, trouble in enumerate(["Payment failed.", "Your card was declined."], 50)
    ]
    mails = {
        ("Receipts", None): list(map(receipt, range(30))),
        ("Offers", None): list(map(offer, range(20))),
        ("Receipts", "read"): notices,
    }
    expected = {it["subject"]: answer for answer, some in mails.items() for it in some}
    piled_up(user, [it for some in mails.values() for it in some])
    expected = {masked(subject): answer for subject, answer in expected.items()}
    model.says(lambda it: move(expected[it.subject][0], when=expected[it.subject][1]))
    envoy.command("backlog")
    assert planned(envoy) == expected
    assert len(model.requests) <= 20


def test_no_unread_code_is_hidden_on_the_strength_of_other_codes(user, envoy, model):
    codes = [
        receipt(0) | {"subject": f"Your login code {it}", "body": f"Your login code is {it}."}
        for it in range(481516, 481528)
    ]
    piled_up(user, codes)
    model.says("Codes")
    envoy.command("backlog")
    assert [it["decided_by"] for it in envoy.journal()] == ["llm"] * 12


def test_a_newsletters_odd_issues_follow_but_for_the_newest_and_a_warning(user, envoy, model):
    warning = issue("brew", 99) | {"subject": "Your payment failed", "body": "Update your card."}
    odd = [
        issue("brew", 50) | {"subject": f"Why {it} fail", "body": f"An urgent tale of {it}."}
        for it in ("banks", "dams", "crops", "kings", "plans", "nerves")
    ]
    piled_up(user, issues("brew", 8), seen=True)
    warning, *_ = piled_up(user, [warning, *issues("brew", 40)[8:], *odd])
    model.says(lambda it: "INBOX" if "payment" in it.subject else "News")
    envoy.command("backlog", "--apply", "--yes")
    assert (user.count("News"), user.folder_of(warning)) == (46, "INBOX")
    asked = [it.subject for it in model.requests]
    assert (asked[5:].count("Why nerves fail"), len(asked)) == (1, 8)
    assert "--replan also plans" in envoy.command("backlog").out


def test_followers_wait_as_their_samples_would_have_unread(user, envoy, model):
    envoy.filing["when"] = "judged"
    piled_up(user, map(receipt, range(6)), seen=True)
    piled_up(user, map(receipt, range(6, 12)))
    model.says(move("Receipts", when="read"))
    envoy.command("backlog")
    assert Counter(until for _, until in planned(envoy).values()) == {None: 6, "read": 6}
    assert len(model.requests) == 4


def test_mail_follows_no_sample_into_another_years_folder(user, envoy, model):
    june = start_of(date(2025, 6, 1))
    for number in range(12):
        raw = compose(**receipt(number))
        if number == 1:  # it was imported, so only its Date tells its year
            raw = re.sub(rb"Date: .*\r", b"Date: 1 Jun 2024 12:00 +0000\r", raw)
        user.receives(raw=raw, arrived=june + number * DAY)
    model.says(lambda request: "Receipts/2024" if "#1001" in request.subject else "Receipts/2025")
    envoy.command("backlog")
    assert planned(envoy)[receipt(1)["subject"]] == ("Receipts/2024", None)
    assert len(model.requests) == 5


def test_personal_mail_is_decided_singly(user, envoy, model):
    topics = ["Dinner", "The garden", "Photos", "Holiday", "Recipe", "Concert", "Books", "Dogs"]
    ann = "Ann Lee <ann.lee@home.example>"
    piled_up(user, ({"subject": it, "sender": ann, "body": f"{it}, as we said."} for it in topics))
    model.says("Friends")
    envoy.command("backlog")
    assert len(model.requests) == 8


def test_private_mail_is_no_sample_and_no_follower(user, envoy, model):
    envoy.privacy["senders"] = ["doctor@clinic.example"]
    mails = issues("brew", 16)
    for mail in mails[::5]:
        mail["to"] = "doctor@clinic.example"
    piled_up(user, mails)
    model.says("News")
    envoy.command("backlog")
    assert [it[0] for it in map(planned(envoy).get, (it["subject"] for it in mails))] == [
        "News" if number % 5 else "INBOX" for number in range(16)
    ]
    assert not any(b"clinic" in request.raw for request in model.requests)


def test_planning_that_was_interrupted_pays_for_no_answer_twice(user, envoy, model):
    envoy.filing["workers"] = 1
    piled_up(user, map(receipt, range(20)))
    model.queue("Receipts", "Receipts", "Receipts")
    model.says(NO_CREDIT)
    assert envoy.command("backlog").code == 1
    model.says("Receipts")
    model.requests.clear()
    assert envoy.command("backlog").code == 0
    assert (set(planned(envoy).values()), len(model.requests)) == ({("Receipts", None)}, 1)
