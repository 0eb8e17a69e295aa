"""The tools that only read. The model has them both while filing and while answering."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

import structlog

from envoy_daemon.core import text
from envoy_daemon.core.errors import NoteMissing, Refusal
from envoy_daemon.core.ports import Lookup
from envoy_daemon.llm import limits
from envoy_daemon.llm.gateway import Meter
from envoy_daemon.llm.mail_tools import MailTools
from envoy_daemon.llm.schemas import (
    READING_TOOLS,
    ListFolders,
    ReadEmail,
    ReadNote,
    SearchEmails,
    SummarizeEmails,
    Tool,
)
from envoy_daemon.llm.shown_mail import ShownMail, field
from envoy_daemon.llm.summaries import Summarizer
from envoy_daemon.llm.wire import Call, Result
from envoy_daemon.notes import START, Notes, note_name

log = structlog.get_logger()

NOTE_FIRST = "Nothing is decided yet. Read the note that you asked for, and then call again."

RunTool = Callable[[Tool, MailTools], Awaitable[str]]

_TOOLS = {tool.tool_name: tool for tool in READING_TOOLS}


class Toolbox(MailTools):
    """One conversation's tools. Only a `Refusal` goes back to the model; other errors pass."""

    def __init__(
        self, lookup: Lookup, shown: ShownMail, notes: Notes, meter: Meter, may_summarize: int
    ) -> None:
        super().__init__(lookup, shown)
        self.meter = meter
        self.notes = notes
        self._summarizer = Summarizer(lookup, shown, meter, may_summarize)
        self._lent: dict[str, tuple[type[Tool], RunTool]] = {}
        self._notes_given = {START}

    def borrow(self, tools: Sequence[type[Tool]], run: RunTool) -> tuple[type[Tool], ...]:
        """Have the caller run these tools. Returns all that can now be called."""
        self._lent = {tool.tool_name: (tool, run) for tool in tools}
        return tuple((_TOOLS | {tool.tool_name: tool for tool in tools}).values())

    def asks_for_new_note(self, calls: Sequence[Call]) -> bool:
        """If so, a decision in the same turn was made without that note, and must not stand.

        Raises `NoteMissing` if a note of the user's cannot be given.
        """
        asked = dict.fromkeys(filter(None, map(_note_asked_for, calls)))
        return not set(filter(self.notes.require, asked)) <= self._notes_given

    def check_notes_given(self, reported: Sequence[Result]) -> None:
        """Raises `NoteMissing` if the conversation had no room for a note."""
        for result in reported:
            name = _note_asked_for(result.call)
            if name and not result.is_error:
                self._notes_given.add(name)
            elif name and self.asks_for_new_note([result.call]):
                raise NoteMissing(
                    f'The model has no room left for the note "{field(name)}"; shorten your notes.'
                )

    async def run(self, calls: Sequence[Call]) -> list[Result]:
        results = []
        for position, call in enumerate(calls):
            try:
                if position >= limits.CALLS_PER_TURN and call.name != ReadNote.tool_name:
                    raise Refusal(f"At most {limits.CALLS_PER_TURN} calls are run in one turn.")
                results.append(Result(call, await self._run(call)))
            except Refusal as refusal:
                results.append(refused(call, refusal))
        return results

    async def _run(self, call: Call) -> str:
        if call.name not in _TOOLS and call.name not in self._lent:
            raise Refusal(f'There is no tool "{field(call.name)}"; use those you were given.')
        self.meter.used_tool(call.name)
        if call.name in self._lent:
            tool, run = self._lent[call.name]
            return await run(tool.parse(call.input), self)
        match _TOOLS[call.name].parse(call.input):
            case ListFolders():
                return await self.list_folders()
            case SearchEmails(searches=searches):
                return await self.search_emails(searches)
            case ReadEmail(message_id=message_id, page=page):
                return await self.read_email(message_id, page)
            case ReadNote(name=name):
                return self._read_note(note_name(name))
            case SummarizeEmails(searches=searches, focus=focus):
                return await self._summarizer.summarize(searches, focus)
        raise AssertionError(call.name)

    def _read_note(self, name: str) -> str:
        try:
            note = self.notes.read(name)
        except Refusal as refusal:
            log.warning("The model could not read a note", cause=str(refusal))
            raise
        self.meter.used_note(name)
        return text.block(note).strip() or "The note is empty."


def _note_asked_for(call: Call) -> str | None:
    with suppress(Refusal):
        if call.name == ReadNote.tool_name:
            return note_name(ReadNote.parse(call.input).name)
    return None


def refused(call: Call, refusal: Refusal) -> Result:
    return Result(call, limits.clipped(text.block(str(refusal)), 4_000), is_error=True)
