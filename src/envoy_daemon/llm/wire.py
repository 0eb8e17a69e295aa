"""A request, and its reply or failure, in terms that belong to neither API."""

import json
import re
import secrets
from collections.abc import Iterable
from enum import Enum, auto
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from envoy_daemon.core.errors import ModelBusy, ModelDown
from envoy_daemon.llm import limits
from envoy_daemon.llm.schemas import Tool
from envoy_daemon.llm.unwrapping import unquoted

Json = dict[str, Any]
Tokens = Annotated[int, Field(ge=0), BeforeValidator(lambda given: given or 0)]

# Models write "functions.read_note", or leave "<|channel|>commentary" after the name.
_AROUND_NAME = re.compile(r"\A(functions?|tools?|default_api)[.:]|<\|.*|[^\w-]", re.ASCII)


class Call(NamedTuple):
    id: str  # empty if the model wrote the call as text
    name: str
    input: object

    @property
    def echo(self) -> Json:
        """Servers parse the earlier calls, and reject the whole request for a broken one."""
        return self.input if isinstance(self.input, dict) else {}


class Result(NamedTuple):
    call: Call
    text: str
    is_error: bool = False

    def __str__(self) -> str:
        return f"Error: {self.text}" if self.is_error else self.text


class Received(BaseModel):
    """A part of what a server sends, checked."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Usage(Received):
    input_tokens: Tokens = 0
    output_tokens: Tokens = 0
    cache_creation_input_tokens: Tokens = 0
    cache_read_input_tokens: Tokens = 0

    @property
    def all_input_tokens(self) -> int:
        return self.input_tokens + self.cache_creation_input_tokens + self.cache_read_input_tokens


class Stop(Enum):
    FINISHED = auto()
    PAUSED = auto()
    CUT_OFF = auto()
    MALFORMED = auto()
    REFUSED = auto()
    OVERFLOWED = auto()


class Prompt(NamedTuple):
    """Envoy's turn: the results of the model's calls, then words."""

    text: str = ""
    results: tuple[Result, ...] = ()

    @property
    def size(self) -> int:
        return limits.size(self.text) + sum(limits.size(result.text) for result in self.results)


class Reply(NamedTuple):
    """The model's turn."""

    text: str
    calls: list[Call]
    stop: Stop | str  # an unknown reason stays in the server's words
    usage: Usage | None  # None if the server does not count
    echo: Json  # the turn as its own API wants it back; empty if there is nothing to send

    @property
    def size(self) -> int:
        return limits.size(json.dumps(self.echo, ensure_ascii=False))


class Request(NamedTuple):
    system: str
    turns: tuple[Prompt | Reply, ...]
    tools: tuple[type[Tool], ...] = ()
    max_tokens: int = limits.REPLY_TOKENS
    cache_turns: bool = False


class Transient(ModelDown):
    """Asking again in a moment may work."""


class Overloaded(Transient, ModelBusy):
    """The server is overloaded, or limits the rate of requests."""


class KeyRefused(ModelDown):
    """The key is to be fetched afresh."""


def calls_of(given: Iterable[tuple[object, object, object]]) -> list[Call]:
    """From each one's id, name and arguments. Local servers' ids may be blank or alike."""
    calls: dict[str, Call] = {}
    for given_id, name, arguments in given:
        call_id = str(given_id or "")
        if not call_id or call_id in calls:
            call_id = secrets.token_hex(5)[:9]  # the length that Mistral demands
        name = _AROUND_NAME.sub("", str(name or "")) or "unnamed"
        calls[call_id] = Call(call_id, name, unquoted(arguments or {}))
    return list(calls.values())
