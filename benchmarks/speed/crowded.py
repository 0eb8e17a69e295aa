"""What waiting and snoozed mail, a long journal and many folders cost the other work."""

import sqlite3
import statistics
import time
from contextlib import closing
from functools import partial

from benchmarks.speed.rig import (
    Row,
    command,
    cpu_seconds,
    daemon,
    delay_until_filed,
    once,
    seconds_to_file,
)
from envoy_daemon.core.condition import ONCE_READ, Condition, Event
from envoy_daemon.store.job import State
from envoy_daemon.store.lock import account_file
from tests.support.user import User

MANY = 20_000
SAMPLES = 5


def crowded(rig):
    many, few = (_measure(rig, *crowded_account(rig, count)) for count in (MANY, MANY // 10))
    yield Row("20,000 waiting, 20,000 snoozed, 200,000 in the journal, 2,000 folders", "")
    for work, ours in many.items():
        beside = f"a tenth of each: {few[work]:.3f} s"
        yield Row(f"  {work}", f"{ours:.3f} s", beside, f"{ours / few[work]:.2f}×")


def crowded_account(rig, count):
    """Envoy takes in the mail without a model, and the rest is written into its state."""
    account, envoy = rig.envoy(mode="local", grace="0s")
    envoy.snooze["folder"] = "Later"
    for number in range(count // 10):
        rig.deliver(account, [], f"Folder{number}")
    rig.deliver(account, [], "Sent")
    rig.deliver(account, rig.mails(count))
    rig.deliver(account, rig.mails(count), "Later/Next week", old=True)
    rig.index(account)
    once(envoy)
    with closing(sqlite3.connect(account_file(envoy.state_dir, "main", ".db"))) as db, db:
        db.execute(
            """UPDATE jobs SET state = 'waiting', folder = 'Folder0', decided_by = 'llm',
               due = NULL, condition = iif(id % 10, ?, ?) WHERE kind = 'new'""",
            (ONCE_READ.as_text(), Condition.once(Event.ANSWERED).as_text()),
        )
        filed = {
            "id": "NULL",
            "state": "'filed'",
            "fingerprint": "hex(randomblob(16))",
            "decided": "decided - value * 86400",
            "updated": "updated - value * 86400",
        }
        columns = [name for _, name, *_ in db.execute("PRAGMA table_info(jobs)")]
        values = ", ".join(filed.get(name, f"jobs.{name}") for name in columns)
        db.execute(
            f"""INSERT INTO jobs SELECT {values}
                FROM json_each('[2, 3, 4, 5, 6, 7, 8, 9, 10, 11]'), jobs WHERE kind = 'new'"""
        )
    envoy.filing["mode"] = "hybrid"
    once(envoy)
    with envoy.store() as store:
        assert (store.jobs.count(State.WAITING), store.journal.filed()) == (2 * count, 10 * count)
    return account, envoy


def _measure(rig, account, envoy):
    seconds = {
        f"{work}: processor time": statistics.median(
            command(envoy, argument).processor_seconds for _ in range(SAMPLES)
        )
        for work, argument in (("--once, nothing new", "--once"), ("status", "status"))
    }
    rig.model.says("Folder0")
    with daemon(envoy) as process, closing(User(account)) as user, envoy.store() as store:
        delay_until_filed(rig, account, "Folder0", mails=1)  # which loads the SDK and the learner
        waiting = (job for job in store.jobs.in_state(State.WAITING) if job.condition == ONCE_READ)
        user.client.select_folder("INBOX")

        def deliver_one():
            return delay_until_filed(rig, account, "Folder0", mails=1)

        def read_one():
            read = partial(user.client.add_flags, [next(waiting).uid], ["\\Seen"])
            return seconds_to_file(rig, account, "Folder0", read)

        for work, delay in (("delivery to filed", deliver_one), ("read to filed", read_one)):
            before = cpu_seconds(process)
            seconds[work] = statistics.median(delay() for _ in range(SAMPLES))
            time.sleep(3)  # for all that the last mail sets off
            seconds[f"{work}: processor time"] = (cpu_seconds(process) - before) / SAMPLES
    return seconds
