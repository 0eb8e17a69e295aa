"""The conversation about a mail that the user has sent: does it expect a reply?"""

from envoy_daemon.core.errors import Refusal
from envoy_daemon.core.values import Mail
from envoy_daemon.llm import limits
from envoy_daemon.llm.conversation import Conversation
from envoy_daemon.llm.schemas import JudgeReply, ReadNote
from envoy_daemon.llm.shown_mail import ShownMail, body_of, field
from envoy_daemon.llm.tools import NOTE_FIRST, Toolbox, refused


def opening(mail: Mail, shown: ShownMail) -> str:
    start = shown.in_full(mail, body_of(mail)[: limits.OPENING_CHARS])
    return f"The mail that the owner sent is {shown.handle(mail)}.\n{start}\n\nCall judge_reply."


async def judge(conversation: Conversation, toolbox: Toolbox) -> tuple[bool, str]:
    """Whether a reply is expected, and why. Raises `DeadEnd` if the model does not say."""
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
                    return given.expected, field(given.reason, limits.REASON_BYTES)
                if call.name != ReadNote.tool_name:
                    raise Refusal("There is no such tool here; call judge_reply.")
                results += await toolbox.run([call])
            except Refusal as refusal:
                results.append(refused(call, refusal))
        toolbox.check_notes_given(conversation.report(results))
