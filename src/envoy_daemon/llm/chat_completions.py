"""Requests and replies as OpenAI's Chat Completions has them, and the servers that imitate it."""

import inspect
import json
from functools import cache
from typing import Any

from pydantic import ConfigDict

from envoy_daemon.llm.schemas import Tool
from envoy_daemon.llm.wire import Json, Received, Reply, Request, Stop, Tokens, Usage, calls_of

PATH = "/chat/completions"
_STANDARD = ("role", "content", "tool_calls")
_STOPS = {
    **dict.fromkeys(("stop", "tool_calls", "tool_call", "function_call"), Stop.FINISHED),
    **dict.fromkeys(("eos", "eos_token", "end_turn", "tool_use", "stop_sequence"), Stop.FINISHED),
    **dict.fromkeys(("length", "max_tokens"), Stop.CUT_OFF),
    "content_filter": Stop.REFUSED,
    "model_length": Stop.OVERFLOWED,  # Mistral
    # Gemini
    **dict.fromkeys(
        ("safety", "prohibited_content", "blocklist", "recitation", "spii"), Stop.REFUSED
    ),
    **dict.fromkeys(("function_call_filter", "malformed_function_call"), Stop.MALFORMED),
}
BREAKDOWNS = ("error", "abort", "insufficient_system_resource")  # OpenRouter, vLLM, DeepSeek


def body_of(request: Request, *, with_extras: bool) -> Json:
    messages: list[Json] = [{"role": "system", "content": request.system}]
    for turn in request.turns:
        if isinstance(turn, Reply):
            kept = [name for name in turn.echo if with_extras or name in _STANDARD]
            messages.append({name: turn.echo[name] for name in kept})
            continue
        for result in turn.results:
            messages.append(
                {"role": "tool", "tool_call_id": result.call.id, "content": str(result)}
            )
        # Mistral, and many templates, take a user's message only after the model's.
        if messages[-1]["role"] not in ("user", "tool"):
            messages.append({"role": "user", "content": turn.text})
        elif turn.text:
            messages[-1]["content"] += f"\n\n{turn.text}"
    tools = [{"type": "function", "function": function_of(tool)} for tool in request.tools]
    return {"messages": messages} | ({"tools": tools} if tools else {})


@cache
def function_of(tool: type[Tool]) -> Json:
    # Not strict, which here would make the model write out every optional field.
    return {
        "name": tool.tool_name,
        "description": inspect.getdoc(tool) or "",
        "parameters": tool.input_schema(),
    }


def reply_of(sent: object) -> Reply:
    completion = _Completion.model_validate(sent)
    if completion.error or not (completion.choices or completion.usage):
        raise ValueError("there is no completion")
    [choice, *_] = completion.choices or [_Choice()]
    message = choice.message or _Message()
    given = message.tool_calls or []
    calls = calls_of((call.id, call.function.name, call.function.arguments) for call in given)
    echoed_calls = []
    for original, call in zip(given, calls, strict=True):
        function = {"name": call.name, "arguments": json.dumps(call.echo, ensure_ascii=False)}
        standard = {"id": call.id, "type": "function", "function": function}
        echoed_calls.append(original.model_dump() | standard)
    # Unknown fields go back, such as the reasoning that DeepSeek wants again even if it is blank.
    echo = message.model_dump() | {"role": "assistant", "tool_calls": echoed_calls}
    echo = {"content": ""} | {name: value for name, value in echo.items() if value or value == ""}
    return Reply(
        text=message.text,
        calls=calls,
        stop=_stop(choice),
        usage=completion.usage.total if completion.usage else None,
        echo=echo if calls or message.text else {},
    )


class _Echoed(Received):
    model_config = ConfigDict(extra="allow")


class _Function(Received):
    name: str | None = None
    arguments: Any = None


class _ToolCall(_Echoed):
    id: str | int | None = None
    function: _Function


class _Message(_Echoed):
    content: str | list[Json] | None = None
    refusal: str | None = None
    tool_calls: list[_ToolCall] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            parts = [part.get("text") or "" for part in self.content if part.get("type") == "text"]
            return "\n".join(map(str, parts)).strip()
        return (self.content or "").strip()


class _Choice(Received):
    message: _Message | None = None
    finish_reason: str | None = None
    native_finish_reason: str | None = None  # OpenRouter passes on the provider's
    error: Any = None


class InputDetails(Received):
    cache_write_tokens: Tokens = 0


class _Counts(Received):
    prompt_tokens: Tokens = 0
    prompt_tokens_details: InputDetails | None = None
    completion_tokens: Tokens = 0
    total_tokens: Tokens = 0

    @property
    def total(self) -> Usage | None:
        # Gemini counts its thinking in the total alone.
        written = max(self.completion_tokens, self.total_tokens - self.prompt_tokens)
        return usage_of(self.prompt_tokens, self.prompt_tokens_details, written)


class _Completion(Received):
    choices: list[_Choice] | None = None
    usage: _Counts | None = None
    error: Any = None


def _stop(choice: _Choice) -> Stop | str:
    reason = (choice.finish_reason or "stop").lower()
    native = _STOPS.get((choice.native_finish_reason or "").lower())
    if native in (Stop.REFUSED, Stop.MALFORMED):
        return native
    if choice.error or reason in BREAKDOWNS:
        raise ValueError("the model broke off")
    stop = _STOPS.get(reason.partition(":")[0], reason)  # Gemini has "content_filter: SAFETY"
    # Gemini leaves out the message if it blocks the prompt.
    is_refused = choice.message.refusal if choice.message else stop is Stop.FINISHED
    return Stop.REFUSED if is_refused else stop


def usage_of(read: int, details: InputDetails | None, written: int) -> Usage | None:
    """Tokens that are read from the cache count in full, since each provider has its discount."""
    if not read:
        return None
    cached = min(read, details.cache_write_tokens) if details else 0
    return Usage(
        input_tokens=read - cached, cache_creation_input_tokens=cached, output_tokens=written
    )
