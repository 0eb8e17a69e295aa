"""What the stand-in model can be told to reply."""

import json
from dataclasses import dataclass, field
from datetime import date

from tests.support.model_rules import signature_of

ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


@dataclass(frozen=True)
class Message:
    """Add two to put their blocks in one reply: `thinking("Hm") + move("Bills")`."""

    blocks: tuple = ()
    stop_reason: str | None = "end_turn"
    usage: dict | None = None  # by default it is worked out from the request

    def __add__(self, other):
        return Message(self.blocks + other.blocks, other.stop_reason, other.usage)

    def stopping(self, stop_reason):
        return Message(self.blocks, stop_reason, self.usage)

    def using(self, **usage):
        return Message(self.blocks, self.stop_reason, usage)


@dataclass(frozen=True)
class Http:
    status: int  # 0 closes the connection without a word
    body: bytes = b""
    headers: dict = field(default_factory=dict)


def text(words):
    return Message(({"type": "text", "text": words},))


def thinking(thought):
    return Message(({"type": "thinking", "thinking": thought, "signature": signature_of(thought)},))


def call(tool, /, **given):
    return raw_call(tool, given)


def raw_call(tool, given):
    return Message(({"type": "tool_use", "name": tool, "input": given},), "tool_use")


def move(folder, reason="It belongs there.", message_id="m1", *, when=None, expires=None, **more):
    """`when` and `expires` are words or dates, and left out by default. `more` is for the call."""
    given = {"message_id": message_id, "folder": folder}
    for name, time in {"when": when, "expires": expires}.items():
        if time is not None:
            given[name] = time.isoformat() if isinstance(time, date) else time
    return call("move_emails", moves=[given], reason=reason, **more)


def keep(reason="It needs attention."):
    return call("move_emails", moves=[], reason=reason)


def expects_reply(expected=True, reason="You asked a question."):
    return call("judge_reply", expected=expected, reason=reason)


def stop(stop_reason):
    return Message((), stop_reason)


def error(status, message="Something went wrong", *, retry_after=None, code=None):
    detail = {"type": ERROR_TYPES.get(status, "api_error"), "message": message}
    if code:
        detail["details"] = {"error_code": code}
    headers = {} if retry_after is None else {"retry-after": str(retry_after)}
    return Http(status, json.dumps({"type": "error", "error": detail}).encode(), headers)


def sent(status, body):
    return Http(status, json.dumps(body).encode())


def openai_error(status, message, **fields):
    standard = {"message": message, "type": "invalid_request_error", "param": None, "code": None}
    return sent(status, {"error": standard | fields})


def completion(*, finish="stop", usage=None, **message):
    return sent(200, {"choices": [{"message": message, "finish_reason": finish}], "usage": usage})


HANG_UP = Http(0)
PROXY_PAGE = Http(200, b"<html>Sign in to the network</html>", {"content-type": "text/html"})
OVERLOADED = error(529, "Overloaded")
BAD_KEY = error(401, "invalid bearer token")
NO_CREDIT = error(400, "Your credit balance is too low to access the Anthropic API.")
NO_WORKSPACE = error(400, "anthropic-workspace-id is required")
USAGE_LIMIT = error(400, "You have reached your specified API usage limits.")
SPEND_LIMIT = error(429, "Access is paused.", code="enforced_spend_limit_reached")
