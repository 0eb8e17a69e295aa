"""What a server leaves in a reply's text if it does not know the model's way of writing it."""

import re
from collections.abc import Sequence

from envoy_daemon.llm.schemas import FILING_TOOLS, FOLLOW_UP_TOOLS, Tool
from envoy_daemon.llm.unwrapping import ARGUMENTS, unquoted
from envoy_daemon.llm.wire import Call, Reply, Stop

_END = r"(?:</think>|\[/THINK\]|<channel\|>|<\|channel\|>final<\|message\|>)"
_THOUGHTS = re.compile(
    r"\A(?:\s*<(think|thinking|thought|reasoning)>.*?(?:</\1>|\Z)"
    # Many templates put the opener in the prompt. An end within quotes is only spoken of.
    rf"""|(?:(?!<think>).)*?(?!(?<=[`"']){_END}[`"']){_END})+""",
    re.DOTALL,
)
_CALL_MARKS = re.compile(r"</?tool_calls?>|\[TOOL_CALLS\]|<\|python_tag\|>")
_FUNCTION = re.compile(r"<function=(\w+)>?(.*?)(?:(?<=\})>)?(?:</function>)?", re.DOTALL)
_PARAMETER = re.compile(r"<parameter=(\w+)>((?:(?!<parameter=).)*?)</parameter>", re.DOTALL)


def sorted_out(reply: Reply, tools: Sequence[type[Tool]]) -> Reply:
    """Without thoughts in its text. If that text is nothing but a call, it counts as one."""
    reply = reply._replace(text=_THOUGHTS.sub("", reply.text).strip())
    if reply.calls or reply.stop not in (Stop.FINISHED, Stop.MALFORMED):
        return reply
    call = _written_call(_CALL_MARKS.sub("", reply.text).strip())
    # The text may be a quote from a mail, so no tool that can change other mail is called thus.
    harmless = {tool.tool_name for tool in tools if tool in FILING_TOOLS + FOLLOW_UP_TOOLS}
    if call and call.name in harmless:
        return reply._replace(text="", calls=[call], stop=Stop.FINISHED)
    return reply


def _written_call(text: str) -> Call | None:
    if text.count("<function=") == 1 and (function := _FUNCTION.fullmatch(text)):
        parameters = {name: value.strip() for name, value in _PARAMETER.findall(function[2])}
        return Call("", function[1], parameters or function[2])
    match unquoted(text):
        case {"name": str(name), **rest} | [{"name": str(name), **rest}]:
            return next((Call("", name, rest[key]) for key in ARGUMENTS if key in rest), None)
    return None
