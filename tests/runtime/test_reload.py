"""The daemon reads its config again."""

import json
import signal
import subprocess
import threading

import pytest

from envoy_daemon.config.schema import ConfigSource
from envoy_daemon.runtime import config_file, restarts
from envoy_daemon.store.job import State
from envoy_daemon.store.lock import Lock
from tests.support.envoy import eventually
from tests.support.model import ModelServer
from tests.support.model_replies import call, error


def is_filed(user, mail, folder="Bills"):
    return eventually(lambda: user.copies_of(mail) == [folder])


def test_accounts_come_change_and_go_while_another_keeps_its_connections(
    user, kid, envoy, model, relay
):
    model.says("Bills")
    envoy.through(relay)
    kids = envoy.accounts.pop() | {"filing": {"dry_run": True}}
    with envoy.daemon() as reload:
        eventually(lambda: "IDLE" in relay.names)
        connections, mail = relay.connections, kid.receives()
        envoy.accounts.append(kids)
        assert reload()["started"] == ["kid"]
        eventually(lambda: [it["state"] for it in envoy.journal()] == ["planned"])
        kids["filing"]["dry_run"] = False
        assert reload()["restarted"] == ["kid"]
        is_filed(kid, mail)
        envoy.accounts.pop()
        assert reload()["stopped"] == ["kid"]
        eventually(lambda: not Lock(envoy.state_dir, "kid").is_held())
        is_filed(user, user.receives())
        assert relay.connections == connections


def test_a_slow_decision_is_waited_for_and_not_paid_twice(user, envoy, model, monkeypatch):
    monkeypatch.setattr(restarts, "_GRACE_SECONDS", 0)
    release = threading.Event()
    model.says(lambda _: release.wait(30) and "Bills")
    with ModelServer() as other, envoy.daemon() as reload:
        other.says("Travel")
        slow = user.receives()
        eventually(lambda: model.requests)
        envoy.filing["workers"] = 2
        reload()
        envoy.llm["base_url"] = other.url
        reload()
        later = user.receives()
        release.set()
        is_filed(user, later, "Travel")
        is_filed(user, slow)
        assert (len(model.requests), len(other.requests)) == (1, 1)


@pytest.mark.parametrize(
    ("spoil", "says"),
    [
        (lambda it: it.filing.update(treshold=1), "treshold"),
        (lambda it: it.accounts[0].update(password_file="none"), "main: Cannot read"),
        (lambda it: it.llm.update(api_key_file="none"), "api_key_file"),
    ],
    ids=["key", "password", "api key"],
)
def test_a_bad_config_is_logged_and_the_old_one_stays(user, envoy, model, spoil, says):
    model.says("Bills")
    with envoy.daemon() as reload:
        envoy.filing["dry_run"] = True
        spoil(envoy)
        logged = reload()
        assert (logged["log_level"], says in logged["event"]) == ("error", True)
        is_filed(user, user.receives())


def test_an_account_that_cannot_start_after_a_reload_ends_no_daemon(user, envoy, model, capsys):
    model.says("Bills")
    with envoy.daemon() as reload:
        envoy.top["state_dir"] = "main.password/state"
        reload()
        eventually(lambda: "state_dir" in capsys.readouterr().err)
        envoy.top["state_dir"] = "state"
        reload()
        is_filed(user, user.receives())


def test_sighup_reloads_the_real_program_which_keeps_its_flags(user, envoy):
    envoy.filing["mode"] = "local"
    process = envoy.spawn("--dry-run", stderr=subprocess.PIPE)

    def next_line(event):
        return next(it for it in map(json.loads, process.stderr) if event in it["event"])

    try:
        next_line("Watching INBOX")
        envoy.filing["workers"] = 2
        assert envoy.status()["dry_run"]  # which also writes the config
        process.send_signal(signal.SIGHUP)
        assert next_line("Reloaded")["restarted"] == ["main"]
        next_line("Watching INBOX")
        assert envoy.status()["dry_run"]
        process.terminate()
        assert process.wait(30) == 0
    finally:
        process.kill()


@pytest.fixture
def file(envoy, model, monkeypatch):
    """The config's file. Mail from the clinic is private once `private` has been applied to it."""
    monkeypatch.setattr(config_file, "_DOUBTFUL_SECONDS", 2)
    model.says("Bills")
    envoy.filing |= {"mode": "llm", "when": "arrival"}
    return envoy.config_file


def private(content, line='senders = ["clinic.example"]'):
    return content.replace("[privacy]", f"[privacy]\n{line}")


def from_the_clinic(user):
    return user.receives("Biopsy", sender="dr@clinic.example")


def subjects(model):
    return [request.subject for request in model.requests]


def has_decided(envoy, mail):
    """Without a command, which would write the config anew."""
    with envoy.store() as store:
        return any(j.message_id == mail.message_id and j.folder for j in store.journal.latest(9))


def in_place(file, content):
    file.write_text(content)


def by_rename(file, content):
    file.with_name("new").write_text(content)
    file.with_name("new").replace(file)


def by_symlink(file, content):
    file.with_name("target").write_text(content)
    file.with_name("link").symlink_to("target")
    file.with_name("link").replace(file)


