"""How often the model is tried while it fails. All accounts share this, so it is probed once."""

import math
import threading

from envoy_daemon.core.backoff import backoff
from envoy_daemon.core.ports import Clock

_LONGEST_HOLD = 900.0


class Outage:
    """After failures the model is left alone for a while, the hold, which grows with each round.

    Fresh mail, which has not failed yet, is held only for the failures of other fresh mail. So a
    few mails on which the model always fails hold up no other.
    """

    def __init__(self, clock: Clock, *, probes: bool) -> None:
        """Without `probes`, a hold lasts until a conversation that is in flight succeeds."""
        self._clock = clock
        self.probes = probes
        self._lock = threading.Lock()
        self._failed: set[object] = set()  # the mails that have failed since the last answer
        self._rounds = {True: 0, False: 0}  # by freshness; failures that overlap are one round
        self._round_ended = 0.0
        self._until: dict[bool, float] = {}

    def seconds_left(self, *, fresh: bool) -> float:
        until = self._until.get(fresh)
        if until is not None and not self.probes:
            return math.inf
        left = (until or 0.0) - self._clock.now()
        return left if 0 < left <= _LONGEST_HOLD else 0.0  # more means that the clock was set back

    def admits(self, *, fresh: bool) -> bool:
        """Whether a conversation may begin: after a hold, only one, as a probe."""
        with self._lock:
            if self.seconds_left(fresh=fresh):
                return False
            if self._until:
                self._hold(further_rounds=1)
            return True

    def end_hold(self) -> None:
        """Let the next mail be the probe."""
        with self._lock:
            self._until = dict.fromkeys(self._until, 0.0)

    def answered(self) -> None:
        with self._lock:
            self._failed.clear()
            self._rounds, self._until = {True: 0, False: 0}, {}

    def failed(
        self, mail: object, began: float, *, fresh: bool, retry_after: float, for_all: bool
    ) -> None:
        """One mail's failure holds no other, unless the model is known to fail `for_all`."""
        with self._lock:
            now = self._clock.now()
            if not self._rounds[False] or not began < self._round_ended <= now:
                self._round_ended = now
                self._rounds[False] += 1
                self._rounds[True] += fresh
            self._failed.add(mail)
            if len(self._failed) > 1 or retry_after or for_all:
                self._hold(at_least=min(retry_after, _LONGEST_HOLD))

    def _hold(self, *, further_rounds: int = 0, at_least: float = 0.0) -> None:
        fresh, any_mail = (
            max(at_least, backoff(max(1, self._rounds[fresh]) + further_rounds, first=2))
            for fresh in (True, False)
        )
        now = self._clock.now()
        self._until = {True: now + min(fresh, any_mail), False: now + any_mail}
