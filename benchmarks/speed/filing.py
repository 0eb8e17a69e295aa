"""How quickly mail is filed."""

import compileall
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import envoy_daemon
from benchmarks.speed.rig import (
    Row,
    Usage,
    bare_client,
    daemon,
    delay_until_filed,
    once,
    timed,
    turn_features_on,
)
from envoy_daemon.store.job import State

EARLIER = "1a7cabc"  # the commit whose processor time `batch` compares

IMAPFILTER = """
options.starttls = false
account = IMAP {{
    server = '{0.host}', port = {0.port}, username = '{0.user}', password = '{0.password}'
}}
for _, word in ipairs({{ 'meeting', 'resume', 'conference', 'model' }}) do
    account.INBOX:is_unseen():match_body(word):move_messages(account[word])
end
"""


def _with_and_without_features(rig):
    """An account and its Envoy for each, with the words that tell their rows apart."""
    yield *rig.envoy(), ""
    account, envoy = rig.envoy()
    turn_features_on(envoy)
    for folder in ("Sent", *envoy.filing["stages"]):
        rig.deliver(account, rig.mails(10), folder, old=True)
    yield account, envoy, ", every feature on"


def latency(rig):
    rig.model.says("Filed")
    for account, envoy, features in _with_and_without_features(rig):
        rig.learn(account, 1600)
        rig.deliver(account, [], "Filed")
        with daemon(envoy):
            ours = delay_until_filed(rig, account, "Filed")

        with bare_client(account, "Filed"):
            bare = delay_until_filed(rig, account, "Filed")
        yield Row(
            f"delivery to filed, instant model{features}",
            f"{ours:.3f} s",
            f"bare client {bare:.3f} s",
            f"{ours / bare:.2f}×",
        )


def batch(rig):
    if not shutil.which("imapfilter"):
        raise SystemExit("imapfilter is missing (Debian: imapfilter).")
    sources = Path(envoy_daemon.__file__).parents[1], _earlier_source(rig)
    turns = [[*(_burst(rig, source) for source in sources), _imapfilter(rig)] for _ in range(3)]
    ours, earlier, theirs = (
        Usage(*map(statistics.median, zip(*runs, strict=True))) for runs in zip(*turns, strict=True)
    )
    yield Row(
        "--once, 2,000 new mails, 1,600 learnt",
        f"{ours.seconds:.2f} s",
        f"imapfilter {theirs.seconds:.2f} s",
        f"{ours.seconds / theirs.seconds:.1f}×",
    )
    yield Row(
        "  its processor time",
        f"{ours.processor_seconds:.2f} s",
        f"{EARLIER}: {earlier.processor_seconds:.2f} s",
        f"{ours.processor_seconds / earlier.processor_seconds:.2f}×",
    )


def _earlier_source(rig):
    archive = subprocess.check_output(
        ["git", "archive", EARLIER, "src"], cwd=Path(__file__).parents[2]
    )
    subprocess.run(["tar", "x"], input=archive, cwd=rig.scratch, check=True)
    return rig.scratch / "src"


def _burst(rig, source):
    compileall.compile_dir(source, quiet=1)
    account, envoy = rig.envoy(mode="local", when="judged")
    config = envoy.config_file
    # The earlier program refuses tables that it does not know, even empty ones.
    config.write_text(config.read_text().replace("[mute]\n", "").replace("[block]\n", ""))
    argv = ["env", f"PYTHONPATH={source}", sys.executable, "-m", "envoy_daemon", "--config", config]
    rig.learn(account, 1600)
    timed([*argv, "--once"])
    rig.deliver(account, rig.mails(2000, start=1600))
    rig.index(account)
    usage = timed([*argv, "--once"])
    assert len(subprocess.check_output([*argv, "log", "--json"]).splitlines()) == 2000
    return usage


def _imapfilter(rig):
    account, envoy = rig.envoy()
    rig.deliver(account, rig.mails(2000, start=1600))
    rig.index(account)
    (envoy.home / "rules.lua").write_text(IMAPFILTER.format(account))
    home = f"IMAPFILTER_HOME={envoy.home}"
    usage = timed(["env", home, "imapfilter", "-c", envoy.home / "rules.lua"])
    assert rig.count(account, "meeting")
    return usage


def workers(rig):
    rig.model.says("Filed")
    for count in (4, 32):
        account, envoy = rig.envoy(workers=count)
        rig.learn(account, 1600)
        rig.index(account)
        rig.model.latency = 1.0
        with daemon(envoy), envoy.store() as store:
            began = time.perf_counter()
            rig.deliver(account, rig.mails(500, start=1600))
            # A few of them look like login codes, and so wait in INBOX.
            while rig.count(account, "Filed") + store.jobs.count(State.WAITING) < 500:
                assert time.perf_counter() - began < 600, "the mail was not filed"
                time.sleep(0.05)
            rate = 500 / (time.perf_counter() - began)
        rig.model.latency = 0.0
        yield Row(
            f"500 mails, 1 s model, {count} workers",
            f"{rate:.1f}/s",
            f"ideal {count}/s",
            f"{rate / count:.1%}",
        )


def nothing_new(rig):
    imports = [sys.executable, "-c", "import aioimaplib, pydantic, structlog, sqlite3"]
    for account, envoy, features in _with_and_without_features(rig):
        for number in range(20):
            rig.deliver(account, rig.mails(50), f"Folder{number}", old=True)
        once(envoy)
        pairs = [(once(envoy)[0], timed(imports)[0]) for _ in range(9)]
        ours, floor = map(statistics.median, zip(*pairs, strict=True))
        yield Row(
            f"--once, nothing new, 20 folders{features}",
            f"{ours:.2f} s",
            f"imports {floor:.2f} s",
            f"{ours / floor:.1f}×",
        )


def tokens(rig):
    account, envoy = rig.envoy()
    rig.learn(account, 1600)
    rig.deliver(account, rig.mails(200, start=1600))
    rig.model.says("INBOX")
    once(envoy)
    with envoy.store() as store:
        efforts = [job.effort for job in store.journal.latest(200)]
    sent = statistics.mean(it.input_tokens for it in efforts)
    cost = 1000 * statistics.mean(it.cost_usd for it in efforts)
    yield Row(
        "tokens per mail, with precedent", f"{sent:,.0f} in", "warm cache", f"${cost:.2f}/1,000"
    )
