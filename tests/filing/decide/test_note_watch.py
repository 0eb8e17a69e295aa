"""No note is passed over in silence, and no mail is filed without one that the model wants."""

import pytest

from tests.support.envoy import eventually
from tests.support.model_replies import call, expects_reply, move

HOUR = 3600


def reads_first(*names):
    """The model asks for these notes, but only about mail from Acme."""
    first, *others = (call("read_note", name=name) for name in names)

    def reply(request):
        return sum(others, first) if "Acme" in request.subject and not request.results else "Work"

    return reply


def saves(envoy, file, content):
    path = envoy.home / "notes" / file
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def test_a_start_note_from_notepad_reaches_the_model(user, envoy, model):
    saves(envoy, "envoy/start.md.txt", b"Rent goes to Home.\r\n")
    user.receives()
    envoy.run_once()
    assert "Rent goes to Home." in model.requests[0].system
    assert not user.notices()


def test_a_file_that_is_not_read_is_named_by_every_run_and_once_in_the_inbox(user, envoy):
    saves(envoy, "envoy/start.rtf", b"{\\rtf1 Rent goes to Home.}")
    for _ in range(2):
        assert envoy.command("--once").err.count("envoy/start.rtf") == 1
    for command in ("doctor", "notes"):
        assert "envoy/start.rtf" in envoy.command(command).out
    [notice] = user.notices()
    assert "envoy/start.rtf" in notice.get_content()


def test_the_daemon_names_a_file_that_is_saved_while_it_runs(user, envoy, model):
    model.says("Work")
    user.creates("Work")
    with envoy.daemon():
        user.receives()
        eventually(lambda: user.count("Work") == 1)
        saves(envoy, "clients.txt", b"Acme goes to Work.")
        user.receives()
        eventually(lambda: (user.count("Work"), user.count()) == (2, 1))
    [notice] = user.notices()
    assert "clients.txt" in notice.get_content()


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("clients.md", "Büro".encode("utf-16-le"), "is not plain text"),
        ("clients.txt", b"Acme goes to Work.", "ends in .md"),
        ("envoy/start.md", b"Read [[clients]].", "does not exist"),
    ],
)
def test_only_the_mail_that_needs_a_note_waits_for_it_and_costs_no_more(
    user, envoy, model, file, content, cause
):
    saves(envoy, file, content)
    model.says(reads_first("clients"))
    held = [user.receives(subject=f"Acme {number}") for number in range(10)]
    other = user.receives(subject="Lunch")
    for _ in range(3):
        assert cause in str(envoy.try_once()["main"])
        envoy.clock.skip(HOUR)
    assert {user.folder_of(mail) for mail in held} == {"INBOX"}
    assert (user.folder_of(other), len(model.requests)) == ("Work", 11)
    [notice] = [notice for notice in user.notices() if "needs your help" in notice["Subject"]]
    assert cause in notice.get_content()

    envoy.note("clients", "Acme goes to Work.")
    envoy.run_once()
    assert {user.folder_of(mail) for mail in held} == {"Work"}


def test_a_note_that_the_model_made_up_holds_no_mail(user, envoy, model):
    model.says(reads_first("invented"))
    mail = user.receives(subject="Acme")
    envoy.run_once()
    assert user.folder_of(mail) == "Work"


def test_mail_waits_for_a_note_that_the_conversation_has_no_room_for(user, envoy, model):
    for name in "abcd":
        envoy.note(name, "word " * 12_000)
    model.says(reads_first(*"abcd"))
    mail = user.receives(subject="Acme")
    assert "shorten your notes" in str(envoy.try_once()["main"])
    assert user.folder_of(mail) == "INBOX"


def test_a_move_in_the_turn_that_asks_for_a_note_does_not_stand(user, envoy, model):
    envoy.note("clients", "Acme goes to Work.")
    model.queue(call("read_note", name="clients") + move("Bills"), "Work")
    mail = user.receives()
    envoy.run_once()
    assert user.folder_of(mail) == "Work"


def test_a_sent_mail_is_not_judged_without_its_note(user, envoy, model):
    envoy.follow_up["after"] = "1h"
    user.creates("Sent")
    envoy.run_once()
    saves(envoy, "family.md", "Büro".encode("utf-16-le"))
    model.says(call("read_note", name="family") + expects_reply())
    user.sends()
    assert "family" in str(envoy.try_once()["main"])
    envoy.note("family", "Remind me of all mail.")
    envoy.run_once()
    assert "Remind me of all mail." in model.requests[-1].results[0]["content"]
