"""The stand-in's Chat Completions side: what it refuses, and how it words a scripted reply.

Names and types are those of `CompletionCreateParams` in OpenAI's SDK (3.76), less what Envoy has no
use for. Where another server is stricter, its rule holds too.
"""

import json
import re

from tests.support.model_replies import openai_error
from tests.support.model_rules import require

PARAMETERS = {
    "model": str, "messages": list, "tools": list, "tool_choice": str | dict, "stream": bool,
    "max_tokens": int, "max_completion_tokens": int, "parallel_tool_calls": bool,
    "reasoning_effort": str, "store": bool,
}  # fmt: skip
# These refuse `max_tokens`, and take tools only with an effort of "none", if they know that.
EFFORTS = {"gpt-5.6-luna": ("none", "low", "medium"), "gpt-6-astra": ("low", "medium")}
RESPONSES_ONLY = "gpt-5.4-pro"
FUNCTION = {"name": str, "description": str, "parameters": dict, "strict": bool}
FINISH_REASONS = {
    "end_turn": "stop",
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "refusal": "content_filter",
    "model_context_window_exceeded": "model_length",
}


def check(body, sent_before):
    """`sent_before` maps a call's id to the fields beyond the standard that were sent with it."""
    check_fields(body, "request", PARAMETERS, optional=set(PARAMETERS) - {"model", "messages"})
    require(not body.get("stream"), "stream: this server does not stream")
    require(not {"max_tokens", "max_completion_tokens"} <= set(body), "max_tokens: set only one")
    require(body.get("tools") != [], "tools: empty array")
    for tool in body.get("tools", []):
        check_fields(tool, "tool", {"type": str, "function": dict})
        require(tool["type"] == "function", "tool.type: must be function")
        check_function(tool["function"])
    require("reasoning_effort" not in body or body["model"] in EFFORTS, "reasoning_effort: unknown")
    _check_messages(body["messages"], sent_before)


def check_function(function):
    check_fields(function, "function", FUNCTION, optional=set(FUNCTION) - {"name"})
    require(re.fullmatch(r"[\w-]{1,64}", function["name"], re.ASCII), "tools: bad name")
    schema = function.get("parameters", {"type": "object", "properties": {}})
    require(schema.get("type") == "object" and "properties" in schema, "parameters: no object")
    if function.get("strict"):
        require(set(schema.get("required", [])) == set(schema["properties"]), "strict: optional")


def objection(body):
    """What OpenAI answers if a sound request does not suit the model, or None."""
    model, effort = body["model"], body.get("reasoning_effort", "medium")
    if model == RESPONSES_ONLY:
        told = "This model is only supported in v1/responses and not in v1/chat/completions."
        return openai_error(404, told, param="model")
    if model not in EFFORTS:
        return None
    if "max_tokens" in body:
        told = "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
        return openai_error(400, told, param="max_tokens", code="unsupported_parameter")
    if effort not in EFFORTS[model]:
        told = f"Unsupported value: 'reasoning_effort' does not support '{effort}' with this model."
        return openai_error(400, told, param="reasoning_effort", code="unsupported_value")
    if body.get("tools") and effort != "none":
        told = (
            f"Function tools with reasoning_effort are not supported for {model} in "
            "/v1/chat/completions. To use function tools, use /v1/responses or set "
            "reasoning_effort to 'none'."
        )
        return openai_error(400, told, param="reasoning_effort")
    return None


def _check_messages(messages, sent_before):
    awaited, before = [], None
    for message in messages:
        role = message.get("role")
        require(role == "tool" or not awaited, "each tool call needs a tool message")
        if role == "tool":
            check_fields(message, role, {"role": str, "content": str, "tool_call_id": str})
            require(message["tool_call_id"] in awaited, "a tool message must answer a tool call")
            awaited.remove(message["tool_call_id"])
        elif role == "assistant":
            awaited = _check_assistant(message, sent_before)
        else:
            check_fields(message, role, {"role": str, "content": str})
            # Mistral, and the templates of many local models.
            allowed = {"system": (None,), "user": (None, "system", "assistant")}
            require(before in allowed.get(role, ()), f"Unexpected role {role} after role {before}")
        before = role
    require(not awaited, "each tool call needs a tool message")
    require(before in ("user", "tool"), "the last message must be the user's or a tool's")


