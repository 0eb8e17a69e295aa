"""Nothing private is in the bytes that are sent to the model."""

import asyncio
import threading
import time

import pytest

from envoy_daemon.precedent.consult import Precedents
from envoy_daemon.precedent.survey import Survey
from tests.privacy.snooping import SECRETS, leaked, snoop
from tests.support.envoy import DAY, eventually
from tests.support.histories import has_filed, like


@pytest.mark.parametrize(
    "privacy", [{}, {"folders": ["health"]}, {"senders": ["*@CLINIC.example"]}], ids=str
)
def test_private_mail_is_no_precedent_and_no_search_hit(user, envoy, model, privacy):
    envoy.privacy = privacy
    for mail in has_filed(user, "Health", each=4):
        user.receives(raw=mail.raw, folder="All Mail", seen=True)
    user.receives(raw=mail.raw, folder="Starred by me")
    user.receives(**like("Health", 50), folder="Health/Old")
    has_filed(user, "Bills", "Travel", each=4)
    bill = user.receives(**like("Bills"))
    model.says(snoop)
    envoy.run_once()
    assert envoy.command("ask", "What is there?").code == 0
    assert user.folder_of(bill) == "Bills"
    expected = [] if "folders" in privacy else ["Health"] if privacy else list(SECRETS)
    assert leaked(model) == expected


@pytest.mark.parametrize(
    "privacy", [{"folders": ["Health"]}, {"senders": ["clinic.example"]}], ids=str
)
def test_precedent_alone_files_private_mail(user, envoy, model, privacy):
    envoy.privacy = privacy
    has_filed(user, "Bills", "Travel", "Health")
    results = user.receives(**like("Health"))
    envoy.run_once()
    assert (user.folder_of(results), envoy.entry(results)["decided_by"]) == ("Health", "precedent")
    assert model.requests == []


def test_new_mail_that_may_be_private_is_withheld_before_and_after_its_decision(user, envoy, model):
    envoy.privacy = {"folders": ["Health"]}
    envoy.filing["threshold"] = 1.0
    has_filed(user, "Bills", "Travel", "Health", each=4)
    results = user.receives(**like("Health"))
    model.says(snoop)
    assert envoy.command("ask", "What is new?").code == 0
    envoy.run_once()
    user.reads(results)
    assert envoy.command("ask", "What is new?").code == 0
    assert (user.folder_of(results), leaked(model)) == ("INBOX", [])


def test_a_strangers_mail_still_reaches_the_model_in_a_young_mailbox(user, envoy, model):
    envoy.privacy = {"folders": ["Health"]}
    has_filed(user, "Health", each=2)
    user.receives("Invoice 12")
    envoy.run_once()
    assert [request.subject for request in model.requests] == ["Invoice 12"]


def test_mail_to_a_private_sender_and_replies_to_private_mail_are_private(user, envoy, model):
    envoy.privacy = {"folders": ["Health"], "senders": ["Lawyer <counsel@law.example>"]}
    private = user.receives("Hm", folder="Health", arrived=time.time() - 9 * DAY)
    user.receives("My will", "me@home.example", to="Counsel@law.example", folder="Sent")
    user.receives("The reply", "bo@friend.example", headers={"In-Reply-To": private.message_id})
    model.says(snoop)
    assert envoy.command("ask", "What is there?").code == 0
    envoy.run_once()
    assert leaked(model, ["My will", "The reply", "law.example"]) == []


def test_a_filed_reply_to_private_mail_is_no_precedent(user, envoy, model):
    envoy.privacy = {"folders": ["Health"]}
    has_filed(user, "Bills", "Travel")
    private = has_filed(user, "Health")[-1]
    replying = {"In-Reply-To": private.message_id}
    user.receives("Re: the biopsy", "bo@family.example", headers=replying, folder="Family")
    user.receives("Lunch?", "bo@family.example")
    envoy.run_once()
    assert leaked(model, ["biopsy", "Family: "]) == ["Family: "]


def test_mail_that_may_be_private_is_withheld_though_the_user_read_it_first(user, envoy, model):
    envoy.privacy = {"folders": ["Health"]}
    has_filed(user, "Bills", "Travel", "Health")
    user.receives(**like("Health"), seen=True)
    model.says(snoop)
    assert envoy.command("ask", "What is new?").code == 0
    assert leaked(model) == []


def test_precedent_from_before_the_private_survey_lets_no_mail_through(
    user, envoy, model, monkeypatch
):
    consulted, advance, consult = threading.Event(), Survey.advance, Precedents.consult

    async def waiting_for_precedent(self, seconds, progress):
        await asyncio.sleep(0.01)
        return (consulted.is_set() or not self.under_way) and await advance(self, -1, progress)

    def noted(self, mails, **options):
        consulted.set()
        return consult(self, mails, **options)

    monkeypatch.setattr(Survey, "advance", waiting_for_precedent)
    monkeypatch.setattr(Precedents, "consult", noted)
    envoy.privacy = {"folders": ["Health"]}
    has_filed(user, "Bills", "Travel", "Health")
    results = user.receives(**like("Health"))
    with envoy.daemon():
        eventually(envoy.journal)
    assert (model.requests, envoy.entry(results)["folder"]) == ([], "Health")


def test_a_private_folder_that_cannot_be_found_holds_the_model(user, envoy, model):
    envoy.privacy = {"folders": ["Helth"]}
    mail = user.receives("Invoice 12")
    model.says("Bills")
    assert '"Helth" cannot be found' in str(envoy.try_once()["main"])
    asked = envoy.command("ask", "Anything?")
    assert (asked.code, "Helth" in asked.err, model.requests) == (1, True, [])
    user.creates("Helth")
    envoy.run_once()
    assert user.folder_of(mail) == "Bills"
