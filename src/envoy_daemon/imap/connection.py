"""One connection, on which every command has a deadline and every result is checked."""

import asyncio
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import structlog

from envoy_daemon.core.errors import CommandRefused, ConnectionLost, Throttled, TryLater
from envoy_daemon.core.tasks import task_group
from envoy_daemon.imap import refusals
from envoy_daemon.imap.protocol import Protocol
from envoy_daemon.imap.responses import CommandReply, Response
from envoy_daemon.imap.syntax import Argument

log = structlog.get_logger()

_WORTH_SAVING = 0.02  # seconds; pipelining, which some servers get wrong, must save this much
# The capability that offers each of these commands. Envoy can do without any of them.
_EXTENSIONS = {"UID MOVE": "MOVE", "UID EXPUNGE": "UIDPLUS", "UNSELECT": "UNSELECT"}


@dataclass(frozen=True, slots=True)
class Deadlines:
    """In seconds."""

    silence: float = 20.0  # without a byte, while a reply is due
    command: float = 600.0  # for a whole reply, however steadily it drips
    idle: float = 240.0  # between renewals; Yahoo ends IDLE at 300 s, and routers forget
    logout: float = 1.0


class Interrupted(ConnectionLost):
    """The connection ended; `reply` is what had come by then."""

    def __init__(self, message: str, reply: CommandReply, unused_for: float) -> None:
        super().__init__(message)
        self.reply = reply
        self.unused_for = unused_for


class Connection:
    """The caller must send only one command, or one batch of them, at a time."""

    def __init__(self, host: str, protocol: Protocol, deadlines: Deadlines) -> None:
        self.host = host
        self.protocol = protocol
        self.capabilities: frozenset[str] = frozenset()
        self.secrets: list[bytes] = []  # never to be shown, should the server echo them
        self.may_pipeline = True
        self.ended_in_pipeline = False  # the server may be one that cannot cope with it
        self.deadlines = deadlines
        self._round_trip = math.inf  # the shortest so far
        self._unknown: set[str] = set()

    async def greeting(self) -> Response:
        with self._deadline():
            await self.protocol.greeted.wait()
        if self.protocol.greeting is None:
            raise self._lost(CommandReply(), "check port and security, or try again later")
        return self.protocol.greeting

    async def run(self, name: str, *arguments: Argument, doing: str) -> CommandReply:
        """Send a command that must succeed. `doing` completes "refused to ..."."""
        reply = await self.attempt(name, *arguments)
        if not reply.ok:
            raise self.refusal(reply, doing)
        return reply

    async def attempt(
        self, name: str, *arguments: Argument, answers: Sequence[bytes] = ()
    ) -> CommandReply:
        """Send a command that the server may refuse."""
        began = self.protocol.loop.time()
        with self._deadline():
            reply = await self.protocol.exchange(name, arguments, answers)
        self._round_trip = min(self._round_trip, self.protocol.loop.time() - began)
        self._require_status(reply)
        if name in _EXTENSIONS and self.not_understood(reply):
            self.do_without(_EXTENSIONS[name])
        return reply

    async def attempt_all(self, commands: Sequence[Sequence[str]]) -> list[CommandReply]:
        """Send commands that change nothing, in one round trip. See `pipelines` first."""
        with self._deadline():
            replies = await self.protocol.exchange_all([" ".join(command) for command in commands])
        self.ended_in_pipeline = not all(reply.status for reply in replies)
        for reply in replies:
            self._require_status(reply)
        return replies

    def pipelines(self, commands: int) -> bool:
        return self.may_pipeline and (commands - 1) * self._round_trip > _WORTH_SAVING

    def not_understood(self, reply: CommandReply) -> bool:
        """Whether the server has refused the command itself, and so has done none of it."""
        status = reply.status
        return bool(status and status.kind == "BAD" and not self.postponed(reply))

    def postponed(self, reply: CommandReply) -> bool:
        return not reply.ok and isinstance(self.refusal(reply, ""), TryLater)

    def raise_if_throttled(self, reply: CommandReply, doing: str) -> None:
        """If the server is limiting this account, a fallback command would only add to that."""
        if not reply.ok and isinstance(error := self.refusal(reply, doing), Throttled):
            raise error

    def do_without(self, feature: str) -> None:
        """A capability, or a part of IMAP itself, has turned out not to work.

        Until the next connection, its callers go a plainer way: they open a folder in place of
        STATUS, NOOP or UNSELECT, SELECT in place of EXAMINE, and COPY in place of MOVE.
        """
        log.debug("The server refuses what it should offer", feature=feature)
        self.capabilities -= {feature}
        self._unknown.add(feature)

    def lacks(self, feature: str) -> bool:
        return feature in self._unknown

    async def idle(self, on_idling: Callable[[], None] | None, seconds: float) -> bool:
        """Idle for so long, or until the server ends it (RFC 2177). False if it refuses."""
        async with task_group() as group:
            command = group.create_task(self.protocol.exchange("IDLE", ()))
            accepted = group.create_task(self.protocol.idling.wait())
            with self._deadline():
                await asyncio.wait((command, accepted), return_when=asyncio.FIRST_COMPLETED)
            accepted.cancel()
            if on_idling and not command.done():
                on_idling()
            await asyncio.wait((command,), timeout=seconds)
            if self.protocol.idling.is_set() and not self.protocol.ending:
                self.protocol.idle_done()
            with self._deadline():
                reply = await command
        if reply.status is None:
            raise self._lost(reply)
        return reply.ok

    async def close(self) -> None:
        try:
            with suppress(ConnectionLost, TimeoutError):
                async with asyncio.timeout(self.deadlines.logout):
                    await self.attempt("LOGOUT")
        finally:
            self.abort()

    def abort(self) -> None:
        self.protocol.end("is no longer connected")

    def words(self, response: Response) -> str:
        return refusals.words_of(response, self.secrets)

    def refusal(self, reply: CommandReply, doing: str) -> CommandRefused:
        assert reply.status
        return refusals.of_command(self.host, doing, reply.status, self.words(reply.status))

    def _require_status(self, reply: CommandReply) -> None:
        if reply.status and not reply.ok and b"but not connected" in reply.status.text:
            # Microsoft 365 keeps such a connection open, and refuses all that follows.
            self.protocol.farewell = reply.status
            self.protocol.end("has let go of the mailbox")
            raise self._lost(reply, "check that IMAP is switched on for it, or try again later")
        if reply.status is None:
            raise self._lost(reply)

    def _lost(
        self, reply: CommandReply, remedy: str = "check the network and the server if this lasts"
    ) -> Interrupted:
        farewell = self.protocol.farewell
        words = f" ({self.words(farewell)})" if farewell else ""
        message = f"{self.host} {self.protocol.ending}{words}; {remedy}."
        return Interrupted(message, reply, self.protocol.unused_for)

    @contextmanager
    def _deadline(self) -> Iterator[None]:
        """End the connection if the server falls silent, or never finishes."""
        loop = asyncio.get_running_loop()
        silence, longest = self.deadlines.silence, self.deadlines.command
        began = loop.time()

        timer: asyncio.TimerHandle

        def check() -> None:
            nonlocal timer
            silent_at = max(began, self.protocol.last_heard) + silence
            if loop.time() >= silent_at:
                self.protocol.end(f"did not answer for {silence:g} s")
            elif loop.time() >= began + longest:
                self.protocol.end(f"did not finish a reply within {longest:g} s")
            else:
                timer = loop.call_at(min(silent_at, began + longest), check)

        timer = loop.call_later(min(silence, longest), check)
        try:
            yield
        finally:
            timer.cancel()
