"""The other tests are worth only as much as the stand-in model is strict."""

import json

import httpx2
import pytest

from tests.support.model_replies import call, thinking

USER = {"role": "user", "content": "Hello"}
VALID = {"model": "claude-haiku-5-5", "max_tokens": 2048, "messages": [USER]}
USE = {"type": "tool_use", "id": "t1", "name": "look", "input": {}}
MARKED = {"type": "text", "text": "x", "cache_control": {"type": "ephemeral"}}


def post(model, /, **changes):
    body = json.dumps({**VALID, **changes})
    headers = {"anthropic-version": "2026-10-21"}
    return httpx2.post(f"{model.url}/v1/messages", content=body, headers=headers, trust_env=False)


def strict(**properties):
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return [{"name": "look", "strict": True, "input_schema": schema}]


@pytest.mark.parametrize(
    ("changes", "told"),
    [
        ({"temperature": 0}, "temperature"),
        ({"tool_choice": {"type": "any"}}, "forced"),
        ({"messages": [USER, {"role": "assistant", "content": "{"}]}, "prefill"),
        ({"messages": [USER, {"role": "assistant", "content": [USE]}, USER]}, "pair up"),
        ({"messages": [{"role": "user", "content": " "}]}, "non-whitespace"),
        ({"messages": [{"role": "user", "content": "\ud83d"}]}, "surrogate"),
        ({"system": [MARKED] * 5}, "maximum of 4"),
        ({"tools": strict(page={"type": "integer", "minimum": 1})}, "unsupported"),
        ({"tools": strict(inner={"type": "object"})}, "additionalProperties"),
        ({"tools": strict(**{f"p{n}": {"type": "string"} for n in range(25)})}, "too complex"),
    ],
)
def test_it_refuses_what_the_api_refuses(model, changes, told):
    response = post(model, **changes)
    assert response.status_code == 400
    assert told in response.text
    assert model.faults.pop()


def test_it_knows_only_real_models(model):
    assert post(model).status_code == 200
    assert post(model, model="claude-unheard-of").status_code == 404


def test_thinking_must_come_back_unchanged(model):
    model.queue(thinking("Hm.") + call("look"))
    thought, use = post(model).json()["content"]
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": use["id"]}]}

    def status(*blocks):
        turn = {"role": "assistant", "content": blocks}
        return post(model, messages=[USER, turn, result]).status_code

    assert status(thought, use) == 200
    assert status({**thought, "thinking": "Ha."}, use) == status(use) == 400
    model.faults.clear()


def asks(arguments="{}", **fields):
    function = {"name": "look", "arguments": arguments}
    calls = [{"id": "t1", "type": "function", "function": function}]
    return {"role": "assistant", "tool_calls": calls, **fields}


ANSWER = {"role": "tool", "tool_call_id": "t1", "content": "Seen."}


@pytest.mark.parametrize(
    ("changes", "told"),
    [
        ({"system": "Hello"}, "system: unrecognized"),
        ({"tools": []}, "empty array"),
        ({"tools": strict()}, "unrecognized"),
        ({"messages": [USER, asks(), USER]}, "needs a tool message"),
        ({"messages": [USER, ANSWER]}, "must answer a tool call"),
        ({"messages": [USER, asks(), ANSWER, USER]}, "after role tool"),
        ({"messages": [USER, asks({}), ANSWER]}, "arguments: invalid type"),
        ({"messages": [USER, asks("{"), ANSWER]}, "invalid tool call arguments"),
        ({"messages": [USER, asks(annotations=[]), ANSWER]}, "annotations: unrecognized"),
        ({"messages": [USER, {"role": "assistant", "content": None}, USER]}, "content is required"),
    ],
)
def test_it_refuses_what_chat_completions_refuses(model, changes, told):
    url = f"{model.url}/v1/chat/completions"
    response = httpx2.post(url, json=VALID | changes, trust_env=False)
    assert (response.status_code, told in response.text) == (400, True)
    assert model.faults.pop()


CALL = {"type": "function_call", "call_id": "t1", "name": "look", "arguments": "{}"}
LOOK = {"name": "look", "parameters": {"type": "object", "properties": {"page": {}}}}


@pytest.mark.parametrize(
    ("changes", "told"),
    [
        ({"store": True}, "would keep"),
        ({"max_tokens": 100}, "max_tokens: unrecognized"),
        ({"tools": [{"type": "function", "function": LOOK}]}, "function: unrecognized"),
        ({"tools": [{"type": "function", **LOOK}]}, "strict"),
        ({"input": [USER, CALL, USER]}, "No tool output"),
        ({"input": [USER, CALL | {"status": None}]}, "status: invalid type"),
        ({"input": [USER, {"type": "reasoning", "id": "rs_1", "summary": []}]}, "not persisted"),
    ],
)
def test_it_refuses_what_responses_refuses(model, changes, told):
    valid = {"model": "gpt-6-astra", "store": False, "input": [USER]}
    response = httpx2.post(f"{model.url}/v1/responses", json=valid | changes, trust_env=False)
    assert (response.status_code, told in response.text) == (400, True)
    assert model.faults.pop()
