"""What the user's hooks have yet to be told. It is stored, so that no stop or crash loses it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from envoy_daemon.store.database import Database

MOST_WAITING = 10_000  # for each hook; and as many again of the mail that moves in bulk


@dataclass(frozen=True, slots=True)
class HookEvent:
    id: int
    stdin: bytes
    failures: int


class HookEvents:
    def __init__(self, db: Database) -> None:
        self._db = db
        self.on_add: Callable[[str], None] = lambda _: None

    def add(self, hook: str, stdins: Sequence[bytes], *, in_bulk: bool) -> int:
        """Returns for how many of them there was no room."""
        sql = "SELECT count(*) FROM hook_events WHERE hook = ? AND in_bulk = ?"
        room = max(0, MOST_WAITING - int(self._db.value(sql, hook, in_bulk)))
        self._db.run_many(
            "INSERT INTO hook_events (hook, stdin, in_bulk) VALUES (?, ?, ?)",
            ((hook, stdin, in_bulk) for stdin in stdins[:room]),
        )
        self.on_add(hook)
        return len(stdins[room:])

    def next(self, hook: str) -> HookEvent | None:
        """The oldest, but mail that moves in bulk gives way to all other mail."""
        sql = "SELECT id, stdin, kills FROM hook_events WHERE hook = ? ORDER BY in_bulk, id LIMIT 1"
        return next((HookEvent(*row) for row in self._db.rows(sql, hook)), None)

    def count(self, hook: str) -> int:
        return int(self._db.value("SELECT count(*) FROM hook_events WHERE hook = ?", hook))

    def note_kill(self, event: HookEvent) -> None:
        self._db.run("UPDATE hook_events SET kills = kills + 1 WHERE id = ?", event.id)

    def try_later(self, event: HookEvent) -> None:
        """After the others, which may fare better."""
        sql = """UPDATE hook_events SET kills = kills + 1,
                 id = (SELECT max(id) + 1 FROM hook_events) WHERE id = ?"""
        self._db.run(sql, event.id)

    def remove(self, event: HookEvent) -> None:
        self._db.run("DELETE FROM hook_events WHERE id = ?", event.id)
