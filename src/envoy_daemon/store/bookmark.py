"""How far the scan has got, kept outside the database to notice when that is lost or set back."""

import json
import os
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path

from envoy_daemon.core.errors import StateError
from envoy_daemon.store.database import open_private


@dataclass(frozen=True, slots=True)
class Position:
    login: list[str | int]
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

    def write(self, position: Position) -> None:
        with suppress(OSError, StateError), os.fdopen(open_private(self._path), "w") as file:
            json.dump(astuple(position), file)
            file.truncate()
