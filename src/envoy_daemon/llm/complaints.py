"""Read what a server has to complain of, from any of the shapes that servers give an error."""

import math
import re
from dataclasses import dataclass
from typing import Any

import httpx2

from envoy_daemon.llm.chat_completions import BREAKDOWNS
from envoy_daemon.llm.unwrapping import decoded
from envoy_daemon.llm.wire import Json

_LONGEST_WAIT = 3600.0
_STATUS_OF_CODE = {"rate_limit_exceeded": 429, "server_error": 500}  # in the Responses API


@dataclass(frozen=True, slots=True)
class Complaint:
    status: int  # the one that is meant, since a 200 may be on its way before the model fails
    message: str
    words: str  # the message and the codes, in lower case; not the fields that quote the request
    wait: float
    failed_generation: str  # what the model wrote, if Groq could make no call of it


def complaint_in(response: httpx2.Response) -> Complaint:
    error = _error_in(response.content)
    metadata, status, code = _fields(error.get("metadata")), response.status_code, error.get("code")
    if response.is_success and re.fullmatch(r"[45]\d\d", str(code)):
        status = int(str(code))
    elif response.is_success and isinstance(code, str):
        status = _STATUS_OF_CODE.get(code, 400)
    # OpenRouter's own message is "Provider returned error".
    raw = metadata.get("raw")
    upstream = _error_in(raw) or {"message": raw} if isinstance(raw, str) else _fields(raw)
    message = ": ".join(filter(None, (_message(error), _message(upstream))))
    codes = [
        part.get(name)
        for part in (error, upstream)
        for name in ("code", "type", "param", "details")
    ]
    codes.append("moderation" if "flagged_input" in metadata else None)
    details = error["details"] if isinstance(error.get("details"), list) else []
    delays = [_fields(detail).get("retryDelay", "") for detail in details]  # Gemini
    generation = error.get("failed_generation")
    return Complaint(
        status,
        message,
        " ".join(map(str, filter(None, [message, *codes]))).lower(),
        max(map(_seconds, [response.headers.get("retry-after", ""), *delays])),
        generation if isinstance(generation, str) else "",
    )


def _error_in(body: bytes | str) -> Json:
    try:
        sent = decoded(body)
    except (ValueError, RecursionError):
        return {}
    match sent:
        case {"error": error} | [{"error": error}, *_] if error:
            return error if isinstance(error, dict) else {"message": error}
        case {"choices": [{"error": dict(error)}, *_]}:
            return error
        case {"choices": [{"finish_reason": reason}, *_]} if reason in BREAKDOWNS:
            return {"code": 503, "message": reason}
    return sent if isinstance(sent, dict) else {"message": sent}


def _message(error: Json) -> str:
    match error.get("message") or error:
        case str(message) | {"detail": str(message)}:
            return message
        case {"detail": [{"loc": list(place), "msg": str(message)}, *_]}:  # Mistral, and FastAPI
            return f"{'.'.join(map(str, place))}: {message}"
    return ""


def _fields(given: Any) -> Json:
    return given if isinstance(given, dict) else {}


def _seconds(delay: object) -> float:
    try:
        seconds = float(str(delay).removesuffix("s"))
    except ValueError:
        return 0.0
    return 0.0 if math.isnan(seconds) else min(max(seconds, 0.0), _LONGEST_WAIT)
