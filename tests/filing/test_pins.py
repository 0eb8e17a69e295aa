"""Mail that the user has put in INBOX stays there, whichever feature would take it out."""

import time

import pytest

from envoy_daemon.precedent import compare
from tests.support.envoy import DAY
from tests.support.model_replies import move


@pytest.fixture(autouse=True)
def waits(envoy, model):
    envoy.filing["grace"] = "0s"
    model.says(move("Bills", when="read"))


def undoes(envoy, mail):
    assert envoy.command("undo", envoy.entry(mail)["id"]).code == 0


def undoes_the_hour(envoy, _):
    assert envoy.command("undo", "--since", "1h", "--yes").code == 0


def moves_it_there(envoy, mail):
    assert "now stays there" in envoy.command("move", envoy.entry(mail)["id"], "INBOX").out


def reads(user, envoy, mail):
    user.reads(mail)
    envoy.run_once()


def marks_unread_and_reads(user, envoy, mail):
    reads(user, envoy, mail)
    user.marks_unread(mail)
    envoy.run_once()
    reads(user, envoy, mail)


def applies_a_backlog(user, envoy, mail):
    user.reads(mail)
    assert envoy.command("backlog", "--apply", "--yes").code == 0


def lets_inbox_age(user, envoy, mail):
    envoy.ageing = [{"folder": "INBOX", "after": "1d", "to": "Archive"}]
    envoy.clock.skip(2 * DAY)
    reads(user, envoy, mail)


@pytest.mark.parametrize("keeps", [undoes, undoes_the_hour, moves_it_there])
@pytest.mark.parametrize("then", [marks_unread_and_reads, applies_a_backlog, lets_inbox_age])
def test_waiting_mail_that_the_user_keeps_stays(user, envoy, keeps, then):
    mail = user.receives()
    envoy.run_once()
    keeps(envoy, mail)
    then(user, envoy, mail)
    assert user.folder_of(mail) == "INBOX"
    assert "Hello" in envoy.command("rules").out


def test_a_plan_that_was_made_before_takes_no_pinned_mail(user, envoy):
    kept, other = (user.receives(seen=True, arrived=time.time() - 60 * DAY) for _ in range(2))
    assert envoy.command("backlog", "--yes").code == 0
    assert envoy.command("move", kept.message_id, "INBOX").code == 0
    assert envoy.command("backlog", "--apply", "--yes").code == 0
    assert (user.folder_of(kept), user.folder_of(other)) == ("INBOX", "Bills")


def test_a_move_that_is_due_checks_the_pin(user, envoy):
    mail = user.receives()
    envoy.run_once()
    with envoy.store() as store:
        (job,) = store.journal.latest(1)
        store.inbox.pin(job.fingerprint, job.arrived, "INBOX")
    reads(user, envoy, mail)
    assert (user.folder_of(mail), envoy.entry(mail)["state"]) == ("INBOX", "skipped")


@pytest.mark.variant("dovecot", "cyrus", "courier")
@pytest.mark.parametrize("when", ["judged", "arrival"])
@pytest.mark.parametrize("source", ["Sent", "News"])
def test_old_mail_that_is_dragged_in_is_neither_filed_nor_aged(
    server, user, envoy, model, monkeypatch, when, source
):
    monkeypatch.setattr(compare, "MAILS_PER_FOLDER", 3 if source == "News" else 2000)
    envoy.filing["when"] = when
    envoy.ageing = [{"folder": "INBOX", "after": "14d", "to": "Archive"}]
    old, *_ = (
        user.receives("Old", f"{days}@a.example", folder=source, seen=True, arrived=at)
        for days in range(60, 54, -1)
        for at in [time.time() - days * DAY]
    )
    bystander = user.receives(seen=True, arrived=time.time() - 60 * DAY)
    envoy.run_once()
    user.drags(old, "INBOX")
    envoy.run_once()
    envoy.clock.skip(20 * DAY)
    envoy.run_once()
    assert (user.folder_of(old), user.folder_of(bystander)) == ("INBOX", "Archive")
    assert not model.requests


@pytest.mark.variant("dovecot")
def test_much_old_mail_that_comes_at_once_is_as_old_as_its_time_in_inbox(server, user, envoy):
    envoy.ageing = [{"folder": "INBOX", "after": "14d", "to": "Archive"}]
    envoy.run_once()
    for _ in range(21):
        user.receives(arrived=time.time() - 60 * DAY)
    envoy.run_once()
    assert "Archive" not in user.folders()
    for seconds in (15 * DAY, 3601):
        envoy.clock.skip(seconds)
        envoy.run_once()
    assert user.count("Archive") >= 21
