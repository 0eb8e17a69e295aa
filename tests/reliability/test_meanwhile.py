"""What the user does between a crash in the middle of a move and the restart."""

import time
from collections import Counter

import pytest

from tests.reliability.launcher import KILLED
from tests.support import quirks
from tests.support.envoy import eventually
from tests.support.user import compose

MAIL = "Bills 1"
without_move = pytest.mark.parametrize("stage", ["uidplus", "neither"], indirect=True)


@pytest.fixture
def crash(stage, launcher):
    def crash(when, command, *arguments):
        getattr(stage.relay, when)(command, launcher.kill, times=1)
        assert launcher.run(stage.envoy, *arguments or ["--once"]).code == KILLED
        eventually(lambda: not stage.relay.open)
        stage.heal()
        stage.model.says(lambda request: "Bills" if request.turn == 1 else "Other")

    return crash


def flag(folder, name):
    def act(user, _):
        user.client.select_folder(folder)
        user.client.add_flags("1", [name])
        user.client.select_folder("INBOX")

    return act


def drag(source, to):
    return lambda user, mail: user.drags(mail, to, source=source)


def delete(folder):
    def act(user, mail):
        user.drags(mail, "Trash", source=folder)
        user.deletes_folder("Trash")

    return act


def rename(user, _):
    user.renames("Bills", "Money")


def delete_target(user, _):
    user.deletes_folder("Bills")


AFTER_COPY = {
    "reads the source": (flag("INBOX", "\\Seen"), [("INBOX", "\\Seen")]),
    "flags the source": (flag("INBOX", "\\Flagged"), [("INBOX", "\\Flagged")]),
    "tags the source": (flag("INBOX", "$Label1"), [("Bills", "$Label1")]),
    "reads the copy": (flag("Bills", "\\Seen"), [("Bills", "\\Seen")]),
    "tags the copy": (flag("Bills", "$Label1"), [("Bills", "$Label1")]),
    "deletes the source": (delete("INBOX"), [("Bills",)]),
    "deletes the copy": (delete("Bills"), [("Bills",)]),
    "renames the target": (rename, [("Money",)]),
    "deletes the target": (delete_target, [("Other",)]),
    # Envoy cannot tell these from a copy that the user wants, so it removes neither.
    "drags the source": (drag("INBOX", "Mine"), [("Mine",), ("Bills",)]),
    "drags the copy": (drag("Bills", "Mine"), [("Mine",), ("Bills",)]),
}
AFTER_MOVE = {
    "reads it": (flag("Bills", "\\Seen"), [("Bills", "\\Seen")]),
    "drags it on": (drag("Bills", "Mine"), [("Mine",)]),
    "drags it back": (drag("Bills", "INBOX"), [("INBOX",)]),
    "deletes it": (delete("Bills"), []),
    "renames the target": (rename, [("Money",)]),
    "deletes the target": (delete_target, []),
}
BEFORE_MOVE = {
    "reads it": (flag("INBOX", "\\Seen"), [("INBOX", "\\Seen")]),
    "flags it": (flag("INBOX", "\\Flagged"), [("INBOX", "\\Flagged")]),
    "drags it": (drag("INBOX", "Mine"), [("Mine",)]),
    "drags it to the target": (drag("INBOX", "Bills"), [("Bills",)]),
    "deletes it": (delete("INBOX"), []),
    "deletes the target": (delete_target, [("Other",)]),
}


def play(stage, crash, when, command, act, ending):
    mail = stage.user.receives(MAIL)
    stage.envoy.filing["when"] = "arrival"  # under which reading a mail keeps it too
    crash(when, command)
    act(stage.user, mail)
    for _ in range(2):
        stage.envoy.run_once()
        stage.holds(*((MAIL, *it) for it in ending))
    if act in (rename, delete_target):
        assert "Bills" not in stage.user.folders()
    assert (stage.asked().total() == 1) is (ending != [("Other",)])


@without_move
@pytest.mark.parametrize("act", AFTER_COPY)
def test_after_the_copy_the_user(stage, crash, act):
    play(stage, crash, "after", "COPY", *AFTER_COPY[act])


@pytest.mark.parametrize("act", AFTER_MOVE)
def test_after_the_move_the_user(stage, crash, act):
    play(stage, crash, "after", "MOVE", *AFTER_MOVE[act])


