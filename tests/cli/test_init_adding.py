"""`init` where a config exists."""

import os
import pwd
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from envoy_daemon.config import editing, load_config
from envoy_daemon.config.go_live import end_dry_run
from tests.cli.in_process import envoyd, flags
from tests.support.envoy import eventually
from tests.support.home import PROGRAM, home, write_config  # noqa: F401
from tests.support.user import User

FIRST = '[[accounts]]  # mine\nhost = "localhost"\nuser = "ann"\npassword_file = "password"\n'
LIVE = f'# für später\n[filing]\nmode = "local"\ndry_run = false\n\n{FIRST}'
WORK = ("--host", "127.0.0.1", "--user", "bo@work.example", "--no-check")
NAME = "bo@work.example@127.0.0.1"


def add(*more, typed="secret\n"):
    return envoyd("init", *WORK, *more, typed=typed)


def settings(index):
    config = load_config()
    return config.of(config.accounts[index])


def first_account():
    return load_config().accounts[0].model_dump(), settings(0).model_dump(exclude={"accounts"})


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@contextmanager
def as_a_user():
    """Gives a folder of that user's. Root may write anywhere, so it steps down."""
    before = os.geteuid()
    os.seteuid(before or pwd.getpwnam("nobody").pw_uid)
    try:
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder)
    finally:
        os.seteuid(before)


def test_a_running_daemon_tries_the_new_account_and_go_live_ends_that(
    user, envoy, model, account_on, monkeypatch
):
    work = account_on()
    colleague = User(work)
    model.says("Bills")
    file = envoy.config_file  # the fixture would write it anew for each command
    monkeypatch.setattr(type(envoy), "config_file", file)
    file.write_text(
        file.read_text().replace("[snooze]", "[snooze]\nmorning = 7:30")
    )  # which is not quite TOML
    with envoy.daemon():
        earlier = user.receives()
        eventually(lambda: user.folder_of(earlier) == "Bills", seconds=60)
        added = envoy.command("init", *flags(work), "--name", "work", typed=f"{work.password}\n")
        assert added.code == 0 and "--account work go-live" in added.out
        mine, theirs = user.receives(), colleague.receives()
        eventually(lambda: user.folder_of(mine) == "Bills" and len(model.requests) == 3)
        eventually(lambda: envoy.entry(theirs)["state"] == "planned")
        assert colleague.folder_of(theirs) == "INBOX"
        assert "--account work go-live" in envoy.command("go-live").out
        assert envoy.command("--account", "work", "go-live").code == 0
        eventually(lambda: colleague.folder_of(theirs) == "Bills")
    colleague.close()


@pytest.mark.parametrize(
    "content",
    [
        LIVE,
        LIVE.replace("false", "true").strip(),
        "\ufeff" + LIVE.replace("\n", "\r\n"),
        LIVE.replace("\n", "\r"),
        f"{FIRST}\n# about the digest\n[digest]\nat = 8:00\n[filing]\ndry_run = true\n# the end",
        LIVE.replace("[[accounts]]", "[[ Accounts ]]"),
        f"{FIRST}[llm]\n{FIRST.replace('ann', 'cy')}[accounts.filing]\ndry_run = true\n",
    ],
)
def test_the_config_keeps_every_byte_and_the_first_account_its_settings(tmp_path, content):
    file = write_config(tmp_path, content)
    before = first_account()
    assert add("--mode", "hybrid", "--when", "read", "--snooze", "--ollama", "qwen3")[0] == 0
    added = file.read_bytes().decode()
    assert added.startswith(content) and first_account() == before
    assert "\r" not in content or "\n" not in added.replace("\r\n", "")
    new = settings(-1)
    assert (new.filing.dry_run, new.filing.mode, new.filing.when) == (True, "hybrid", "read")
    assert (new.snooze.folder, new.llm.model) == ("Later", "qwen3")
    # The first account's `password` is missing here, as it is when systemd hands it over.
    secret = new.accounts[-1].password_file
    assert (secret.name, secret.read_text()) == ("password-2", "secret\n")

    assert end_dry_run(file, NAME)
    head, _, tail = added.rpartition("dry_run = true")
    assert file.read_bytes().decode() == f"{head}dry_run = false{tail}"


def test_an_inline_list_of_accounts_gets_one_more(tmp_path):
    file = write_config(tmp_path, 'accounts = [\n  {host = "localhost"},  # mine\n]\n')
    assert add()[0] == 0 and "},  # mine\n" in file.read_text()
    assert [settings(index).filing.dry_run for index in (0, 1)] == [False, True]
    assert end_dry_run(file, NAME)
    assert not settings(1).filing.dry_run


@pytest.mark.parametrize("content", ["", "# to do", '[filing]\nwhen = "read"\n'])
def test_a_config_without_an_account_gets_its_first(tmp_path, content):
    file = write_config(tmp_path, content)
    assert add()[0] == 0 and file.read_text().startswith(content)
    assert (settings(0).filing.dry_run, settings(0).filing.mode) == (True, "local")


def test_it_shares_the_general_settings_but_spares_the_folders_in_use(tmp_path, server, user):
    tables = '[snooze]\nfolder = "Soon"\n[mute]\nfolder = "Muted"\n[digest]\nat = "07:00"\n'
    write_config(tmp_path, tables + LIVE)
    user.creates("Soon")
    status, output = envoyd("init", *flags(server), "--no-digest", typed=f"{server.password}\n")
    assert status == 0 and "?" not in output
    first, new = settings(0), settings(1)
    assert (first.snooze.folder, first.digest.at) == ("Soon", "07:00")
    assert (new.snooze.folder, new.mute.folder, new.digest.at) == ("Soon 2", "Muted", None)


