"""Filing from end to end where a provider sets limits, or has ways of its own."""

import time
from collections import Counter

import pytest

from tests.reliability.scenes import SCENES, filing
from tests.support.dovecot import VARIANTS, Dovecot
from tests.support.envoy import DAY, eventually
from tests.support.providers import ALL_MAIL, PROVIDERS
from tests.support.sweeps import swept
from tests.support.user import User


@pytest.fixture
def dovecot_with(account_on):
    account_on("dovecot")  # which skips or fails without it
    started = []

    def dovecot_with(variant="dovecot", more=""):
        started.append(Dovecot(variant, more).start())
        return started[-1].account()

    yield dovecot_with
    for server in started:
        server.stop()


@pytest.mark.parametrize("name", swept(SCENES, but=["filing"]))
def test_cyrus_ends_as_dovecot_does(stage_on, name):
    with stage_on("cyrus") as stage:
        scene = SCENES[name](stage)
        with stage.envoy.daemon():
            if scene.arguments != ("--once",):
                assert stage.envoy.command(*scene.arguments).code == 0
            stage.comes_to(*scene.ending)
        assert stage.asked().total() == len(scene.decisions)


def test_with_one_connection_to_spare_the_daemon_polls(stage_on):
    with stage_on("limit") as stage:  # of two, and the user has one
        stage.envoy.accounts[0]["poll_seconds"] = 1
        scene = filing(stage)
        with stage.envoy.daemon():
            stage.comes_to(*scene.ending)
            eventually(lambda: stage.relay.connections > 2)
            stage.user.receives("Bills 2")
            stage.comes_to(*scene.ending, ("Bills 2", "Bills"))
        assert "IDLE" not in stage.relay.names


def test_with_no_connection_to_spare_envoy_says_so_and_waits(stage_on):
    with stage_on("limit") as stage:
        phone = User(stage.server)
        stage.user.receives("Bills 1")
        assert "close some mail clients" in str(stage.envoy.try_once()["main"])
        with stage.envoy.daemon():
            phone.close()
            stage.comes_to(("Bills 1", "Bills"))


@pytest.mark.parametrize("can_move", [True, False])
def test_over_quota_nothing_is_lost_or_parked_and_filing_resumes(stage_on, dovecot_with, can_move):
    with stage_on(dovecot_with("quota", "" if can_move else VARIANTS["no-move"])) as stage:
        user = stage.user
        ballast = user.receives("Ballast", body="x" * 70 * 800, seen=True)
        large = [user.receives(f"Bills {n}", body="x" * 70 * 130).subject for n in range(4)]
        user.receives("Bills small")
        ending = [(it, "Bills") for it in (*large, "Bills small")]
        troubles = [stage.envoy.try_once() for _ in range(6)]
        if not can_move:  # MOVE needs no room
            assert all("quota" in str(it["main"]) for it in troubles)
            assert not stage.envoy.status()["parked"]
            assert stage.census().total() == 6
        user.deletes(ballast)
        stage.envoy.run_once()
        stage.holds(*ending)
        assert stage.asked().total() == 5


def test_mails_that_the_server_will_not_move_take_no_other_with_them(stage):
    stage.envoy.filing["max_new_folders_per_day"] = 0  # so that all wait, and go in one batch
    for number in range(1, 7):
        stage.user.receives(f"Bills {number}")
    stage.envoy.run_once()
    stage.user.creates("Bills")

    def refuse_the_first_three(command):
        if command.line.split()[3][:1] in (b"1", b"2", b"3"):
            command.answer(b"NO [CANNOT] Damaged")

    stage.relay.before("MOVE", refuse_the_first_three)
    for _ in range(3):
        stage.envoy.try_once()
    assert (stage.user.count("Bills"), len(stage.envoy.status()["parked"])) == (3, 3)


def test_a_target_that_turns_into_the_trash_gets_no_mail(stage):
    stage.user.creates("Bills")
    stage.user.receives("Bills 1")
    stage.relay.refuse("MOVE", b"NO [UNAVAILABLE] Not now")
    assert stage.envoy.try_once()
    stage.heal()
    stage.relay.replace(rb"\* LIST \([^)]*\)(.* \"?Bills)", rb"* LIST (\\Trash)\1")
    stage.model.says("Money")
    stage.envoy.run_once()
    stage.holds(("Bills 1", "Money"))


def test_on_gmail_all_mail_is_no_copy_and_takes_no_filing(stage_on):
    """Labels are played as copies: every mail also lies in All Mail, with the same arrival."""
    with stage_on("dovecot") as stage:
        PROVIDERS["Gmail"].imitate(stage.relay, stage.user)
        user, earlier = stage.user, time.time() - DAY

        def label(mail, folder):
            user.receives(raw=mail.raw, folder=folder, arrived=earlier)

        mails = [user.receives(it, arrived=earlier) for it in ("Bills a", "Bills b", "Bills c")]
        archived, labelled, back = mails
        for mail in mails:
            label(mail, ALL_MAIL)
        label(labelled, "Red")  # by a filter
        stage.relay.lose_reply("MOVE")
        stage.envoy.run_once()
        user.client.select_folder("Bills")
        user.client.delete_messages(user.client.search(["SUBJECT", archived.subject]))
        user.client.expunge()
        label(back, "INBOX")  # "Move to Inbox" keeps the label
        stage.envoy.run_once()

        labels = [("Bills b", "Bills"), ("Bills b", "Red"), ("Bills c", "Bills")]
        stage.holds(*labels, ("Bills c", "INBOX"), *((it.subject, ALL_MAIL) for it in mails))
        assert stage.asked() == Counter(it.subject for it in mails)
        assert not any(ALL_MAIL in it.folders for it in stage.model.requests)
        assert stage.envoy.examples() == {("Bills b", "Red", None), ("Bills c", "INBOX", "Bills")}
        assert stage.envoy.status()["corrections"] == 1


@pytest.mark.parametrize("command", ["folders", "doctor"])
def test_a_command_says_that_the_daemon_holds_the_connections(stage_on, command):
    with stage_on("limit") as stage:
        phone = User(stage.server)
        assert "daemon" not in stage.envoy.command("folders").err
        phone.close()
        with stage.envoy.daemon():
            eventually(lambda: stage.envoy.status()["connected"])
            result = stage.envoy.command(command)
    assert result.code == 1
    assert "daemon holds up to two connections" in " ".join((result.out + result.err).split())
