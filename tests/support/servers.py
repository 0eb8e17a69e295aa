"""Real IMAP servers on loopback, and fresh accounts on them. Nothing here needs pytest."""

import ctypes
import itertools
import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

from envoy_daemon.config import AccountConfig
from envoy_daemon.core.values import Login

HOST = "127.0.0.1"
PASSWORD = "s3cret-Pa55"

_LIBC = ctypes.CDLL(None)
_PR_SET_PDEATHSIG = 1


class ServerMissing(Exception):
    """The server's program is not installed."""


@dataclass(frozen=True)
class Account:
    """An account on a server. It is also its own `ports.Credentials`."""

    process: "Server"
    port: int
    user: str
    password: str = PASSWORD
    security: str = "none"
    ca_file: Path | None = None
    oauth: bool = False
    host: str = HOST

    @property
    def variant(self):
        return self.process.variant

    @property
    def maildir(self):
        """Dovecot only."""
        return self.process.maildir(self.user)

    def but(self, **changes):
        """The same account, reached or logged in to in another way."""
        return replace(self, **changes)

    def settings(self):
        """The keys of an [[accounts]] table, without the password."""
        keys = {"host": self.host, "port": self.port, "security": self.security, "user": self.user}
        return keys | ({"ca_file": str(self.ca_file)} if self.ca_file else {})

    def config(self, **more):
        return AccountConfig(**{"name": "main", **self.settings(), **more})

    async def login(self):
        return Login(self.user, self.password, self.oauth)


class Server:
    """A server's process in a scratch folder. Use it in a `with`, or call `start` and `stop`."""

    security = "none"
    ca_file = None

    def __init__(self, variant):
        self.variant = variant
        self._numbers = itertools.count(1)
        self._process = None

    def prepare(self):
        """Write the config into `self.root`; return the command and further Popen arguments."""
        raise NotImplementedError

    def account(self):
        """A new account with an empty INBOX."""
        user = f"user{next(self._numbers)}"
        return Account(self, self.port, user, security=self.security, ca_file=self.ca_file)

    def start(self):
        # Not pytest's tmp_path: a socket's path must be short, and `nobody` must reach it.
        self.root = Path(tempfile.mkdtemp(prefix="envoy-imap-"))
        self.root.chmod(0o755)
        try:
            for _ in range(3):  # another process may take the port first
                self.port, self.plain_port = free_port(), free_port()
                if self._launch():
                    return self
            logs = "".join(path.read_text() for path in self.root.glob("*.log"))
            raise RuntimeError(f"{self.variant} did not start:\n{logs}")
        except BaseException:
            self.stop()
            raise

    def stop(self):
        self._kill()
        shutil.rmtree(self.root, ignore_errors=True)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def _launch(self):
        command, options = self.prepare()
        with (self.root / "output.log").open("a") as output:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                preexec_fn=_die_with_parent if sys.platform == "linux" else None,
                **options,
            )
        deadline = time.monotonic() + 30
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                with socket.create_connection((HOST, self.plain_port), timeout=10) as probe:
                    if probe.recv(100).startswith(b"* OK"):
                        return True
            except OSError:
                pass
            time.sleep(0.02)
        self._kill()
        return False

    def _kill(self):
        if self._process and self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()


def _die_with_parent():
    """A test run that is killed must leave no server behind."""
    _LIBC.prctl(_PR_SET_PDEATHSIG, int(signal.SIGTERM))


def free_port():
    with socket.socket() as listener:
        listener.bind((HOST, 0))
        return listener.getsockname()[1]


def unprivileged():
    """The user whom servers run as: they refuse to handle mail as root."""
    return pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())


def server_for(variant):
    """A server, not yet started: one that is named below, or one of `dovecot.VARIANTS`."""
    from tests.support import courier, cyrus, dovecot, pymap

    kinds = {"courier": courier.Courier, "cyrus": cyrus.Cyrus}
    kinds |= dict.fromkeys(("pymap", "gmail", "proton"), pymap.Pymap)
    return kinds.get(variant, dovecot.Dovecot)(variant)
