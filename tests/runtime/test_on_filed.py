"""The command that runs for each filed mail."""

import json
import signal

import pytest

from envoy_daemon.outbox import hook
from envoy_daemon.store import hook_events
from envoy_daemon.store.lock import Lock
from tests.support.envoy import DAY, eventually

WAITS = "until [ -e go ]; do sleep 0.02; done; cat >> told"


@pytest.fixture
def told(envoy, model):
    model.says(lambda request: "INBOX" if request.subject == "Hi" else "Bills")
    envoy.top["on_filed"] = ["sh", "-c", "cat >> told"]
    (envoy.home / "told").touch()
    return lambda: [json.loads(it) for it in (envoy.home / "told").read_text().splitlines()]


def test_it_gets_the_log_line_of_each_mail_that_a_pass_or_a_command_files(user, envoy, told):
    old = user.receives("Old")
    user.reads(old)
    new = user.receives("Büro $(touch hacked)")
    user.receives("Hi")
    envoy.run_once()
    assert told() == [envoy.entry(new)]
    assert envoy.command("backlog", "--apply", "--yes").code == 0
    assert told() == [envoy.entry(new), envoy.entry(old)]
    assert envoy.command("undo", envoy.entry(new)["id"]).code == 0
    assert len(told()) == 2


def test_a_slow_one_delays_no_filing_and_its_queue_is_bounded(
    user, envoy, told, monkeypatch, capsys
):
    monkeypatch.setattr(hook_events, "MOST_WAITING", 2)
    envoy.top["on_filed"][2] = WAITS
    with envoy.daemon():
        for subject in "ABC":
            mail = user.receives(subject)
            eventually(lambda mail=mail: user.copies_of(mail) == ["Bills"])
        eventually(lambda: "cannot keep up" in capsys.readouterr().err)
        (envoy.home / "go").touch()
    assert [it["subject"] for it in told()] == ["A", "B"]


def test_old_mail_gives_way_to_new_mail_and_takes_none_of_its_room(user, envoy, told, monkeypatch):
    monkeypatch.setattr(hook_events, "MOST_WAITING", 2)
    envoy.top["on_filed"][2] = f"touch begun; {WAITS}"
    envoy.ageing = [{"folder": "News", "after": "1d", "to": "Archive"}]
    for _ in range(3):
        user.receives("Old", folder="News", arrived=envoy.clock.now() - 2 * DAY)
    with envoy.daemon():
        eventually(lambda: not user.count("News") and (envoy.home / "begun").exists())
        mail = user.receives("New")
        eventually(lambda: user.copies_of(mail) == ["Bills"] and not envoy.status()["queue"])
        (envoy.home / "go").touch()
    assert [it["subject"] for it in told()] == ["Old", "New", "Old"]


def test_a_pass_waits_for_it_without_holding_the_account(user, envoy, told):
    envoy.top["on_filed"][2] = f"touch begun; {WAITS}"
    user.receives()
    envoy.does_without_the_sdk()
    process, lock = envoy.spawn("--once"), Lock(envoy.state_dir, "main")
    try:
        eventually(lambda: (envoy.home / "begun").exists() and not lock.is_held(), 60)
        (envoy.home / "go").touch()
        assert (process.wait(30), len(told())) == (0, 1)
    finally:
        process.kill()


@pytest.mark.parametrize(
    ("command", "says"),
    [(["false"], "status 1"), (["./none"], "not be started"), (["sleep", "600"], "was killed")],
)
def test_a_failure_is_logged_and_fails_no_pass(user, envoy, told, monkeypatch, command, says):
    monkeypatch.setattr(hook, "DEADLINE_SECONDS", 0.5 if "sleep" in command else 15)
    envoy.top["on_filed"] = command
    mail = user.receives()
    result = envoy.command("--once")
    assert (result.code, user.folder_of(mail), says in result.err) == (0, "Bills", True)


@pytest.mark.parametrize("arguments", [(), ("--once",)], ids=["daemon", "once"])
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["stop", "crash"])
def test_the_next_run_delivers_what_a_stop_or_a_crash_has_left(user, envoy, told, arguments, how):
    envoy.top["on_filed"][2] = "touch begun; until [ -e go ]; do sleep 0.02; done"
    for subject in "ABC":
        user.receives(subject)
    envoy.does_without_the_sdk()
    process = envoy.spawn(*arguments)
    try:
        eventually(lambda: (envoy.home / "begun").exists() and not user.count("INBOX"), 60)
        process.send_signal(how)
        process.wait(30)
    finally:
        process.kill()
        (envoy.home / "go").touch()
    envoy.top["on_filed"][2] = "cat >> told"
    envoy.run_once()
    envoy.run_once()
    assert sorted(line["subject"] for line in told()) == ["A", "B", "C"]


@pytest.mark.parametrize("command", [["./none"], ["sh", "-c", "kill $$"]], ids=["typo", "killed"])
def test_an_event_outlasts_a_hook_that_never_finished_and_a_dry_run(user, envoy, told, command):
    working, envoy.top["on_filed"] = envoy.top["on_filed"], command
    mail = user.receives()
    envoy.run_once()
    envoy.top["on_filed"] = working
    assert (envoy.command("--dry-run", "--once").code, told()) == (0, [])
    envoy.run_once()
    assert told() == [envoy.entry(mail)]


def test_a_mail_on_which_it_always_dies_holds_up_no_other_for_good(user, envoy, told):
    envoy.top["on_filed"][2] = "grep -v Poison >> told || kill $$"
    for subject in ("Poison", "Good", "Better"):
        user.receives(subject)
        envoy.run_once()
    envoy.run_once()
    assert [line["subject"] for line in told()] == ["Good", "Better"]
