import time
from contextlib import nullcontext

import pytest

from tests.support.envoy import DAY, eventually
from tests.support.histories import has_filed
from tests.support.model_replies import NO_CREDIT, error, move


@pytest.fixture
def old(user, model):
    model.says(lambda request: request.subject.split()[0])
    long_ago = time.time() - 60 * DAY
    return [
        user.receives("Bills 1", seen=True, arrived=long_ago),
        user.receives("Bills 2", arrived=long_ago),
        user.receives("Travel 3", seen=True, arrived=long_ago),
        user.receives("INBOX 4", seen=True, arrived=long_ago),
        user.receives("Bills 5", flagged=True, arrived=long_ago),
    ]


def places(user, mails):
    return [user.folder_of(it) for it in mails]


@pytest.mark.parametrize("running", [False, True], ids=["alone", "beside the daemon"])
@pytest.mark.on_gmail_too
def test_a_plan_is_shown_applied_without_deciding_again_and_undone(
    user, envoy, model, old, running
):
    with envoy.daemon() if running else nullcontext():
        eventually(lambda: not running or envoy.status()["connected"])
        folders = user.folders()
        plan = envoy.command("backlog").out
        assert plan.index("will cost about $") < plan.index("Bills (new)") < plan.index("Travel 3")
        assert user.folders() == folders
        assert envoy.command("backlog", "--apply").code == 2  # nobody agreed
        assert envoy.command("backlog", "--apply", "--yes").code == 0
        assert places(user, old) == ["Bills", "Bills", "Travel", "INBOX", "INBOX"]
        assert [user.flags_of(it) for it in old[:2]] == [{"\\Seen"}, set()]
        assert envoy.command("undo", "--backlog", "--yes").code == 0
    assert (places(user, old), len(model.requests)) == (["INBOX"] * 5, 4)


def test_what_the_user_does_after_the_plan_stands(user, envoy, old):
    envoy.command("backlog")
    user.flags(old[0])
    user.drags(old[1], "Mine")
    envoy.command("backlog", "--apply", "--yes")
    assert places(user, old[:3]) == ["INBOX", "Mine", "Travel"]


def test_planning_resumes_after_an_outage(user, envoy, model, old):
    envoy.filing["workers"] = 1
    model.queue("Bills", NO_CREDIT, NO_CREDIT)
    assert envoy.command("backlog").code == 1
    envoy.run_once()
    assert len(model.requests) == 3  # planning does not go on unasked
    assert envoy.command("backlog", "--apply", "--yes").code == 0
    assert (user.count("INBOX"), len(model.requests)) == (2, 6)


def test_beside_the_daemon_planning_tries_the_model_again_at_once(envoy, model, old):
    with envoy.daemon():
        eventually(lambda: envoy.status()["connected"])
        model.says(error(429, retry_after=600))
        assert envoy.command("backlog").code == 1
        model.says("Bills")
        eventually(lambda: envoy.command("backlog").code == 0)


def test_it_goes_past_the_budget_only_if_the_user_agrees(user, envoy, model, old):
    envoy.llm["daily_budget_usd"] = 0.00001
    envoy.command("backlog", typed="n\n")
    assert model.requests == []
    assert envoy.command("backlog", typed="y\n").code == 0
    assert len(model.requests) == 4


def test_a_daemon_with_an_older_config_is_not_asked_to_plan(envoy, model, old):
    with envoy.daemon():
        eventually(lambda: envoy.status()["connected"])
        envoy.privacy["senders"] = ["*@shop.example"]
        result = envoy.command("backlog")
    assert (result.code, "restart it" in result.err, model.requests) == (2, True, [])


def test_undoing_the_backlog_leaves_other_filing_alone(user, envoy, old):
    new = user.receives("Travel 6")
    envoy.run_once()
    envoy.command("backlog", "--apply", "--yes")
    envoy.command("undo", "--backlog", "--yes")
    assert places(user, [old[2], new]) == ["INBOX", "Travel"]


def test_replan_decides_afresh(user, envoy, model, old):
    envoy.command("backlog")
    model.says("Other")
    envoy.command("backlog", "--replan", "--apply", "--yes")
    assert user.count("Other") == 4


