"""`folders`, `search`, `ask`, `backtest` and `demo`. None of them changes the mailbox."""

import asyncio
import gc
import os
import re
import subprocess
import sys
import time
from contextlib import closing
from datetime import date, timedelta

import pytest

from envoy_daemon.cli.demo.owner import Owner
from envoy_daemon.cli.demo.server import embedded_server
from tests.support.envoy import DAY
from tests.support.histories import has_filed
from tests.support.model_replies import call
from tests.support.servers import free_port


def test_folders_counts_and_previews(any_server, user, envoy):
    first = user.receives("First", body="The text.", folder="Büro & Co")
    user.receives(folder="Büro & Co", seen=True)
    assert re.search(r"Büro & Co +2 +1\n", envoy.command("folders").out)
    assert "The text." in envoy.command("folders", "büro & co").out
    assert user.flags_of(first) == set()
    assert envoy.command("folders", "Nope").code == 2


def test_search_finds_any_text_in_all_folders_newest_first(user, envoy):
    odd = 'say "请" \\ now'
    older = user.receives(f"One: {odd}", folder="Bills", arrived=time.time() - 9 * DAY)
    user.receives(f"Two: {odd}", "bo@friend.example")
    user.receives("Three")

    def found(*arguments):
        return [it["subject"][:3] for it in envoy.command("search", "--json", *arguments).lines]

    week_ago = date.fromtimestamp(time.time()) - timedelta(days=7)  # noqa: DTZ012
    assert found(odd) == ["Two", "One"]
    assert found("--sender", "FRIEND") == ["Two"]
    assert found("--before", week_ago) == found("--folder", "bills") == ["One"]
    assert "up to 2 older" in envoy.command("search", "--limit", 1).out
    assert [
        envoy.command("search", *it).code for it in (["--since", "May"], ["--folder", "No"])
    ] == [2, 2]
    assert user.flags_of(older) == set()


@pytest.mark.parametrize("command", ["folders", "search"])
def test_an_account_that_is_down_does_not_hide_the_others(server, user, envoy, command):
    user.receives(folder="Bills")
    envoy.add_account("away", server.but(port=free_port()))
    envoy.accounts.reverse()
    result = envoy.command(command)
    assert (result.code, "Bills" in result.out, "envoyd: away: " in result.err) == (1, True, True)


def test_ask_answers_and_names_its_mails(user, envoy, model):
    report = user.receives("The roof is mended", folder="Done")
    model.queue(call("search_emails", searches=[{"folder": "Done"}]), "The roof [m1].")
    result = envoy.command("ask", "What was finished?")
    assert result.out.startswith("The roof [1].")
    assert "The roof is mended  (Done)" in result.out
    assert user.flags_of(report) == set()
    assert envoy.status()["spend_today_usd"] > 0


@pytest.mark.parametrize(
    ("llm", "filing", "code"), [({"daily_budget_usd": 0}, {}, 1), ({}, {"mode": "local"}, 2)]
)
def test_ask_respects_the_budget_and_local_mode(envoy, model, llm, filing, code):
    envoy.llm |= llm
    envoy.filing |= filing
    assert (envoy.command("ask", "Anything?").code, model.requests) == (code, [])


def test_backtest_replays_the_account_read_only(user, envoy, relay):
    envoy.through(relay)
    has_filed(user, "Bills", "Travel", "Health", each=15)
    new = user.receives()
    (report,) = envoy.command("backtest", "--json", "--skip", "health", "--step", 5).lines
    assert (report["mails"], report["folders"], report["top1"]) == (30, 2, 1.0)
    assert "At 0.9, " in envoy.command("backtest").out
    assert not {"MOVE", "COPY", "STORE", "CREATE"} & set(relay.names)
    assert (user.folder_of(new), envoy.journal()) == ("INBOX", [])


def test_backtest_gives_the_hands_free_rate_at_the_configured_threshold(user, envoy):
    has_filed(user, "Bills", "Travel", each=15)
    envoy.filing["threshold"] = 0.8
    (report,) = envoy.command("backtest", "--json", "--step", 10).lines
    assert report["hands_free"] == [
        {"when": when, "threshold": 0.8, "mails": 20, "rate": 1.0, "wrong_unread": 0.0}
        for when in ("arrival", "judged", "read")
    ]
    assert re.search(r"judged\W+100.0%\W+0.0%", envoy.command("backtest", "--step", 10).out)


def test_backtest_says_so_when_there_is_no_history(envoy):
    assert "too little history" in envoy.command("backtest").out


@pytest.mark.variant("dovecot")
@pytest.mark.parametrize("on_maildir", [False, True])
def test_backtest_llm_states_its_cost_and_keeps_private_mail_back(
    server, user, envoy, model, on_maildir
):
    has_filed(user, "Bills", "Travel", "Health", each=10)
    envoy.privacy["folders"] = ["Health"]
    model.says(lambda request: "Travel" if request.opening.count("train ticket") > 1 else "Bills")
    where = ["--maildir", server.maildir] * on_maildir
    result = envoy.command("backtest", "--llm", "--json", *where)
    compared = result.lines[0]["llm"]
    assert "will cost about $" in result.err
    assert len(model.requests) == 2 * compared["mails"]
    assert compared["model_alone"] != compared["model_with_precedent"]
    assert not any(b"clinic" in request.raw for request in model.requests)


async def test_the_demos_server_outlives_a_garbage_collection():
    async with embedded_server() as port:
        with closing(await asyncio.to_thread(Owner, port)) as owner:
            gc.collect()
            assert await asyncio.to_thread(owner.folders) == [("INBOX", 0, 0)]


def demo(tmp_path, **env):
    command = [sys.executable, "-m", "envoy_daemon", "demo"]
    return subprocess.run(
        command,
        env={"HOME": str(tmp_path), "PYTHONPATH": os.environ.get("PYTHONPATH", ""), **env},
        capture_output=True,
        encoding="utf-8",
        check=True,
    ).stdout


def test_the_demo_tells_its_stories_on_precedent_alone(tmp_path):
    shown, flat = demo(tmp_path).split("A second mailbox")
    assert "files 30 mails" in flat and re.search(r"INBOX +2 ", flat)
    assert "filed in Newsletters" in flat.partition("The next newsletter")[2]
    away = flat.partition("away for three weeks")[2]
    assert "filed in Travel: It expired" in away and "filed in Renovation: A later mail" in away
    assert "stays until read, then goes to Bills" in away
    assert "precedent alone" in shown
    before, after = shown.split('You read "Your payment failed"')
    assert "stays until read, then goes to Bills" in before.partition("Your payment failed")[2]
    assert "filed in Bills" in after.partition("You would rather")[0]
    assert shown.count("Orders → Renovation") == 2
    assert "filed in Renovation" in shown.partition("The next one")[2]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.sweep
def test_with_a_key_the_demo_asks_the_model(tmp_path, model):
    wish = "Put school mail in Family."

    def reply(request):
        if "save_wish" in request.tools:
            return call("save_wish", text=wish) if request.turn == 1 else "I will."
        return "Family" if wish in request.system else "Travel"

    model.says(reply)
    model.queue(*["Travel"] * 5, "Renovation")
    shown = demo(tmp_path, ANTHROPIC_API_KEY="key", ANTHROPIC_BASE_URL=model.url)
    shown, flat = shown.split("A second mailbox")
    assert "Travel (new)" in flat and "--edit" not in flat
    assert shown.count("filed in Travel") == 5
    assert "filed in Renovation" in shown
    assert "filed in Family" in shown.partition(f'Saved your wish "{wish}"')[2]
