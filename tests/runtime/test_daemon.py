"""The daemon: it notices mail, rides out trouble, and stops when it is told."""

import asyncio
import os
import signal
import socket
import sqlite3
import subprocess
import threading
from contextlib import closing

import pytest

import envoy_daemon
from envoy_daemon.filing.intake.scan import Scanner
from envoy_daemon.imap import ImapWatcher
from envoy_daemon.runtime import restarts
from envoy_daemon.store import database
from envoy_daemon.store.lock import Bell, account_file
from tests.support.envoy import FastClock, eventually
from tests.support.model_replies import NO_CREDIT, OVERLOADED
from tests.support.servers import free_port
from tests.support.user import User


def test_mail_is_filed_as_it_arrives(any_server, user, envoy, model):
    model.says("Bills")
    waiting = user.receives()
    with envoy.daemon():
        eventually(lambda: user.copies_of(waiting) == ["Bills"])
        new = user.receives()
        eventually(lambda: user.copies_of(new) == ["Bills"])
        assert envoy.status()["connected"]
    assert len(model.requests) == 2
    assert not envoy.status()["connected"]


@pytest.mark.variant("no-idle")
def test_without_idle_it_polls(user, envoy, model):
    envoy.accounts[0]["poll_seconds"] = 0.1
    model.says("Bills")
    with envoy.daemon():
        eventually(lambda: envoy.status()["connected"])
        mail = user.receives()
        eventually(lambda: user.copies_of(mail) == ["Bills"])


def test_a_slow_decision_holds_up_no_later_mail(user, envoy, model):
    release = threading.Event()
    model.says(lambda request: (request.subject != "Slow" or release.wait(30)) and "Bills")
    with envoy.daemon():
        slow = user.receives("Slow")
        eventually(lambda: model.requests)
        quick = user.receives("Quick")
        eventually(lambda: user.copies_of(quick) == ["Bills"])
        release.set()
        eventually(lambda: user.copies_of(slow) == ["Bills"])


def test_no_more_decisions_are_in_flight_than_there_are_workers(user, envoy, model):
    envoy.filing["workers"] = 3
    model.latency = 0.2
    together = threading.Barrier(3, timeout=20)
    model.says(lambda _: together.wait() is None or "Bills")
    for _ in range(12):
        user.receives()
    envoy.run_once()
    assert (user.count("Bills"), model.most_in_flight) == (12, 3)


@pytest.mark.parametrize("failure", [NO_CREDIT, OVERLOADED], ids=["no credit", "overloaded"])
def test_an_hours_outage_parks_nothing_and_does_not_hammer(user, envoy, model, failure):
    envoy.clock = clock = FastClock(600)
    user.creates("Bills")
    model.says(failure)
    for _ in range(20):
        user.receives()
    with envoy.daemon():
        eventually(lambda: model.requests)
        over = clock.now() + 3600
        eventually(lambda: clock.now() > over and user.notices())
        assert not envoy.status()["healthy"]
        # Four at first, then one as the hold doubles to 5 minutes. Each may take three requests.
        assert 10 < len(model.requests) < (90 if failure is OVERLOADED else 30)
        model.says("Bills")
        eventually(lambda: user.count("Bills") == 20 and envoy.status()["healthy"])
    assert user.count("INBOX") == 1


def test_a_locked_state_holds_up_no_other_account(account_on, user, envoy, model, monkeypatch):
    monkeypatch.setattr(database, "_WAIT_SECONDS", 100)
    waiting, run = threading.Event(), database.Database.run

    def noted(self, *statement):
        if self._path.name.startswith("other"):
            waiting.set()
        return run(self, *statement)

    monkeypatch.setattr(database.Database, "run", noted)
    envoy.add_account("other", other := account_on())
    model.says("Bills")
    with envoy.daemon(), closing(User(other)) as neighbour:
        statuses = lambda: envoy.command("status", "--json").lines[0]["accounts"]  # noqa: E731
        eventually(lambda: all(it["connected"] for it in statuses()))
        with closing(sqlite3.connect(account_file(envoy.state_dir, "other", ".db"))) as db:
            db.execute("BEGIN IMMEDIATE")
            waiting.clear()
            held = neighbour.receives()
            assert waiting.wait(20)
            mail = user.receives()
            eventually(lambda: user.copies_of(mail) == ["Bills"])
            assert neighbour.folder_of(held) == "INBOX"
        eventually(lambda: neighbour.copies_of(held) == ["Bills"])


def test_a_watcher_that_dies_is_reported_and_started_again(user, envoy, model, monkeypatch, capsys):
    watch, faults = ImapWatcher.watch, [ZeroDivisionError()]

    async def faulty(self, wake):
        if faults:
            raise faults.pop()
        await watch(self, wake)

    monkeypatch.setattr(ImapWatcher, "watch", faulty)
    model.says("Bills")
    with envoy.daemon():
        eventually(lambda: "ZeroDivisionError" in capsys.readouterr().err)
        mail = user.receives()
        eventually(lambda: user.copies_of(mail) == ["Bills"])


async def test_a_tick_that_dies_ends_the_daemon(envoy, monkeypatch):
    monkeypatch.setattr(Bell, "has_rung", lambda _: 1 / 0)
    envoy.filing["mode"] = "local"
    with pytest.raises(ZeroDivisionError):
        await asyncio.wait_for(envoy_daemon.serve(envoy.config), 20)


