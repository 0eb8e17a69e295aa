"""`envoyd` and `envoyd --once` as cron and systemd see them."""

import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

import envoy_daemon
from envoy_daemon.runtime.health import Health
from envoy_daemon.store.lock import Lock
from tests.support.envoy import eventually
from tests.support.histories import has_filed, like
from tests.support.servers import free_port
from tests.support.user import compose


def test_once_logs_json_and_keeps_its_state_private(user, envoy, model):
    user.receives("Invoice \x1b[31m12")
    model.says("Bills")
    result = envoy.command("--once")
    assert (result.code, result.out) == (0, "")
    assert "Filed" in [json.loads(line)["event"] for line in result.err.splitlines()]
    assert envoy.state_dir.stat().st_mode & 0o777 == 0o700
    assert {it.stat().st_mode & 0o777 for it in envoy.state_dir.iterdir()} == {0o600}


@pytest.mark.parametrize(
    ("spoil", "code", "says"),
    [
        (lambda it: it.accounts[0].update(port=free_port()), 1, "127.0.0.1"),
        (lambda it: (it.home / "main.password").write_text("hunter2"), 1, "refused"),
        (lambda it: it.llm.update(base_url=f"http://127.0.0.1:{free_port()}"), 1, "127.0.0.1"),
        (lambda it: (it.home / "main.password").unlink(), 2, "main.password"),
        (lambda it: it.filing.update(treshold=1), 2, "treshold"),
        (lambda it: it.top.update(notes_dir="$HOME/notes"), 2, "not expanded"),
        (lambda it: it.llm.update(api_key_file="none"), 2, 'mode = "local"'),
        (lambda it: it.top.update(state_dir="main.password/state"), 1, "state_dir"),
    ],
    ids=["server", "login", "model", "secret", "key", "variable", "no api key", "state"],
)
def test_trouble_gets_its_cause_and_exit_code(user, envoy, spoil, code, says):
    mail = user.receives()
    spoil(envoy)
    result = envoy.command("--once")
    assert (result.code, user.folder_of(mail)) == (code, "INBOX")
    assert says in result.err
    assert "Traceback" not in result.err
    assert "hunter2" not in result.err


def test_base_url_may_end_in_v1(user, envoy, model):
    envoy.llm["base_url"] += "/v1/"
    user.receives()
    assert (envoy.command("--once").code, len(model.requests)) == (0, 1)


def test_a_pass_that_is_stopped_exits_1(envoy, relay):
    envoy.through(relay)
    relay.silent = True
    process = envoy.spawn("--once", stderr=subprocess.PIPE)
    eventually(lambda: relay.connections, 60)
    process.terminate()
    assert ("was stopped" in process.communicate()[1], process.returncode) == (True, 1)


def test_a_daemon_whose_only_account_lacks_its_secret_exits_2(envoy):
    (envoy.home / "main.password").unlink()
    assert envoy.command().code == 2


def test_beside_another_envoyd_once_does_nothing_unless_that_has_stalled(user, envoy, model):
    envoy.run_once()
    user.receives()
    lock = Lock(envoy.state_dir, "main")
    assert lock.acquire()
    envoy.run_once()
    envoy.clock.skip(601)
    assert "no progress" in str(envoy.try_once()["main"])
    lock.release()
    assert model.requests == []


@pytest.mark.parametrize(
    ("mode", "new_mail", "unused"),
    [
        (
            "llm",
            0,
            {
                "anthropic",
                "numpy",
                "prometheus_client",
                "pygments",
                "envoy_daemon.core.secrets.codes",
            },
        ),
        ("local", 1, {"anthropic"}),
    ],
)
def test_a_run_imports_only_what_it_needs(user, envoy, mode, new_mail, unused):
    envoy.filing["mode"] = mode
    has_filed(user, "Bills", "Travel")
    user.receives(**like("Bills"))
    envoy.run_once()
    for _ in range(new_mail):
        user.receives(**like("Bills"))
    process = envoy.spawn("--once", env={"PYTHONPROFILEIMPORTTIME": "1"}, stderr=subprocess.PIPE)
    imported = {line.rpartition("|")[2].strip() for line in process.communicate()[1].splitlines()}
    assert (process.returncode, "aioimaplib" in imported, imported & unused) == (0, True, set())


