"""What time it is, as far as the server bears the clock out.

Whatever takes mail out of sight on a date, or forgets something, goes by this and not by the clock.
"""

from collections.abc import Iterable, Mapping
from typing import TypeVar

import structlog

from envoy_daemon.core.ports import Clock
from envoy_daemon.core.values import Stub
from envoy_daemon.store import Store
from envoy_daemon.store.facts import Fact, Facts

log = structlog.get_logger()

_TOLERANCE_SECONDS = 3600
_JUMP_SECONDS = 12 * 3600
_DOUBT_SECONDS = 3600
_FEW = 10
_LONG_OVERDUE_SECONDS = 30 * 86400
_WILD_SECONDS = 86400  # a mail that is further ahead of the clock is no witness

T = TypeVar("T")


class _Facts(Facts):
    server_time = Fact((0.0, 0.0))  # the newest new mail's arrival, and when the scan found it
    # When mail was last looked at for its date, and when the clock last jumped.
    clock_look = Fact[tuple[float, float | None] | None](None)


class ServerTime:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._facts = store.facts(_Facts)
        self._scan = store.scan
        self._clock = clock
        self._has_warned = False

    def note_new_mail(self, stubs: Iterable[Stub]) -> None:
        """The newest mail shows the server's time. One that is older than the last is just late."""
        now, earliest = self._clock.now(), self.confirmed()
        times = (stub.arrived for stub in stubs if stub.dated)
        if sane := [arrived for arrived in times if earliest <= arrived <= now + _WILD_SECONDS]:
            self._facts.server_time = (max(sane), now)

    def confirmed(self) -> float:
        """The server has received mail at this time, so it is no earlier."""
        return self._scan.newest.arrived

    def now(self) -> float:
        """The clock's time, less what it was ahead of the newest mail when that was found.

        After a time offline that is too early, but only until the next mail comes.
        """
        now = self._clock.now()
        shown, found = self._facts.server_time
        is_ahead = found - shown > _TOLERANCE_SECONDS and found <= now
        return now - (found - shown) * is_ahead

    def note_look(self) -> float | None:
        """Returns when the clock last jumped."""
        now = self._clock.now()
        looked, jumped = self._facts.clock_look or (now, None)
        if now - looked > _JUMP_SECONDS and not (jumped and 0 <= now - jumped < 3 * 86400):
            jumped = now
        if abs(now - looked) > 60 or self._facts.clock_look is None:
            self._facts.clock_look = now, jumped
        return jumped

    def in_doubt(self, times: Mapping[T, float]) -> set[T]:
        """Given the date on which each mail is due by the clock, returns those that must wait."""
        by_server = self.now()
        doubtful = {key for key, time in times.items() if time > by_server} | self._after_jump(
            times
        )
        if doubtful and not self._has_warned:
            log.warning(
                "The clock may be ahead, so mail waits until the server's dates bear it out",
                mails=len(doubtful),
            )
        self._has_warned = bool(doubtful)
        return doubtful

    def _after_jump(self, times: Mapping[T, float]) -> set[T]:
        """With no new mail to go by, what a jump makes due waits an hour, if it is much or old."""
        jumped, now = self.note_look(), self._clock.now()
        if not (jumped and 0 <= now - jumped < _DOUBT_SECONDS):
            return set()
        confirmed = self.confirmed()
        doubtful = {key: time for key, time in times.items() if confirmed < time < jumped}
        oldest = min(doubtful.values(), default=now)
        is_harmless = len(doubtful) <= _FEW and now - oldest < _LONG_OVERDUE_SECONDS
        return set() if is_harmless else set(doubtful)
