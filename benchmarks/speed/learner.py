"""What a learner of 30,000 examples costs in memory, and in time to load."""

import os
import shutil
import statistics
import time
from functools import cache

from benchmarks.speed.rig import Row, daemon, once, resident_mb, settle
from envoy_daemon.precedent.consult import MAX_EXAMPLES
from envoy_daemon.store.lock import account_file
from tests.support.envoy import DAY, eventually

FOLDERS = 20
ACCOUNTS = 8

# Python runs this at its start. The daemon's clock is 11 minutes ahead once the file exists.
SKIPPING_CLOCK = """
import os, time
from envoy_daemon.core.clock import SystemClock
SystemClock.now = lambda _: time.time() + 660 * os.path.exists({!r})
"""


@cache
def _surveyed(rig, examples):
    """An account with so many filed mails, and an Envoy that has surveyed it."""
    account, envoy = rig.envoy(mode="local")
    by_topic = [data for _, data in sorted(rig.history, key=lambda it: it[0])]
    share, each = len(by_topic) // FOLDERS, examples // FOLDERS
    for number in range(FOLDERS):
        for start in range(0, each, 10):
            mails = [
                b"Message-ID: <%d.%d@bench.example>\n" % (number, it)
                + by_topic[number * share + it % share]
                for it in range(start, start + 10)
            ]
            arrived = time.time() - DAY - (each - start) * DAY / 2 - number * 3600
            folder = f"Folder{number}"
            rig.server.deliver(account.user, mails, folder=folder, seen=True, arrived=arrived)
    once(envoy)
    with envoy.store() as store:
        assert len(store.examples.ids(time.time(), examples + 1)) == examples
    return account, envoy


def _add_copy(rig, account, envoy, name):
    """Add an account with the same mail and state, which saves surveying it."""
    copy = rig.server.account()
    source, target = (rig.server.maildir(it.user).parent for it in (account, copy))

    def link_mail(old, new):
        return (os.link if os.path.dirname(old).endswith("cur") else shutil.copy2)(old, new)

    shutil.copytree(source, target, copy_function=link_mail)
    owner = source.stat()
    for path in (target, *target.rglob("*")):
        os.chown(path, owner.st_uid, owner.st_gid)
    rig.index(copy)
    envoy.add_account(name, copy)
    shutil.copy(*(account_file(envoy.state_dir, it, ".db") for it in ("main", name)))
    with envoy.store(name) as store:
        store.scan.login = [*store.scan.login[:2], copy.user]
    return copy


def _load_learners(rig, envoy, accounts, process):
    """Have each account decide 20 new mails."""
    for settings, account in zip(envoy.accounts, accounts, strict=True):
        with envoy.store(settings["name"]) as store:
            wanted = len(store.journal.latest(1000)) + 20
            rig.deliver(account, rig.mails(20, start=1600))
            eventually(lambda: len(store.journal.latest(1000)) == wanted, 120)  # noqa: B023
    settle(process)


def large_learner_once(rig):
    both = [_surveyed(rig, it) for it in (MAX_EXAMPLES, 1000)]
    pairs = []
    for filed, new in zip(rig.mails(9), rig.mails(9, start=1600), strict=True):
        for account, _ in both:
            rig.deliver(account, [filed], "Folder0", old=True)  # so that each run has a new lesson
            rig.deliver(account, [new])
            rig.index(account)
        pairs.append([once(envoy)[0] for _, envoy in both])
    assert all(len(envoy.journal()) >= 9 for _, envoy in both)
    large, small = map(statistics.median, zip(*pairs, strict=True))
    yield Row(
        "--once, one mail, no model, 30,000 examples",
        f"{large:.2f} s",
        f"1,000 examples: {small:.2f} s",
        f"{large / small:.2f}×",
    )


def large_learners(rig):
    account, envoy = _surveyed(rig, MAX_EXAMPLES)
    with daemon(envoy) as process:
        _load_learners(rig, envoy, [account], process)
        alone = resident_mb(process)

    copies = [_add_copy(rig, account, envoy, f"copy{it}") for it in range(1, ACCOUNTS)]
    later = envoy.home / "later"
    (envoy.home / "sitecustomize.py").write_text(SKIPPING_CLOCK.format(str(later)))
    path = os.pathsep.join(filter(None, [str(envoy.home), os.environ.get("PYTHONPATH")]))
    with daemon(envoy, env={"PYTHONPATH": path}) as process:
        idle = resident_mb(process)
        _load_learners(rig, envoy, [account, *copies], process)
        loaded = resident_mb(process)
        later.touch()
        (envoy.state_dir / "bell").touch()
        time.sleep(3)
        settle(process)
        unloaded = resident_mb(process)
    del envoy.accounts[1:]
    later.unlink()

    each = (loaded - alone) / len(copies)
    yield Row(
        "8 accounts with 30,000 examples loaded",
        f"{loaded:.0f} MB",
        f"1 account: {alone:.0f} MB",
        f"{each:.0f} MB each",
    )
    yield Row(
        "  after their learners unload",
        f"{unloaded:.0f} MB",
        f"before any mail: {idle:.0f} MB",
        f"{unloaded - idle:.0f} MB more",
    )