@pytest.mark.variant("dovecot")
@pytest.mark.sweep
def test_a_100_mb_mail_is_filed_without_being_downloaded(server, user, envoy, model, relay):
    head = compose("Holiday film").partition(b"Content-Type")[0]
    parts = (
        b'Content-Type: multipart/mixed; boundary="b"\r\n\r\n--b\r\n'
        b'Content-Type: video/mp4; name="film.mp4"\r\nContent-Transfer-Encoding: base64\r\n\r\n'
        + (b"A" * 76 + b"\r\n") * 1_350_000
        + b"--b\r\nContent-Type: text/plain\r\n\r\nHere is the film.\r\n--b--\r\n"
    )
    server.process.deliver(server.user, [head + parts])
    envoy.through(relay)
    model.says("Films")
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-m", "envoy_daemon", "--config", envoy.config_file, "--once"]
    peak_kb = int(subprocess.check_output([sys.executable, "-c", measure, *command]))
    assert user.count("Films") == 1
    assert "film.mp4" in model.requests[0].opening
    assert "Here is the film." in model.requests[0].opening
    assert relay.bytes_down < 1_000_000
    assert peak_kb < 200_000


@pytest.mark.parametrize("server", ["dovecot", "no-move", "prefix"], indirect=True)
@pytest.mark.sweep
def test_all_the_awkward_public_mail_is_filed(server, user, envoy, model, test_data):
    files = sorted(test_data("real-mail").rglob("*.eml"))
    # Not by APPEND, which refuses the one that is empty.
    server.process.deliver(server.user, [file.read_bytes() for file in files])
    folders = ["Two Words", "Büro & Co", "Bills/2026"]
    model.says(lambda request: folders[len(request.raw) % 3])
    envoy.run_once()
    assert (len(files), user.count("INBOX"), sum(map(user.count, folders))) == (223, 0, 223)


def test_the_public_api_is_all_there():
    names = {"load_config", "run_once", "serve", "EmailMove", "EmailSearch"}
    assert names <= set(envoy_daemon.__all__)
    assert all(callable(getattr(envoy_daemon, name)) for name in envoy_daemon.__all__)


def test_status_explains_how_an_account_is_healthy_while_nothing_runs(envoy):
    envoy.filing["mode"] = "local"
    envoy.run_once()
    shown = envoy.command("status").out
    assert "healthy at its last check" in shown and "between passes" in shown
    with envoy.daemon():
        eventually(lambda: envoy.status()["connected"])
        assert "main: healthy\n" in envoy.command("status").out
    stopped = envoy.command("status", "--check")
    assert "main: stopped\n" in stopped.out and "no mail is filed until you start" in stopped.out
    assert ("healthy" in stopped.out, stopped.code, envoy.status()["healthy"]) == (False, 0, True)


def test_a_command_does_not_hide_that_the_daemon_has_stopped(user, envoy):
    envoy.filing["mode"] = "local"
    bill = user.receives(seen=True)
    envoy.run_once()
    with envoy.daemon():
        eventually(lambda: envoy.status()["connected"])
    assert envoy.command("move", bill.message_id, "Bills", "--create").code == 0
    assert "main: stopped\n" in envoy.command("status").out
    envoy.run_once()
    assert "between passes" in envoy.command("status").out


def test_a_try_of_the_daemon_does_not_erase_the_period_of_cron(envoy):
    clock = SimpleNamespace(now=lambda: moment)
    config = envoy.config
    with envoy.store() as store:
        health = Health(store, clock)
        for hour in range(5):
            moment = store.scan.last_check = hour * 3600
            health.take_over(config, config.accounts[0], daemon=hour == 3)
            if hour != 3:
                health.begin_pass()
        moment += 3000
        assert health.problems() == []
