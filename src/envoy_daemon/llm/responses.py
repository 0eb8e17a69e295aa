"""Requests and replies as OpenAI's Responses API has them. The server keeps no earlier turn."""

import json

from envoy_daemon.llm.chat_completions import InputDetails, function_of, usage_of
from envoy_daemon.llm.wire import Json, Received, Reply, Request, Stop, Tokens, calls_of

PATH = "/responses"
_STOPS = {
    "completed": Stop.FINISHED,
    "incomplete": Stop.CUT_OFF,
    "max_output_tokens": Stop.CUT_OFF,
    "content_filter": Stop.REFUSED,
}


def is_from(reply: Reply) -> bool:
    return "items" in reply.echo


def body_of(request: Request) -> Json:
    items: list[Json] = []
    for turn in request.turns:
        if isinstance(turn, Reply):
            items += turn.echo.get("items", [turn.echo])
            continue
        items += [
            {"type": "function_call_output", "call_id": result.call.id, "output": str(result)}
            for result in turn.results
        ]
        if turn.text:
            items.append({"role": "user", "content": turn.text})
    # Here a tool is strict unless it says otherwise.
    tools = [{"type": "function", **function_of(tool), "strict": False} for tool in request.tools]
    body = {"instructions": request.system, "input": items, "max_output_tokens": request.max_tokens}
    return body | ({"tools": tools} if tools else {})


def reply_of(sent: object) -> Reply:
    response = _Response.model_validate(sent)
    if response.error or response.status == "failed":
        raise ValueError("the model broke off")
    items = [
        {name: value for name, value in item.items() if value is not None}
        for item in response.output
    ]
    messages = [_Message.model_validate(item) for item in _of_type(items, "message")]
    parts = [part for message in messages for part in message.content]
    text = "\n".join(part.text for part in parts if part.type == "output_text").strip()
    given = _of_type(items, "function_call")
    calls = calls_of(
        (call.get("call_id"), call.get("name"), call.get("arguments")) for call in given
    )
    for item, call in zip(given, calls, strict=True):
        arguments = json.dumps(call.echo, ensure_ascii=False)
        item.update(call_id=call.id, name=call.name, arguments=arguments)
    reason = response.incomplete_details.reason if response.incomplete_details else None
    stop = reason or response.status or "completed"
    counts = response.usage or _Counts()
    return Reply(
        text=text,
        calls=calls,
        stop=Stop.REFUSED if any(part.refusal for part in parts) else _STOPS.get(stop, stop),
        usage=usage_of(counts.input_tokens, counts.input_tokens_details, counts.output_tokens),
        echo={"items": _self_contained(items)} if calls or text else {},
    )


def _of_type(items: list[Json], kind: str) -> list[Json]:
    return [item for item in items if item.get("type") == kind]


def _self_contained(items: list[Json]) -> list[Json]:
    """Reasoning is taken back only in its encrypted form, and only with what followed from it."""
    while items[-1].get("type") == "reasoning":
        items = items[:-1]
    if all(thought.get("encrypted_content") for thought in _of_type(items, "reasoning")):
        return items
    # An id would make the server look for the reasoning that went with it.
    return [
        {name: value for name, value in item.items() if name != "id"}
        for item in items
        if item.get("type") != "reasoning"
    ]


class _Part(Received):
    type: str
    text: str = ""
    refusal: str | None = None


class _Message(Received):
    content: tuple[_Part, ...] = ()


class _Incomplete(Received):
    reason: str | None = None


class _Counts(Received):
    input_tokens: Tokens = 0
    input_tokens_details: InputDetails | None = None
    output_tokens: Tokens = 0


class _Response(Received):
    output: list[Json]
    status: str | None = None
    incomplete_details: _Incomplete | None = None
    usage: _Counts | None = None
    error: object = None
