"""`python -m benchmarks.backlog [NAME ...]`: what planning by groups saves, and what it loses.

The real command plans an INBOX on a local Dovecot. The model is a stand-in that knows where each
mail belongs, so that asking about every mail would take one request each and agree in full.
"""

import os
import re
import sys
import tarfile
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks import corpus, modern_mail
from benchmarks.speed.rig import print_table, timed
from envoy_daemon.backtest import maildir
from envoy_daemon.core.values import INBOX, Role
from tests.support import clutter
from tests.support.envoy import DAY
from tests.support.model_replies import move
from tests.support.user import User, compose

_NUMBER = re.compile(r"<(\d+)@backlog\.example>")


class Plan:
    """Of mails that are each given as (folder, time, bytes, arrival)."""

    def __init__(self, rig, mails, *, seen, **filing):
        def answer(request):
            folder, when, *_ = mails[int(_NUMBER.search(request.opening)[1])]
            return folder if folder == INBOX else move(folder, when=when)

        account, envoy = rig.envoy(**{"mode": "llm"} | filing)
        for number, (_, _, data, arrived) in enumerate(mails):
            numbered = b"Message-ID: <%d@backlog.example>\n%b" % (number, data)
            rig.server.deliver(account.user, [numbered], seen=seen, arrived=arrived)
        with closing(User(account)) as user:
            assert user.count() == len(mails)
        rig.model.says(answer)
        rig.model.requests.clear()
        program = [sys.executable, "-m", "envoy_daemon", "--config", envoy.config_file]
        before = _processor_seconds()
        self.peak_mb = timed([*program, "backlog", "--yes"]).peak_mb
        self.seconds = _processor_seconds() - before
        self.mails, self.requests = len(mails), len(rig.model.requests)
        planned = {int(_NUMBER.search(it["message_id"])[1]): it for it in envoy.journal()}
        self.entries = [planned[number] for number in range(len(mails))]
        self.agreed = sum(
            it["folder"] == mail[0] for it, mail in zip(self.entries, mails, strict=True)
        )


def _processor_seconds():
    times = os.times()
    return times.children_user + times.children_system


def _row(name, *plans):
    mails, requests = sum(it.mails for it in plans), sum(it.requests for it in plans)
    lost = 100 * (1 - sum(it.agreed for it in plans) / mails)
    return f"| {name} | {mails:,} | {requests:,} | {1 - requests / mails:.1%} | {lost:.2f} |"


def _issues(count, sources):
    now = time.time()
    return [
        (
            f"Lists/{n % sources % 4}",
            "now",
            compose(**mail, message_id=""),
            now - 30 * DAY - n * 600,
        )
        for n in range(count)
        for mail in [clutter.issue(f"list{n % sources}", n // sources)]
    ]


def lists(rig):
    yield _row("12 lists, unread", Plan(rig, _issues(600, 12), seen=False))


def enron(rig):
    plans = []
    for name in corpus.MAILBOXES:
        with tempfile.TemporaryDirectory() as scratch, tarfile.open(corpus.archive(name)) as tar:
            tar.extractall(scratch, filter="data")
            mails = [
                (it.name if it.role is Role.ORDINARY else INBOX, "now", raw.data, raw.stub.arrived)
                for it, raw in maildir.read(Path(scratch, name))
                if it.role.takes_filing
            ]
        plans.append(Plan(rig, mails, seen=True))
        yield _row(name, plans[-1])
    yield _row("all four", *plans)


def urgent(rig):
    """The stand-in says "read" of all that is not routine, and followers must not be hidden."""
    for name in modern_mail.PARTS:
        part = modern_mail.load(name)
        samples = [*part.history, *part.judged]
        mails = [
            (it.folder, "now" if it.label == "routine" else "read", it.data, it.arrived)
            for it in samples
        ]
        plan = Plan(rig, mails, seen=False, when="judged")
        labelled = zip(plan.entries, samples, strict=True)
        pressing = [entry for entry, it in labelled if it.label == "urgent"]
        hidden = sum(it["until"] is None and it["folder"] != INBOX for it in pressing)
        yield _row(f"modern mail, {name}: {hidden} of {len(pressing)} urgent leave unread", plan)


def scale(rig):
    for count in (5_000, 50_000):
        plan = Plan(rig, _issues(count, count // 250), seen=False)
        each = (
            f"{1000 * plan.seconds / count:.1f} ms of processor time a mail, {plan.peak_mb:.0f} MB"
        )
        yield _row(f"lists of 250 issues; {each}", plan)


if __name__ == "__main__":
    head = "| INBOX | mails | requests | saved | agreement lost, points |\n|---|---|---|---|---|"
    print_table((lists, enron, urgent, scale), sys.argv[1:], head)
