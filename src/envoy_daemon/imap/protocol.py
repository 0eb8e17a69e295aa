"""aioimaplib's protocol, with a reader that real mailboxes cannot break.

aioimaplib tags, checks and tracks the commands. Its own reader recurses for each line, is
quadratic in a FETCH, edits lines, drops news that comes outside IDLE and leaves commands waiting
on a closed connection, so this subclass replaces it.
"""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import aioimaplib

from envoy_daemon.imap.responses import CommandReply, Framer, Response, TooLong
from envoy_daemon.imap.syntax import Argument

MAX_REPLY = 96 * 2**20  # all that one command brings
_RESPONSE_OVERHEAD = 200  # what a Response takes in memory beside its bytes
_CLEARLY = 1.2  # times as long; regular checks differ by less

# It logs passwords and whole mails.
logging.getLogger("aioimaplib.aioimaplib").disabled = True

aioimaplib.Commands.setdefault(
    "UNSELECT", aioimaplib.Cmd("UNSELECT", (aioimaplib.SELECTED,), aioimaplib.Exec.is_sync)
)


class Protocol(aioimaplib.IMAP4ClientProtocol):  # type: ignore[misc]
    """Runs one command, or one batch of them, at a time."""

    def __init__(self) -> None:
        super().__init__(asyncio.get_running_loop())
        self.transport: asyncio.Transport | None = None
        self.greeting: Response | None = None
        self.farewell: Response | None = None  # the server's BYE
        self.ending = ""  # why the connection is over, to follow the server's name
        self.overflowed = False
        self.lost_by: Exception | None = None  # unless Envoy ended it
        self.unheard_in_tls = False  # TLS 1.3 misses a client certificate only after the handshake
        self.last_heard: float = self.loop.time()
        self.unused_for = 0.0  # its silence before it ended, if no earlier one was as long
        self.greeted = asyncio.Event()
        self.idling = asyncio.Event()
        self.on_untagged: Callable[[Response], None] = lambda _: None
        self._framer = Framer()
        self._command: aioimaplib.Command | None = None
        self._due: dict[bytes, CommandReply] = {}  # by tag, until the status has come
        self._answered = asyncio.Event()
        self._untagged: list[Response] = []  # since the last status
        self._reply_size = 0
        self._unsent: deque[bytes] = deque()
        self._awaits_tls = False
        self._unanswered_since: float | None = None
        self._longest_unused = 0.0

    async def exchange(
        self, name: str, arguments: Sequence[Argument], answers: Sequence[bytes] = ()
    ) -> CommandReply:
        """Send a command, and its literals and then `answers` as the server asks for them."""
        if self.ending:
            return CommandReply()
        words, literals = _split_at_literals(arguments)
        prefix, _, verb = name.rpartition(" ")
        self._command = aioimaplib.Command(verb, self.new_tag(), *words, prefix=prefix)
        self._unsent = deque((*literals, *answers))
        with self._awaiting([self._command.tag]) as (reply,):
            await self.execute(self._command)
        return reply

    async def exchange_all(self, lines: Sequence[str]) -> list[CommandReply]:
        """Send commands without waiting in between (RFC 9051, 5.5). None may have a literal.

        Each reply holds what came just before its status, which a server may have meant for a
        later command.
        """
        if self.ending or not lines:
            return [CommandReply() for _ in lines]
        tagged = {self.new_tag(): line for line in lines}
        with self._awaiting(list(tagged)) as replies:
            self.send("\r\n".join(f"{tag} {line}" for tag, line in tagged.items()))
            await self._answered.wait()
        return replies

    @contextmanager
    def _awaiting(self, tags: list[str]) -> Iterator[list[CommandReply]]:
        self._due = {tag.encode(): CommandReply() for tag in tags}
        self._answered.clear()
        self._reply_size, self._unanswered_since = 0, self.loop.time()
        try:
            yield list(self._due.values())
        except asyncio.CancelledError:
            # The reply is still to come, and would be taken for the next command's.
            self.end("was left in the middle of a command")
            raise
        finally:
            for unfinished in self._due.values():
                unfinished.untagged = self._untagged
            self._command, self._due, self._untagged = None, {}, []
            self._unsent.clear()
            self.idling.clear()

    def idle_done(self) -> None:
        self._unanswered_since = self.loop.time()
        super().idle_done()

    def expect_tls(self) -> None:
        """Forget what came in the clear, which anyone may have written (RFC 9051, 6.2.1)."""
        self._framer = Framer()
        self._awaits_tls, self.unheard_in_tls = False, True

    def end(self, why: str) -> None:
        """Abort the connection, and release whoever waits on it."""
        if not self.ending and self._unused() > _CLEARLY * self._longest_unused:
            self.unused_for = self._unused()
        self.ending = self.ending or why
        self._answered.set()
        if self.transport:
            self.transport.abort()
        if self._command:
            self._command.close(b"", "KO")
        self.greeted.set()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.unheard_in_tls = transport.get_extra_info("ssl_object") is not None
        super().connection_made(transport)

    def connection_lost(self, exc: Exception | None) -> None:
        if not self.ending:
            self.lost_by = exc or ConnectionResetError()
        self.transport = None
        self.end("closed the connection")

    def data_received(self, data: bytes) -> None:
        self.unheard_in_tls = False
        # A BYE does not count as use, since a long silence may be what caused it.
        if not data.startswith(b"* BYE"):
            self._longest_unused = max(self._longest_unused, self._unused())
            self.last_heard, self._unanswered_since = self.loop.time(), None
        if self._awaits_tls:
            return
        try:
            for response in self._framer.feed(data):
                self._dispatch(response)
                if self.ending or self._awaits_tls:
                    return
        except TooLong as error:
            self.overflowed = True
            self.end(f"sent {error}")

    def _unused(self) -> float:
        """The seconds for which the connection has been silent, while no reply was due."""
        if self._unanswered_since:
            return self._unanswered_since - self.last_heard
        awaited = not self.greeting or (self._due and not self.idling.is_set())
        return 0.0 if awaited else float(self.loop.time() - self.last_heard)

    def _dispatch(self, response: Response) -> None:
        name = self._command.name if self._command and self._due else ""
        if response.tag == b"*" and response.kind == "BYE":
            self.farewell = response
            if name != "LOGOUT":
                self.end("closed the connection")
        elif self.greeting is None:
            self._greet(response)
        elif response.tag == b"*":
            self.on_untagged(response)
            if self._due and name != "IDLE":
                self._keep(response)
        elif reply := self._due.pop(response.tag, None):
            reply.status, reply.untagged, self._untagged = response, self._untagged, []
            self._awaits_tls = name == "STARTTLS" and reply.ok
            if name:
                self._response_done(response.tag + b" OK")
            elif not self._due:
                self._answered.set()
        elif response.tag.startswith(b"+"):
            if name == "IDLE":
                self.idling.set()
            elif name and self._unsent and self.transport:
                self.transport.write(self._unsent.popleft() + b"\r\n")

    def _greet(self, response: Response) -> None:
        if response.tag != b"*" or response.kind not in ("OK", "PREAUTH"):
            self.end("does not speak IMAP on this port")
            return
        self.greeting = response
        self.state = aioimaplib.NONAUTH if response.kind == "OK" else aioimaplib.AUTH
        self.greeted.set()

    def _keep(self, response: Response) -> None:
        self._untagged.append(response)
        self._reply_size += _RESPONSE_OVERHEAD + len(response.text)
        self._reply_size += sum(map(len, response.literals))
        if self._reply_size > MAX_REPLY:
            raise TooLong(f"a reply of over {MAX_REPLY:,} bytes")


def _split_at_literals(arguments: Sequence[Argument]) -> tuple[list[str], list[bytes]]:
    """The words of the first line, then each literal with the rest of its line."""
    words: list[str] = []
    literals: list[bytes] = []
    for argument in arguments:
        word = argument if isinstance(argument, str) else f"{{{len(argument)}}}"
        if literals:
            literals[-1] += b" " + word.encode()
        else:
            words.append(word)
        if isinstance(argument, bytes):
            literals.append(argument)
    return words, literals