def _check_assistant(message, sent_before):
    kinds = {"content": str | list | None, "tool_calls": list, "reasoning_content": str}
    check_fields(message, "assistant", {"role": str, **kinds}, optional=set(kinds))
    require(message.get("tool_calls") != [], "tool_calls: empty array")
    require(message.get("content") or message.get("tool_calls"), "assistant: content is required")
    ids = []
    for call in message.get("tool_calls", []):
        kinds = {"id": str, "type": str, "function": dict, "extra_content": dict}
        check_fields(call, "tool_call", kinds, optional={"extra_content"})
        check_fields(call["function"], "tool_call.function", {"name": str, "arguments": str})
        require(re.fullmatch(r"[\w-]+", call["function"]["name"]), "tool call: bad name")
        require(call["id"] and call["id"] not in ids, "tool call ids must be unique")
        require(_is_object(call["function"]["arguments"]), "invalid tool call arguments")  # Ollama
        extras = _extras(message, call)
        require(extras == sent_before.get(call["id"], extras), "thought_signature is missing")
        ids.append(call["id"])
    return ids


def check_fields(given, name, kinds, optional=frozenset()):
    for key, value in given.items():
        require(key in kinds, f"{name}.{key}: unrecognized")
        require(isinstance(value, kinds[key]), f"{name}.{key}: invalid type")
    require(set(kinds) - optional <= set(given), f"{name}: a required field is missing")


def _is_object(arguments):
    try:
        return isinstance(json.loads(arguments), dict)
    except ValueError:
        return False


def _extras(message, call):
    return message.get("reasoning_content"), call.get("extra_content")


def completion(scripted, sent_before):
    """A scripted message, reworded. Thinking comes as both DeepSeek and Gemini send it."""
    blocks, usage = scripted["content"], scripted["usage"]
    words = "\n".join(it["text"] for it in blocks if it["type"] == "text")
    message = {"role": "assistant", "content": words or None, "refusal": None, "annotations": []}
    signed = {}
    for block in blocks:
        if block["type"] == "thinking":
            message["reasoning_content"] = block["thinking"]
            signed = {"extra_content": {"google": {"thought_signature": block["signature"]}}}
        elif block["type"] == "tool_use":
            function = {"name": block["name"], "arguments": json.dumps(block["input"])}
            call = {"id": block["id"], "type": "function", "function": function, **signed}
            message.setdefault("tool_calls", []).append(call)
            sent_before[call["id"]] = _extras(message, call)
    reason = FINISH_REASONS.get(scripted["stop_reason"], scripted["stop_reason"])
    read, details, written = counts_of(usage)
    return {
        "id": scripted["id"],
        "object": "chat.completion",
        "created": 0,
        "model": scripted["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": reason, "logprobs": None}],
        "usage": {
            "prompt_tokens": read,
            "prompt_tokens_details": details,
            "completion_tokens": written,
            "total_tokens": read + written,
        },
    }


def counts_of(usage):
    """OpenAI counts the cache's tokens within the input, and Anthropic beside it."""
    read = sum(count or 0 for name, count in usage.items() if name.endswith("input_tokens"))
    details = {
        "cached_tokens": usage.get("cache_read_input_tokens"),
        "cache_write_tokens": usage.get("cache_creation_input_tokens"),
    }
    return read, details, usage.get("output_tokens", 0)


def as_messages_request(body):
    """The same request in the other API's shape, so that one test can read both."""
    system, messages = [], []
    for message in body.get("messages", []):
        content = message.get("content") or ""
        if message["role"] == "system":
            system.append({"type": "text", "text": content})
        elif message["role"] == "tool":
            block = {"type": "tool_result", "content": content.removeprefix("Error: ")}
            if content.startswith("Error: "):
                block["is_error"] = True
            if messages[-1]["role"] == "assistant":
                messages.append({"role": "user", "content": []})
            messages[-1]["content"].append(block)
        else:
            messages.append({"role": message["role"], "content": content})
    tools = [tool["function"] for tool in body.get("tools", [])]
    return {"model": body.get("model"), "system": system, "tools": tools, "messages": messages}
