"""If a jump of the clock makes much mail due, wait an hour or until the server confirms it."""

from collections.abc import Mapping
from typing import TypeVar

import structlog

from envoy_daemon.store.facts import Facts

log = structlog.get_logger()

_JUMP_SECONDS = 12 * 3600
_DOUBT_SECONDS = 3600
_FEW = 10
_LONG_OVERDUE_SECONDS = 30 * 86400

T = TypeVar("T")


class ClockJumps:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._told_of: float | None = None

    def note_time(self, now: float) -> float | None:
        """Returns when the clock last jumped."""
        looked, jumped = self._facts.get("schedule", (now, None))
        if now - looked > _JUMP_SECONDS and not (jumped and 0 <= now - jumped < 3 * 86400):
            jumped = now
        if abs(now - looked) > 60 or self._facts.get("schedule") is None:
            self._facts.set("schedule", (now, jumped))
        return float(jumped) if jumped else None

    def in_doubt(self, times: Mapping[T, float], now: float) -> set[T]:
        """Given the time at which each mail was due, returns the mail that must still wait."""
        jumped = self.note_time(now)
        if not (jumped and 0 <= now - jumped < _DOUBT_SECONDS):
            return set()
        confirmed = self._facts.get("newest", [0])[0]  # the server has received mail at this time
        doubtful = {it: time for it, time in times.items() if confirmed < time < jumped}
        oldest = min(doubtful.values(), default=now)
        if len(doubtful) <= _FEW and now - oldest < _LONG_OVERDUE_SECONDS:
            return set()
        if self._told_of != jumped:
            self._told_of = jumped
            log.warning("The clock has jumped, so mail waits for an hour", mails=len(doubtful))
        return set(doubtful)
