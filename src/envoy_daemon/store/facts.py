"""Single values about an account, each with its type. A part that has some declares its own."""

import json
from collections.abc import Callable
from copy import copy
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from envoy_daemon.store.database import EACH, Database, each

T = TypeVar("T")


def load(db: Database, key: str, default: object) -> Any:
    stored = db.value("SELECT value FROM facts WHERE key = ?", key)
    return copy(default) if stored is None else json.loads(stored)


def save(db: Database, key: str, value: object) -> None:
    db.run("INSERT OR REPLACE INTO facts VALUES (?, ?)", key, json.dumps(value))


class Fact(Generic[T]):
    """An attribute of `Facts` that is stored as JSON. `parse` gives it back its type."""

    def __init__(self, default: T, parse: Callable[[Any], T] | None = None) -> None:
        self._default = default
        self._parse = parse

    def __set_name__(self, owner: type["Facts"], name: str) -> None:
        self.key = f"{owner.chore}.{name}" if owner.chore else name

    def __get__(self, facts: "Facts", owner: type["Facts"]) -> T:
        value: T = load(facts.db, self.key, self._default)
        return self._parse(value) if self._parse and value is not None else value

    def __set__(self, facts: "Facts", value: T) -> None:
        save(facts.db, self.key, value)


class Facts:
    chore: ClassVar[str] = ""  # that they belong to; such facts end with the mailbox

    def __init__(self, db: Database) -> None:
        self.db = db

    def forget(self) -> None:
        keys = [fact.key for fact in vars(type(self)).values() if isinstance(fact, Fact)]
        self.db.run(f"DELETE FROM facts WHERE key IN {EACH}", each(keys))


class Passed(NamedTuple):
    """How far a folder has been read."""

    uidvalidity: int
    uid: int


def passed_by_folder(stored: dict[str, list[int]]) -> dict[str, Passed]:
    return {folder: Passed(*passed) for folder, passed in stored.items()}


class Newest(NamedTuple):
    """The latest arrival time that the scan has met, and the mails that have it."""

    arrived: float
    fingerprints: list[str]


class ScanFacts(Facts):
    login = Fact[list[str | int] | None](None)  # the host, port and user that the state is about
    first_run = Fact[float | None](None)
    cutoff = Fact[float | None](None)  # unread mail that arrived before this is left to `backlog`
    scanned = Fact[Passed | None](None, Passed._make)
    sighted = Fact(0)  # the id of the newest sighting when the last scan began
    lowest = Fact[int | None](None)  # the lowest UID that INBOX has shown of late
    takes_read_mail = Fact(False)  # whether the last scan did, as `filing.when` may say
    newest = Fact(Newest(0.0, []), Newest._make)
    last_check = Fact[float | None](None)
    set_back = Fact(0.0)  # when the state was last found to be older than Envoy's last run

    def began(self, now: float) -> float:
        """The first run, unless its clock was ahead and has been set right since."""
        return min(self.first_run or 0, now)


class SurveyFacts(Facts):
    surveyed = Fact(False)  # whether the first survey is complete
    all_counted = Fact(0.0)  # about when it last counted every folder
    departures = Fact[dict[str, tuple[int, int, float]]]({})  # see precedent/departures.py
    stages = Fact[list[str]]([])  # `filing.stages`, as the lessons were drawn by it


class PlanFacts(Facts):
    allowance = Fact[float | None](None)  # what is left of the cost that the user agreed to
    planned_by = Fact[tuple[str, str] | None](None)  # the mode, and a digest of the notes
