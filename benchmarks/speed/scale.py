"""What large mailboxes, many accounts and a long run cost."""

import statistics
import subprocess
import time

from benchmarks.speed.rig import (
    Row,
    bare_client,
    cpu_seconds,
    daemon,
    delay_until_filed,
    once,
    resident_mb,
    settle,
    turn_features_on,
)
from envoy_daemon.filing.survey_schedule import CHECK_SECONDS
from tests.support.envoy import eventually


def large_inbox(rig):
    rig.model.says("Folder0")
    delays, bare, runs = [], [], []
    for read, folders in ((100_000, 200), (1000, 20)):
        account, envoy = rig.envoy()
        rig.deliver(account, rig.mails(read), old=True)
        for number in range(folders):
            rig.deliver(account, rig.mails(10, start=10 * number), f"Folder{number}", old=True)
        rig.index(account)
        with daemon(envoy):
            delays.append(delay_until_filed(rig, account, "Folder0"))
        with bare_client(account, "Folder0"):
            bare.append(delay_until_filed(rig, account, "Folder0", mails=5))
        runs.append(
            statistics.median(rig.deliver(account, [it]) or once(envoy)[0] for it in rig.mails(5))
        )
    for way, (large, small) in (("daemon", delays), ("--once", runs)):
        yield Row(
            f"one mail, 100,000 in INBOX, 200 folders: {way}",
            f"{large:.2f} s",
            f"1,000 and 20: {small:.2f} s",
            f"{large / small:.2f}×",
        )
    yield Row(
        "  a bare client, likewise",
        f"{bare[0]:.2f} s",
        f"{bare[1]:.2f} s",
        f"{bare[0] / bare[1]:.2f}×",
    )


def first_survey(rig):
    results = []
    for folders in (50, 5):
        account, envoy = rig.envoy(mode="local")
        for number in range(folders):
            rig.deliver(account, rig.mails(2000, start=80 * number), f"Folder{number}", old=True)
        rig.deliver(account, rig.mails(1))  # so that the learner is loaded too
        rig.index(account)
        results.append(once(envoy))
    (large, _, memory), (small, _, _) = results
    yield Row(
        "first survey of 100,000 mails",
        f"{large:.0f} s",
        f"10,000: {small:.1f} s",
        f"{large / small:.1f}×",
    )
    yield Row("  its peak memory", f"{memory:.0f} MB")


def ageing(rig):
    rig.model.says("Filed")
    account, envoy = rig.envoy()
    rig.deliver(account, rig.mails(50_000), "News", old=True)
    rig.deliver(account, [], "Filed")
    rig.index(account)
    once(envoy)
    envoy.ageing = [{"folder": "News", "after": "14d", "to": "Archive"}]
    process, busy = envoy.spawn(stderr=subprocess.DEVNULL), []
    try:
        began = time.perf_counter()
        delay_until_filed(rig, account, "Filed", mails=1)  # this one loads the SDK and the learner
        while rig.count(account, "News"):
            assert time.perf_counter() - began < 3600, "the mail did not age"
            busy.append(delay_until_filed(rig, account, "Filed", mails=1))
        seconds = time.perf_counter() - began
        settle(process)
        quiet = delay_until_filed(rig, account, "Filed")
    finally:
        process.terminate()
        process.wait()
    assert rig.count(account, "Archive") == 50_000
    yield Row(
        f"delivery to filed while 50,000 mails age, which takes {seconds:.0f} s",
        f"{statistics.median(busy):.2f} s, at most {max(busy):.2f} s",
        f"afterwards {quiet:.2f} s",
        f"{statistics.median(busy) / quiet:.2f}×",
    )


def idle_accounts(rig):
    return _idle_accounts(rig, rig.envoy(mode="local")[1], "")


def idle_with_features(rig):
    _, envoy = rig.envoy(mode="hybrid")  # follow-ups need a model
    turn_features_on(envoy)
    return _idle_accounts(rig, envoy, ", every feature on")


def _idle_accounts(rig, envoy, features):
    with daemon(envoy) as process:
        alone = resident_mb(process)
    for number in range(199):
        account = rig.server.account()
        for folder in range(5):
            rig.deliver(account, rig.mails(5), f"Folder{folder}", old=True)
        rig.deliver(account, rig.mails(5), "Sent", old=True)
        envoy.add_account(f"account{number}", account)
    if features:
        turn_features_on(envoy)
    once(envoy)
    with daemon(envoy) as process:
        time.sleep(2 * CHECK_SECONDS if features else 5)  # until the polls have slowed down
        before, seconds = cpu_seconds(process), 2 * CHECK_SECONDS
        time.sleep(seconds)
        load, together = (cpu_seconds(process) - before) / seconds, resident_mb(process)
    each = (together - alone) / 199
    yield Row(
        f"200 idle accounts{features}",
        f"{together:.0f} MB",
        f"1 account: {alone:.0f} MB",
        f"{each:.2f} MB each",
    )
    yield Row("  their share of a core", f"{load:.1%}")


def long_run(rig):
    account, envoy = rig.envoy(mode="local")
    rig.learn(account, 1600)
    sizes = []
    with daemon(envoy) as process, envoy.store() as store:
        for round_ in range(1, 11):
            rig.deliver(account, rig.mails(2000, start=1600))
            eventually(
                lambda last=2000 * round_: any(it.decided for it in store.jobs.by_id([last])), 300
            )
            settle(process)
            sizes.append(resident_mb(process))
    yield Row(
        "memory after 20,000 mails",
        f"{sizes[-1]:.0f} MB",
        f"after 2,000: {sizes[0]:.0f} MB",
        f"{sizes[-1] / sizes[0]:.2f}×",
    )
