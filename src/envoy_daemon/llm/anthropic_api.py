"""Requests and replies as the Messages API has them. Importing this module takes seconds."""

import inspect
import os
from functools import cache
from typing import Annotated, Any, Literal, Self, cast

import anthropic
import httpx2
from anthropic.types import MessageParam, ToolParam
from pydantic import BeforeValidator, model_validator

from envoy_daemon.config import LlmConfig
from envoy_daemon.llm.api import TIMEOUT, Api, http_options
from envoy_daemon.llm.schemas import FILING_TOOLS, FOLLOW_UP_TOOLS, Tool
from envoy_daemon.llm.unwrapping import decoded
from envoy_daemon.llm.wire import Json, Prompt, Received, Reply, Request, Stop, Usage, calls_of

_THINKING = ("thinking", "redacted_thinking")
_STOPS = {
    "end_turn": Stop.FINISHED,
    "tool_use": Stop.FINISHED,
    "stop_sequence": Stop.FINISHED,
    "pause_turn": Stop.PAUSED,
    "max_tokens": Stop.CUT_OFF,
    "schema_enforcement_failed": Stop.MALFORMED,
    "refusal": Stop.REFUSED,
    "model_context_window_exceeded": Stop.OVERFLOWED,
}


class MessagesApi(Api):
    def __init__(self, config: LlmConfig) -> None:
        super().__init__(config)
        # The SDK adds /v1 itself, and local servers' own pages give it as part of the address.
        self._sdk = _sdk_for(httpx2.URL(config.url.rstrip("/").removesuffix("/v1")))
        # The SDK and pydantic build these on first use, which would hold up the event loop.
        self._messages = self._sdk.messages.with_raw_response
        for tool in FILING_TOOLS + FOLLOW_UP_TOOLS:
            _definition(tool)

    async def _post(self, request: Request, key: str) -> httpx2.Response:
        try:
            response = await self._messages.create(
                model=self._config.model,
                max_tokens=request.max_tokens,
                tools=list(map(_definition, request.tools)) or anthropic.omit,
                system=[
                    {"type": "text", "text": request.system, "cache_control": {"type": "ephemeral"}}
                ],
                messages=cast(list[MessageParam], _messages(request)),
                workspace_id=self._config.workspace_id or anthropic.omit,
                extra_headers={"Authorization": f"Bearer {key}" if key else anthropic.omit},
            )
        except anthropic.APIStatusError as error:
            return error.response
        except anthropic.APIConnectionError as error:
            raise httpx2.TransportError(error.message) from error
        await response.read()
        return response.http_response

    def _parse(self, body: bytes) -> Reply:
        message = _Message.model_validate(decoded(body))
        # The API produces blank text and lone thinking, but takes neither back.
        blocks = [
            block for block in message.content if block["type"] != "text" or block["text"].strip()
        ]
        said_something = any(block["type"] not in _THINKING for block in blocks)
        stop = message.stop_reason or "end_turn"
        uses = [block for block in blocks if block["type"] == "tool_use"]
        calls = calls_of((use["id"], use["name"], use.get("input")) for use in uses)
        for use, call in zip(uses, calls, strict=True):
            use.update(id=call.id, name=call.name, input=call.echo)
        return Reply(
            text="\n".join(block["text"] for block in blocks if block["type"] == "text").strip(),
            calls=calls,
            stop=_STOPS.get(stop, stop),
            usage=message.usage,
            echo={"role": "assistant", "content": blocks} if said_something else {},
        )

    async def close(self) -> None:
        await self._sdk.close()


class _Message(Received):
    """The SDK does not check a reply, so this does."""

    role: Literal["assistant"]
    # Kept as it came: thinking blocks must go back unchanged. Ollama sends null for no blocks.
    content: Annotated[list[Json], BeforeValidator(lambda given: given or [])]
    stop_reason: str | None = None
    usage: Usage | None = None

    @model_validator(mode="after")
    def _blocks_are_whole(self) -> Self:
        needs = {"text": ("text",), "tool_use": ("id", "name")}
        for block in self.content:
            for key in ("type", *needs.get(str(block.get("type")), ())):
                if not isinstance(block.get(key), str):
                    raise ValueError(f"a block lacks its {key}")
        return self


def _messages(request: Request) -> list[Json]:
    messages = [
        turn.echo if isinstance(turn, Reply) else _from_user(turn) for turn in request.turns
    ]
    if request.cache_turns and isinstance(blocks := messages[-1]["content"], list):
        blocks[-1]["cache_control"] = {"type": "ephemeral"}
    return messages


def _from_user(prompt: Prompt) -> Json:
    blocks: list[Json] = [
        {"type": "tool_result", "tool_use_id": result.call.id, "content": result.text}
        | ({"is_error": True} if result.is_error else {})
        for result in prompt.results
    ]
    if blocks and prompt.text:
        blocks.append({"type": "text", "text": prompt.text})
    return {"role": "user", "content": blocks or prompt.text}


def _sdk_for(url: httpx2.URL) -> anthropic.AsyncAnthropic:
    """A client that takes no host, credential or header from the SDK's variables and profiles."""
    custom = os.environ.get("ANTHROPIC_CUSTOM_HEADERS", "").split("\n")
    unwanted: dict[str, Any] = {
        line.partition(":")[0].strip(): anthropic.omit for line in custom if ":" in line
    }
    return anthropic.AsyncAnthropic(
        api_key="",  # anything but None ends the SDK's search for credentials
        base_url=url,
        default_headers=unwanted,
        max_retries=0,
        timeout=TIMEOUT,
        open_telemetry=False,
        http_client=anthropic.DefaultAsyncHttpxClient(**http_options(url)),
    )


@cache
def _definition(tool: type[Tool]) -> ToolParam:
    return {
        "name": tool.tool_name,
        "description": inspect.getdoc(tool) or "",
        "input_schema": anthropic.transform_schema(tool.input_schema()),
        "strict": tool.is_strict,
    }
