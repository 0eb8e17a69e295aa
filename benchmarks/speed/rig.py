"""What the measurements share: a server, a model, real mail, and the real program."""

import itertools
import os
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
from contextlib import closing, contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import corpus
from envoy_daemon.backtest import maildir
from envoy_daemon.core.clock import SystemClock
from envoy_daemon.core.values import Role
from envoy_daemon.outbox.compose import compose
from envoy_daemon.runtime.health import Health
from envoy_daemon.store.outbox import WELCOME
from tests.support.dovecot import Dovecot
from tests.support.envoy import DAY, Envoy, eventually
from tests.support.model import ModelServer
from tests.support.servers import HOST, free_port
from tests.support.user import User

OWNER = "owner@bench.example"


class Row(NamedTuple):
    work: str
    measured: str
    beside: str = ""
    ratio: str = ""

    def __str__(self):
        return f"| {' | '.join(self)} |"


class Usage(NamedTuple):
    seconds: float
    processor_seconds: float
    peak_mb: float


class Rig:
    def __init__(self, scratch, server, model):
        self.server, self.model = server, model
        self.scratch = scratch
        self._numbers = itertools.count()

    @cached_property
    def history(self):
        """One owner's filed mail, oldest first, as (folder, bytes)."""
        with tarfile.open(corpus.archive("kaminski-v")) as tar:
            tar.extractall(self.scratch, filter="data")
        filed = [
            it for it in maildir.read(self.scratch / "kaminski-v") if it[0].role is Role.ORDINARY
        ]
        return [(it.name, raw.data) for it, raw in sorted(filed, key=lambda it: it[1].stub.arrived)]

    def mails(self, count, start=0):
        """That mail, over and over, with no two alike."""
        for _, data in itertools.islice(itertools.cycle(self.history), start, start + count):
            yield b"Message-ID: <%d@bench.example>\n" % next(self._numbers) + data

    def envoy(self, server=None, **filing):
        """A new account, and an Envoy for it."""
        account = (server or self.server).account()
        home = self.scratch / f"home{next(self._numbers)}"
        home.mkdir()
        envoy = Envoy(home, account, self.model.url)
        envoy.filing |= filing
        envoy.llm["daily_budget_usd"] = 1000
        return account, envoy

    def deliver(self, account, mails, folder="INBOX", *, old=False):
        arrived = time.time() - 30 * DAY if old else None
        account.process.deliver(account.user, mails, folder=folder, seen=old, arrived=arrived)

    def learn(self, account, count):
        """Put the first of the history into its folders."""
        for age, (folder, data) in enumerate(reversed(self.history[:count])):
            arrived = time.time() - DAY - age * 3600
            self.server.deliver(account.user, [data], folder=folder, seen=True, arrived=arrived)

    def index(self, account):
        """Have the server take in what was delivered, so that no contender pays for that."""
        with closing(User(account)) as user:
            for folder in user.folders():
                user.count(folder)
        os.sync()  # or the disk's catching up would be measured too

    def count(self, account, folder):
        path = account.process.folder_path(account.user, folder)
        return sum(len(os.listdir(path / it)) for it in ("cur", "new") if (path / it).exists())


def turn_features_on(envoy):
    """Turn on all that a config leaves off by default. Set `filing.mode` first."""
    envoy.top |= {"on_filed": ["true"], "on_needs_you": ["true"], "on_trouble": ["true"]}
    envoy.top["metrics"] = {"listen": f"{HOST}:{free_port()}"}
    envoy.filing |= {"stages": ["Active", "Done"]}
    envoy.snooze = {"folder": "Later"}
    envoy.mute, envoy.block = {"folder": "Muted"}, {"folder": "Blocked"}
    envoy.ageing = [{"folder": "Folder0", "after": "90d", "to": "Archive"}]
    envoy.digest = {"at": "08:00"}
    if envoy.filing.get("mode") != "local":  # which never asks the model, as these must
        envoy.follow_up = {"after": "3d"}
        envoy.requests = {"owners": [OWNER], "subject_prefix": "Envoy:", "send_command": ["true"]}
    for account in envoy.accounts:
        account["addresses"] = [OWNER]
        with envoy.store(account["name"]) as store:  # Sent is then polled for a reply to it
            store.outbox.add(compose(WELCOME, "Welcome to Envoy", "Reply to this.", time.time()))


def print_table(measurements, names, head):
    """Take the named measurements, or else all."""
    known = {it.__name__: it for it in measurements}
    if not set(names) <= set(known):
        raise SystemExit(f"Choose among: {', '.join(known)}")
    print(head, flush=True)
    print_rows([known[name] for name in names or known])


def print_rows(measurements):
    """Take them in turn, on one rig."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        # Or Dovecot reads a whole Maildir again after each change, for any client.
        Dovecot(more="maildir_very_dirty_syncs = yes") as server,
        ModelServer() as model,
    ):
        rig = Rig(Path(scratch), server, model)
        for measurement in measurements:
            print("\n".join(map(str, measurement(rig))), flush=True)


def timed(argv):
    # Through a small process, since a child's peak starts at its parent's size.
    script = (
        "import resource, subprocess, sys, time; began = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=-3, stderr=-3);"
        "used = resource.getrusage(-1);"
        "print(time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, *argv])
    return Usage(*map(float, printed.split()))


def command(envoy, *arguments):
    return timed([sys.executable, "-m", "envoy_daemon", "--config", envoy.config_file, *arguments])


def once(envoy):
    return command(envoy, "--once")


@contextmanager
def daemon(envoy, env=None):
    """The real daemon, once every account is surveyed."""
    process = envoy.spawn(env=env, stderr=subprocess.DEVNULL)
    try:
        for account in envoy.accounts:
            with envoy.store(account["name"]) as store:
                eventually(
                    lambda: store.survey.surveyed and Health(store, SystemClock()).holder_is_daemon,
                    600,
                )
        settle(process)
        yield process
    finally:
        process.terminate()
        process.wait()


@contextmanager
def bare_client(account, target, port=None):
    """The least that any sorter does: IDLE, SEARCH and MOVE."""
    stop, user = threading.Event(), User(account, port)
    client = user.client
    client.select_folder("INBOX")

    def watch():
        while not stop.is_set():
            client.idle()
            for _ in range(50):  # ten seconds, since a mail may have come just before the IDLE
                if stop.is_set() or client.idle_check(0.2):
                    break
            client.idle_done()
            if unread := client.search("UNSEEN"):
                client.move(unread, target)

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
        user.close()


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def resident_mb(process):
    pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def settle(process):
    """Wait until it has nothing left to do."""
    before = -1.0
    while (used := cpu_seconds(process)) - before > 0.03:
        before = used
        time.sleep(1)


def delay_until_filed(rig, account, folder, mails=9):
    """The median seconds from a delivery until the mail lies in `folder`."""
    deliveries = (partial(rig.deliver, account, [it]) for it in rig.mails(mails, start=1600))
    return sorted(seconds_to_file(rig, account, folder, it) for it in deliveries)[mails // 2]


def seconds_to_file(rig, account, folder, act):
    """From `act` until one more mail lies in `folder`."""
    time.sleep(3)  # until all that the last one set off has died down
    before, began = rig.count(account, folder), time.perf_counter()
    act()
    while rig.count(account, folder) == before:
        assert time.perf_counter() - began < 60, "the mail was not filed"
        time.sleep(0.002)
    return time.perf_counter() - began
