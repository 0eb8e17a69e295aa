"""Finding the dialect that a model takes, and holding a conversation in the Responses API."""

import json

import pytest

from envoy_daemon.config import LlmConfig
from envoy_daemon.core.errors import MailFailed, ModelDown
from tests.llm.stage import mail
from tests.support.model import CHAT_PATH, RESPONSES_PATH
from tests.support.model_replies import Http, call, openai_error, text, thinking

pytestmark = pytest.mark.api("openai")

LOOKS = thinking("Which folders?") + call("list_folders")


@pytest.mark.parametrize(
    ("name", "path", "rejected"),
    [
        ("gpt-5.6-luna", CHAT_PATH, 2),
        ("gpt-6-astra", RESPONSES_PATH, 3),
        ("gpt-5.4-pro", RESPONSES_PATH, 1),
    ],
)
async def test_a_current_model_does_every_task_with_no_setting(stage, model, name, path, rejected):
    stage.settings["model"] = name
    model.queue(LOOKS, "Bills", call("summarize_emails", searches=[{}]), "One bill.", "A bill.")
    assert (await stage.advise()).folder == "Bills"
    assert (await stage.ask()).text == "A bill."
    sent = mail("Lunch?")
    judged = await stage.advisor.judge_reply(sent, lookup=stage.lookup, budget=stage.budget)
    assert judged.expected
    assert [request.path for request in model.requests[rejected:]] == [path] * 6
    assert len(stage.budget.charges) == 6


@pytest.mark.parametrize(
    "rejection",
    [
        openai_error(404, "This is not a chat model and thus not supported in the v1/chat/…"),
        openai_error(400, "The chatCompletion operation does not…", code="OperationNotSupported"),
        openai_error(400, "The requested operation is unsupported."),
    ],
)
async def test_other_words_for_wanting_the_responses_api(stage, model, rejection):
    model.says(lambda request: rejection if request.path == CHAT_PATH else "Bills")
    assert (await stage.advise()).folder == "Bills"


async def test_a_gateway_without_the_api_that_the_model_needs_is_named(stage, model):
    stage.settings["model"] = "gpt-6-astra"
    model.says(Http(404, b"404 page not found"))
    with pytest.raises(ModelDown, match="no Responses API at /v1/responses"):
        await stage.advise()


async def test_a_dialect_that_the_server_has_dropped_is_given_up(stage, model):
    model.queue(openai_error(400, "Use /v1/responses."))
    await stage.advise()
    model.says(lambda request: Http(404) if request.path == RESPONSES_PATH else "Bills")
    assert (await stage.advise()).folder == "Bills"


async def test_a_conversation_stays_in_the_api_in_which_it_began(stage, model):
    wants_responses = openai_error(400, "Use /v1/responses.")
    model.queue(LOOKS, wants_responses)
    with pytest.raises(MailFailed, match="rejected the request"):
        await stage.advise()
    assert {request.path for request in model.requests} == {CHAT_PATH}


@pytest.mark.parametrize("is_openai", [True, False])
async def test_only_openai_is_told_not_to_keep_a_completion(stage, model, monkeypatch, is_openai):
    monkeypatch.setattr(LlmConfig, "is_at_vendor", is_openai)
    stage.key = "sk-other"
    await stage.advise()
    assert json.loads(model.requests[0].raw).get("store") is (False if is_openai else None)


@pytest.mark.api("responses")
async def test_reasoning_goes_back_with_what_followed_from_it(stage, model):
    model.queue(LOOKS, thinking("Hm.") + text("Bills?") + thinking("Or not."), "Bills")
    await stage.advise()
    assert [item.get("type") for item in json.loads(model.requests[2].raw)["input"]] == [
        None, "reasoning", "function_call", "function_call_output", "reasoning", "message", None,
    ]  # fmt: skip


@pytest.mark.api("responses")
async def test_reasoning_that_cannot_be_encrypted_stays_behind(stage, model):
    told = "Encrypted content is not supported with this model."
    model.queue(openai_error(400, told, param="include"), LOOKS, "Bills")
    assert (await stage.advise()).folder == "Bills"
    assert b"reasoning" not in model.requests[2].raw
