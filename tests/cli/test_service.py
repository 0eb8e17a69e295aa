"""`envoyd service`, with stand-ins for the programs that reach a service manager."""

import os
import plistlib
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from envoy_daemon.config import load_config
from tests.support.envoy import Envoy, eventually
from tests.support.home import home  # noqa: F401
from tests.support.model_replies import move
from tests.support.terminal import at_a_terminal

INSTALL = ("service", "install", "--yes")


class Machine:
    def __init__(self, folder):
        self.bin, self._calls = folder / "bin", folder / "calls"
        self.unit = folder / ".config/systemd/user/envoyd.service"
        self.bin.mkdir()
        self._calls.touch()
        for tool in ("systemctl", "loginctl", "launchctl"):
            self.has(tool, f'echo {tool} "$@" >> {shlex.quote(str(self._calls))}')

    def has(self, program, script):
        (self.bin / program).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin / program).chmod(0o755)

    @property
    def calls(self):
        return self._calls.read_text().splitlines()

    @property
    def command(self):
        return shlex.split(re.search("ExecStart=(.*)", self.unit.read_text())[1])


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    machine = Machine(tmp_path)
    monkeypatch.setenv("PATH", f"{machine.bin}:{os.environ['PATH']}")
    monkeypatch.setattr(sys, "platform", "linux")
    return machine


def test_the_installed_command_files_mail_with_none_of_the_shells_variables(
    user, envoy, model, machine
):
    (envoy.home / "key").write_text("sk-ant-secret")
    (envoy.home / "email.py").write_text("raise SystemExit(9)")
    envoy.llm["api_key_file"] = "key"
    assert envoy.command(*INSTALL).code == 0
    assert machine.calls[-3:] == [
        "systemctl --user enable envoyd.service",
        "systemctl --user restart envoyd.service",
        "loginctl enable-linger",
    ]
    assert "sk-ant" not in machine.unit.read_text()

    model.says(move("Bills"))
    bill = user.receives("Bill")
    bare = {"HOME": envoy.home, "PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    with subprocess.Popen(machine.command, env=bare, cwd=envoy.home) as daemon:
        try:
            eventually(lambda: user.folder_of(bill) == "Bills", seconds=100)
        finally:
            daemon.terminate()

    (envoy.home / "key").unlink()  # removing needs no working config
    assert envoy.command("service", "remove").code == 0
    assert "systemctl --user disable --now envoyd.service" in machine.calls
    assert not machine.unit.exists()
    assert "nothing was removed" in envoy.command("service", "remove").out


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
@pytest.mark.parametrize("folder", ["my mail 100%h", 'o\'b "$HOME" \\n ; Köln\nUser=root'])
def test_systemd_reads_odd_paths_as_they_are(tmp_path, server, model, machine, monkeypatch, folder):
    (odd := tmp_path / folder).mkdir()
    (script := odd / "envoyd").write_text(
        f"#!{sys.executable}\nfrom envoy_daemon.cli import main\nmain()"
    )
    script.chmod(0o755)
    envoy = Envoy(odd, server, model.url)
    envoy.top |= {"state_dir": str(tmp_path / "state")}
    monkeypatch.setenv("TZ", "%h $x")
    subprocess.run([script, "--config", envoy.config_file, *INSTALL], check=True)

    verify = ["systemd-analyze", "verify", "--recursive-errors=no", machine.unit]
    verdict = subprocess.run(verify, capture_output=True, text=True)
    assert (verdict.returncode, verdict.stderr) == (0, "")
    monkeypatch.setenv("SYSTEMD_LOG_LEVEL", "debug")
    parsed = subprocess.run(verify, capture_output=True, text=True).stdout
    assert "Environment: TZ=%h $x\n" in parsed
    # systemd prints the words for a shell, and only makes "$" of "$$" when it runs them.
    line = re.search("Command Line: (.*--config.*)", parsed)[1]
    line = re.sub(r"\\(.)", lambda found: "\n" if found[1] == "n" else found[0], line)
    words = subprocess.check_output(["sh", "-c", f"printf '%s\\0' {line}"], text=True).split("\0")
    expected = [str(script), "--config", str(odd / "config.toml")]
    assert words[-4:-1] == [word.replace("$", "$$") for word in expected]


def password_from(envoy, **source):
    del envoy.accounts[0]["password_file"]
    envoy.accounts[0] |= source


NEEDS_THE_SHELL = {
    "a password": (
        {"MAIL_PASSWORD": "hunter2"},
        lambda envoy: password_from(envoy, password_env="MAIL_PASSWORD"),
        "set password_file",
    ),
    "a key": (
        {"ANTHROPIC_API_KEY": "hunter2", "ANTHROPIC_BASE_URL": "http://127.0.0.1:9"},
        lambda envoy: envoy.llm.update(base_url="http://127.0.0.1:9"),
        "set api_key_file",
    ),
    "one account's key": (
        {"OPENAI_API_KEY": "hunter2", "OPENAI_BASE_URL": "http://127.0.0.1:9/v1"},
        lambda envoy: envoy.accounts[0].update(
            llm={"api": "openai", "base_url": "http://127.0.0.1:9/v1"}
        ),
        "$OPENAI_API_KEY",
    ),
    "the model's server": (
        {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9"},
        lambda envoy: envoy.llm.clear(),
        "set base_url",
    ),
    "a proxy's login": (
        {"HTTPS_PROXY": "http://ann:hunter2@127.0.0.1:9"},
        lambda envoy: envoy.llm.update(base_url="https://model.invalid"),
        "$HTTPS_PROXY holds a login",
    ),
    "the state": (
        {"STATE_DIRECTORY": "/nowhere/state"},
        lambda envoy: envoy.top.clear(),
        'set state_dir = "/nowhere/state"',
    ),
    "a password's command": (
        {},
        lambda envoy: password_from(envoy, password_command=["own-tool"]),
        "/bin/own-tool.",
    ),
    "a hook": ({}, lambda envoy: envoy.top.update(on_trouble=["own-tool"]), "/bin/own-tool."),
    "a missing hook": ({}, lambda envoy: envoy.top.update(on_filed=["./gone"]), "no program"),
    "a vault's session": (
        {"VAULT_SESSION": "hunter2"},
        lambda envoy: password_from(envoy, password_command=["printenv", "VAULT_SESSION"]),
        "in a password_file",
    ),
    "a missing file": ({}, lambda envoy: envoy.llm.update(api_key_file="gone"), "Cannot read"),
}


@pytest.mark.parametrize("case", NEEDS_THE_SHELL)
def test_a_config_that_needs_the_shell_is_refused_with_the_remedy(
    envoy, machine, monkeypatch, case
):
    variables, configure, remedy = NEEDS_THE_SHELL[case]
    machine.has("own-tool", "echo hunter2")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    configure(envoy)
    result = envoy.command(*INSTALL)
    assert (result.code, machine.calls, machine.unit.exists()) == (2, [], False)
    assert remedy in result.err and "hunter2" not in result.err


def test_what_the_config_does_not_rely_on_is_no_obstacle_and_no_secret_is_kept(
    envoy, machine, monkeypatch, kid
):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "hunter2")
    monkeypatch.setenv("HTTPS_PROXY", "http://ann:hunter2@127.0.0.1:9")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(envoy.home / "elsewhere"))
    machine.has("own-tool", "echo hunter2")
    password_from(envoy, password_env="UNSET")
    del envoy.accounts[1]["password_file"]
    envoy.accounts[1]["password_command"] = ["./bin/own-tool"]
    assert envoy.command("--account", "kid", *INSTALL).code == 0
    assert machine.command[-4:] == ["--config", str(envoy.config_file), "--account", "kid"]
    unit = machine.unit.read_text()
    assert "hunter2" not in unit and f"Environment=XDG_CONFIG_HOME={envoy.home}/elsewhere" in unit


