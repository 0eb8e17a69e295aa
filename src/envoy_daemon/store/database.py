"""One SQLite file: opening, migrations, transactions, and its failures as `StateError`."""

import json
import os
import re
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import structlog

from envoy_daemon.core.errors import StateError
from envoy_daemon.core.ports import Clock

log = structlog.get_logger()

_MIGRATIONS = Path(__file__).with_name("migrations")
_WAIT_SECONDS = 5  # for another process's write
_CONVERSION_SECONDS = 120  # for another process that copies and converts the file
_OLDEST_SQLITE = (3, 32)  # for iif(). RHEL 9 has 3.34, so no statement may need a newer one

# A list of any length as one parameter: `WHERE id IN {EACH}`, bound to `each(ids)`.
EACH = "(SELECT value FROM json_each(?))"


def each(values: Iterable[object]) -> str:
    return json.dumps(list(values))


def open_private(path: Path) -> int:
    """Open a file of the state folder, creating either so that only its owner can read it."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        return os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    except OSError as error:
        raise StateError(
            f"Cannot write the state in {path.parent} ({error.strerror}); "
            "make that folder writable, or set state_dir to another."
        ) from None


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except OSError:
        return None


def _keep_copy(path: Path, version: int) -> Path:
    """The caller holds the file's write lock. The copy gets its name only once it is whole."""
    copy = path.with_name(f"{path.name}.format-{version}")
    partial = path.with_name(f"{copy.name}.partial")
    try:
        partial.unlink(missing_ok=True)
        partial.touch(0o600)
        # A connection that is writing cannot be the source of a backup, so this is a second one.
        with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(partial)) as target:
            target.execute("PRAGMA journal_mode = OFF")
            source.backup(target)
        return partial.replace(copy)
    except (OSError, sqlite3.Error) as error:
        with suppress(OSError):
            partial.unlink()
        raise StateError(
            f"Cannot keep a copy of the older state {path} ({error}), so it is not converted; "
            "check that its disk has space and that the folder is writable."
        ) from None


def _statements(script: Path) -> list[str]:
    sql = script.read_text(encoding="utf-8")
    # DROP COLUMN came with 3.35.0, and could corrupt the file until 3.35.5. Each dropped column
    # has a default, so under another name it is in nobody's way.
    if sqlite3.sqlite_version_info < (3, 35, 5):
        sql = re.sub(r"DROP COLUMN (\w+)", rf"RENAME COLUMN \1 TO unused_{script.stem}_\1", sql)
    return sql.split(";\n")


@dataclass(frozen=True, slots=True)
class _Explained:
    """Within it, a failure of SQLite becomes a `StateError`. A generator would cost far more."""

    path: Path

    def __enter__(self) -> None:
        pass

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        is_bug = isinstance(error, (sqlite3.ProgrammingError, sqlite3.IntegrityError))
        if isinstance(error, sqlite3.DatabaseError) and not is_bug:
            raise StateError(self._message(error)) from None

    def _message(self, error: sqlite3.DatabaseError) -> str:
        match getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF:
            case sqlite3.SQLITE_BUSY:
                return (
                    f"Another program keeps the state file {self.path} locked; no mail is "
                    "harmed, so close that program and try again."
                )
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
                return (
                    f"The state file {self.path} is damaged ({error}); no mail is harmed, so "
                    "move the file away or delete it, and Envoy will learn your folders again."
                )
            case sqlite3.SQLITE_ERROR:
                return (
                    f"SQLite {sqlite3.sqlite_version} refuses a statement on {self.path} "
                    f"({error}); no mail is harmed, so keep the file, and please report that."
                )
        return (
            f"Cannot use the state file {self.path} ({error}); no mail is harmed, so check "
            "that its disk has space and that the folder is writable."
        )


