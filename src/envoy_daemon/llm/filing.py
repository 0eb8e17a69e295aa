"""The conversation about one mail, from the brief to a folder and a time."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta

from envoy_daemon.core.clock import local_day
from envoy_daemon.core.durations import parse_duration
from envoy_daemon.core.errors import ConfigError, Refusal
from envoy_daemon.core.ports import Clock
from envoy_daemon.core.values import INBOX, Advice, Brief, Expiry, Mail, Time
from envoy_daemon.llm import briefing, limits
from envoy_daemon.llm.conversation import Conversation
from envoy_daemon.llm.prompts import system_prompt
from envoy_daemon.llm.schemas import FILING_TOOLS, MoveEmails
from envoy_daemon.llm.shown_mail import ShownMail, field
from envoy_daemon.llm.tools import NOTE_FIRST, Toolbox, refused
from envoy_daemon.llm.wire import Call

_WORDS: tuple[Time, ...] = ("now", "read", "answered", "done")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")  # `fromisoformat` also takes weeks and bare digits
_YEAR_SECONDS = 366 * 86400


async def advise(
    brief: Brief, toolbox: Toolbox, review: Callable[[str], str], clock: Clock
) -> Advice:
    conversation = Conversation(
        toolbox.meter,
        system_prompt("filing", toolbox.notes, brief.folders),
        briefing.opening(brief, toolbox.shown, clock.now()),
        FILING_TOOLS,
        failure="There is no decision because {}.",
    )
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
                advice = _choice(
                    moves, toolbox.shown, review, brief.waiting, local_day(clock.now())
                )
            except Refusal as refusal:
                results = [refused(call, refusal) for call in moves]
            else:
                toolbox.meter.used_tool(MoveEmails.tool_name)
                reason = field(advice.reason or reply.text, limits.REASON_BYTES)
                return replace(
                    advice, reason=reason or "No reason was given.", effort=toolbox.meter.effort
                )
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
    times = {(_time_of(move.when, today), _expiry_of(move.expires, today)) for move in moves}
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


def _time_of(written: str, today: date) -> Time:
    word = written.strip().lower()
    if time := next((known for known in _WORDS if known == word), _day(word, today)):
        return time
    raise Refusal(
        f'when cannot be "{field(written, 40)}", so nothing was moved. Call again with "now", '
        f'"read", "answered", "done", or a day as YYYY-MM-DD, at most a year after today, {today}.'
    )


def _expiry_of(written: str, today: date) -> Expiry | None:
    if not written.strip():
        return None
    if day := _day(written.strip(), today):
        return day
    with suppress(ConfigError):
        if 0 < (seconds := parse_duration(written)) <= _YEAR_SECONDS:
            return timedelta(seconds=seconds)
    raise Refusal(
        f'expires cannot be "{field(written, 40)}", so nothing was moved. Call again with "" for '
        'never, a time after arrival such as "30min" or "2d", or a day as YYYY-MM-DD, at most a '
        f"year after today, {today}."
    )


def _day(written: str, today: date) -> date | None:
    if _DAY.fullmatch(written):
        with suppress(ValueError):
            day = date.fromisoformat(written)
            # Compared by its parts, since next year may have no 29 February.
            if (day.year - 1, day.month, day.day) <= (today.year, today.month, today.day):
                return day
    return None
