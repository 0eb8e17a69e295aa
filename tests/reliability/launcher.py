"""Run the real program in processes that are made to die, with no hook in the product.

Each is forked from one launcher that has done the slow imports. Run as a module, this is that
launcher: it reads an order a line, and answers with the victim's pid and then with how it ended.
"""

import gc
import io
import json
import os
import pkgutil
import resource
import signal
import sqlite3
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path

import envoy_daemon
from envoy_daemon.store.database import Database
from tests.support import parsers, quick_schema

KILLED = -signal.SIGKILL
_FILE_SIZES = resource.getrlimit(resource.RLIMIT_FSIZE)  # a full disk is played as a limit of 0
# What the libraries import only once they are used.
_LATE_IMPORTS = ("httpcore2", "anyio._backends._asyncio", "anthropic.resources")
_NOT_IMPORTED = ("envoy_daemon.__main__", "envoy_daemon.mcp", "envoy_daemon.cli.demo")


@dataclass
class Ending:
    code: int
    commits: int
    output: str


class Launcher:
    def __init__(self):
        kept = {key: it for key, it in os.environ.items() if not key.startswith("ANTHROPIC_")}
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__],
            cwd=Path(__file__).parents[2],
            env=kept | {"OPENBLAS_NUM_THREADS": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.pid = None
        self.is_warm = False

    def start(self, envoy, *arguments, kill_at=None, fill_disk_at=None, poison=None):
        """`kill_at` is ("before" or "after", n), and like `fill_disk_at` counts commits from 1.

        A mail that holds the text `poison` kills the process when it is parsed.
        """
        self.pid = int(self._order(envoy, arguments, [kill_at, fill_disk_at, poison]))
        os.kill(self.pid, signal.SIGUSR1)  # only now may it do what a hook would kill it for

    def warm_up(self, envoy, *arguments):
        """Run it in the launcher itself, so that later victims find all that is loaded lazily."""
        self._order(envoy, arguments, None)
        self.is_warm = True

    def _order(self, envoy, arguments, faults):
        argv = ["envoyd", "--config", str(envoy.config_file), *map(str, arguments)]
        print(json.dumps([argv, faults]), file=self._process.stdin, flush=True)
        return self._process.stdout.readline()

    def wait(self):
        ending = Ending(*json.loads(self._process.stdout.readline()))
        self.pid = None
        return ending

    def run(self, envoy, *arguments, **faults):
        self.start(envoy, *arguments, **faults)
        return self.wait()

    def kill(self, command=None):
        """As a relay's hook, it also keeps the command, or its reply, from going any further."""
        os.kill(self.pid, signal.SIGKILL)
        if command:
            command.link.cut()

    def fill_disk(self):
        resource.prlimit(self.pid, resource.RLIMIT_FSIZE, (0, _FILE_SIZES[1]))

    def free_disk(self):
        resource.prlimit(self.pid, resource.RLIMIT_FSIZE, _FILE_SIZES)

    def clear(self):
        if self.pid:
            with suppress(ProcessLookupError):
                self.kill()
            self.wait()

    def close(self):
        self._process.communicate()


def _serve():
    own = [it.name for it in pkgutil.walk_packages(envoy_daemon.__path__, "envoy_daemon.")]
    for name in (*(it for it in own if not it.startswith(_NOT_IMPORTED)), *_LATE_IMPORTS):
        with suppress(ImportError):  # it only saves time
            import_module(name)
    gc.freeze()
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    Database._convert = quick_schema.convert
    parsers.built_once().start()
    for order in sys.stdin:
        sys.argv, faults = json.loads(order)
        if not faults:
            _warm_up()
            print(flush=True)
            continue
        reading, writing = os.pipe()
        if not (pid := os.fork()):
            os.dup2(writing, 1)
            os.dup2(writing, 2)
            os._exit(_be_victim(*faults))
        print(pid, flush=True)
        os.close(writing)
        with open(reading, encoding="utf-8") as pipe:
            output = pipe.read()
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        print(json.dumps([code, output.count("\0"), output.replace("\0", "")]), flush=True)


def _warm_up():
    from envoy_daemon import cli

    unheard = io.TextIOWrapper(io.BytesIO())
    with redirect_stdout(unheard), redirect_stderr(unheard), suppress(SystemExit):
        cli.main()
    gc.collect()
    gc.freeze()


def _be_victim(kill_at, fill_disk_at, poison):
    from envoy_daemon import cli, message

    commits, parse = 0, message.parse

    def die_if(condition):
        if condition:
            os.kill(os.getpid(), signal.SIGKILL)

    class Watched(sqlite3.Connection):
        def execute(self, sql, *parameters):
            nonlocal commits
            writes = sql.startswith(("INSERT", "UPDATE", "DELETE"))
            if not (sql == "COMMIT" or (writes and not self.in_transaction)):
                return super().execute(sql, *parameters)
            commits += 1
            os.write(1, b"\0")
            if commits == fill_disk_at:
                resource.setrlimit(resource.RLIMIT_FSIZE, (0, _FILE_SIZES[1]))
            die_if(kill_at == ["before", commits])
            cursor = super().execute(sql, *parameters)
            die_if(kill_at == ["after", commits])
            return cursor

    sqlite3.connect = partial(sqlite3.connect, factory=Watched)
    if poison:
        message.parse = lambda raw: die_if(poison.encode() in raw.data) or parse(raw)
    signal.alarm(300)  # so that a victim which hangs fails its test
    signal.sigwait([signal.SIGUSR1])
    try:
        cli.main()
    except SystemExit as end:
        sys.stdout.flush()
        return end.code


if __name__ == "__main__":
    _serve()
