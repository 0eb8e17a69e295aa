"""An account's watching connection. It only wakes; what has changed is for the scan to find."""

import asyncio
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn

import structlog

from envoy_daemon.config import AccountConfig
from envoy_daemon.core.errors import CommandRefused, ConnectionLost
from envoy_daemon.core.ports import Clock, Credentials
from envoy_daemon.core.values import INBOX
from envoy_daemon.imap.connection import Connection, Deadlines
from envoy_daemon.imap.login import log_in
from envoy_daemon.imap.responses import Response
from envoy_daemon.imap.session import Session

_NEWS = frozenset({"EXISTS", "EXPUNGE", "FETCH"})

log = structlog.get_logger()


@dataclass
class ImapWatcher:
    account: AccountConfig
    credentials: Credentials
    clock: Clock
    deadlines: Deadlines | None = None
    # If so, INBOX is opened for writing. On a Maildir, Dovecot must read the whole folder to move
    # a mail that it first noticed in a read-only session.
    files: bool = False
    longest_silence: Callable[[], float] = lambda: math.inf

    async def watch(self, wake: Callable[[], None]) -> NoReturn:
        """Call `wake` once watching, and whenever INBOX may have changed."""
        connection = await log_in(self.account, self.credentials, self.deadlines or Deadlines())
        try:
            if "IDLE" in connection.capabilities:
                await self._idle(connection, wake)
            # Polling is the working connection's job, and providers count connections.
            await connection.close()
        finally:
            connection.abort()
        log.info("The server has no IDLE; polling", seconds=self.account.poll_seconds)
        while True:
            wake()
            await self.clock.sleep(self.account.poll_seconds)

    async def _idle(self, connection: Connection, wake: Callable[[], None]) -> None:
        """Returns only if the server refuses IDLE."""

        def listen(response: Response) -> None:
            if response.kind in _NEWS:
                wake()

        try:
            async with Session(connection, files=self.files).turn_opening(INBOX):
                connection.protocol.on_untagged = listen
        except CommandRefused as refusal:
            raise ConnectionLost(str(refusal)) from None
        loop = asyncio.get_running_loop()
        # Waking only once IDLE has begun leaves no gap: not every server reports what came before.
        on_idling: Callable[[], None] | None = wake
        while True:
            began = loop.time()
            renewal = min(connection.deadlines.idle, self.longest_silence())
            pause = min(self.account.poll_seconds, renewal)
            if not await connection.idle(on_idling, renewal):
                return
            on_idling = None
            if (early := began + pause - loop.time()) > 0:
                # A server that ends IDLE at once must not be asked in a tight loop.
                await self.clock.sleep(early)
                wake()
