"""What servers that speak Chat Completions really send. The rest of the contract is shared."""

import json

import pytest

from envoy_daemon.core.errors import MailFailed
from tests.llm.stage import mail
from tests.support.model_replies import call, completion, move, openai_error, thinking

pytestmark = pytest.mark.api("openai")

TO_BILLS = {"moves": [{"message_id": "m1", "folder": "Bills"}], "reason": "A bill."}


def calling(name, arguments, **fields):
    return {"function": {"name": name, "arguments": arguments}, **fields}


@pytest.mark.parametrize("path", ["/v1", "/v1/", "/v1/chat/completions"])
async def test_a_request_has_its_own_key_and_nothing_of_anthropics(stage, model, path):
    stage.settings |= {"base_url": model.url + path, "workspace_id": "wrkspc_1"}
    stage.key = model.key = "sk-other"
    await stage.advise()
    [request] = model.requests
    assert request.path == "/v1/chat/completions"
    assert "anthropic" not in str(request.headers).lower()


@pytest.mark.parametrize("arguments", [TO_BILLS, json.dumps(TO_BILLS)])
@pytest.mark.parametrize("finish", ["stop", None])
async def test_a_loosely_formed_call_is_a_decision(stage, model, arguments, finish):
    model.says(completion(tool_calls=[calling("move_emails", arguments)], finish=finish))
    assert (await stage.advise()).folder == "Bills"


@pytest.mark.parametrize("call_id", [None, "", "call_0"])
async def test_calls_without_ids_of_their_own_are_each_answered(stage, model, call_id):
    calls = [calling("list_folders", it, id=call_id, type="function") for it in ("", None, "{}")]
    model.queue(completion(tool_calls=calls), "Bills")
    await stage.advise()
    assert [it["content"][:5] for it in model.requests[1].results] == ["INBOX"] * 3


@pytest.mark.parametrize("arguments", ['{"moves": [{"folder": "Do', "[]", '"Done"', "[" * 9_999])
async def test_broken_arguments_are_refused_and_do_not_keep_the_mail(stage, model, arguments):
    model.queue(completion(tool_calls=[calling("move_emails", arguments, id="c")]), "Bills")
    assert (await stage.advise()).folder == "Bills"
    assert model.requests[1].results[0]["is_error"]


async def test_thoughts_and_their_signature_go_back(stage, model):
    model.queue(thinking("Which folders?") + call("list_folders"), "Bills")
    await stage.advise()
    assert b"Which folders?" in model.requests[1].raw
    assert b"thought_signature" in model.requests[1].raw


async def test_blank_reasoning_goes_back_too(stage, model):
    model.queue(completion(reasoning_content="", tool_calls=[calling("list_folders", "{}")]))
    await stage.advise()
    assert json.loads(model.requests[1].raw)["messages"][2]["reasoning_content"] == ""


async def test_a_server_that_refuses_its_own_reasoning_gets_none_back(stage, model):
    told = "'messages.2' : property 'reasoning_content' is unsupported"
    model.queue(completion(reasoning_content="Hm.", tool_calls=[calling("list_folders", "{}")]))
    model.says(lambda request: openai_error(400, told) if b"Hm." in request.raw else "Bills")
    assert (await stage.advise()).folder == "Bills"


async def test_a_part_that_is_thinking_is_no_part_of_an_answer(stage, model):
    parts = [{"type": "thinking", "thinking": []}, {"type": "text", "text": "Nothing."}]
    model.says(completion(content=parts))
    assert (await stage.ask()).text == "Nothing."


async def test_a_refusal_fails_the_mail(stage, model):
    model.says(completion(content=None, refusal="I cannot help."))
    with pytest.raises(MailFailed, match="refused"):
        await stage.advise()


async def test_the_budget_counts_hidden_thinking_and_a_server_that_counts_nothing(stage, model):
    stage.settings |= {"input_usd_per_mtok": 1.0, "output_usd_per_mtok": 10.0}
    calls = [calling("move_emails", TO_BILLS)]
    counts = {"prompt_tokens": 1_000, "completion_tokens": 50, "total_tokens": 1_300}
    model.queue(completion(tool_calls=calls, usage=counts), completion(tool_calls=calls))
    model.says(move("Bills"))
    counted, estimated, true = [(await stage.advise(mail())).effort.cost_usd for _ in range(3)]
    assert counted == pytest.approx(0.004)
    assert estimated == pytest.approx(true, rel=0.5)


@pytest.mark.api("openai", "responses")
async def test_a_write_to_the_cache_costs_a_quarter_more(stage, model):
    stage.settings |= {"input_usd_per_mtok": 1.0, "output_usd_per_mtok": 10.0}
    tokens = {"cache_creation_input_tokens": 4_000, "cache_read_input_tokens": 2_000}
    model.says(move("Bills").using(input_tokens=1_000, output_tokens=100, **tokens))
    effort = (await stage.advise()).effort
    assert (effort.input_tokens, effort.cost_usd) == (7_000, pytest.approx(0.009))
