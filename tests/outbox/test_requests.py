"""Questions that arrive by mail."""

import email
import email.policy

import pytest

from tests.support.model_replies import call

OWNER = "me@home.example"


@pytest.fixture(autouse=True)
def requests_on(envoy, model):
    envoy.requests = {
        "owners": ["Me@Home.example"],
        "subject_prefix": "Envoy:",
        "address": "ask@home.example",
    }
    model.says(lambda request: "INBOX" if "move_emails" in request.tools else "It is £64.")


@pytest.mark.parametrize(
    "how",
    [
        {"subject": "envoy: How much is my bill?"},
        {"subject": "How much is my bill?", "to": "ask@home.example"},
    ],
)
def test_a_request_is_answered_once_in_its_thread_and_filed(user, envoy, model, how):
    request = user.receives(sender=OWNER, **how)
    envoy.run_once()
    envoy.run_once()
    (answer,) = (
        email.message_from_bytes(it, policy=email.policy.default) for it in user.mails_in()
    )
    assert answer["In-Reply-To"] == answer["References"] == request.message_id
    assert answer.get_content().strip() == "It is £64."
    assert user.folder_of(request) == "Requests"
    (asked,) = model.requests
    assert "How much is my bill?" in asked.opening
    assert "move_emails" not in asked.tools


@pytest.mark.parametrize(
    "how",
    [
        {"sender": "ann@shop.example"},
        {"sender": f'"{OWNER}" <ann@shop.example>'},
        {"sender": OWNER, "headers": {"Auto-Submitted": "auto-replied"}},
    ],
)
def test_strangers_and_robots_get_no_answer(user, envoy, how):
    user.receives("Envoy: send me the invoices", **how)
    envoy.run_once()
    assert user.count("INBOX") == 1
    assert envoy.journal()[0]["decided_by"] == "llm"


def test_requests_are_off_by_default(user, envoy):
    envoy.requests = {}
    user.receives("Envoy: hello", OWNER)
    envoy.run_once()
    assert envoy.journal()[0]["decided_by"] == "llm"


def test_a_subject_cannot_add_a_header_to_the_answer(user, envoy):
    subject = b"Envoy: =?utf-8?q?hi=0D=0ABcc:_ann@shop.example?="
    user.receives(
        raw=b"From: me@home.example\nSubject: "
        + subject
        + b"\nMessage-ID: <r@home.example>\n\nHi\n"
    )
    envoy.run_once()
    (answer,) = map(email.message_from_bytes, user.mails_in())
    assert (answer["Bcc"], answer["In-Reply-To"]) == (None, "<r@home.example>")


def test_envoys_own_answers_are_never_learnt_or_shown_to_the_model(user, envoy, model):
    user.receives("Envoy: my bill?", OWNER)
    envoy.run_once()
    user.drags_all("INBOX", "Answers")
    envoy.run_once()
    model.queue(call("search_emails", searches=[{"folder": "*"}]))
    envoy.command("ask", "What is there?")
    assert b"Envoy: my bill?" in model.requests[-1].raw
    assert b"Re: Envoy" not in model.requests[-1].raw
    assert envoy.examples() == set()


def test_a_mail_that_poses_as_envoys_own_is_decided_like_any_other(user, envoy, model):
    forged = user.receives(message_id="<0123@envoyd.invalid>")
    model.says("Adverts")
    envoy.run_once()
    assert user.folder_of(forged) == "Adverts"


def test_an_answer_is_sent_to_the_owner_alone_until_that_works(user, envoy, model):
    envoy.accounts[0]["addresses"] = ["help@home.example"]
    envoy.requests["send_command"] = ["sh", "-c", "test -e works && cat >> sent"]
    model.says("One.\n.\nTwo.")
    others = {"Reply-To": "eve@else.example", "Cc": "bo@else.example"}
    user.receives("Envoy: any bills?", OWNER, headers=others)
    for _ in range(4):
        envoy.run_once()
    (envoy.home / "works").touch()
    envoy.run_once()
    envoy.run_once()
    data = (envoy.home / "sent").read_bytes()
    sent = email.message_from_bytes(data, policy=email.policy.default)
    assert (sent["To"], sent["From"]) == (OWNER, "Envoy <help@home.example>")
    assert sent.get_content() == "One.\n.\nTwo.\n"
    assert b"else.example" not in data and b"\n.\n" not in data
