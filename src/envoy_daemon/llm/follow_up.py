"""The conversation about a mail that the user has sent: does it expect a reply?"""

from envoy_daemon.core.errors import Refusal
from envoy_daemon.core.values import Expectation, Mail
from envoy_daemon.llm import limits
from envoy_daemon.llm.conversation import Conversation
from envoy_daemon.llm.prompts import system_prompt
from envoy_daemon.llm.schemas import FOLLOW_UP_TOOLS, JudgeReply, ReadNote
from envoy_daemon.llm.shown_mail import body_of, field
from envoy_daemon.llm.tools import NOTE_FIRST, Toolbox, refused


async def judge(sent: Mail, toolbox: Toolbox) -> Expectation:
    shown = toolbox.shown
    start = shown.in_full(sent, body_of(sent)[: limits.OPENING_CHARS])
    conversation = Conversation(
        toolbox.meter,
        system_prompt("follow-up", toolbox.notes, None),
        f"The mail that the owner sent is {shown.handle(sent)}.\n{start}\n\nCall judge_reply.",
        FOLLOW_UP_TOOLS,
        failure="A sent mail was not judged because {}.",
    )
    while True:
        reply = await conversation.reply()
        if not reply.calls:
            conversation.remind(
                "Finish by calling judge_reply.", or_else="the model answered in words"
            )
            continue
        results, is_early = [], toolbox.asks_for_new_note(reply.calls)
        for call in reply.calls:
            try:
                if call.name == JudgeReply.tool_name:
                    if is_early:
                        raise Refusal(NOTE_FIRST)
                    given = JudgeReply.parse(call.input)
                    reason = field(given.reason, limits.REASON_BYTES)
                    return Expectation(given.expected, reason, toolbox.meter.effort)
                if call.name != ReadNote.tool_name:
                    raise Refusal("There is no such tool here; call judge_reply.")
                results += await toolbox.run([call])
            except Refusal as refusal:
                results.append(refused(call, refusal))
        toolbox.check_notes_given(conversation.report(results))
