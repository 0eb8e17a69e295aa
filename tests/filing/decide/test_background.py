import re

import pytest

from envoy_daemon.runtime import wiring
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
    monkeypatch.setattr(wiring, "_user_of", lambda _: login)
    assert (login in opening("bo@friend.example")) is ("@" in login)
