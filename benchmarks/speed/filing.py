"""How quickly mail is filed."""

import shutil
import statistics
import sys
import time

from benchmarks.speed.rig import (
    Row,
    bare_client,
    daemon,
    delay_until_filed,
    once,
    timed,
    turn_features_on,
)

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
            "1.2×",
            ours / bare <= 1.2,
        )


def batch(rig):
    if not shutil.which("imapfilter"):
        raise SystemExit("imapfilter is missing (Debian: imapfilter).")
    ours, theirs = [], []
    for _ in range(3):
        account, envoy = rig.envoy(mode="local")
        rig.learn(account, 1600)
        once(envoy)
        rig.deliver(account, rig.mails(2000, start=1600))
        rig.index(account)
        ours.append(once(envoy)[0])
        assert len(envoy.journal()) == 2000

        account, envoy = rig.envoy()
        rig.deliver(account, rig.mails(2000, start=1600))
        rig.index(account)
        (envoy.home / "rules.lua").write_text(IMAPFILTER.format(account))
        home = f"IMAPFILTER_HOME={envoy.home}"
        theirs.append(timed(["env", home, "imapfilter", "-c", envoy.home / "rules.lua"])[0])
        assert rig.count(account, "meeting")
    mine, other = statistics.median(ours), statistics.median(theirs)
    yield Row(
        "--once, 2,000 new mails, 1,600 learnt",
        f"{mine:.2f} s",
        f"imapfilter {other:.2f} s",
        f"{mine / other:.1f}×",
        "3×",
        mine / other <= 3,
    )


def workers(rig):
    rig.model.says("Filed")
    for count in (4, 32):
        account, envoy = rig.envoy(workers=count)
        rig.learn(account, 1600)
        rig.index(account)
        rig.model.latency = 1.0
        with daemon(envoy):
            began = time.perf_counter()
            rig.deliver(account, rig.mails(500, start=1600))
            while rig.count(account, "Filed") < 500:
                assert time.perf_counter() - began < 600, "the mail was not filed"
                time.sleep(0.05)
            rate = 500 / (time.perf_counter() - began)
        rig.model.latency = 0.0
        yield Row(
            f"500 mails, 1 s model, {count} workers",
            f"{rate:.1f}/s",
            f"ideal {count}/s",
            f"{rate / count:.1%}",
            "90%",
            rate / count >= 0.9,
        )


def nothing_new(rig):
    imports = [sys.executable, "-c", "import aioimaplib, pydantic, structlog, tenacity, sqlite3"]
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
            "3×",
            ours / floor <= 3,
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
        "tokens per mail, with precedent",
        f"{sent:,.0f} in",
        "warm cache",
        f"${cost:.2f}/1,000",
        "$0.20",
        cost < 0.2,
    )