async def test_a_callers_clock_and_progress_are_used_on_the_callers_loop(user, envoy, relay):
    loops = {"sleep": set(), "progress": set()}

    async def sleep(_):
        loops["sleep"].add(asyncio.get_running_loop())

    def progress(*_):
        loops["progress"].add(asyncio.get_running_loop())

    envoy.through(relay)
    envoy.clock.sleep = sleep
    relay.refuse("SELECT", b"NO Not now", times=1)
    await envoy_daemon.run_once(envoy.config, clock=envoy.clock, progress=lambda _: progress)
    assert list(loops.values()) == [{asyncio.get_running_loop()}] * 2


def test_one_accounts_trouble_never_delays_another(server, account_on, user, envoy, model, relay):
    relay.silent = True
    envoy.add_account("silent", relay.account)
    envoy.add_account("down", server.but(port=free_port()))
    envoy.add_account("refused", account_on().but(password="wrong"))
    envoy.add_account("locked", account_on())
    (envoy.home / "locked.password").unlink()
    envoy.accounts.reverse()
    model.says("Bills")
    mail = user.receives()

    def health():
        accounts = envoy.command("status", "--json").lines[0]["accounts"]
        return {it["name"]: it["healthy"] or it["problems"][0] for it in accounts}

    with envoy.daemon():
        eventually(lambda: user.copies_of(mail) == ["Bills"])
        eventually(lambda: "refused" in health()["refused"])
        eventually(lambda: "locked.password" in health()["locked"])
    assert [name for name, it in health().items() if it is True] == ["main"]


def test_accounts_share_the_budget(account_on, user, envoy, model):
    other = account_on()
    envoy.add_account("other", other)
    envoy.llm["daily_budget_usd"] = 1e-9
    user.receives()
    envoy.run_once()
    User(other).receives()
    envoy.run_once()
    assert len(model.requests) == 1


def test_a_server_that_lists_mail_but_will_not_deliver_it_is_trouble(user, envoy, model, relay):
    envoy.through(relay)
    busy = b"NO [UNAVAILABLE] Storage is busy"
    relay.before("FETCH", lambda it: b"BODY.PEEK[]" in it.line and it.answer(busy))
    model.says("Bills")
    mail = user.receives()
    with envoy.daemon():
        eventually(lambda: "Storage is busy" in str(envoy.status()["problems"]))
        relay.heal()
        eventually(lambda: user.copies_of(mail) == ["Bills"] and envoy.status()["healthy"])


def test_a_keyring_that_is_locked_at_the_start_is_tried_again(server, user, envoy):
    del envoy.accounts[0]["password_file"]
    envoy.accounts[0]["password_command"] = ["cat", "keyring"]
    with envoy.daemon():
        eventually(lambda: "password_command" in envoy.status()["problems"][0])
        (envoy.home / "keyring").write_text(server.password)
        eventually(lambda: envoy.status()["healthy"])


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_during_the_imports_ends_it_with_0(envoy, number):
    process = envoy.spawn(env={"PYTHONPROFILEIMPORTTIME": "1"}, stderr=subprocess.PIPE)
    next(line for line in process.stderr if "typer" in line)
    process.send_signal(number)
    assert ("Traceback" in process.stderr.read(), process.wait()) == (False, 0)


def test_a_fault_of_its_own_does_not_end_the_daemon(user, envoy, model, monkeypatch):
    scan, faults = Scanner.scan, [ZeroDivisionError()]

    async def faulty(self):
        if faults:
            raise faults.pop()
        return await scan(self)

    monkeypatch.setattr(Scanner, "scan", faulty)
    model.says("Bills")
    mail = user.receives()
    with envoy.daemon():
        eventually(lambda: user.copies_of(mail) == ["Bills"])


@pytest.fixture
def systemd(tmp_path_factory):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(str(tmp_path_factory.mktemp("n") / "s"))
        listener.settimeout(30)
        yield listener


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_it_with_0_and_a_paid_decision_is_kept(user, envoy, model, systemd, number):
    env = {"NOTIFY_SOCKET": systemd.getsockname(), "WATCHDOG_USEC": "3000000"}
    process = envoy.spawn(env=env, stderr=subprocess.PIPE)
    try:
        assert systemd.recv(200).startswith(b"READY=1")
        assert systemd.recv(200) == b"WATCHDOG=1"
        # The SDK is slow to read its first answer, and a busy machine would use up the grace.
        model.says("First")
        first = user.receives()
        eventually(lambda: user.folder_of(first) == "First")

        def answer_after_the_signal(_):
            process.send_signal(number)
            while systemd.recv(200) != b"STOPPING=1":
                pass
            return "Bills"

        model.says(answer_after_the_signal)
        mail = user.receives()
        _, logged = process.communicate(timeout=60)
    finally:
        process.kill()
    assert (process.returncode, user.folder_of(mail)) == (0, "Bills")
    assert all(line.startswith("{") for line in logged.splitlines())


def test_the_watchdog_starves_when_an_account_stalls(envoy, relay, systemd, monkeypatch):
    monkeypatch.setattr(
        os,
        "environ",
        os.environ | {"NOTIFY_SOCKET": systemd.getsockname(), "WATCHDOG_USEC": "60000"},
    )
    monkeypatch.setattr(restarts, "_SLACK_SECONDS", 0.5)
    envoy.filing["mode"] = "local"
    envoy.through(relay)
    relay.silent = True
    with envoy.daemon():
        assert [systemd.recv(200)[:8] for _ in range(2)] == [b"READY=1\n", b"WATCHDOG"]
        systemd.settimeout(1)
        with pytest.raises(TimeoutError):
            for _ in range(500):
                systemd.recv(200)
