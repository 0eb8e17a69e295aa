"""`log`, `why`, `undo`, `digest` and `status`."""

import re
import threading
from contextlib import nullcontext

import pytest

from tests.support.envoy import DAY, eventually, server_has_shown
from tests.support.histories import has_filed, like
from tests.support.model_replies import NO_CREDIT, call, move


@pytest.fixture
def filed(user, envoy, model):
    mails = [user.receives(f"Invoice {number}") for number in (1, 2, 3)]
    model.says(move("Bills", "It is an invoice."))
    envoy.filing["workers"] = 1
    envoy.run_once()
    return mails


def test_log_shows_the_newest_last(envoy, filed):
    entries = envoy.command("log", "--limit", 2, "--json").lines
    assert [it["subject"] for it in entries] == ["Invoice 2", "Invoice 3"]
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", entries[1].pop("time"))
    assert entries[1].pop("cost_usd") > 0
    assert (
        entries[1].items()
        >= {
            "id": 3,
            "account": "main",
            "message_id": filed[2].message_id,
            "sender": "ann@shop.example",
            "folder": "Bills",
            "state": "filed",
            "decided_by": "llm",
            "reason": "It is an invoice.",
        }.items()
    )


def test_why_gives_the_reason_precedent_notes_tools_and_cost(user, envoy, model):
    has_filed(user, "Bills", "Travel")
    user.receives(**like("Bills"))
    model.queue(call("read_note", name="envoy/email-organization"), move("Bills", "A bill."))
    envoy.run_once()
    shown = envoy.command("why", 1).out
    for part in (
        "A bill.",
        "8 mails from this sender",
        "bill 7",
        "email-organization",
        "read_note",
        "$0.00",
    ):
        assert part in shown


def test_why_gives_one_figure_for_a_probability_and_hides_those_at_zero(user, envoy):
    envoy.filing["mode"] = "local"
    has_filed(user, "Bills", "Travel", each=12)
    bill = user.receives(**like("Bills"))
    envoy.run_once()
    assert [it["folder"] for it in envoy.entry(bill)["candidates"]] == ["Bills", "Travel"]
    shown = envoy.command("why", 1).out
    in_reason, in_list = re.findall(r"\d+%", shown)
    assert in_reason == in_list and "Travel" not in shown


@pytest.mark.parametrize(
    "command",
    [["log"], ["why", 1], ["digest"], ["search"], ["folders", "Bills"], ["undo", 1]],
    ids=str,
)
def test_escape_codes_and_markup_are_printed_as_text(user, envoy, model, command):
    user.receives(
        raw=b"From: a@b.example\nSubject: =?utf-8?q?=1B]0;x=07[bold]Hi[/red]?=\n\n\x1b[2J"
    )
    model.says(move("Bills", "\x1b[2J[/]"))
    envoy.run_once()
    shown = envoy.command(*command).out
    assert "[bold]Hi[/red]" in shown
    assert not {"\x1b", "\x07"} & set(shown)


@pytest.mark.parametrize(
    "command",
    [
        ["why", 99],
        ["why", "x"],
        ["why", 10**30],
        ["undo", 99],
        ["undo"],
        ["undo", "--since", "soon"],
        ["digest", "--since", "1"],
        ["undo", "--since", "1h"],
        ["--dry-run", "undo", 1],
    ],
    ids=str,
)
def test_bad_usage_gets_one_sentence_and_changes_nothing(user, envoy, filed, command):
    result = envoy.command(*command)
    assert (result.code, result.err.count("envoyd: "), user.count("Bills")) == (2, 1, 3)


@pytest.mark.parametrize("running", [False, True], ids=["alone", "beside the daemon"])
def test_undo_puts_mail_back_for_good_as_a_correction(
    any_server, user, envoy, model, filed, running
):
    user.reads(filed[0])
    with envoy.daemon() if running else nullcontext():
        eventually(lambda: not running or envoy.status()["connected"])
        assert envoy.command("undo", 1).code == 0
        assert (user.folder_of(filed[0]), user.flags_of(filed[0])) == ("INBOX", {"\\Seen"})
    envoy.run_once()
    user.marks_unread(filed[0])
    envoy.run_once()
    assert [user.folder_of(it) for it in filed] == ["INBOX", "Bills", "Bills"]
    assert (envoy.entry(filed[0])["state"], envoy.status()["corrections"]) == ("undone", 1)
    assert envoy.examples() == {("Invoice 1", "INBOX", "Bills")}
    assert "nothing to undo" in envoy.command("undo", 1).out