@pytest.mark.parametrize("act", BEFORE_MOVE)
def test_before_the_move_the_user(stage, crash, act):
    play(stage, crash, "before", "MOVE", *BEFORE_MOVE[act])


@without_move
def test_a_twin_that_the_user_drags_to_the_target_does_not_pass_for_the_copy(stage, crash):
    user, raw, now = stage.user, compose(MAIL), time.time()
    for _ in range(2):
        user.receives(raw=raw, arrived=now)
    crash("before", "COPY")
    user.client.select_folder("INBOX")
    user.client.copy("2", "Bills")
    user.client.add_flags("2", ["\\Deleted"])
    user.client.expunge()
    stage.envoy.run_once()
    stage.holds((MAIL, "Bills"), (MAIL, "Bills"))


@without_move
def test_one_copy_does_not_pass_for_two_twins(stage, crash):
    user, raw, now = stage.user, compose(MAIL), time.time()
    for _ in range(2):
        user.receives(raw=raw, arrived=now, seen=True)
    assert stage.envoy.command("backlog").code == 0
    crash("after", "COPY", "backlog", "--apply", "--yes")
    user.client.select_folder("Bills")
    user.client.add_flags("2", ["\\Deleted"])
    user.client.expunge()
    stage.envoy.run_once()
    stage.holds(*[(MAIL, "Bills", "\\Seen")] * 2)


@without_move
def test_a_twin_that_is_delivered_to_the_target_does_not_pass_for_the_copy(stage, crash):
    mail = stage.user.receives(MAIL, arrived=time.time() - 60)
    crash("before", "COPY")
    stage.user.receives(raw=mail.raw, folder="Bills")
    stage.envoy.run_once()
    stage.holds((MAIL, "Bills"), (MAIL, "Bills"))


@without_move
@pytest.mark.parametrize(
    ("when", "folder", "copies"),
    [("before", "INBOX", 1), ("after", "INBOX", 1), ("before", "Bills", 1), ("after", "Bills", 2)],
)
def test_a_restore_in_the_middle_of_a_move_loses_nothing(stage, crash, when, folder, copies):
    """In a renumbered target the copy cannot be told from an older twin, so it is made again."""
    stage.user.receives(MAIL)
    crash(when, "COPY")
    stage.user.count("Bills")
    stage.restore(folder)
    stage.envoy.run_once()
    stage.holds(*[(MAIL, "Bills")] * copies)
    assert stage.asked().total() == 1


@without_move
def test_a_mail_that_two_jobs_would_move_is_copied_once(stage, crash):
    mail = stage.user.receives("Plan 1", seen=True)
    assert stage.envoy.command("backlog").code == 0
    stage.user.marks_unread(mail)
    stage.model.says("Bills")
    crash("after", "COPY")
    stage.envoy.command("backlog", "--apply", "--yes")
    stage.envoy.run_once()
    stage.holds(("Plan 1", "Bills"))


@without_move
def test_a_source_that_the_server_will_not_remove_is_never_given_up_on(stage):
    stage.user.receives(MAIL)
    quirks.refuses(stage.relay, rb".*STORE 1 ", b"NO [NOPERM] Not now")
    for _ in range(5):
        stage.user.receives("Travel 1")  # as other mail passes, the first seems to be at fault
        assert "Not now" in str(stage.envoy.try_once()["main"])
    stage.heal()
    stage.envoy.run_once()
    stage.holds((MAIL, "Bills"), *[("Travel 1", "Travel")] * 5)


@without_move
def test_a_lost_state_in_the_middle_of_a_move_loses_no_mail(stage, crash):
    stage.user.receives(MAIL)
    crash("after", "COPY")
    for path in stage.envoy.state_dir.iterdir():
        path.unlink()
    stage.envoy.run_once()
    assert stage.census() == Counter({(MAIL, "Bills"): 2})


def test_no_mail_moves_once_the_state_has_been_deleted(stage):
    """Its intent would go into a file that no later run can read."""

    def delete_the_state(_):
        for path in stage.envoy.state_dir.glob("main-*.db*"):
            path.unlink()
        return "Bills"

    stage.user.receives(MAIL)
    stage.model.says(delete_the_state)
    assert "deleted or replaced" in str(stage.envoy.try_once()["main"])
    assert stage.census() == Counter([(MAIL, "INBOX")])
