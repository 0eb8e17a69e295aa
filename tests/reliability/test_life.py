"""What users, and their machines, do to Envoy over the years."""

import shutil
import sqlite3
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext

import pytest

from envoy_daemon.filing import survey_schedule
from envoy_daemon.runtime import supervisor
from envoy_daemon.store import Store
from envoy_daemon.store.lock import account_file
from tests.reliability.scenes import filing
from tests.support.envoy import DAY, eventually
from tests.support.model_replies import OVERLOADED
from tests.support.user import compose


@pytest.fixture
def watchful(monkeypatch):
    """The timed check comes soon, for what IDLE does not show."""
    monkeypatch.setattr(survey_schedule, "CHECK_SECONDS", 0.2)
    monkeypatch.setattr(survey_schedule, "_QUIET_SECONDS", 0.2)


def state_file(stage, suffix=".db"):
    return account_file(stage.envoy.state_dir, "main", suffix)


@pytest.mark.sweep
def test_ten_thousand_mails_are_archived_while_envoy_idles(stage):
    server, user, relay = stage.server, stage.user, stage.relay
    old = (b"From: a@b.example\r\nSubject: Old %d\r\n\r\nText\r\n" % n for n in range(10_000))
    server.process.deliver(server.user, old, seen=True, arrived=time.time() - 90 * DAY)
    user.creates("Archive")
    user.count()
    with stage.envoy.daemon():
        eventually(lambda: "IDLE" in relay.names, 120)
        user.client.select_folder("INBOX")
        user.client.move("1:*", "Archive")
        user.creates("Bills")
        user.receives("Bills 1")
        eventually(lambda: user.count("Bills"), 120)
    assert (user.count(), user.count("Archive"), stage.asked()) == (0, 10_000, {"Bills 1": 1})


@pytest.mark.parametrize("stage", ["uidplus"], indirect=True)
def test_cron_beside_the_daemon_decides_and_moves_nothing_twice(stage, launcher):
    filed = []
    launcher.start(stage.envoy)
    for number in range(8):
        filed.append((stage.user.receives(f"Bills {number}").subject, "Bills"))
        stage.envoy.run_once()
    stage.comes_to(*filed)
    launcher.kill()
    launcher.wait()
    filed.append((stage.user.receives("Bills 8").subject, "Bills"))
    stage.envoy.run_once()
    stage.holds(*filed)
    assert set(stage.asked().values()) == {1}


def test_commands_that_start_together_on_a_new_state_all_open_it(tmp_path):
    together = threading.Barrier(3)

    def open_state(number):
        together.wait(60)
        Store.open(tmp_path / str(number), "main").close()

    with ThreadPoolExecutor(3) as pool:
        for number in range(40):
            list(pool.map(open_state, [number] * 3))


# Restores


def settle_in(stage):
    """One mail of each history. Returns where they lie."""
    user, earlier = stage.user, time.time() - 600
    user.receives("INBOX kept", arrived=earlier)
    user.receives("Bills filed", arrived=earlier)
    back = user.receives("Bills back", arrived=earlier)
    mine = user.receives("Bills mine", "bob@mine.example", folder="Mine", arrived=earlier)
    user.receives("Bills read", seen=True, arrived=earlier)
    stage.envoy.run_once()
    user.drags(back, "INBOX")
    user.drags(mine, "INBOX")
    stage.envoy.run_once()
    unread = [(it, "INBOX") for it in ("INBOX kept", "Bills back", "Bills mine")]
    return [*unread, ("Bills filed", "Bills"), ("Bills read", "INBOX", "\\Seen")]


def append_anew(stage, *, dates, renumber):
    """As a migration tool does it: the folders are emptied, and then filled one mail at a time."""
    saved = []
    for folder in ("Bills", "INBOX"):
        client = stage.user.client
        client.select_folder(folder)
        found = client.fetch(client.search("ALL"), ["FLAGS", "INTERNALDATE", "BODY.PEEK[]"])
        saved += [(folder, it) for it in found.values()]
        client.delete_messages(list(found))
        client.expunge()
    if renumber:
        stage.restore("INBOX", "Bills")
    for folder, it in saved:
        flags = [flag for flag in it[b"FLAGS"] if flag != b"\\Recent"]
        arrived = it[b"INTERNALDATE"] if dates else None
        stage.user.client.append(folder, it[b"BODY[]"], flags, arrived)


RESTORES = {
    "renumbered": lambda stage: stage.restore("INBOX", "Bills"),
    "appended": lambda stage: append_anew(stage, dates=True, renumber=True),
    "appended without dates": lambda stage: append_anew(stage, dates=False, renumber=True),
    "appended in place": lambda stage: append_anew(stage, dates=False, renumber=False),
}


