"""A conversation follows its newest mail through the stages, and that is no correction."""

import time

import pytest

from envoy_daemon.core.errors import ConfigError
from tests.support.envoy import DAY, eventually
from tests.support.model_replies import move


@pytest.fixture(autouse=True)
def stages(envoy, model):
    """The subject is the folder that the model gives."""
    envoy.filing["stages"] = ["Active", "review", "Done"]
    model.says(lambda request: request.subject.split()[0])


def reply(user, subject, *to, **more):
    references = " ".join(getattr(it, "message_id", it) for it in to)
    return user.receives(subject, headers={"References": references}, **more)


def folders(user, *mails):
    return [user.folder_of(it) for it in mails]


@pytest.mark.variant("no-uidplus", "prefix")
@pytest.mark.on_gmail_too
def test_earlier_mail_follows_and_one_undo_takes_it_all_back(server, user, envoy, model):
    request, other = user.receives("Active"), user.receives("Active")
    envoy.run_once()
    question = reply(user, "Which?", request, folder="Review", seen=True)
    elsewhere = reply(user, "Invoice", request, folder="Bills")
    mails = request, question, reply(user, "Done", question), other, elsewhere
    envoy.run_once()
    assert folders(user, *mails) == ["Done", "Done", "Done", "Active", "Bills"]
    assert (envoy.entry(request)["decided_by"], len(model.requests)) == ("stages", 3)
    assert envoy.command("undo", envoy.entry(mails[2])["id"]).code == 0
    envoy.run_once()
    assert folders(user, *mails) == ["Active", "Review", "INBOX", "Active", "Bills"]


@pytest.mark.parametrize("how", ["the follower's id", "--since"])
def test_any_undo_takes_the_whole_step_back(user, envoy, how):
    request = user.receives("Active")
    report = reply(user, "Done", request)
    envoy.run_once()
    arguments = ["--since", "1h", "--yes"] if how == "--since" else [envoy.entry(request)["id"]]
    result = envoy.command("undo", *arguments)
    assert (result.code, "Put 2 mails back" in result.out) == (0, True)
    assert folders(user, request, report) == ["INBOX" if how == "--since" else "Active", "INBOX"]


def test_the_newest_mail_sets_the_stage_whichever_is_filed_first(user, envoy):
    envoy.filing |= {"when": "read", "grace": "0s"}
    request = user.receives("Active")
    report = reply(user, "Done", request)
    envoy.run_once()
    for mail in (report, request):
        user.reads(mail)
        envoy.run_once()
    assert folders(user, request, report) == ["Done", "Done"]
    user.reads(again := reply(user, "Active", request, report))
    envoy.run_once()
    assert folders(user, request, report, again) == ["Active"] * 3


def test_the_daemon_sees_to_it_among_many_folders(user, envoy, relay):
    envoy.filing["mark_seen"] = True
    user.creates("Review", *(f"Folder{it}" for it in range(10)))
    relay.replace(rb" LIST-STATUS\b", b"")
    envoy.through(relay)
    with envoy.daemon():
        eventually(lambda: envoy.status()["healthy"])
        time.sleep(0.3)
        request = reply(user, "Re: Please", "<in-sent@mail.example>", folder="Review")
        reply(user, "Done", "<in-sent@mail.example>")
        eventually(lambda: user.count("Review") == 0)
    assert (user.folder_of(request), user.flags_of(request)) == ("Done", set())


def test_a_mail_moves_one_conversation_and_no_flagged_or_private_mail(user, envoy, model):
    tasks = [user.receives(folder="Active", seen=True) for _ in range(3)]
    flagged = reply(user, "Mine", tasks[2], folder="Active", flagged=True)
    secret = reply(user, "Biopsy", tasks[2], "<x@y>", folder="Review", sender="dr@clinic.example")
    last = reply(user, "Done", *tasks, arrived=time.time() + 1)
    model.says(move("Done", when="read"))
    envoy.run_once()
    envoy.privacy["folders"] = ["Review"]  # only now, since it hides the whole conversation
    user.reads(last)
    envoy.run_once()
    envoy.clock.skip(DAY)
    envoy.run_once()
    assert folders(user, *tasks, flagged, secret) == [*["Active"] * 2, "Done", "Active", "Review"]
    assert len(envoy.journal()) == 2


