"""The stand-in's Responses side: what it refuses, and how it words a scripted reply.

Names and types are those of `ResponseCreateParams` in OpenAI's SDK (3.76), less what Envoy has no
use for. The rules on reasoning items are from the errors that users of the API have published.
"""

import json

from tests.support.model_chat import check_fields, check_function, counts_of
from tests.support.model_rules import require, signature_of

PARAMETERS = {
    "model": str, "input": list, "instructions": str, "tools": list, "max_output_tokens": int,
    "store": bool, "include": list,
}  # fmt: skip
ITEMS = {
    "message": ({"role": str, "content": str | list}, {"phase": str}),
    "reasoning": ({"id": str, "summary": list}, {"encrypted_content": str, "content": list}),
    "function_call": ({"call_id": str, "name": str, "arguments": str}, {}),
    "function_call_output": ({"call_id": str, "output": str}, {}),
}
INCOMPLETE = {"max_tokens": "max_output_tokens", "refusal": "content_filter"}
ENCRYPTED = "reasoning.encrypted_content"


def check(body, reasoning_before):
    """`reasoning_before` maps an item's id to that of the reasoning which came just before it."""
    check_fields(body, "request", PARAMETERS, optional=set(PARAMETERS) - {"model", "input"})
    require(body.get("store") is False, "store: the provider would keep this mail for 30 days")
    require(set(body.get("include", [])) <= {ENCRYPTED}, "include: invalid value")
    require(body.get("max_output_tokens", 16) >= 16, "max_output_tokens: below the minimum")
    for tool in body.get("tools", []):
        require(tool.get("type") == "function", "tool.type: must be function")
        check_function({"strict": True} | {key: tool[key] for key in tool.keys() - {"type"}})
    awaited, before = [], {}
    for item in body["input"]:
        kind = item.get("type", "message")
        require(kind in ITEMS, f"input: invalid type {kind}")
        needed, optional = ITEMS[kind]
        optional = {"type": str, "id": str, "status": str} | optional
        check_fields(item, kind, optional | needed, optional=optional.keys() - needed.keys())
        if before.get("type") == "reasoning":
            follows = reasoning_before.get(item.get("id")) == before["id"]
            require(follows, "reasoning was provided without its required following item")
        if reasoning := reasoning_before.get(item.get("id")):
            require(before.get("id") == reasoning, "provided without its required reasoning item")
        if kind == "reasoning":
            is_whole = item.get("encrypted_content") == signature_of(item["id"])
            require(is_whole, "Item not found. Items are not persisted when `store` is false")
        elif kind == "function_call":
            require(item["call_id"] and item["call_id"] not in awaited, "call_id: must be unique")
            awaited.append(item["call_id"])
        elif kind == "function_call_output":
            require(item["call_id"] in awaited, "No tool call found for function call output")
            awaited.remove(item["call_id"])
        before = item
    require(not awaited, "No tool output found for function call")


def response(scripted, asked, reasoning_before):
    """A scripted message, reworded. `asked` is the request's body."""
    output = []
    for number, block in enumerate(scripted["content"]):
        suffix = f"{scripted['id']}_{number}"
        if block["type"] == "text":
            part = {"type": "output_text", "text": block["text"], "annotations": []}
            item = {"type": "message", "id": f"msg_{suffix}", "role": "assistant"}
            item |= {"content": [part], "status": "completed", "phase": "final_answer"}
        elif block["type"] == "tool_use":
            item = {"type": "function_call", "id": f"fc_{suffix}", "call_id": block["id"]}
            item |= {"name": block["name"], "arguments": json.dumps(block["input"])}
        else:
            item = {"type": "reasoning", "id": f"rs_{suffix}", "summary": [], "status": None}
            is_wanted = ENCRYPTED in asked.get("include", [])
            item["encrypted_content"] = signature_of(item["id"]) if is_wanted else None
        if output and output[-1]["type"] == "reasoning":
            reasoning_before[item["id"]] = output[-1]["id"]
        output.append(item)
    reason = scripted["stop_reason"]
    is_whole = reason in ("end_turn", "tool_use")
    read, details, written = counts_of(scripted["usage"])
    return {
        "id": scripted["id"],
        "object": "response",
        "created_at": 0,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": asked.get("tools", []),
        "model": scripted["model"],
        "status": "completed" if is_whole else "incomplete",
        "error": None,
        "incomplete_details": None if is_whole else {"reason": INCOMPLETE.get(reason, reason)},
        "output": output,
        "usage": {
            "input_tokens": read,
            "input_tokens_details": details,
            "output_tokens": written,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": read + written,
        },
    }


def as_chat_request(body):
    messages = [{"role": "system", "content": body.get("instructions", "")}]
    for item in body["input"]:
        if item.get("type") == "function_call_output":
            messages.append({"role": "tool", "content": item["output"]})
        elif item.get("role") != "user":
            if messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant"})
        elif messages[-1]["role"] in ("user", "tool"):
            messages[-1]["content"] += f"\n\n{item['content']}"
        else:
            messages.append(dict(item))
    tools = [{"function": tool} for tool in body.get("tools", [])]
    return {"model": body["model"], "messages": messages, "tools": tools}
