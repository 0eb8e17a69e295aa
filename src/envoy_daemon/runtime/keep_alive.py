"""How long an account's connections may go unused, learnt from those that were dropped.

Routers and proxies forget a quiet connection, often without a word to either end.
"""

import math

import structlog

from envoy_daemon.core.errors import ConnectionLost, EnvoyError
from envoy_daemon.core.ports import Clock

log = structlog.get_logger()

_MARGIN = 0.4  # of a silence that has proved too long
_SHORTEST_AT_FIRST, _SHORTEST = 20.0, 2.0  # one loss may be a restart of the server
_KEPT_FOR = 1000  # keep-alives until the period is forgotten, since the network may have changed


class KeepAlive:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._seconds = math.inf
        self._learnt = 0.0

    def seconds(self) -> float:
        if abs(self._clock.now() - self._learnt) > _KEPT_FOR * self._seconds:
            self._seconds = math.inf
        return self._seconds

    def explains(self, error: EnvoyError) -> bool:
        """Learn from a failure. Returns whether the connection was unused for too long."""
        unused = error.unused_for if isinstance(error, ConnectionLost) else 0.0
        if unused < 1.5 * _SHORTEST:
            return False
        now, before = self._clock.now(), self.seconds()
        # When both connections are lost at once, that counts as one loss.
        again = before < math.inf and now - unused >= self._learnt
        seconds = max(_MARGIN * unused, _SHORTEST if again else _SHORTEST_AT_FIRST)
        if seconds < 0.9 * before:
            self._seconds, self._learnt = seconds, now
            log.info("A quiet connection was dropped, so it is kept busier", seconds=round(seconds))
        return unused > self._seconds
