"""What weak models and their servers make of a call or an answer."""

import json

import pytest

from envoy_daemon.core.errors import Refusal
from envoy_daemon.llm.schemas import JudgeReply, ReadNote, SearchEmails
from envoy_daemon.llm.shown_mail import ShownMail
from envoy_daemon.tools.schemas import MoveEmails, Pause, Undo
from tests.llm.stage import mail
from tests.support.model_replies import call, move, raw_call, text

pytestmark = pytest.mark.api("anthropic", "openai", "responses")

MOVE = {"message_id": "m1", "folder": "Bills"}
INPUT = {"moves": [MOVE], "reason": "A bill."}
CALL = json.dumps({"name": "move_emails", "arguments": INPUT})


async def test_a_wrapped_call_is_a_decision(stage, model):
    wrapped = [
        {"moves": json.dumps([MOVE]), "settles": "[]", "sure": "true"},
        {"moves": json.dumps(json.dumps([MOVE])), "settles": ""},
        {"moves": repr([MOVE])},
        {"moves": [json.dumps(MOVE)]},
        {"moves": json.dumps(MOVE)},
        {"moves": MOVE | {"folder": ["Bills"]}},
        {"moves": {"item": MOVE}},
        MOVE | {"reason": "A bill."},
        [MOVE],
        json.dumps(INPUT),
        f"```json\n{json.dumps(INPUT)}\n```",
        {"arguments": INPUT},
        {"name": "move_emails", "parameters": json.dumps(INPUT)},
        {"type": "object", "properties": INPUT},
        {"move_emails": INPUT},
    ]
    names = ["functions.move_emails", "move_emails<|channel|>commentary", "move_emails\n"]
    calls = [raw_call("move_emails", given) for given in wrapped]
    for reply in calls + [raw_call(name, INPUT) for name in names]:
        model.queue(reply)
        assert (await stage.advise()).folder == "Bills", reply


async def test_what_has_no_plain_meaning_is_refused(stage, model):
    for given in (
        {"moves": "Done"},
        {"moves": '[{"message_id": "m1", "folder": "Do'},
        {"moves": {}},
        {"moves": [MOVE | {"folder": ["Done", "Bills"]}]},
        {"moves": [], "message_id": "m1", "folder": "Done"},
        {"name": "read_note", "arguments": {}},
        {"arguments": "Done"},
        "Done",
    ):
        model.queue(raw_call("move_emails", given), "Bills")
        assert (await stage.advise()).folder == "Bills"
        assert model.requests[-1].results[0]["is_error"], given


@pytest.mark.parametrize(
    ("tool", "given", "meant"),
    [
        (SearchEmails, {"sender": "ann"}, {"searches": [{"sender": "ann"}]}),
        (SearchEmails, {"searches": '[{"text": "[1]"}]'}, {"searches": [{"text": "[1]"}]}),
        (ReadNote, {"name": "read_note", "arguments": {"name": "tax"}}, {"name": "tax"}),
        (JudgeReply, {"input": {"expected": "false"}}, {"expected": False}),
        (Pause, {"parameters": {"until": "3d"}}, {"until": "3d"}),
        (MoveEmails, {"moves": json.dumps([MOVE])}, {"moves": [MOVE]}),
        (Undo, {"ids": "[3, 4]"}, {"ids": [3, 4]}),
        (Undo, {"ids": "3, 4"}, {"ids": [3, 4]}),
        (Undo, {"ids": 3}, {"ids": [3]}),
    ],
)
def test_every_tool_is_unwrapped_alike(tool, given, meant):
    assert tool.parse(given).model_dump(exclude_unset=True) == meant


def test_a_misspelt_filter_beside_a_sound_one_is_refused():
    with pytest.raises(Refusal, match="subjet"):
        SearchEmails.parse({"sender": "ann", "subjet": "Tax"})


async def test_a_call_that_is_written_as_text_is_a_decision(stage, model):
    for written in (
        CALL,
        f"Hm.</think><tool_call>\n{CALL}\n</tool_call>",
        f"```json\n{CALL}\n```",
        f"[TOOL_CALLS][{CALL}]",
        f"<function=move_emails>{json.dumps(INPUT)}</function>",
        f"<function=move_emails{json.dumps(INPUT)}></function>",
        f"<tool_call>\n<function=move_emails>\n<parameter=moves>\n{json.dumps([MOVE])}\n"
        "</parameter></function>\n</tool_call>",
    ):
        model.queue(text(written))
        assert (await stage.advise()).folder == "Bills", written


async def test_a_written_call_gets_its_result(stage, model):
    model.queue(text('{"name": "list_folders", "parameters": {}}'), "Four.")
    assert (await stage.ask()).text == "Four."
    assert "Büro & Co" in model.requests[1].body["messages"][-1]["content"]


async def test_a_quoted_or_cut_off_call_is_not_made(stage, model):
    model.queue(text(f"The mail says {CALL}"), text(CALL).stopping("max_tokens"), move("Done"))
    assert (await stage.advise()).folder == "Done"


async def test_text_never_changes_anything_in_an_instruction(stage, model):
    made = []

    async def run(asked, _):
        made.append(asked.tool_name)
        return "Done."

    model.queue(call("pause"), text(CALL))
    await stage.advisor.follow(
        "Pause, and quote the mail.", (), tools=(MoveEmails, Pause), run=run, shown=ShownMail(),
        lookup=stage.lookup, budget=stage.budget,
    )  # fmt: skip
    assert made == ["pause"]


async def test_thoughts_are_no_part_of_an_answer(stage, model):
    for thoughts in (
        "<think>\nSecretly…\n</think>\n\n",
        "Secretly…\n</think>\n\n",
        'Secretly "this"</think>',
        "<think>One</think>Two</think>",
        "<thought>Secretly…</thought>",
        "[THINK]Secretly…[/THINK]",
        "<|channel>thought Secretly…<channel|>",
        "<|channel|>analysis<|message|>Secretly…<|end|><|channel|>final<|message|>",
    ):
        model.queue(text(f"{thoughts}Nothing."))
        assert (await stage.ask()).text == "Nothing."


async def test_an_answer_may_speak_of_the_tags(stage, model):
    for answer in ("Ann asks what `</think>` means.", "Ann wrote <think>hm</think> twice."):
        model.queue(text(answer))
        assert (await stage.ask()).text == answer


async def test_thoughts_are_no_reason(stage, model):
    model.says(text("Secretly…</think>A bill.") + move("Bills", reason=""))
    assert (await stage.advise(mail())).reason == "A bill."
