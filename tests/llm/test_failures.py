"""Each server's errors, in the shapes that its users have published, and the remedy for each."""

import json

import pytest

from envoy_daemon.core.errors import MailFailed, MailRefused, ModelBusy, ModelDown
from envoy_daemon.llm.wire import KeyRefused, Overloaded, Transient
from tests.support.model_replies import Http, completion, openai_error, sent

pytestmark = pytest.mark.api("openai")


def gemini(status, message, **fields):
    return sent(status, [{"error": {"code": status, "message": message, **fields}}])


def openrouter(status, message, **metadata):
    return sent(status, {"error": {"code": status, "message": message, "metadata": metadata}})


def choice(**fields):
    return sent(200, {"choices": [fields]})


def failed_response(code):
    return sent(200, {"output": [], "status": "failed", "error": {"code": code, "message": "No"}})


MISTRAL_DETAIL = {"detail": [{"loc": ["body", "x"], "msg": "Too odd", "input": "Dear Ann"}]}
KINDS = {
    (KeyRefused, "refused the API key.*OPENAI_API_KEY"): [
        sent(401, {}),
        gemini(400, "API key not valid. Please pass a valid API key."),
        gemini(400, "API key expired. Please renew the API key."),
        gemini(400, "Nein", details=[{"reason": "API_KEY_INVALID"}]),
        gemini(400, "Missing or invalid Authorization header."),
        sent(400, {"code": "invalid-argument", "error": "Incorrect API key provided: sk***er"}),
    ],
    (MailRefused, "content filter"): [
        choice(finish_reason="content_filter: PROHIBITED_CONTENT", index=0),
        choice(index=0),
        choice(finish_reason="error", native_finish_reason="PROHIBITED_CONTENT", message={}),
        completion(finish="SAFETY", content=None),
        sent(200, {"choices": [], "usage": {"prompt_tokens": 900}}),
        openrouter(403, "x requires moderation on Y. Your input was flagged for violence"),
        openrouter(403, "No", reasons=["fraud"], flagged_input="Dear Ann, your credit balance"),
        openrouter(403, "Request blocked: prompt injection patterns detected"),
        openrouter(400, "Provider returned error", raw='{"error": {"code": "content_filter"}}'),
        openai_error(400, "The response was filtered", code="content_filter", param="prompt"),
        openai_error(400, "Content Exists Risk"),
        failed_response("invalid_prompt"),
        sent(200, {"output": [{"type": "message", "content": [{"type": "x", "refusal": "No"}]}]}),
    ],
    (ModelBusy, "credit.*its provider"): [
        sent(429, {"error": {"code": "insufficient_quota"}}),
        openrouter(403, "Key limit exceeded (total limit)"),
        openai_error(402, "Insufficient Balance"),
    ],
    (ModelDown, "part of the world"): [
        gemini(400, "User location is not supported for the API use."),
        openai_error(403, "Not supported", code="unsupported_country_region_territory"),
    ],
    (ModelDown, "llm.model can use tools"): [
        openai_error(400, "library/gemma:2b does not support tools"),
        openai_error(400, '"auto" tool choice requires --enable-auto-tool-choice to be set'),
        openai_error(400, "`tool calling` is not supported with this model"),
        openai_error(500, "tools param requires --jinja flag"),
        openrouter(404, "No endpoints found that support tool use."),
    ],
    (ModelDown, "does not know the model.*check llm.model"): [
        sent(400, {"object": "error", "message": "Invalid model: x", "type": "invalid_model"}),
        openai_error(400, "Model Not Exist"),
        openai_error(400, "It is no longer supported.", code="model_decommissioned"),
        openai_error(404, "The API deployment does not exist.", code="DeploymentNotFound"),
        openrouter(400, "x is not a valid model ID"),
        openrouter(404, "No endpoints available matching your data policy"),
    ],
    (MailFailed, "context window of 16,384"): [
        sent(400, {"object": "error", "message": "This model's maximum context length is 8192"}),
        sent(400, {"error": "The model is loaded with context length of only 4096 tokens"}),
        openai_error(500, "the request exceeds the available context size"),
    ],
    (MailFailed, "rejected the request.*Too"): [
        gemini(400, "Too odd"),
        sent(422, {"object": "error", "message": MISTRAL_DETAIL}),
        openrouter(400, "Provider returned error", raw="Too odd"),
        openai_error(429, "Request too large on tokens per min. Too many."),
    ],
    (Transient, "is unavailable"): [
        sent(200, {"error": {"code": 502, "message": "Upstream"}}),
        choice(finish_reason="error", message={"content": "Ha"}, error={"code": 502}),
        completion(finish="insufficient_system_resource", content="Ha"),
        failed_response("server_error"),
    ],
    (Overloaded, "try again later"): [
        gemini(429, "You exceeded your current quota, please check your plan and billing details"),
        openai_error(498, "Flex tier capacity exceeded"),
        failed_response("rate_limit_exceeded"),
    ],
    (ModelDown, "llm.base_url"): [
        sent(200, {"error": "Unexpected endpoint"}),
        Http(404, b"404 page not found"),
    ],
}


@pytest.mark.parametrize(
    ("kind", "told", "trouble"),
    [(kind, told, trouble) for (kind, told), troubles in KINDS.items() for trouble in troubles],
)
async def test_each_error_has_its_own_remedy(stage, model, kind, told, trouble):
    stage.key = "sk-other"
    model.says(trouble)
    with pytest.raises(kind, match=told) as raised:
        await stage.advise()
    assert raised.type is kind
    assert "Dear Ann" not in str(raised.value)


async def test_geminis_delay_is_obeyed(stage, model):
    model.queue(gemini(429, "Quota exceeded", details=[{"links": []}, {"retryDelay": "7s"}]))
    await stage.advise()
    assert stage.clock.slept == [7]


@pytest.mark.parametrize(
    "slip",
    [
        openai_error(400, "Failed to call a function.", code="tool_use_failed"),
        openai_error(500, "error parsing tool call: raw='Dear Ann', err=invalid character"),
        openai_error(500, "Failed to parse input at pos 0: Dear Ann"),
        choice(finish_reason="function_call_filter: MALFORMED_FUNCTION_CALL"),
    ],
)
async def test_a_call_that_the_server_cannot_read_is_asked_for_again(stage, model, slip):
    model.queue(slip, "Bills", slip, slip)
    assert (await stage.advise()).folder == "Bills"
    with pytest.raises(MailFailed, match="did not fit the tool's schema"):
        await stage.advise()


@pytest.mark.api("openai", "responses")
async def test_a_call_that_groq_rejects_for_its_wrapping_is_made(stage, model):
    written = json.dumps({"name": "search_emails", "arguments": {"searches": '[{"text": "tax"}]'}})
    told = "tool call validation failed: expected array, but got string"
    model.queue(openai_error(400, told, code="tool_use_failed", failed_generation=written), "Bills")
    assert (await stage.advise()).folder == "Bills"
    assert len(stage.lookup.queries) == 1
