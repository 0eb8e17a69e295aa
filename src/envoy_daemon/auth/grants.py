"""The OAuth2 tokens of one account, in a file that only its owner can read."""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from urllib.parse import quote

from envoy_daemon.core.errors import ConnectionLost, StateError

_LOCK_SECONDS = 25.0
_MARGIN_SECONDS = 300.0
_DAMAGED = (ValueError, KeyError, TypeError, RecursionError)


@dataclass(frozen=True)
class Grant:
    access_token: str = field(repr=False)
    refresh_token: str = field(repr=False)
    issued: float
    lifetime: float

    def fresh(self, now: float) -> bool:
        # A token from the future means that the clock was set back, so its age is unknown.
        return 0 <= now - self.issued < max(self.lifetime - _MARGIN_SECONDS, self.lifetime / 2)


class GrantFile:
    def __init__(self, state_dir: Path, account: str) -> None:
        self._state_dir = state_dir
        self.path = state_dir / "oauth" / f"{quote(account, safe='@')}.json"

    def read(self) -> Grant | None:
        """None if there is none, or it is damaged: signing in again mends both."""
        with self._explained(), suppress(FileNotFoundError, *_DAMAGED):
            stored = json.loads(self.path.read_bytes())
            tokens = str(stored["access_token"]), str(stored["refresh_token"])
            return Grant(*tokens, float(stored["issued"]), float(stored["lifetime"]))
        return None

    def write(self, grant: Grant) -> None:
        """Replace the grant whole or not at all. Call it while `locked`."""
        draft = self.path.with_suffix(".new")
        with self._explained():
            with open(draft, "w", encoding="utf-8", opener=_private) as file:
                json.dump(asdict(grant), file)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.path)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other threads and processes out: a refresh token may be good for one use only."""
        with self._explained():
            self._state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.parent.mkdir(mode=0o700, exist_ok=True)
            lock = _private(self.path.with_suffix(".lock"), os.O_WRONLY | os.O_CREAT)
        try:
            deadline = time.monotonic() + _LOCK_SECONDS
            while not self._take(lock):
                if time.monotonic() > deadline:
                    raise ConnectionLost("Another envoyd is stuck renewing the OAuth2 token.")
                time.sleep(0.02)
            yield
        finally:
            os.close(lock)

    def _take(self, lock: int) -> bool:
        with self._explained(), suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        return False

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StateError(
                f"Cannot keep the OAuth2 tokens in {self.path.parent} ({error.strerror}); "
                "check its owner and the free space, or set state_dir."
            ) from None


def _private(path: str | Path, flags: int) -> int:
    return os.open(path, flags, 0o600)
