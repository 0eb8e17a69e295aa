"""A fresh account with Envoy behind a relay, and the promise as a check."""

import shutil
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from hypothesis import HealthCheck, Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from envoy_daemon.core.errors import StateError
from envoy_daemon.store import Store
from envoy_daemon.store.job import OPEN, State
from envoy_daemon.store.kinds import IN_SENT
from tests.support.consistency import check_store, mailbox_of
from tests.support.envoy import Envoy, eventually
from tests.support.model import ModelServer
from tests.support.relay import Relay
from tests.support.sweeps import SOAK, swept
from tests.support.user import User

# The server's variant, and whether it has UIDPLUS.
SERVERS = {
    "move+uidplus": ("dovecot", True),
    "uidplus": ("no-move", True),
    "move": ("dovecot", False),
    "neither": ("no-uidplus", False),
    "cyrus": ("cyrus", True),
}
DOVECOTS = [it for it in SERVERS if it != "cyrus"]
# How many lives a state machine plays, and on which server. The first life is the simplest.
LIVES = (
    [(server, 25) for server in DOVECOTS]
    if SOAK
    else swept([("uidplus", 2), ("move+uidplus", 3), ("neither", 3)], but=[("uidplus", 2)])
)


def play_lives(life, *, lives, steps):
    """Seeded runs of a state machine; returns how many. A soak has longer ones."""
    played = []

    def begin():
        played.append(life())
        return played[-1]

    run_state_machine_as_test(
        begin,
        settings=settings(
            max_examples=lives,
            stateful_step_count=40 if SOAK else steps,
            derandomize=True,
            database=None,
            deadline=None,
            phases=[Phase.generate],  # shrinking takes minutes, and the steps are printed anyway
            suppress_health_check=list(HealthCheck),
        ),
    )
    return sum(hasattr(life, "stage") for life in played)


@dataclass
class Stage:
    server: object
    user: User
    relay: Relay
    envoy: Envoy
    model: ModelServer
    uidplus: bool

    def heal(self):
        self.relay.heal()
        if not self.uidplus:  # Dovecot names the copies whatever it has announced
            self.relay.replace(rb" UIDPLUS\b|\[COPYUID [^]]*\] ", b"")

    def census(self, *, deleted=False):
        """How often each (subject, folder, *flags) occurs."""
        return Counter(
            (mail.subject, place[0], *sorted(mail.flags))
            for place, mail in mailbox_of(self.user)[0].items()
            if deleted or "\\Deleted" not in mail.flags
        )

    def holds(self, *expected):
        """The mailbox holds exactly these, and Envoy has nothing left to do."""
        expected, found = Counter(expected), self.census(deleted=True)
        if not self.uidplus:  # the sources stay, flagged
            found = Counter({k: n for k, n in found.items() if "\\Deleted" not in k or expected[k]})
        assert found == expected, f"missing {expected - found}, spare {found - expected}"
        assert not (left := self.jobs()), left

    def comes_to(self, *expected, seconds=60):
        deadline = time.monotonic() + seconds
        while True:
            try:
                return self.holds(*expected)
            except (AssertionError, StateError):
                if time.monotonic() > deadline:
                    raise
            time.sleep(0.1)

    def jobs(self, states=OPEN):
        """Those that have not come to a good end."""
        with self.envoy.store() as store:
            return store.jobs.in_state(*states, State.PARKED)

    def restore(self, *folders):
        """New UIDs and a new UIDVALIDITY. As in a real restore, the sessions end."""
        self.user.close()
        self.relay.down = True
        self.relay.cut()
        eventually(lambda: not _is_logged_in(self.server))
        for folder in folders:
            self.server.process.renumber(self.server.user, folder)
        self.relay.down = False
        self.user = User(self.server)

    def stored_decisions(self):
        """Read from a copy, so that recovering the file is left to the product."""
        copy = self.envoy.home / "copy"
        if self.envoy.state_dir.exists():
            shutil.copytree(self.envoy.state_dir, copy)
        with Store.open(copy, "main") as store:
            sent = store.jobs.in_state(State.KEPT, kinds=IN_SENT)
            listed = (
                job for job in store.journal.latest(1000) if not job.reason.startswith("A reply to")
            )
            return Counter(job.subject for job in (*listed, *sent))

    def asked(self, model=None):
        """The conversations."""
        requests = (request for request in self.model.requests if request.turn == 1)
        return Counter(it.subject for it in requests if model in (None, it.body["model"]))


def _is_logged_in(server):
    config = server.process.root / "dovecot.conf"
    who = ["doveadm", "-c", config, "who", "-1", server.user]
    return (
        f"{server.user} " in subprocess.run(who, capture_output=True, check=True, text=True).stdout
    )


@contextmanager
def staged(server, model, uidplus=True):
    with (
        tempfile.TemporaryDirectory() as home,
        closing(User(server)) as user,
        Relay(server) as relay,
    ):
        model.requests.clear()
        model.says(lambda request: request.subject.partition(" ")[0] or "Nothing.")
        stage = Stage(server, user, relay, Envoy(Path(home), server, model.url), model, uidplus)
        stage.envoy.through(relay)
        stage.heal()
        yield stage
        with closing(stage.user):
            check_store(stage.envoy.state_dir, stage.user)