def test_mail_does_not_go_to_a_model_that_no_account_has_chosen(tmp_path):
    write_config(tmp_path, f'{FIRST}[accounts.filing]\nmode = "local"\n')
    assert "API key" in add()[1] and settings(1).filing.mode == "local"


def test_the_general_key_is_shared_even_if_an_address_is_exported(tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:1")
    write_config(tmp_path, f'[llm]\napi_key_file = "api-key"\n{FIRST}')
    assert add("--model", "another")[0] == 0
    assert settings(1).llm.api_key_file.name == "api-key"


def test_a_general_table_that_cannot_work_for_it_is_turned_off(tmp_path):
    general = '[follow_up]\nafter = "3d"\n[requests]\nowners = ["ann@home.example"]\n'
    write_config(tmp_path, f'{general}{FIRST}[accounts.requests]\naddress = "ask@home.example"\n')
    before = first_account()
    assert add("--mode", "local")[0] == 0 and first_account() == before
    assert (settings(1).follow_up.after, settings(1).requests.owners) == (None, [])


@pytest.mark.parametrize(
    ("content", "more", "told"),
    [
        (LIVE, ["--host", "LocalHost", "--user", "Ann", "--port", "143"], "this account already"),
        (f'{LIVE}name = "work"', ["--name", "Work"], "another --name"),
        (LIVE, ["--state-dir", "elsewhere"], "leave out --state-dir"),
        ("mine", [], "line 1: not valid TOML"),
        (f"{LIVE}colour = 1", [], "colour"),
        (LIVE.encode("utf-16"), [], "not UTF-8"),
    ],
)
def test_what_cannot_be_added_is_refused_before_the_password(tmp_path, content, more, told):
    write_config(tmp_path, content)
    before = files(tmp_path)
    status, output = add(*more)
    assert status == 2 and told in output and "Password" not in output
    assert files(tmp_path) == before


def test_the_same_login_behind_another_port_gets_a_name_of_its_own(tmp_path):
    write_config(tmp_path, LIVE)
    assert add("--host", "localhost", "--user", "ann", "--port", "1993")[0] == 0
    assert [one.name for one in load_config().accounts] == ["ann@localhost", "ann@localhost:1993"]


def test_the_file_is_replaced_in_one_step_and_keeps_its_link_owner_and_mode(tmp_path):
    real, link = tmp_path / "dotfile.toml", write_config(tmp_path, LIVE)
    link.rename(real)
    link.symlink_to(real)
    real.chmod(0o640)
    owner = os.geteuid() or pwd.getpwnam("nobody").pw_uid
    os.chown(real, owner, -1)
    with real.open() as being_read:
        assert add()[0] == 0
        assert being_read.read() == LIVE
    assert link.is_symlink() and "bo@work" in real.read_text()
    assert (real.stat().st_uid, real.stat().st_mode & 0o777) == (owner, 0o640)
    assert link.with_name("password-2").stat().st_uid == owner
    assert not list(tmp_path.glob(".dotfile*"))


def test_a_hard_link_stays_one(tmp_path):
    (tmp_path / "twin").hardlink_to(write_config(tmp_path, LIVE))
    assert add()[0] == 0 and "bo@work" in (tmp_path / "twin").read_text()


def test_a_link_to_nothing_is_left_alone(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "gone")
    status, output = envoyd("--config", tmp_path / "link", "init", *WORK)
    assert status == 2 and "not a file" in output and not (tmp_path / "gone").exists()


@pytest.mark.parametrize("command", [["go-live"], ["init", *WORK, "--password-file", "pw"]])
def test_a_read_only_config_is_refused_and_a_read_only_folder_is_no_bar(server, command):
    content = f'state_dir = "state"\n{LIVE.replace("false", "true")}port = {server.port}'
    assert envoyd(command[0], "--help")[0] == 0  # it is imported with our own rights
    with as_a_user() as folder:
        file = folder / "config.toml"
        file.write_text(content)
        file.chmod(0o444)
        status, output = envoyd("--config", file, *command)
        assert (status, file.read_text()) == (2, content) and "make it writable" in output
        file.chmod(0o644)
        folder.chmod(0o555)
        assert envoyd("--config", file, *command)[0] == 0 and file.read_text() != content


def test_a_full_disk_loses_nothing(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    write_config(tmp_path, LIVE)
    before = files(tmp_path)
    monkeypatch.setattr(editing.os, "fsync", fail)
    status, output = add()
    assert status == 2 and "No space" in output and files(tmp_path) == before


@contextmanager
def at_the_last_question():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([*PROGRAM, "init", *WORK, "--mode", "llm"], bufsize=0, **pipes) as init:
        init.stdin.write(b"secret\n")
        printed = b""
        while not printed.endswith(b"Enter for none): "):
            printed += init.stdout.read(1) or pytest.fail(printed.decode())
        yield init


def test_an_interrupt_leaves_all_as_it_was(tmp_path):
    write_config(tmp_path, LIVE)
    before = files(tmp_path)
    with at_the_last_question() as init:
        assert files(tmp_path) != before
        init.send_signal(signal.SIGINT)
        assert b"nothing was written" in init.communicate()[0] and init.returncode == 130
    assert files(tmp_path) == before


def test_an_edit_during_the_questions_is_kept(tmp_path):
    file = write_config(tmp_path, LIVE)
    with at_the_last_question() as init:
        file.write_text(f"# meanwhile\n{LIVE}")
        init.communicate(b"sk-key\n")
    assert file.read_text().startswith("# meanwhile") and len(load_config().accounts) == 2
