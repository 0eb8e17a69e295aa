"""The lock that lets one process at a time work on an account, and the bell that wakes it."""

import fcntl
import hashlib
import os
import re
import time
from pathlib import Path

from envoy_daemon.store.database import open_private


def account_file(state_dir: Path, account: str, suffix: str) -> Path:
    """A name that is readable, safe on any file system, and different for each account."""
    readable = re.sub(r"[^A-Za-z0-9@_.-]", "_", account)[:60].lstrip(".")
    return state_dir / f"{readable}-{account_digest(account)}{suffix}"


def account_digest(account: str) -> str:
    return hashlib.sha256(account.encode()).hexdigest()[:8]


class Lock:
    """The kernel releases it when its holder dies, so it is never stale."""

    def __init__(self, state_dir: Path, account: str, suffix: str = ".lock") -> None:
        self._path = account_file(state_dir, account, suffix)
        self._descriptor: int | None = None

    def acquire(self) -> bool:
        if self._descriptor is not None:
            return True
        descriptor = open_private(self._path)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            return False
        self._descriptor = descriptor
        return True

    def release(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def is_held(self) -> bool:
        free = self.acquire()
        self.release()
        return not free


class Bell:
    """A command that has stored jobs rings it, and the daemon looks at it every second."""

    def __init__(self, state_dir: Path) -> None:
        self._path = state_dir / "bell"
        self._heard = self._last_rung()

    def ring(self) -> None:
        descriptor = open_private(self._path)
        os.utime(descriptor, ns=(time.time_ns(), time.time_ns()))
        os.close(descriptor)

    def has_rung(self) -> bool:
        before, self._heard = self._heard, self._last_rung()
        return self._heard != before

    def _last_rung(self) -> int:
        try:
            return self._path.stat().st_mtime_ns
        except OSError:
            return 0