def test_undo_since_leaves_alone_what_the_user_has_moved(user, envoy, filed):
    user.drags(filed[1], "Mine")
    user.renames("Bills", "Money")
    assert "Nothing was changed" in envoy.command("undo", "--since", "1h", typed="n\n").out
    result = envoy.command("undo", "--since", "1h", "--yes")
    assert (result.code, 'Left "Invoice 2" alone' in result.out) == (0, True)
    assert [user.folder_of(it) for it in filed] == ["INBOX", "Mine", "INBOX"]


def test_an_undo_that_cannot_be_made_now_says_once_that_it_is_stored(user, envoy, filed):
    (envoy.home / "main.password").rename(envoy.home / "away")
    (message,) = envoy.command("undo", 1).err.splitlines()
    assert "The undo is stored" in message
    (envoy.home / "away").rename(envoy.home / "main.password")
    envoy.run_once()
    assert user.folder_of(filed[0]) == "INBOX"


def test_an_undo_at_which_the_server_hangs_up_says_that_it_is_stored(user, envoy, filed, relay):
    envoy.through(relay)
    relay.before("MOVE", lambda it: it.link.cut())
    result = envoy.command("undo", 1)
    assert (result.code, "The undo is stored" in result.err) == (1, True)
    relay.heal()
    envoy.run_once()
    assert user.folder_of(filed[0]) == "INBOX"


def test_undo_since_cancels_what_is_still_on_its_way(user, envoy, model, relay):
    envoy.through(relay)
    relay.refuse("MOVE", b"NO [OVERQUOTA] Full")
    model.says(lambda request: NO_CREDIT if request.subject == "Queued" else request.subject)
    envoy.clock.skip(-7200)
    earlier = user.receives("Queued")
    envoy.try_once()
    envoy.clock.skip(7200)
    user.creates("Moving")
    envoy.filing["max_new_folders_per_day"] = 0
    mails = [user.receives(it) for it in ("Moving", "Decided", "Queued")]
    envoy.filing["workers"] = 1
    envoy.try_once()
    assert "filing of 3 mails" in envoy.command("undo", "--since", "1h", "--yes").out

    relay.heal()
    user.creates("Decided")
    model.says("Bills")
    envoy.filing["max_new_folders_per_day"] = 5
    envoy.run_once()
    assert [user.folder_of(it) for it in (earlier, *mails)] == ["Bills", *["INBOX"] * 3]


def test_undo_takes_back_a_mail_that_the_daemon_is_just_moving(user, envoy, model, relay):
    envoy.through(relay)
    moving, undone = threading.Event(), threading.Event()
    relay.before("MOVE", lambda _: moving.set() or undone.wait(20), times=1)
    model.says("Bills")
    mail = user.receives()
    with envoy.daemon():
        assert moving.wait(20)
        assert envoy.command("undo", "--since", "1h", "--yes").code == 0
        undone.set()
        eventually(lambda: envoy.entry(mail)["state"] == "undone")
    assert user.folder_of(mail) == "INBOX"


def test_digest_shows_the_unread_first(user, envoy, model):
    model.says("Bills")
    envoy.clock.skip(-2 * DAY)
    user.receives("Old")
    envoy.run_once()
    envoy.clock.skip(2 * DAY)
    read, _ = user.receives("Seen already"), user.receives("Waiting")
    envoy.run_once()
    user.reads(read)
    user.renames("Bills", "Money")
    shown = envoy.command("digest").out
    assert shown.index("Money") < shown.index("Waiting") < shown.index("Seen already")
    assert "Old" not in shown
    assert "Old" in envoy.command("digest", "--since", "3d").out


def test_status_is_unhealthy_without_a_recent_good_check(envoy):
    assert envoy.command("status", "--check").code == 1
    envoy.clock.skip(-3600)
    envoy.run_once()
    assert "last checked 60 minutes ago" in envoy.status()["problems"][0]
    envoy.clock.skip(3600)
    envoy.run_once()
    assert envoy.command("status", "--check").code == 0
    (envoy.home / "main.password").write_text("wrong")
    envoy.try_once()
    assert envoy.command("status", "--check").code == 1


def test_status_knows_the_period_of_an_hourly_cron_job(envoy):
    envoy.clock.skip(-4.9 * 3600)
    for _ in range(4):
        envoy.clock.skip(3600)
        envoy.run_once()
    assert envoy.status()["healthy"]


def test_the_journal_forgets_after_its_retention_but_not_mail_that_is_still_unread(
    user, envoy, model, filed
):
    model.says("INBOX")
    kept = user.receives()
    envoy.run_once()
    for days, left in ((401, 4), (2, 1)):  # one jump of the clock is not trusted
        envoy.clock.skip(days * DAY)
        server_has_shown(envoy, envoy.clock.now())
        envoy.run_once()
        assert len(envoy.journal()) == left
    assert envoy.entry(kept)["state"] == "kept"
