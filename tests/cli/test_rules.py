"""What drags rule out or pin, what lifts that, and `rules` and `forget`."""

import os
import time

import pytest

from tests.support.envoy import DAY, eventually
from tests.support.histories import KINDS, has_filed, like

NEVER = "Never put power.example in Bills."


@pytest.fixture
def corrects(user, envoy, model):
    """Has two bills filed, and drags them to a folder."""
    model.says(lambda request: "Bills" if request.turn == 1 else "Home")

    def corrects(to):
        wrong = [user.receives(**like("Bills", number)) for number in (20, 21)]
        envoy.run_once()
        for mail in wrong:
            user.drags(mail, to, source="Bills")
        envoy.run_once()
        return wrong

    return corrects


def next_bill_goes_to(user, envoy):
    mail = user.receives(**like("Bills"))
    envoy.run_once()
    return user.folder_of(mail)


def rules(envoy):
    return envoy.command("rules", "--json").lines


@pytest.mark.parametrize("wanted", ["Home", "INBOX"])
def test_only_words_newer_than_the_corrections_lift_them(user, envoy, corrects, wanted):
    envoy.filing["when"] = "arrival"
    envoy.note("envoy/start", NEVER)
    corrects(wanted)
    envoy.note("envoy/start", f"Trains go to Travel.\n{NEVER}")
    envoy.note("copy", NEVER)
    envoy.note("restored", "Electricity goes to Bills.")
    os.utime(envoy.home / "notes/restored.md", (time.time() - DAY,) * 2)
    assert next_bill_goes_to(user, envoy) == wanted
    assert not rules(envoy)[0]["lifted"]

    envoy.note("envoy/start", "Put power.example in Bills.")
    assert next_bill_goes_to(user, envoy) == "Bills"
    assert rules(envoy)[0]["lifted"]


def test_a_rename_does_not_make_corrections_newer_than_a_note(user, envoy, corrects):
    corrects("Home")
    envoy.note("envoy/start", "Electricity goes to Bills after all.")
    envoy.run_once()
    user.renames("Home", "House")
    assert next_bill_goes_to(user, envoy) == "Bills"


def test_a_rule_is_shown_and_forgotten_beside_a_running_daemon(user, envoy, corrects):
    envoy.filing["mode"] = "local"
    has_filed(user, "Bills", "Travel", "Health")
    wrong = corrects("Home")
    with envoy.daemon():
        before = user.receives(**like("Bills", 22))
        eventually(lambda: len(envoy.journal()) == 3)
        [rule] = rules(envoy)
        assert (rule["kind"], rule["folder"]) == ("ruled_out", "Bills")
        assert [it["folder"] for it in rule["mails"]] == ["Home", "Home"]
        assert "not filed in Bills" in envoy.command("rules").out
        assert envoy.command("forget", rule["id"], "r0").code == 2
        assert "not filed in Bills" in envoy.command("forget", rule["id"]).out
        assert rules(envoy) == []
        after = user.receives(**like("Bills", 23))
        eventually(lambda: user.folder_of(after) == "Bills")
    assert envoy.entry(before)["folder"] != "Bills"
    assert [user.folder_of(it) for it in wrong] == ["Home", "Home"]


def test_forgotten_mail_can_be_filed_again_and_a_new_drag_pins_it_again(user, envoy, corrects):
    envoy.filing["when"] = "arrival"
    first, second = corrects("INBOX")
    assert [it["kind"] for it in rules(envoy)] == ["stays", "pinned", "pinned"]
    assert envoy.command("forget", "--all", typed="n\n").code == 0 and len(rules(envoy)) == 3
    assert envoy.command("forget", KINDS["Bills"][0].upper()).code == 0
    for step in (user.reads, user.marks_unread):
        assert (rules(envoy), user.count()) == ([], 2)
        step(first)
        envoy.run_once()
    assert [user.folder_of(it) for it in (first, second)] == ["Bills", "INBOX"]
    user.drags(first, "INBOX")
    envoy.run_once()
    assert [it["kind"] for it in rules(envoy)] == ["put_back_once", "pinned"]


@pytest.mark.parametrize("mode", ["llm", "hybrid"])
def test_one_drag_back_in_a_stream_holds_for_its_own_conversation(user, envoy, model, mode):
    def comment_on(number):
        headers = {"List-Id": "<app.forge.example>", "References": f"<pull/{number}@forge.example>"}
        subject = f"Re: [acme/app] Update a dependency (PR #{number})"
        return user.receives(subject, "notifications@forge.example", "Approved.", headers=headers)

    envoy.filing["mode"] = mode
    model.says("Code")
    first = comment_on(1)
    envoy.run_once()
    user.drags(first, "INBOX")
    later = [comment_on(number) for number in (1, 2, 3)]
    envoy.run_once()
    assert [user.folder_of(mail) for mail in later] == ["INBOX", "Code", "Code"]
    told = [request.subject for request in model.requests if "dragged" in request.opening]
    assert told == [first.subject]
    assert rules(envoy)[0]["in_conversation"]
    assert "this conversation waits until read" in envoy.command("rules").out

    user.drags(later[1], "INBOX")
    fourth = comment_on(4)
    envoy.run_once()
    assert user.folder_of(fourth) == "INBOX"
    assert "like mail waits until read" in envoy.command("rules").out
