"""All that happens by time rather than by new mail, and the one runner for it."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

from envoy_daemon.core.clock import time_left
from envoy_daemon.core.errors import CommandRefused, ConfigError, Throttled
from envoy_daemon.core.ports import Clock
from envoy_daemon.store import Store
from envoy_daemon.store.facts import Fact, Facts

_RETRY_SECONDS = 60

Refused = CommandRefused | ConfigError


class Chore(ABC):
    """It stores jobs for the mover and mail for the outbox, and moves nothing itself."""

    name: str  # of its troubles and its facts
    is_on = True
    patience = 0.0  # the seconds for which it gives way to filing, and to the chores before it
    settings: object = None  # as JSON; whenever they have changed, it is `reset`

    @abstractmethod
    def due_in(self) -> float:
        """Seconds until it has something to do, unless INBOX changes first."""

    @abstractmethod
    async def step(self) -> Refused | None:
        """One short step. Return a refusal that spares the rest of the work, and raise another."""

    async def reset(self) -> None:  # noqa: B027
        """Bring what is stored in line with the settings. It is called even if the chore is off."""

    def inbox_changed(self) -> None:  # noqa: B027
        pass


class _Facts(Facts):
    chore = "chores"
    settings = Fact[dict[str, str]]({})


class Chores:
    def __init__(self, chores: Sequence[Chore], store: Store, clock: Clock, *, run: bool) -> None:
        """A command's pass does not `run` them, and only follows their settings."""
        self._all = chores
        self.running = {chore.name: chore for chore in chores if chore.is_on and run}
        self._store = store
        self._clock = clock
        self._refused: dict[Chore, float] = {}  # when each was
        self._yielding: dict[Chore, float] = {}  # since when each has given way

    async def follow_settings(self) -> None:
        facts = self._store.facts(_Facts)
        self._refused.clear()
        for chore in self._all:
            if (settings := json.dumps(chore.settings)) != facts.settings.get(chore.name):
                await chore.reset()
                facts.settings |= {chore.name: settings}
            if not chore.is_on:
                self._store.troubles.clear(chore.name)

    def inbox_changed(self) -> None:
        for chore in self.running.values():
            chore.inbox_changed()

    def due_in(self) -> float:
        now = self._clock.now()
        waits = (
            max(self._due_in(chore), self._patience_left(chore, now))
            for chore in self.running.values()
        )
        return min(waits, default=math.inf)

    async def step(self, *, is_busy: bool) -> bool:
        """Have each that is due take a step. Returns whether more may be due at once."""
        has_stepped, changes = False, self._store.changes()
        for chore in self.running.values():
            if not self._due_in(chore):
                since = self._yielding.setdefault(chore, now := self._clock.now())
                if (is_busy or has_stepped) and time_left(chore.patience, since, now):
                    continue
                has_stepped = True
                await self._step(chore)
            self._yielding.pop(chore, None)
        # Most steps are polls that find nothing, and so give the pipeline nothing to do.
        return has_stepped and (
            self._store.changes() != changes or not all(map(self._due_in, self.running.values()))
        )

    async def _step(self, chore: Chore) -> None:
        """A refusal is a trouble of this chore alone, and filing goes on."""
        self._refused.pop(chore, None)
        try:
            refusal = await chore.step()
        except Throttled:
            raise
        except (CommandRefused, ConfigError) as error:
            refusal, self._refused[chore] = error, self._clock.now()
        if refusal:
            self._store.troubles.report(chore.name, refusal)
        else:
            self._store.troubles.clear(chore.name)

    def _due_in(self, chore: Chore) -> float:
        if chore in self._refused:
            pause = time_left(_RETRY_SECONDS, self._refused[chore], self._clock.now())
            return max(pause, chore.due_in())
        return chore.due_in()

    def _patience_left(self, chore: Chore, now: float) -> float:
        since = self._yielding.get(chore)
        return 0.0 if since is None else time_left(chore.patience, since, now)