@pytest.mark.parametrize("running", [False, True], ids=["stopped", "running"])
@pytest.mark.parametrize("restore", RESTORES)
def test_after_a_restore_nothing_is_decided_again(stage, watchful, restore, running):
    stage.user.creates("Bills")
    ending = [*settle_in(stage), ("Travel new", "Travel")]
    stage.model.requests.clear()
    with stage.envoy.daemon() if running else nullcontext():
        eventually(lambda: not running or "IDLE" in stage.relay.names, 60)
        RESTORES[restore](stage)
        stage.user.receives("Travel new", "desk@rail.example", "Your seat.")
        if running:
            stage.comes_to(*ending)
    stage.envoy.run_once()
    stage.holds(*ending)
    assert stage.asked() == {"Travel new": 1}


@pytest.mark.parametrize("restore", list(RESTORES)[:3])
def test_jobs_that_are_open_at_a_restore_go_on(stage, restore):
    stage.user.receives("Bills old", folder="Bills")
    stage.user.receives("Bills decided")
    stage.relay.refuse("MOVE", b"NO [UNAVAILABLE] Restoring")
    assert stage.envoy.try_once()
    stage.user.receives("Bills queued")
    stage.model.says(OVERLOADED)
    assert stage.envoy.try_once()
    stage.model.requests.clear()
    stage.model.says("Bills")
    stage.heal()
    RESTORES[restore](stage)
    stage.envoy.run_once()
    stage.holds(*((f"Bills {it}", "Bills") for it in ("old", "decided", "queued")))
    assert stage.asked() == {"Bills queued": 1}


def test_a_restore_while_the_model_thinks_is_no_second_decision(stage):
    stage.user.receives("Bills 1")
    stage.model.says(lambda _: stage.restore("INBOX") or "Bills")
    stage.envoy.run_once()
    stage.holds(("Bills 1", "Bills"))
    assert stage.asked().total() == 1


def test_a_backlog_that_is_being_filed_at_a_restore_goes_on(stage):
    stage.user.receives("Bills 1", seen=True)
    stage.relay.refuse("MOVE", b"NO [UNAVAILABLE] Restoring")
    assert stage.envoy.command("backlog", "--apply", "--yes").code == 1
    stage.heal()
    stage.restore("INBOX")
    stage.envoy.run_once()
    stage.holds(("Bills 1", "Bills", "\\Seen"))


def test_mail_that_was_dragged_back_long_before_a_restore_stays(stage):
    stage.user.creates("Bills")
    ending = settle_in(stage)
    with stage.envoy.store() as store:
        store.sightings.prune(time.time() + 365 * DAY)
    RESTORES["appended in place"](stage)
    stage.envoy.run_once()
    stage.holds(*ending)
    assert stage.envoy.command("backlog", "--apply", "--yes").code == 0
    assert stage.census()["Bills mine", "INBOX"] == 1


def test_a_restore_does_not_make_a_drag_back_count_for_nothing(stage):
    mail = stage.user.receives("Bills 1")
    stage.model.queue(lambda _: stage.user.drags(mail, "Mine") or "Bills")
    stage.envoy.run_once()
    stage.envoy.run_once()
    stage.restore("INBOX")
    stage.user.drags(mail, "INBOX")
    stage.envoy.run_once()
    stage.holds(("Bills 1", "INBOX"))


# Mail that is hard to tell apart


@pytest.mark.parametrize("stage", ["move+uidplus", "neither", "cyrus"], indirect=True)
def test_missing_and_repeated_ids_and_twins_are_filed_and_undone_one_by_one(stage):
    now, twin = time.time(), compose("Travel twin")
    for subject in ("Bills a", "Travel b"):
        stage.user.receives(subject + " none", message_id="")
        stage.user.receives(subject + " same", message_id="<same@shop.example>")
        stage.user.receives(raw=twin, arrived=now)
    stage.relay.lose_reply("MOVE")
    stage.relay.lose_reply("COPY")
    stage.envoy.run_once()
    others = [
        (f"{it} {ids}", it[:-2]) for it in ("Bills a", "Travel b") for ids in ("none", "same")
    ]
    stage.holds(*others, *[("Travel twin", "Travel")] * 2)
    one = next(it for it in stage.envoy.journal() if it["subject"] == "Travel twin")
    assert stage.envoy.command("undo", one["id"]).code == 0
    stage.envoy.run_once()
    stage.holds(*others, ("Travel twin", "Travel"), ("Travel twin", "INBOX"))
    assert stage.asked().total() == 6


# Clocks