def test_progress_is_no_correction_and_teaches_the_first_stage(user, envoy):
    envoy.filing["mark_seen"] = True
    by_hand = user.receives("By hand", folder="Active")
    dragged, followed, wrong = (user.receives(it) for it in ("Active 1", "Active 2", "Done 3"))
    envoy.run_once()
    user.drags(by_hand, "Done"), user.drags(dragged, "Done"), user.drags(wrong, "Active")
    reply(user, "Done report", followed)
    envoy.run_once()
    envoy.clock.skip(4 * DAY)
    envoy.run_once()
    assert envoy.examples() == {
        *((it, "Active", None) for it in ("By hand", "Active 1", "Active 2")),
        ("Done report", "Done", None),
    }
    assert envoy.status()["corrections"] == 0


def test_what_was_taken_for_a_correction_is_dropped_once_stages_are_set(user, envoy):
    stages, envoy.filing["stages"] = envoy.filing["stages"], []
    task = user.receives("Active")
    envoy.run_once()
    user.drags(task, "Done")
    envoy.run_once()
    assert envoy.examples() == {("Active", "Done", "Active")}
    envoy.filing["stages"] = stages
    envoy.run_once()
    assert (envoy.examples(), envoy.status()["corrections"]) == (set(), 0)


def test_a_dry_run_shows_it_once_and_changes_nothing(user, envoy):
    envoy.filing["dry_run"] = True
    request = user.receives(folder="Active")
    report = reply(user, "Done", request)
    envoy.run_once(), envoy.run_once()
    assert [(it["state"], it["source"], it["folder"]) for it in envoy.journal()] == [
        ("planned", "INBOX", "Done"),
        ("planned", "Active", "Done"),
    ]
    assert user.folders() == ["Active", "INBOX"]
    envoy.filing["dry_run"] = False
    envoy.run_once()
    assert folders(user, request, report) == ["Done", "Done"]


@pytest.mark.parametrize(
    ("names", "complaint"),
    [
        (["Active", "Trash"], "deletes nothing"),
        (["INBOX", "Done"], "ordinary folder"),
        (["Done", "done"], "twice"),
        (["Later/Active", "Done"], "take over the stage"),
    ],
)
def test_mistakes_in_the_config_are_named(envoy, names, complaint):
    envoy.filing["stages"], envoy.snooze["folder"] = names, "Later"
    with pytest.raises(ConfigError, match=complaint):
        envoy.run_once()


@pytest.mark.parametrize("begins", ["filed by Envoy", "filed by the user", "waiting"])
def test_a_drag_wins_over_a_reply_that_was_waiting_then(user, envoy, begins):
    envoy.filing |= {"when": "read", "grace": "0s"}
    envoy.run_once()
    folder = "Active" if begins == "filed by the user" else "INBOX"
    task = user.receives("Active", folder=folder, seen=begins != "waiting")
    older = reply(user, "Active", task)
    envoy.run_once()
    user.drags(task, "Done")
    user.reads(older)
    envoy.run_once()
    assert folders(user, task, older) == ["Done", "Active"]

    reply(user, "Active", task, older, seen=True, arrived=time.time() + 1)
    envoy.run_once()
    assert user.folder_of(task) == "Active"


def test_a_mail_that_takes_one_threads_id_and_refers_to_another_moves_one(user, envoy):
    taken = reply(user, "Active", "<in-sent@mail.example>")
    named = user.receives("Active")
    envoy.run_once()
    reply(user, "Done", named, message_id="<in-sent@mail.example>")
    envoy.run_once()
    assert folders(user, taken, named) == ["Active", "Done"]
