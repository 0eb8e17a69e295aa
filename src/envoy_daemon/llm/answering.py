"""The conversation about a question, from the question to an answer with its sources."""

import re
from collections.abc import Sequence

from envoy_daemon.core import text
from envoy_daemon.core.clock import local_time
from envoy_daemon.core.errors import MailFailed
from envoy_daemon.core.values import Answer
from envoy_daemon.llm import limits
from envoy_daemon.llm.conversation import Conversation
from envoy_daemon.llm.prompts import system_prompt
from envoy_daemon.llm.schemas import Tool
from envoy_daemon.llm.tools import Toolbox

_UNCITED_SOURCES = 20
_HANDLE = re.compile(r"m\d+")
_CITATION = re.compile(
    r"[\[(]m\d+(?:(?:[,;]| and)? ?m\d+)*[\])]"
    r"|(?<![\w/@.=-])(?<!\d )m\d+(?![\w@]|\.\w)",  # bare, but not "80 m2" or part of an address
    re.ASCII,
)


def opening(question: str, now: float, done: Sequence[str] = ()) -> str:
    question = text.block(question).strip()
    if limits.size(question) > limits.QUESTION_BYTES:
        raise MailFailed(f"The question is over {limits.QUESTION_BYTES:,} bytes; shorten it.")
    time = local_time(now).strftime("%A, %Y-%m-%d, %H:%M, in the time zone %Z (UTC%z)")
    begun = "\n".join(["You were interrupted. Do not do again what you have done:", *done, ""])
    return f"{begun * bool(done)}It is now {time}. The owner asks:\n\n{question}"


async def answer(
    task: str, opening: str, tools: tuple[type[Tool], ...], toolbox: Toolbox
) -> Answer:
    folders = [folder.name for folder, _ in await toolbox.lookup.folders()]
    system = system_prompt(task, toolbox.notes, folders)
    failure = "There is no answer because {}; ask more narrowly."
    conversation = Conversation(toolbox.meter, system, opening, tools, failure)
    while True:
        reply = await conversation.reply()
        if reply.calls:
            conversation.report(await toolbox.run(reply.calls))
        elif reply.text:
            return _with_sources(text.block(reply.text), toolbox)
        else:
            conversation.remind("Answer now, in plain text.", or_else="the model said nothing")


def _with_sources(written: str, toolbox: Toolbox) -> Answer:
    """The answer with its handles turned into [1], [2], and the mails that those count."""
    shown = toolbox.shown.mails
    cited: dict[str, int] = {}

    def numbered(citation: re.Match[str]) -> str:
        handles = [
            handle for handle in dict.fromkeys(_HANDLE.findall(citation[0])) if handle in shown
        ]
        numbers = "".join(f"[{cited.setdefault(handle, len(cited) + 1)}]" for handle in handles)
        return numbers or ("[?]" if citation[0].startswith("[") else citation[0])

    written = _CITATION.sub(numbered, written)
    used = [*cited, *toolbox.read, *([] if cited else list(shown)[:_UNCITED_SOURCES])]
    sources = tuple(shown[handle] for handle in dict.fromkeys(used))
    return Answer(written, sources, toolbox.meter.effort)