def test_a_declined_replan_keeps_the_plan_and_a_dropped_one_leaves_the_log(envoy, model, old):
    envoy.command("backlog")
    before = envoy.journal()
    envoy.llm["daily_budget_usd"] = 0.00001
    assert "Nothing was changed" in envoy.command("backlog", "--replan", typed="n\n").out
    assert envoy.journal() == before
    envoy.command("backlog", "--replan", "--yes")
    assert ([it["state"] for it in envoy.journal()], len(model.requests)) == (["planned"] * 4, 8)


def test_a_plan_is_applied_in_parts(user, envoy, model, old):
    recent = user.receives("Travel 6", seen=True, arrived=time.time() - 9 * DAY)
    mails = [*old[:3], recent]
    assert envoy.command("backlog", "--apply", "--yes", "--only", "Bils").code == 2
    assert '"6 months"' in envoy.command("backlog", "--apply", "--yes", "--older-than", "6m").err
    envoy.command("backlog", "--apply", "--yes", "--only", "bills", "--seen")
    assert places(user, mails) == ["Bills", "INBOX", "INBOX", "INBOX"]
    out = envoy.command("backlog", "--apply", "--yes", "--older-than", "30d").out
    assert places(user, mails) == ["Bills", "Bills", "Travel", "INBOX"]
    assert ("still holds 1 mail" in out, len(model.requests)) == (True, 5)


def test_a_plan_says_when_it_is_stale(envoy, old):
    assert "stale" not in envoy.command("backlog").out
    envoy.note("envoy/start", "Tickets go to Trips.")
    envoy.filing["mode"] = "local"
    assert 'to "local" and the notes have changed' in envoy.command("backlog").out
    assert "stale" not in envoy.command("backlog", "--replan").out


def test_undoing_the_backlog_is_a_fresh_start(user, envoy, model, old):
    envoy.filing["when"] = "judged"
    user.receives("Mine", "bob@home.example", folder="Travel", seen=True)
    recent = user.receives("Bills 6", arrived=time.time() - DAY)
    envoy.command("backlog", "--apply", "--yes")
    envoy.run_once()
    assert 'delete: "Bills".' in envoy.command("undo", "--backlog", "--yes").out
    envoy.command("backlog", "--replan")
    new = user.receives("Bills 7")
    envoy.run_once()
    assert places(user, [*old, recent, new]) == ["INBOX"] * 6 + ["Bills"]
    assert (envoy.status()["corrections"], user.notices()) == (0, [])
    assert not any(corrected_from for *_, corrected_from in envoy.examples())

    envoy.command("backlog", "--apply", "--yes")
    assert places(user, [*old[:3], recent]) == ["Bills", "Bills", "Travel", "Bills"]
    user.drags(old[0], "INBOX")
    envoy.command("backlog", "--replan", "--apply", "--yes")
    assert user.folder_of(old[0]) == "INBOX"


def test_mail_that_has_aged_since_starts_afresh_too(user, envoy, old):
    envoy.ageing = [{"folder": "Bills", "after": "14d", "to": "Old"}]
    envoy.command("backlog", "--apply", "--yes")
    envoy.run_once()
    assert user.count("Old") == 2
    envoy.command("undo", "--backlog", "--yes")
    envoy.run_once()
    assert "Planning 3 mails" in envoy.command("backlog").out


def test_the_backlog_is_no_precedent_for_leaving_itself_in_inbox(user, envoy):
    envoy.filing["mode"] = "local"
    has_filed(user, "Bills", "Travel", "Health")
    has_filed(user, "Bills", each=12, into="INBOX")
    assert envoy.command("backlog", "--apply", "--yes").code == 0
    assert user.count("INBOX") == 0


def test_yes_agrees_to_about_the_stated_cost_and_spares_the_days_budget(user, envoy, model, old):
    envoy.filing["workers"], envoy.llm["daily_budget_usd"] = 1, 0.05
    model.says(move("Bills").using(input_tokens=1_000_000, output_tokens=0))
    result = envoy.command("backlog", "--yes")
    assert (result.code, "more than the sum" in result.err, len(model.requests)) == (1, True, 1)
    new = user.receives("Bills 6")
    envoy.run_once()
    assert (user.folder_of(new), envoy.status()["spend_today_usd"]) == ("Bills", pytest.approx(0.2))

    result = envoy.command("backlog", "--yes")
    assert (result.code, "3 mails will cost about $0.30" in result.out) == (0, True)
