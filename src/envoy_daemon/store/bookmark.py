"""How far the scan has got, kept outside the database to notice when that is lost or set back."""

import json
import os
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path

from envoy_daemon.core.errors import StateError
from envoy_daemon.store.database import open_private

Login = list[str | int]  # host, port and user


@dataclass(frozen=True, slots=True)
class Position:
    login: Login
    uidvalidity: int
    uid: int
    arrived: float  # the latest arrival time that was met
    fingerprints: list[str]  # of the mails that have it


class Bookmark:
    """It only checks the database, so filing goes on if it cannot be read or written."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def read(self) -> Position | None:
        try:
            return Position(*json.loads(self._path.read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def others(self) -> list[tuple[Path, Position]]:
        """Those that lie beside it, each with the path of its database, which may be gone."""
        paths = sorted(set(self._path.parent.glob("*.bookmark")) - {self._path})
        return [(path.with_suffix(".db"), at) for path in paths if (at := Bookmark(path).read())]

    def set_aside(self) -> None:
        """Its mailbox is no longer this account's, but may now be another's."""
        if position := self.read():
            Bookmark(self._path.with_suffix(".former.bookmark")).write(position)

    def write(self, position: Position) -> None:
        with suppress(OSError, StateError), os.fdopen(open_private(self._path), "w") as file:
            json.dump(astuple(position), file)
            file.truncate()