class Database:
    def __init__(self, path: Path, schema: str) -> None:
        """Open `path` and apply the migrations named `NNN_{schema}.sql` that it lacks."""
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise StateError(
                f"Envoy needs SQLite {'.'.join(map(str, _OLDEST_SQLITE))} or later, and this "
                f"Python has {sqlite3.sqlite_version}; install Envoy with a Python that has a "
                "newer one, as `uv tool install --managed-python .` does."
            )
        self._path = path
        self._explained = _Explained(path)
        self._committed: list[Callable[[], None]] = []
        # Closing a descriptor drops this process's SQLite locks on the file, so only a file
        # that no connection can be using is opened here.
        if not os.access(path, os.R_OK | os.W_OK):
            os.close(open_private(path))
        self._inodes = {path: _inode(path)}
        with self._explained:
            self._connection = sqlite3.connect(path, timeout=_WAIT_SECONDS, isolation_level=None)
        self._connection.row_factory = sqlite3.Row
        try:
            self._migrate(sorted(_MIGRATIONS.glob(f"*_{schema}.sql")))
        except StateError:
            self.close()
            raise

    def _migrate(self, scripts: list[Path]) -> None:
        if self.value("PRAGMA user_version") > len(scripts):
            raise StateError(
                f"{self._path} was written by a newer version of Envoy and is left untouched; "
                "upgrade Envoy, or set state_dir to another folder."
            )
        self._switch_to_wal()
        for pragma in ("synchronous = NORMAL", "cache_size = -512"):
            self.run(f"PRAGMA {pragma}")
        if (version := self.value("PRAGMA user_version")) < len(scripts):
            self._wait_for_others(_CONVERSION_SECONDS if version else _WAIT_SECONDS)
            self._convert(scripts)
            self._wait_for_others(_WAIT_SECONDS)

    def _convert(self, scripts: list[Path]) -> None:
        """In one transaction, so that the file is always in a format that some release knows."""
        with self.transaction():
            version = self.value("PRAGMA user_version")  # another process may have been first
            if version >= len(scripts):
                return
            if version:
                copy = _keep_copy(self._path, version)
                log.warning(f"Converting an older state. To go back, use the copy {copy}")
            for script in scripts[version:]:
                for statement in _statements(script):
                    self.run(statement)
            self.run(f"PRAGMA user_version = {len(scripts)}")

    def _wait_for_others(self, seconds: float) -> None:
        self.run(f"PRAGMA busy_timeout = {seconds * 1000:.0f}")

    def _switch_to_wal(self) -> None:
        """Of two processes that do this at once, SQLite turns one away without its usual wait."""
        with self._explained:
            deadline = time.monotonic() + _WAIT_SECONDS
            while True:
                try:
                    self._connection.execute("PRAGMA journal_mode = WAL")
                    return
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                        raise
                time.sleep(0.01)

    def close(self) -> None:
        self._connection.close()

    def replace_with(self, other: "Database") -> None:
        """All or nothing, and for every process that has this file open."""
        with self._explained:
            other._connection.backup(self._connection)

    def depends_on(self, path: Path) -> None:
        if inode := _inode(path):
            self._inodes[path] = inode

    def check_in_place(self) -> None:
        """Writes to a deleted file, or a lock on one, go unseen by every other process."""
        for path, inode in self._inodes.items():
            if _inode(path) != inode:
                raise StateError(
                    f"{path} was deleted or replaced; no mail is harmed, and Envoy goes on "
                    "with what it finds there."
                )

    @contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[None]:
        """All or nothing. Never await inside. A `durable` commit survives a power cut."""
        if self._connection.in_transaction:
            yield
            return
        if durable:
            self.run("PRAGMA synchronous = FULL")
        try:
            self.run("BEGIN IMMEDIATE")
            yield
            self.run("COMMIT")
        finally:
            actions, self._committed = self._committed, []
            with self._explained:
                self._connection.rollback()
            if durable:
                self.run("PRAGMA synchronous = NORMAL")
        for action in actions:
            action()

    def changes(self) -> int:
        """How many rows this connection has ever written."""
        return self._connection.total_changes

    def after_commit(self, action: Callable[[], None]) -> None:
        """Do this once the open transaction is committed, and not if it fails."""
        self._committed.append(action)

    def rows(self, sql: str, *parameters: object) -> list[sqlite3.Row]:
        with self._explained:
            return self._connection.execute(sql, parameters).fetchall()

    def column(self, sql: str, *parameters: object) -> list[Any]:
        return [row[0] for row in self.rows(sql, *parameters)]

    def value(self, sql: str, *parameters: object) -> Any:
        rows = self.rows(sql, *parameters)
        return rows[0][0] if rows else None

    def run(self, sql: str, *parameters: object) -> int:
        """Returns how many rows were changed."""
        with self._explained:
            return self._connection.execute(sql, parameters).rowcount

    def insert(self, sql: str, *parameters: object) -> int:
        """Returns the new row's id."""
        with self._explained:
            return self._connection.execute(sql, parameters).lastrowid or 0

    def run_many(self, sql: str, parameters: Iterable[Sequence[object]]) -> None:
        if rows := list(parameters):
            with self.transaction(), self._explained:
                self._connection.executemany(sql, rows)


class Table:
    """The queries about one subject."""

    def __init__(self, db: Database, clock: Clock) -> None:
        self._db = db
        self._clock = clock
