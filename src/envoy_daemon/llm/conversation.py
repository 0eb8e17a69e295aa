"""The turns of one conversation: its limits, and the ways in which a reply can stop."""

import json
from collections.abc import Sequence

from envoy_daemon.core import text
from envoy_daemon.core.errors import MailFailed, MailRefused
from envoy_daemon.llm import limits, raw_text
from envoy_daemon.llm.gateway import Meter
from envoy_daemon.llm.schemas import Tool
from envoy_daemon.llm.wire import Prompt, Reply, Request, Result, Stop

_ROOM_TO_FINISH = 20_000  # bytes that tool results must leave free
_NO_ROOM = "The conversation has no room for this result. Finish with what you know."
_LAST_TURN = "This is your last turn. Finish now, with what you know."
_WORTH_ANOTHER_TRY = {
    Stop.CUT_OFF: "the model's reply was cut off at its length limit",
    Stop.MALFORMED: "the model's reply did not fit the tool's schema",
}


class Conversation:
    """Once asking again is pointless, it raises `MailFailed`: `failure`, with the cause put in."""

    def __init__(
        self, meter: Meter, system: str, opening: str, tools: tuple[type[Tool], ...], failure: str
    ) -> None:
        self._meter = meter
        self._system = system
        self._tools = tools
        self._failure = failure
        self._history: list[Prompt | Reply] = [Prompt(opening)]
        self._size = limits.size(system) + limits.size(opening)
        self._turns = 0
        self._max_tokens = limits.REPLY_TOKENS
        self._retried = False
        self._reminded = False
        self._answered: set[tuple[str, str, str]] = set()

    async def reply(self) -> Reply:
        """The model's next whole reply. One that is cut off or malformed is never acted on."""
        while True:
            reply = raw_text.sorted_out(await self._take_turn(), self._tools)
            stop = reply.stop
            if stop in (Stop.FINISHED, Stop.PAUSED):
                if reply.echo:
                    self._add(reply)
                if stop is Stop.FINISHED or reply.calls:
                    return reply
                self._add(Prompt("Go on."))
            elif stop in _WORTH_ANOTHER_TRY:
                if self._retried:
                    raise self._failed(_WORTH_ANOTHER_TRY[stop])
                self._retried = True
                if stop is Stop.CUT_OFF:
                    self._max_tokens *= 2
            elif stop is Stop.REFUSED:
                raise MailRefused("The model or its provider's content filter refused it.")
            elif stop is Stop.OVERFLOWED:
                raise self._failed("the conversation overflowed the model's context window")
            else:
                reason = text.line(str(stop))[:80]
                raise self._failed(f"the model stopped for an unknown reason ({reason})")

    def remind(self, reminder: str, *, or_else: str) -> None:
        """Ask once more for what is due."""
        if self._reminded:
            raise self._failed(or_else)
        self._reminded = True
        self._add(Prompt(reminder))

    def report(self, results: Sequence[Result]) -> list[Result]:
        """A call that is made again, with the same result, ends the conversation."""
        answered = {
            (result.call.name, json.dumps(result.call.input, sort_keys=True), result.text)
            for result in results
        }
        if answered & self._answered:
            raise self._failed("the model repeated a call")
        self._answered |= answered
        room = limits.CONVERSATION_BYTES - _ROOM_TO_FINISH - self._size
        fitting = []
        for result in results:
            content, is_error = text.block(result.text), result.is_error
            if limits.size(content) > max(room, len(_NO_ROOM)):
                content, is_error = _NO_ROOM, True
            room -= limits.size(content)
            fitting.append(Result(result.call, content, is_error))
        # A call that was written as text is answered as text.
        words = [str(result) for result in fitting if not result.call.id]
        words += [_LAST_TURN] * (self._turns_left == 1)
        self._add(Prompt("\n\n".join(words), tuple(result for result in fitting if result.call.id)))
        return fitting

    @property
    def _turns_left(self) -> float:
        return min(limits.TURNS - self._turns, self._meter.requests_left)

    def _failed(self, cause: str) -> MailFailed:
        return MailFailed(self._failure.format(cause))

    def _add(self, turn: Prompt | Reply) -> None:
        self._history.append(turn)
        self._size += turn.size

    async def _take_turn(self) -> Reply:
        if not self._turns_left:
            raise self._failed(
                f"the model had not finished after {text.count(self._turns, 'turn')}"
            )
        if self._size > limits.CONVERSATION_BYTES:
            raise self._failed(f"the conversation grew past {limits.CONVERSATION_BYTES:,} bytes")
        self._turns += 1
        # A conversation that has come this far tends to go on, so its history is worth caching.
        request = Request(
            self._system, tuple(self._history), self._tools, self._max_tokens, self._turns > 2
        )
        return await self._meter.send(request)