@pytest.mark.parametrize("save", [in_place, by_rename, by_symlink])
def test_an_edit_applies_to_the_very_next_mail(user, envoy, model, file, save):
    with envoy.daemon():
        is_filed(user, user.receives("Before"))
        save(file, private(file.read_text()))
        mail = from_the_clinic(user)
        is_filed(user, user.receives("After"))
        eventually(lambda: has_decided(envoy, mail))
    assert (subjects(model), user.notices()) == (["Before", "After"], [])


@pytest.mark.parametrize("cut", ["", "[[accounts]]\nho", "[privacy]"])
def test_nothing_is_sent_while_the_file_is_half_written(
    user, envoy, model, file, cut, monkeypatch, capsys
):
    monkeypatch.setattr(config_file, "_DOUBTFUL_SECONDS", 600)
    with envoy.daemon():
        is_filed(user, user.receives("Before"))
        whole = private(file.read_text())
        file.write_text(cut)
        from_the_clinic(user)
        eventually(lambda: "asked nothing" in capsys.readouterr().err)
        file.write_text(whole)
        is_filed(user, user.receives("After"))
    assert (subjects(model), user.notices()) == (["Before", "After"], [])


def test_a_half_written_file_that_is_sound_lifts_no_privacy(
    user, envoy, model, file, monkeypatch, capsys
):
    monkeypatch.setattr(config_file, "_DOUBTFUL_SECONDS", 600)
    beginning = file.read_text().replace("[privacy]", "")
    whole = private(f"{beginning}\n[privacy]")
    file.write_text(whole)
    monkeypatch.setattr(type(envoy), "config_file", file)
    with envoy.daemon():
        is_filed(user, user.receives("Before"))
        file.write_text(beginning)
        from_the_clinic(user)
        eventually(lambda: "asked nothing" in capsys.readouterr().err)
        file.write_text(whole)
        is_filed(user, user.receives("After"))
    assert subjects(model) == ["Before", "After"]


@pytest.mark.parametrize("daemon", [True, False], ids=["daemon", "once"])
@pytest.mark.parametrize("reply", [call("list_folders"), error(500)], ids=["next turn", "retry"])
def test_an_edit_ends_a_conversation_that_is_under_way(user, envoy, model, file, daemon, reply):
    def edits_and_answers(request):
        if request.subject != "Biopsy":
            return "Bills"
        file.write_text(edited)
        return reply

    edited, envoy.filing["workers"] = private(file.read_text()), 1
    model.says(edits_and_answers)
    mail, other = from_the_clinic(user), user.receives("Other")
    if daemon:
        with envoy.daemon():
            is_filed(user, other)
            eventually(lambda: has_decided(envoy, mail))
    else:
        envoy.run_once()
        assert user.folder_of(other) == "Bills"
        assert has_decided(envoy, mail)
    assert subjects(model).count("Biopsy") == 1


def test_a_bad_edit_is_told_once_and_filing_goes_on(user, envoy, file, capsys):
    with envoy.daemon():
        is_filed(user, user.receives())
        broken = file.read_text().replace("[filing]", "[filing]\ntreshold = 1")
        for content in (broken, f"{broken}\n# saved again"):
            file.write_text(content)
            eventually(lambda: "was not reloaded" in capsys.readouterr().err)
            is_filed(user, user.receives())
        (notice,) = eventually(user.notices)
    assert "treshold" in notice.get_content()


def test_a_bad_edit_on_privacy_holds_the_model_until_it_is_mended(user, envoy, model, file):
    with envoy.daemon():
        is_filed(user, user.receives("Before"))
        sound = file.read_text()
        file.write_text(private(sound, 'senders = ["clinic.example]'))
        (notice,) = eventually(user.notices)
        assert "asked nothing" in " ".join(notice.get_content().split())
        from_the_clinic(user)
        other = user.receives("After")
        with envoy.store() as store:
            eventually(lambda: store.jobs.count(State.QUEUED) == 2)
            assert "privacy" in store.troubles.current()
        file.write_text(private(sound))
        is_filed(user, other)
    assert subjects(model) == ["Before", "After"]


SOUND = '[filing]\nmode = "llm"\n[privacy]\nfolders = [\n"Health",\n]\n[[accounts]]\nhost = "a"\n'


@pytest.mark.parametrize(
    ("broken", "holds"),
    [
        (SOUND.replace('"Health",', '"Health",\n"Legal'), True),
        (SOUND.replace("[privacy]", "[privacy]\nsendrs = dr@clinic.example"), True),
        (SOUND.replace('"llm"', "local"), True),
        (SOUND + "private_folder = [Legal]", True),
        (SOUND + '[accounts.privcy]\nfolder = "Legal"', True),
        (SOUND + "port = many", False),
        (SOUND + '[snooze]\nfolder = "Later', False),
        ("this is [not TOML", False),
    ],
)
def test_which_bad_edits_may_be_meant_to_hide_more(broken, holds):
    before, after = (config_file.Version(ConfigSource(), content) for content in (SOUND, broken))
    assert after.may_hide_more_than(before) == holds