@pytest.mark.parametrize("jump", [-400 * DAY, -7200, 7200, 400 * DAY])
def test_mail_that_waits_is_filed_after_the_clock_jumps(stage, watchful, jump):
    stage.user.receives("INBOX kept")
    stage.user.receives("Bills 1")
    stage.relay.refuse("MOVE", b"NO Not now", times=1)
    with stage.envoy.daemon():
        eventually(lambda: any(it.not_before for it in stage.jobs()), 60)
        stage.envoy.clock.skip(jump)
        stage.comes_to(("INBOX kept", "INBOX"), ("Bills 1", "Bills"))
    stage.envoy.clock.skip(-jump)
    stage.envoy.run_once()
    assert (stage.asked().total(), len(stage.envoy.journal())) == (2, 2)


def test_a_first_run_by_a_clock_that_was_years_ahead_shuts_out_no_mail(stage):
    stage.envoy.clock.skip(3650 * DAY)
    stage.envoy.run_once()
    stage.envoy.clock.skip(-3650 * DAY)
    stage.user.receives("Bills 1")
    stage.envoy.run_once()
    stage.holds(("Bills 1", "Bills"))


def test_a_laptop_that_wakes_looks_at_once(stage, monkeypatch):
    """In its sleep the wall clock goes on alone, and the server forgets the connections."""
    monkeypatch.setattr(survey_schedule, "CHECK_SECONDS", 3600)
    monkeypatch.setattr(survey_schedule, "_QUIET_SECONDS", 3600)
    relay, asleep = stage.relay, threading.Event()

    class Time:
        monotonic = time.monotonic

        @staticmethod
        def time():
            return time.time() + 8 * 3600 * asleep.is_set()

    monkeypatch.setattr(supervisor, "time", Time)
    with stage.envoy.daemon():
        eventually(lambda: "IDLE" in relay.names and stage.envoy.status()["last_check"])
        watching = next(it.link for it in relay.commands if it.name == "IDLE")
        working = relay.commands[0].link
        watching.go_silent()
        time.sleep(0.2)  # for the check that the start of IDLE set off
        relay.before("*", lambda it: it.link is working and working.cut())
        stage.user.receives("Bills 1")
        asleep.set()
        stage.comes_to(("Bills 1", "Bills"))


# The state


def test_the_daemon_outlasts_a_full_disk(stage, launcher):
    scene = filing(stage)
    stage.model.queue(lambda request: launcher.fill_disk() or request.subject.split()[0])
    launcher.start(stage.envoy)
    eventually(lambda: stage.model.requests and not stage.relay.open, 60)
    launcher.free_disk()
    stage.comes_to(*scene.ending)
    launcher.kill()
    assert "its disk has space" in launcher.wait().output


@pytest.mark.parametrize("running", [False, True], ids=["stopped", "running"])
@pytest.mark.parametrize("lost", ["folder", ".db", ".lock"])
def test_a_deleted_state_harms_no_mail(stage, capsys, lost, running):
    stage.user.receives("Mine 1", folder="Mine")
    stage.user.receives("Bills 1")
    ending = [("Mine 1", "Mine"), ("Bills 1", "Bills")]
    stage.envoy.run_once()
    with stage.envoy.daemon() if running else nullcontext():
        eventually(lambda: not running or "IDLE" in stage.relay.names, 60)
        if lost == "folder":
            stage.envoy.state_dir.rename(stage.envoy.home / "old")
            shutil.rmtree(stage.envoy.home / "old")
        else:
            state_file(stage, lost).unlink()
        ending.append((stage.user.receives("Bills 2").subject, "Bills"))
        if running:
            stage.comes_to(*ending)
            assert "no mail is harmed" in capsys.readouterr().err
        stage.envoy.run_once()
    stage.holds(*ending)
    assert stage.asked() == {"Bills 1": 1, "Bills 2": 1}
    assert ("Mine 1", "Mine", None) in stage.envoy.examples()


DAMAGE = {
    "not a database": lambda data: b"Dear diary\n" * 500,
    "cut short": lambda data: data[: len(data) // 2],
    "overwritten inside": lambda data: data[:4096] + b"\xa5" * (len(data) - 4096),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_state_is_named_with_its_remedy(stage, damage):
    stage.envoy.run_once()
    path = state_file(stage)
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    stage.user.receives("Bills 1")
    for arguments in (["status"], ["log"]):
        result = stage.envoy.command(*arguments)
        assert (result.code, "delete it" in result.out + result.err) == (1, True), result
    assert f"{path} is damaged" in str(stage.envoy.try_once()["main"])
    assert stage.census() == Counter([("Bills 1", "INBOX")])
    path.unlink()
    stage.envoy.run_once()
    stage.holds(("Bills 1", "Bills"))


def test_a_state_from_a_newer_version_is_refused_untouched(stage):
    stage.envoy.run_once()
    path = state_file(stage)
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 999")
    before = path.read_bytes()
    stage.user.receives("Bills 1")
    assert "newer version" in str(stage.envoy.try_once()["main"])
    assert (path.read_bytes(), stage.user.count()) == (before, 1)
