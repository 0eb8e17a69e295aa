"""While paused, no mail leaves INBOX unasked and none goes to the model. Afterwards all does."""

import threading
import time
from datetime import datetime

import pytest

from envoy_daemon.config import SnoozeConfig
from envoy_daemon.filing.pause import end_of_pause
from tests.support.envoy import DAY, eventually
from tests.support.model_replies import move


@pytest.fixture(autouse=True)
def bills(envoy, model):
    envoy.filing["grace"] = "0s"
    model.says(lambda request: move("Bills", when="read" if "read" in request.subject else "now"))


def test_mail_that_came_in_a_long_pause_is_filed_afterwards(user, envoy, model):
    envoy.run_once()
    assert envoy.command("pause").out == "main is paused until you resume.\n"
    for number in range(25):
        user.receives(f"Invoice {number}")
    envoy.clock.skip(30 * DAY)
    envoy.run_once(), envoy.run_once()
    assert (user.count(), model.requests) == (25, [])
    status = envoy.command("status", "--check")
    assert status.code == 0 and "paused until you resume" in status.out

    assert envoy.command("resume").out == "main is resumed.\n"
    envoy.run_once()
    assert (user.count(), user.count("Bills")) == (0, 25)
    assert "paused" not in envoy.command("status").out
    assert envoy.command("resume").out == "main was not paused.\n"


@pytest.mark.parametrize("runs_meanwhile", [True, False])
def test_mail_that_came_late_in_a_pause_is_new_but_an_import_is_not(user, envoy, runs_meanwhile):
    envoy.run_once()
    envoy.command("pause")
    for number in range(22):
        user.receives(f"Invoice {number}", arrived=time.time() - 21 * DAY)
        user.receives(f"Imported {number}", arrived=time.time() - 400 * DAY)
    if runs_meanwhile:
        envoy.run_once()
    envoy.command("resume")
    envoy.run_once()
    assert user.count("Bills") == 22
    assert [notice["Subject"] for notice in user.notices()] == [
        "Envoy has left 22 old mails in INBOX"
    ]


def test_nothing_timed_takes_mail_out_but_snoozed_mail_returns(user, envoy, model):
    envoy.snooze["folder"] = "Later"
    old = user.receives("Old", seen=True, arrived=time.time() - 40 * DAY)
    waiting, snoozed = user.receives("To read"), user.receives("Snoozed", folder="Later/1 day")
    envoy.run_once()
    envoy.command("pause", "--until", "3d")
    envoy.ageing = [{"folder": "INBOX", "after": "30d", "to": "Bills"}]
    user.reads(waiting)
    envoy.clock.skip(2 * DAY)
    envoy.run_once(), envoy.run_once()
    assert [user.folder_of(mail) for mail in (old, waiting, snoozed)] == ["INBOX"] * 3
    assert envoy.status()["paused_until"]

    envoy.clock.skip(DAY + 1)
    envoy.run_once()
    assert [user.folder_of(mail) for mail in (old, waiting)] == ["Bills"] * 2
    assert [request.subject for request in model.requests].count("To read") == 1


def test_what_the_user_asks_for_is_done_and_what_they_drag_in_stays(user, envoy):
    undone, dragged = user.receives("Undone"), user.receives("Dragged")
    envoy.run_once()
    envoy.command("pause")
    moved, returned = user.receives("Moved"), user.receives("Lunch", "bo@work.example", "Noon?")
    envoy.run_once()
    assert envoy.command("undo", envoy.entry(undone)["id"]).code == 0
    assert envoy.command("move", moved.message_id, "Bills").code == 0
    assert (user.folder_of(undone), user.folder_of(moved)) == ("INBOX", "Bills")
    assert "envoyd resume" in envoy.command("backlog", "--apply", "--yes").err
    user.drags(returned, "Bills"), user.drags(returned, "INBOX"), user.drags(dragged, "INBOX")
    envoy.run_once()
    envoy.command("resume")
    envoy.run_once()
    assert [user.folder_of(mail) for mail in (undone, dragged, returned)] == ["INBOX"] * 3


def test_the_daemon_stops_in_its_stride_and_goes_on_at_the_time(user, envoy, model):
    envoy.filing["workers"] = 1
    paused = threading.Event()
    model.says(lambda _: paused.wait(30) and move("Bills"))
    user.receives("First"), user.receives("Second")
    with envoy.daemon():
        eventually(lambda: model.requests)
        envoy.command("pause")
        paused.set()
        eventually(lambda: envoy.journal())
        eventually(lambda: envoy.status()["waiting"] == ["held up by the pause"])
        assert (user.count(), len(model.requests)) == (2, 1)
        envoy.command("pause", "--until", "2s")
        eventually(lambda: user.count() == 0)
    assert len(model.requests) == 2


def test_a_pause_ends_the_trouble_of_a_model_that_is_down(user, envoy, model):
    envoy.llm["base_url"], working = model.url + "/nowhere", model.url
    mail = user.receives()
    assert envoy.try_once()
    envoy.command("pause")
    envoy.run_once()
    assert envoy.status()["healthy"]
    envoy.llm["base_url"] = working
    envoy.command("resume")
    envoy.run_once()
    assert user.folder_of(mail) == "Bills"


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("20 January", "2027-01-20 08:00"),
        (" January 20th", "2027-01-20 08:00"),
        ("2027-01-20", "2027-01-20 08:00"),
        ("2027-01-20 14:00", "2027-01-20 14:00"),
        ("2027-01-20T14:00:30", "2027-01-20 14:00:30"),
        ("Monday", "2027-01-04 08:00"),
        ("tomorrow 6pm", "2027-01-01 18:00"),
        ("3d", "2027-01-03 12:00"),
        ("30m", "2026-12-31 12:30"),
    ],
)
def test_its_end_is_read_as_people_write_it(written, meant):
    now = datetime.fromisoformat("2026-12-31 12:00").timestamp()
    assert end_of_pause(written, SnoozeConfig(), now) == datetime.fromisoformat(meant).timestamp()


@pytest.mark.parametrize("written", ["", "soon", "2020-01-01", "0s", "99999999 years", "3M"])
def test_an_end_that_cannot_be_pauses_nothing(envoy, written):
    result = envoy.command("pause", "--until", written)
    assert (result.code, envoy.status()["paused"]) == (2, False)
    assert written.lower() in result.err
