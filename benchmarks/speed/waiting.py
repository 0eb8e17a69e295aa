"""What mail that waits, in INBOX or snoozed, costs the other work."""

import statistics
import time
from contextlib import closing
from datetime import timedelta
from functools import partial

from benchmarks.speed.rig import Row, cpu_seconds, daemon, delay_until_filed, once, seconds_to_file
from envoy_daemon.core.clock import local_day
from envoy_daemon.store.job import State
from tests.support.envoy import eventually
from tests.support.model_replies import move
from tests.support.user import User

MANY = 5000
SAMPLES = 9


def many_waiting(rig):
    many, few = _with_waiting(rig, MANY), _with_waiting(rig, 0)
    kinds = ("delivery", "none"), ("read", f"up to {SAMPLES}")
    for (work, others), ours, beside in zip(kinds, many, few, strict=True):
        yield Row(
            f"{MANY:,} mails waiting: {work} to filed",
            f"{ours[0]:.3f} s",
            f"{others} waiting {beside[0]:.3f} s",
            f"{ours[0] / beside[0]:.2f}×",
            "1.1×",
            ours[0] / beside[0] <= 1.1,
        )
        yield Row(
            "  the daemon's processor time for that mail",
            f"{1000 * ours[1]:.0f} ms",
            f"{1000 * beside[1]:.0f} ms",
            f"{ours[1] / beside[1]:.1f}×",
        )


def _with_waiting(rig, count):
    """For a new mail and for one that is read: the delay, and the processor's seconds."""
    account, envoy = rig.envoy(when="judged", grace="0s")
    rig.deliver(account, [], "Filed")
    rig.model.says(move("Filed", when="read"))
    rig.deliver(account, rig.mails(count))
    rig.index(account)
    once(envoy)
    with envoy.store() as store:
        assert store.jobs.count(State.WAITING) == count

    with daemon(envoy) as process, closing(User(account)) as user:

        def measured(delay):
            before = cpu_seconds(process)
            return delay(), (cpu_seconds(process) - before) / SAMPLES

        def read_one():
            uid = min(user.client.search("UNSEEN"))
            return seconds_to_file(
                rig, account, "Filed", partial(user.client.add_flags, [uid], ["\\Seen"])
            )

        rig.model.says("Filed")
        delay_until_filed(rig, account, "Filed", mails=1)  # which loads the SDK and the learner
        new = measured(lambda: delay_until_filed(rig, account, "Filed", SAMPLES))

        rig.model.says(move("Filed", when="read"))
        rig.deliver(account, rig.mails(SAMPLES))
        with envoy.store() as store:
            eventually(lambda: store.jobs.count(State.WAITING) == count + SAMPLES)
        user.client.select_folder("INBOX")
        return new, measured(lambda: statistics.median(read_one() for _ in range(SAMPLES)))


def many_snoozed(rig):
    envoys = []
    for mails, folders in ((2000, 50), (0, 0)):
        account, envoy = rig.envoy()
        envoy.snooze["folder"] = "Later"
        with closing(User(account)) as user:
            days = (local_day(time.time()) + timedelta(days) for days in range(2, 2 + folders))
            user.creates("Later/Next week", *(f"Later/{day}" for day in days))
        rig.deliver(account, rig.mails(mails), "Later/Next week", old=True)
        rig.index(account)
        once(envoy), once(envoy)
        with envoy.store() as store:
            assert store.jobs.count(State.WAITING) == mails
        envoys.append(envoy)
    turns = [[once(envoy)[0] for envoy in envoys] for _ in range(SAMPLES)]
    ours, beside = map(statistics.median, zip(*turns, strict=True))
    yield Row(
        "--once, nothing new, 2,000 snoozed mails and 50 empty date folders",
        f"{ours:.2f} s",
        f"none {beside:.2f} s",
        f"{ours / beside:.2f}×",
        "1.5×",
        ours / beside <= 1.5,
    )
