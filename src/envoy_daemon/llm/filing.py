"""The conversation about one mail, from the brief to a folder and a time."""

from collections.abc import Callable, Sequence
from datetime import date

from envoy_daemon.core.clock import local_day
from envoy_daemon.core.errors import Refusal
from envoy_daemon.core.ports import Clock
from envoy_daemon.core.values import INBOX, Time
from envoy_daemon.llm import limits
from envoy_daemon.llm.conversation import Conversation
from envoy_daemon.llm.schemas import MoveEmails
from envoy_daemon.llm.shown_mail import ShownMail, field
from envoy_daemon.llm.times import time_of
from envoy_daemon.llm.tools import NOTE_FIRST, Toolbox, refused
from envoy_daemon.llm.wire import Call


async def choose(
    conversation: Conversation, toolbox: Toolbox, review: Callable[[str], str], clock: Clock
) -> tuple[str, Time, str]:
    """The folder, the time and the reason. Raises `DeadEnd` if the model gives none."""
    while True:
        reply = await conversation.reply()
        if not reply.calls:
            conversation.remind(
                "Decide by calling move_emails, with the folder for m1 and when it goes there.",
                or_else="the model answered in words instead of choosing a folder",
            )
            continue
        moves = [call for call in reply.calls if call.name == MoveEmails.tool_name]
        results = []
        if toolbox.asks_for_new_note(reply.calls):
            results = [refused(call, Refusal(NOTE_FIRST)) for call in moves]
        elif moves:
            try:
                folder, when, reason = _choice(moves, toolbox.shown, review, local_day(clock.now()))
            except Refusal as refusal:
                results = [refused(call, refusal) for call in moves]
            else:
                reason = field(reason or reply.text, limits.REASON_BYTES) or "No reason was given."
                return folder, when, reason
        results += await toolbox.run([call for call in reply.calls if call not in moves])
        results.sort(key=lambda result: reply.calls.index(result.call))
        toolbox.check_notes_given(conversation.report(results))


def _choice(
    calls: Sequence[Call], shown: ShownMail, review: Callable[[str], str], today: date
) -> tuple[str, Time, str]:
    """If any move of a turn is wrong, all are refused, since the model is confused."""
    inputs = [MoveEmails.parse(call.input) for call in calls]
    moves = [move for given in inputs for move in given.moves]
    if not all(_is_under_decision(move.message_id, shown) for move in moves):
        raise Refusal('Only m1 can be moved, so nothing was. Call again with message_id "m1".')
    named = dict.fromkeys(move.folder for move in moves)
    folders = {INBOX if name.strip().upper() == INBOX else review(name) for name in named}
    if not all(given.moves for given in inputs):
        folders.add(INBOX)
    if len(folders) > 1:
        raise Refusal("A mail goes to one folder, so nothing was moved. Call again with one move.")
    times = {time_of(move.when, today) for move in moves}
    if len(times) > 1:
        raise Refusal("A mail leaves at one time, so nothing was moved. Call again with one move.")
    folder = folders.pop()
    return folder, "now" if folder == INBOX else times.pop(), inputs[0].reason.strip()


def _is_under_decision(message_id: str, shown: ShownMail) -> bool:
    try:
        return shown.find(message_id) == "m1"
    except Refusal:
        return False
