"""Requests and replies as OpenAI's Chat Completions has them, and the servers that imitate it."""

import inspect
import json
import re
import secrets
from functools import cache
from typing import Any

import httpx2
from pydantic import ConfigDict, Field

from envoy_daemon.config import LlmConfig
from envoy_daemon.llm import failures, http
from envoy_daemon.llm.schemas import FILING_TOOLS, FOLLOW_UP_TOOLS, Tool
from envoy_daemon.llm.wire import Call, Json, Received, Reply, Request, Stop, Tokens, Usage, decoded

_PATH = "/chat/completions"
# A local server that does not know a model's way of thinking leaves the thoughts in the text.
_THOUGHTS = re.compile(r"\A\s*<think>.*?(</think>|\Z)", re.DOTALL)
_STOPS = {
    "stop": Stop.FINISHED,
    "tool_calls": Stop.FINISHED,
    "eos": Stop.FINISHED,  # Together
    "eos_token": Stop.FINISHED,  # Text Generation Inference
    "length": Stop.CUT_OFF,
    "content_filter": Stop.REFUSED,
    "model_length": Stop.OVERFLOWED,  # Mistral
}


class ChatCompletionsApi:
    def __init__(self, config: LlmConfig) -> None:
        self._model = config.model
        base = httpx2.URL(config.url)
        self.url = base.copy_with(path=base.path.rstrip("/").removesuffix(_PATH) + _PATH)
        self._http = httpx2.AsyncClient(**http.options_for(self.url))
        for tool in FILING_TOOLS + FOLLOW_UP_TOOLS:
            _definition(tool)
        # Ollama ignores the newer name, and OpenAI's reasoning models refuse this one.
        self._limit_name = "max_tokens"

    async def post(self, request: Request, key: str) -> httpx2.Response:
        body = {
            "model": self._model,
            "messages": _messages(request),
            self._limit_name: request.max_tokens,
        }
        if request.tools:
            body["tools"] = list(map(_definition, request.tools))
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        response = await self._http.post(self.url, json=body, headers=headers)
        if response.status_code == 400 and "max_tokens" in body:
            error = failures.error_in(response)
            if (error.get("param"), error.get("code")) == ("max_tokens", "unsupported_parameter"):
                self._limit_name = "max_completion_tokens"
                return await self.post(request, key)
        return response

    def parse(self, body: bytes) -> Reply:
        completion = _Completion.model_validate(decoded(body))
        choice = completion.choices[0]
        message, stop = choice.message, choice.finish_reason or "stop"
        calls, echoed_calls = _calls(message.tool_calls or [])
        # Unknown fields go back, such as reasoning that a server wants to see again.
        echo = message.model_dump() | {"role": "assistant", "tool_calls": echoed_calls}
        echo = {"content": ""} | {name: it for name, it in echo.items() if it}
        return Reply(
            text=message.text,
            calls=calls,
            stop=Stop.REFUSED if message.refusal else _STOPS.get(stop, stop),
            usage=_usage(completion.usage or _Counts()),
            echo=echo if calls or message.text else {},
        )

    async def close(self) -> None:
        await self._http.aclose()


class _Echoed(Received):
    model_config = ConfigDict(extra="allow")


class _Function(Received):
    name: str
    arguments: Any = None


class _ToolCall(_Echoed):
    id: str | None = None
    function: _Function


class _Message(_Echoed):
    content: str | list[Json] | None = None
    refusal: str | None = None
    tool_calls: list[_ToolCall] | None = None

    @property
    def text(self) -> str:
        words = self.content or ""
        if isinstance(words, list):
            words = "\n".join(str(it.get("text") or "") for it in words if it.get("type") == "text")
        return _THOUGHTS.sub("", words).strip()


class _Choice(Received):
    message: _Message
    finish_reason: str | None = None


class _Counts(Received):
    prompt_tokens: Tokens = 0
    completion_tokens: Tokens = 0
    total_tokens: Tokens = 0


class _Completion(Received):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Counts | None = None


def _calls(given: list[_ToolCall]) -> tuple[list[Call], list[Json]]:
    """The calls, and the form in which they go back. Local servers' ids may be blank or alike."""
    calls: dict[str, Call] = {}
    echoed = []
    for call in given:
        call_id = call.id if call.id and call.id not in calls else secrets.token_hex(5)[:9]
        name, arguments = call.function.name, _input(call.function.arguments)
        calls[call_id] = Call(call_id, name, arguments)
        # Servers parse the earlier calls, and reject the whole request for a broken one.
        whole = json.dumps(arguments if isinstance(arguments, dict) else {}, ensure_ascii=False)
        function = {"name": name, "arguments": whole}
        echoed.append(call.model_dump() | {"id": call_id, "type": "function", "function": function})
    return list(calls.values()), echoed


def _input(arguments: object) -> object:
    """What is not JSON stays as it is, for the tool to refuse."""
    if not arguments:
        return {}
    try:
        return decoded(arguments) if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        return arguments


def _usage(counts: _Counts) -> Usage | None:
    """Cached tokens count in full, since each provider has its own discount."""
    if not counts.prompt_tokens:
        return None
    # Gemini counts its thinking in the total alone.
    written = max(counts.completion_tokens, counts.total_tokens - counts.prompt_tokens)
    return Usage(input_tokens=counts.prompt_tokens, output_tokens=written)


def _messages(request: Request) -> list[Json]:
    messages: list[Json] = [{"role": "system", "content": request.system}]
    for turn in request.turns:
        if isinstance(turn, Reply):
            messages.append(turn.echo)
            continue
        for result in turn.results:
            content = f"Error: {result.text}" if result.is_error else result.text
            messages.append({"role": "tool", "tool_call_id": result.call.id, "content": content})
        # Mistral, and many templates, take a user's message only after the model's.
        if messages[-1]["role"] not in ("user", "tool"):
            messages.append({"role": "user", "content": turn.text})
        elif turn.text:
            messages[-1]["content"] += f"\n\n{turn.text}"
    return messages


@cache
def _definition(tool: type[Tool]) -> Json:
    # Not strict, which here would make the model write out every optional field.
    return {
        "type": "function",
        "function": {
            "name": tool.tool_name,
            "description": inspect.getdoc(tool) or "",
            "parameters": tool.input_schema(),
        },
    }
