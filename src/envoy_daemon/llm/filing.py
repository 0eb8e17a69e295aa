"""The conversation about one mail, from the brief to a folder and a time."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date

from envoy_daemon.core.clock import local_day
from envoy_daemon.core.errors import Refusal
from envoy_daemon.core.ports import Clock
from envoy_daemon.core.values import INBOX, Advice, Mail
from envoy_daemon.llm import limits
from envoy_daemon.llm.conversation import Conversation
from envoy_daemon.llm.schemas import MoveEmails
from envoy_daemon.llm.shown_mail import ShownMail, field
from envoy_daemon.llm.times import expiry_of, time_of
from envoy_daemon.llm.tools import NOTE_FIRST, Toolbox, refused
from envoy_daemon.llm.wire import Call


async def choose(
    conversation: Conversation,
    toolbox: Toolbox,
    review: Callable[[str], str],
    waiting: Sequence[Mail],
    clock: Clock,
) -> Advice:
    """Without its effort. Raises `DeadEnd` if the model gives none."""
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
                advice = _choice(moves, toolbox.shown, review, waiting, local_day(clock.now()))
            except Refusal as refusal:
                results = [refused(call, refusal) for call in moves]
            else:
                reason = field(advice.reason or reply.text, limits.REASON_BYTES)
                return replace(advice, reason=reason or "No reason was given.")
        results += await toolbox.run([call for call in reply.calls if call not in moves])
        results.sort(key=lambda result: reply.calls.index(result.call))
        toolbox.check_notes_given(conversation.report(results))


def _choice(
    calls: Sequence[Call],
    shown: ShownMail,
    review: Callable[[str], str],
    waiting: Sequence[Mail],
    today: date,
) -> Advice:
    """If any move of a turn is wrong, all are refused, since the model is confused."""
    inputs = [MoveEmails.parse(call.input) for call in calls]
    moves = [move for given in inputs for move in given.moves]
    if any(_handle_of(move.message_id, shown) != "m1" for move in moves):
        raise Refusal('Only m1 can be moved, so nothing was. Call again with message_id "m1".')
    named = dict.fromkeys(move.folder for move in moves)
    folders = {INBOX if name.strip().upper() == INBOX else review(name) for name in named}
    if not all(given.moves for given in inputs):
        folders.add(INBOX)
    if len(folders) > 1:
        raise Refusal("A mail goes to one folder, so nothing was moved. Call again with one move.")
    times = {(time_of(move.when, today), expiry_of(move.expires, today)) for move in moves}
    if len(times) > 1:
        raise Refusal("A mail leaves at one time, so nothing was moved. Call again with one move.")
    folder = folders.pop()
    when, expires = ("now", None) if folder == INBOX else times.pop()
    return Advice(
        folder,
        inputs[0].reason.strip(),
        when=when,
        expires=expires,
        settles=_settled([name for given in inputs for name in given.settles], shown, waiting),
        sure=all(given.sure for given in inputs),
    )


def _settled(names: Sequence[str], shown: ShownMail, waiting: Sequence[Mail]) -> tuple[str, ...]:
    allowed = {shown.handle(mail): mail.stub.fingerprint for mail in waiting}
    handles = {name: _handle_of(name, shown) for name in names}
    for name, handle in handles.items():
        if handle not in allowed:
            raise Refusal(
                f'm1 cannot settle "{field(name, 80)}", so nothing was moved. Call again with '
                + (f"settles from among {', '.join(allowed)}." if allowed else "no settles.")
            )
    return tuple(key for handle, key in allowed.items() if handle in handles.values())


def _handle_of(message_id: str, shown: ShownMail) -> str | None:
    try:
        return shown.find(message_id)
    except Refusal:
        return None
