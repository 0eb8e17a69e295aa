"""Envoy as a test runs it: in this process, in a thread as the daemon, or as the real program."""

import asyncio
import io
import json
import os
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest import mock

import pytest
import structlog
from structlog.testing import capture_logs

import envoy_daemon
from envoy_daemon import cli
from envoy_daemon.core import logs
from envoy_daemon.runtime.reload import Reload
from envoy_daemon.store import Store
from tests.support import parsers
from tests.support.consistency import check_store
from tests.support.user import User

DAY = 86400


class Clock:
    """The real time plus what a test has skipped. Back-offs pass twenty times as fast."""

    def __init__(self):
        self.skipped = 0.0

    def now(self):
        return time.time() + self.skipped

    async def sleep(self, seconds):
        await asyncio.sleep(seconds / 20)

    def skip(self, seconds):
        self.skipped += seconds


class FastClock:
    """Time itself passes `speed` times as fast, so every wait is as long as it was meant to be."""

    def __init__(self, speed):
        self._speed, self._began = speed, time.time()

    def now(self):
        return self._began + (time.time() - self._began) * self._speed

    async def sleep(self, seconds):
        await asyncio.sleep(seconds / self._speed)


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while True:
        before = time.thread_time()
        if found := condition():
            return found
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(
            min(0.02 + 10 * (time.thread_time() - before), 0.2)
        )  # a dear look is made seldom


def server_has_shown(envoy, moment):
    """As if mail had come at that time. Dovecot gives no mail a date in the future."""
    with envoy.store() as store:
        store.scan.newest = (moment, [])


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(it)}" for key, it in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)


class Envoy:
    """Its config is in `top`, in `accounts`, and in an attribute for each other section."""

    def __init__(self, home, account, model_url):
        self.home = home
        self.state_dir = home / "state"
        self.clock = Clock()
        self.top = {"state_dir": "state"}
        self.llm = {"base_url": model_url}
        self.filing, self.privacy, self.requests = {}, {}, {}
        self.follow_up, self.digest = {}, {}
        self.snooze, self.mute, self.block = {}, {}, {}
        self.ageing = []
        self.accounts = []
        self.add_account("main", account)

    def add_account(self, name, account):
        (self.home / f"{name}.password").write_text(account.password)
        (self.home / f"{name}.password").chmod(0o600)
        self.accounts.append({"name": name, "password_file": f"{name}.password"})
        self.accounts[-1] |= account.settings()

    def through(self, relay):
        self.accounts[0]["port"] = relay.port

    def does_without_the_sdk(self):
        """For the real program, where the API is beside the point. The SDK loads for seconds."""
        self.llm |= {"api": "openai", "base_url": f"{self.llm['base_url']}/v1"}
        self.llm |= {"model": "gpt-5.6-luna", "input_usd_per_mtok": 1, "output_usd_per_mtok": 5}

    def records_trouble(self):
        """Returns a function that gives what `on_trouble` has been told."""
        told = self.home / "told"
        told.touch()
        self.top["on_trouble"] = ["sh", "-c", f'echo "$ENVOYD_TROUBLE" >> {told}']
        return lambda: told.read_text().splitlines()

    def note(self, name, words):
        path = self.home / "notes" / f"{name}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(words)

    @property
    def config_file(self):
        tables = [("", self.top)]
        tables += [
            (f"[{it}]", getattr(self, it)) for it in ("llm", "filing", "privacy", "requests")
        ]
        tables += [(f"[{it}]", getattr(self, it)) for it in ("follow_up", "digest", "snooze")]
        tables += [("[mute]", self.mute), ("[block]", self.block)]
        tables += [("[[ageing]]", it) for it in self.ageing]
        tables += [("[[accounts]]", it) for it in self.accounts]
        lines = []
        for heading, keys in tables:
            lines += [
                heading,
                *(f"{k} = {_toml(v)}" for k, v in keys.items()),
            ]
        draft = self.home / "config.draft"
        draft.write_text("\n".join(lines), encoding="utf-8")
        return draft.replace(self.home / "config.toml")

    @property
    def config(self):
        return envoy_daemon.load_config(self.config_file)

    def store(self, name="main"):
        return Store.open(self.state_dir, name)

    def try_once(self):
        """One pass. Returns the trouble by account."""
        return asyncio.run(envoy_daemon.run_once(self.config, clock=self.clock))

    def run_once(self):
        assert self.try_once() == {}

    @contextmanager
    def daemon(self):
        """Gives a function that has it reload its config."""
        config, started, control = self.config, threading.Event(), {}
        reload = Reload()

        async def serve():
            control.update(loop=asyncio.get_running_loop(), stop=asyncio.Event())
            started.set()
            await envoy_daemon.serve(config, stop=control["stop"], clock=self.clock, reload=reload)

        def reloaded():
            """Returns the line that the daemon logs."""
            with capture_logs() as logged:
                assert self.config_file  # which writes it
                control["loop"].call_soon_threadsafe(reload.ask)
                return eventually(lambda: [it for it in logged if "eloaded" in it["event"]])[0]

        thread = threading.Thread(target=asyncio.run, args=(serve(),))
        thread.start()
        started.wait()
        try:
            yield reloaded
        finally:
            assert thread.is_alive(), "the daemon ended by itself"
            control["loop"].call_soon_threadsafe(control["stop"].set)
            thread.join()

    def command(self, *arguments, typed=""):
        """Run a command in this process."""
        out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
        argv = ["envoyd", "--config", str(self.config_file), *map(str, arguments)]
        with (
            mock.patch.multiple(sys, argv=argv, stdin=io.StringIO(typed)),
            parsers.built_once(),
            redirect_stdout(out),
            redirect_stderr(err),
            pytest.raises(SystemExit) as end,
        ):
            cli.main()
        logs.configure()
        return Result(end.value.code, out.buffer.getvalue().decode(), err.getvalue())

    def spawn(self, *arguments, env=None, **options):
        """Start the real program."""
        kept = {key: it for key, it in os.environ.items() if not key.startswith("ANTHROPIC_")}
        return subprocess.Popen(
            [sys.executable, "-m", "envoy_daemon", "--config", self.config_file, *arguments],
            env=kept | {"HOME": str(self.home)} | (env or {}),
            **{"stdin": subprocess.DEVNULL, "text": True} | options,
        )

    def journal(self):
        result = self.command("log", "--json")
        assert result.code == 0, result.err
        return result.lines

    def entry(self, letter):
        """The latest decision on a mail."""
        return [it for it in self.journal() if it["message_id"] == letter.message_id][-1]

    def status(self):
        return self.command("status", "--json").lines[0]["accounts"][0]

    def examples(self):
        """What the learner is taught: (subject, folder, corrected from)."""
        with self.store() as store:
            now = self.clock.now()
            ids = store.examples.ids(now, 10**6)
            captions = store.sightings.captions(ids)
            examples = store.examples.whole(ids, now)
        return {(captions[it.id].subject, it.folder, it.corrected_from) for it in examples}


@pytest.fixture
def kid(envoy, account_on):
    """The user of a second account, "kid", whose keys are in `envoy.accounts[1]`."""
    account = account_on()
    envoy.add_account("kid", account)
    with closing(User(account)) as user:
        yield user


@pytest.fixture
def envoy(tmp_path, server, model, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    logs.configure()
    envoy = Envoy(tmp_path, server, model.url)
    yield envoy
    structlog.reset_defaults()
    with closing(User(server)) as onlooker:
        check_store(envoy.state_dir, onlooker)
