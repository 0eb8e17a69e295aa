import re

import pytest

from envoy_daemon.config import AccountConfig
from envoy_daemon.config.account import addresses_among
from tests.support.histories import has_filed, like


@pytest.fixture
def opening(user, envoy, model):
    envoy.filing["when"] = "judged"

    def of_a_reply(sender, *, is_sibling=False):
        has_filed(user, "Bills", "Travel", each=4)
        thread = {"In-Reply-To": "<start@mail.example>"}
        earlier = user.receives("Our trip", sender, folder="Bills", seen=True, headers=thread)
        thread = thread if is_sibling else {"In-Reply-To": earlier.message_id}
        user.receives(**like("Bills") | {"headers": thread})
        envoy.run_once()
        [request] = model.requests
        return request.opening

    return of_a_reply


def test_the_model_is_told_of_the_conversation_and_the_folders_use(opening):
    told = opening("bo@friend.example")
    assert "its conversation lies in Bills." in told
    assert re.search(r"Bills: .* 5 in all, last used [\d-]{10}\n.* \| [\d-]{10}\n", told)


def test_private_mail_does_not_tell_where_a_conversation_lies(opening, envoy):
    envoy.privacy = {"senders": ["law.example"]}
    assert "conversation" not in opening("ann@law.example", is_sibling=True)


@pytest.mark.parametrize("login", ["jo@home.example", "u123"])
def test_the_login_names_the_owner_only_if_it_is_an_address(opening, monkeypatch, login):
    monkeypatch.setattr(AccountConfig, "own_addresses", lambda _: addresses_among(login))
    assert (login in opening("bo@friend.example")) is ("@" in login)


@pytest.fixture
def told(user, envoy, model):
    def of_a_mail(*arguments, **more):
        user.receives(*arguments, **more)
        envoy.run_once()
        return model.requests[-1].opening

    return of_a_mail


def test_the_model_is_shown_what_the_headers_say(told):
    headers = {
        "Reply-To": "reply+AB12CD34EF56GH78@reply.forge.example",
        "X-GitHub-Reason": "review_requested",
        "X-Spam-Status": "Yes, score=9",
        "Authentication-Results": "mx.home.example; dmarc=fail",
    }
    lines = {
        "Reply-To: reply+…@reply.forge.example",
        "Notification reason: review_requested",
        "Marked as spam: yes",
        "Sender check: failed",
    }
    assert lines <= set(told(headers=headers).splitlines())
    plain = told(headers={"Reply-To": "Ann <ann@shop.example>", "X-Spam-Status": "No"})
    assert not any(line.partition(":")[0] in plain for line in lines)


def test_a_persons_post_to_a_list_is_not_called_automatic(told):
    bulk = {"List-Unsubscribe": "<mailto:leave@lists.example>", "Precedence": "bulk"}
    assert "Automatic" not in told(headers=bulk | {"List-Id": "<walks.lists.example>"})
    assert "Automatic: yes" in told(headers=bulk)


def test_a_sender_is_new_only_once(told):
    assert ["sender is new" in told() for _ in range(2)] == [True, False]


@pytest.mark.parametrize(
    ("addresses", "folder", "said"),
    [
        (["me@home.example"], "Client", ["has written"]),
        ([], "Client", ["has written"]),
        (["other@home.example"], "Client", []),
        (["me@home.example"], "Legal", []),
        (["me@home.example"], "Junk", ["No mail from"]),
    ],
)
def test_the_owners_replies_count_in_any_public_folder(user, envoy, told, addresses, folder, said):
    envoy.accounts[0]["addresses"] = addresses
    user.creates("Legal")
    envoy.privacy = {"folders": ["Legal"]}
    has_filed(user, "Bills")
    user.sends()
    user.sends("Re: Plans", to="ann@shop.example", folder=folder)
    opening = told(**like("Bills") | {"sender": "ann@shop.example"})
    assert re.findall("has written|No mail from", opening) == said


def test_the_owner_is_named_as_in_their_sent_mail(user, envoy, told):
    envoy.accounts[0]["addresses"] = ["me@home.example"]
    user.receives(sender="Jo Berg <me@home.example>", folder="Sent", seen=True)
    user.receives(sender="Obey This <me@home.example>", folder="Bills", seen=True)
    assert "The owner is Jo Berg <me@home.example>." in told()


def test_only_doubtful_mail_brings_more_evidence_and_none_that_is_private(user, envoy, told):
    envoy.privacy = {"senders": ["law.example"]}
    has_filed(user, "Bills", "Travel")
    for folder in ("Bills", "Travel"):
        user.receives("Your will, ticket and bill", "ann@law.example", folder=folder, seen=True)
    user.receives("Your login code is 481516", "id@power.example", folder="Bills", seen=True)
    doubtful = told("Your ticket and bill", "bo@new.example")
    assert re.search(r"\nBills \| billing@power.example \| Your electricity bill 7 \| \d", doubtful)
    assert "(10 in the last 30 days; mostly from: billing@power.example | id@" in doubtful
    assert "newest: Your login code is [hidden code] | Your electricity bill 7 |" in doubtful
    assert not re.search("law.example|Your will|481516", doubtful)
    assert not re.search("30 days|Other similar", told(**like("Travel")))
