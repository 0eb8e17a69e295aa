"""In `hybrid`, a note holds even for mail that precedent is sure of."""

import time

import pytest

from tests.support.envoy import DAY
from tests.support.histories import KINDS, has_filed, like
from tests.support.model_replies import NO_CREDIT, move

TO_TAXES = "Electricity bills now go to Taxes."
UNRELATED = "Anything from my landlord goes to Home."


@pytest.fixture(autouse=True)
def history(user, envoy, model):
    envoy.filing["mode"] = "hybrid"
    has_filed(user, "Bills", "Travel", "Health")
    model.says(lambda request: "Taxes" if TO_TAXES in request.system else "Bills")


@pytest.fixture
def comes(user, envoy):
    """Has one mail come, in a run of its own, and gives its folder and who decided."""

    def comes(mail=None, **more):
        letter = user.receives(**(mail or like("Bills")), **more)
        envoy.run_once()
        return user.folder_of(letter), envoy.entry(letter)["decided_by"]

    return comes


def test_a_note_overrules_precedent_for_as_long_as_the_model_disagrees(envoy, comes):
    assert comes() == ("Bills", "precedent")
    envoy.note("envoy/start", TO_TAXES)
    assert [comes(), comes()] == [("Taxes", "llm")] * 2


def test_one_agreement_lasts_until_the_words_of_a_note_change(envoy, comes):
    envoy.note("envoy/start", UNRELATED)
    assert [comes(), comes()] == [("Bills", "llm"), ("Bills", "precedent")]
    envoy.note("envoy/start", UNRELATED)  # as a sync does
    assert comes() == ("Bills", "precedent")
    envoy.note("envoy/start", f"{UNRELATED} {TO_TAXES}")
    assert comes() == ("Taxes", "llm")


def test_copies_of_the_packaged_notes_are_not_the_users_own(envoy, comes):
    assert envoy.command("notes", "--write").code == 0
    assert comes() == ("Bills", "precedent")


def test_an_answer_to_the_old_notes_is_no_agreement(envoy, model, comes):
    envoy.note("envoy/start", UNRELATED)
    model.queue(lambda _: envoy.note("envoy/start", TO_TAXES) or "Bills")
    assert [comes(), comes()] == [("Bills", "llm"), ("Taxes", "llm")]


def test_a_later_time_is_no_agreement_nor_is_any_time_for_read_mail(envoy, model, comes):
    envoy.note("envoy/start", "Bills stay until I have read them.")
    envoy.run_once()
    assert comes(seen=True)[1] == "llm"
    model.says(move("Bills", when="read"))
    assert [comes(), comes()] == [("INBOX", "llm")] * 2


def test_an_unsure_answer_is_no_agreement(envoy, model, comes):
    envoy.note("envoy/start", UNRELATED)
    model.says(move("Bills", sure=False))
    assert [comes(), comes()] == [("INBOX", "llm")] * 2


def test_a_wish_counts_as_a_note(envoy, comes):
    assert comes() == ("Bills", "precedent")
    with envoy.store() as store:
        store.wishes.save(TO_TAXES, TO_TAXES, time.time())
    assert comes() == ("Taxes", "llm")


def test_each_template_of_a_sender_is_a_kind_and_its_other_mail_is_one_more(user, envoy, comes):
    topics = (
        "Heat pumps in old houses|Why kettles hum|Our wind farm turns ten|Meet the line crew|"
        "Batteries for balconies|Reading a smart meter|Draughts and doors|Solar on slate roofs|"
        "Charging cars overnight|Fridges through history|Bats under pylons|Tidal power explained"
    )
    issues = [
        {
            "sender": KINDS["Bills"][0],
            "subject": topic,
            "body": " ".join(f"{word}{end}" for word in topic.split() for end in ("s", "ed", "ly")),
            "headers": {"List-Unsubscribe": "<https://power.example/leave>"},
        }
        for topic in topics.split("|")
    ]
    for issue in issues[:10]:
        user.receives(**issue, folder="Bills", seen=True, arrived=time.time() - 6 * DAY)
    envoy.note("envoy/start", UNRELATED)
    deciders = [comes(mail)[1] for mail in (issues[10], issues[11], like("Bills"), like("Bills"))]
    assert deciders == ["llm", "precedent", "llm", "precedent"]


def test_a_flood_of_one_kind_costs_at_most_a_request_for_each_worker(user, envoy, model):
    envoy.filing["workers"] = 2
    envoy.note("envoy/start", UNRELATED)
    for number in range(30):
        user.receives(**like("Bills", 100 + number))
    envoy.run_once()
    assert user.count("Bills") == 8 + 30
    assert len(model.requests) in (1, 2)


@pytest.mark.parametrize("cause", ["outage", "budget"])
def test_without_the_model_only_agreed_kinds_are_filed(user, envoy, model, comes, cause):
    envoy.note("envoy/start", UNRELATED)
    comes()
    if cause == "outage":
        model.says(NO_CREDIT)
    else:
        envoy.llm["daily_budget_usd"] = 0.000001
    bill, ticket = user.receives(**like("Bills")), user.receives(**like("Travel"))
    envoy.try_once()
    assert [user.folder_of(bill), user.folder_of(ticket)] == ["Bills", "INBOX"]

    model.says("Travel")
    envoy.llm["daily_budget_usd"] = 1
    envoy.clock.skip(3600)
    envoy.run_once()
    assert user.folder_of(ticket) == "Travel"


def test_private_mail_needs_no_agreement(envoy, model, comes):
    envoy.privacy["folders"] = ["Health"]
    envoy.note("envoy/start", UNRELATED)
    assert comes(like("Health")) == ("Health", "precedent")
    assert not model.requests


@pytest.mark.parametrize(("note", "folder"), [(TO_TAXES, "Taxes"), (UNRELATED, "Bills")])
def test_a_backlog_follows_the_notes_by_groups(user, envoy, model, note, folder):
    envoy.note("envoy/start", note)
    old = {"seen": True, "arrived": time.time() - 2 * DAY}
    bills = [user.receives(**like("Bills", 100 + number), **old) for number in range(20)]
    assert envoy.command("backlog", "--yes").code == 0
    assert envoy.command("backlog", "--apply", "--yes").code == 0
    assert {user.folder_of(bill) for bill in bills} == {folder}
    assert len(model.requests) == 4
