"""What holds an account's mail back now. It is stored, so that `status` is right under cron too."""

from dataclasses import asdict, dataclass, replace

import structlog

from envoy_daemon.core.errors import EnvoyError
from envoy_daemon.core.ports import Clock
from envoy_daemon.store.database import Database
from envoy_daemon.store.facts import load, save

log = structlog.get_logger()

# "server", "survey", "reading", "privacy", "notes", "model", "moving", "outbox", or a chore's name.
Scope = str

LASTING_SECONDS = 900


@dataclass(frozen=True, slots=True)
class Trouble:
    message: str
    since: float
    latest: float = 0.0  # when it was last met
    told: bool = False


class Troubles:
    """Only the lock's holder writes here."""

    def __init__(self, db: Database, clock: Clock) -> None:
        self._db = db
        self._clock = clock
        self.errors: dict[Scope, EnvoyError] = {}  # what this process has met and not got past
        self._absent: set[Scope] = set()  # each step clears several, which are seldom there

    def current(self) -> dict[Scope, Trouble]:
        return {
            scope: Trouble(**stored) for scope, stored in load(self._db, "troubles", {}).items()
        }

    def report(self, scope: Scope, error: EnvoyError) -> None:
        if str(error) not in map(str, self.errors.values()):  # a repeat would flood the log
            log.error(str(error))
        self.errors[scope] = error
        self._absent.discard(scope)
        troubles, now = self.current(), self._clock.now()
        known = troubles.get(scope, Trouble("", now))
        self._save(troubles | {scope: replace(known, message=str(error), latest=now)})

    def clear(self, scope: Scope) -> None:
        if scope in self._absent:
            return
        self.errors.pop(scope, None)
        troubles = self.current()
        if troubles.pop(scope, None):
            log.info("Working again", scope=scope)
            self._save(troubles)
        else:
            self._absent.add(scope)

    def take_lasting(self) -> dict[Scope, Trouble]:
        """The troubles that the user should now be told of, each once."""
        troubles = self.current()
        lasting = {
            scope: replace(trouble, told=True)
            for scope, trouble in troubles.items()
            if not trouble.told and trouble.latest - trouble.since >= LASTING_SECONDS
        }
        if lasting:
            self._save(troubles | lasting)
        return lasting

    def _save(self, troubles: dict[Scope, Trouble]) -> None:
        save(self._db, "troubles", {scope: asdict(trouble) for scope, trouble in troubles.items()})