@pytest.mark.parametrize(("typed", "code"), [("n\n", 0), ("", 2)])
def test_nothing_is_installed_without_a_yes(envoy, machine, typed, code):
    assert envoy.command("service", "install", typed=typed).code == code
    assert (machine.calls, machine.unit.exists()) == ([], False)


def test_a_unit_of_the_users_own_is_kept_as_a_copy(envoy, machine):
    machine.unit.parent.mkdir(parents=True)
    machine.unit.write_text("mine")
    for _ in range(2):
        assert envoy.command(*INSTALL).code == 0
    assert machine.unit.with_suffix(".service.bak").read_text() == "mine"


def test_no_unit_is_left_where_no_systemd_answers(envoy, machine):
    machine.has("systemctl", "echo Failed to connect to bus >&2; exit 1")
    result = envoy.command(*INSTALL)
    assert (result.code, machine.unit.exists()) == (1, False)
    assert "Failed to connect to bus" in result.err and "cron" in result.err


def test_a_service_that_does_not_start_is_a_failure(envoy, machine):
    machine.has("systemctl", '[ "$2" != restart ]')
    result = envoy.command(*INSTALL)
    assert (result.code, result.out) == (1, "") and "journalctl --user" in result.err


def test_refused_lingering_and_a_dry_run_are_told(envoy, machine):
    machine.has("loginctl", "echo Access denied >&2; exit 1")
    envoy.filing["dry_run"] = True
    result = envoy.command(*INSTALL)
    assert result.code == 0
    assert "sudo loginctl enable-linger" in result.out and "go-live" in result.out


def test_macos_gets_a_launchd_agent(envoy, machine, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    agent = envoy.home / "Library/LaunchAgents/envoyd.plist"
    assert envoy.command(*INSTALL).code == 0
    assert plistlib.loads(agent.read_bytes())["ProgramArguments"][-1] == str(envoy.config_file)
    assert machine.calls[-1] == f"launchctl bootstrap gui/{os.getuid()} {agent}"
    assert envoy.command("service", "remove").code == 0
    assert machine.calls[-1].startswith("launchctl bootout") and not agent.exists()


@pytest.mark.parametrize("typed", ["y\n", "\n", "\x04"], ids=["yes", "enter", "end of input"])
def test_go_live_offers_the_service_at_a_terminal(envoy, machine, typed):
    envoy.filing["dry_run"] = True
    code, shown = at_a_terminal(envoy, "go-live", typed=typed)
    assert code == 0 and "as a service" in shown
    assert machine.unit.exists() == (typed == "y\n") != ("service install" in shown)
    assert not load_config(envoy.home / "config.toml").filing.dry_run


def test_go_live_only_names_the_service_to_a_script(envoy, machine):
    result = envoy.command("go-live", typed="y\n")
    assert (result.code, machine.calls) == (0, []) and "service install" in result.out
