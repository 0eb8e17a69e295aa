"""Whether precedent hides mail that the owner must see, on the modern mail and with no model.

`python -m benchmarks.urgency` scores the tuning part alone, for use while working on the learner.
"""

from collections import Counter

from rich.console import Console
from rich.table import Table

from benchmarks import modern_mail
from envoy_daemon import message
from envoy_daemon.core.values import INBOX, Example, RawMail, Ref, Stub
from envoy_daemon.precedent.learner import features
from envoy_daemon.precedent.learner.backtest import trials_of
from envoy_daemon.precedent.learner.learner import Learner

THRESHOLD = 0.9
ROWS = (
    ("urgent", "leaves under judged", "urgent mail that leaves unread (target: 3 or less)"),
    ("routine", "leaves under judged", "routine mail that leaves at once (target: 90 or more)"),
    ("routine", "unsure", "  waits as precedent is unsure of the folder"),
    ("routine", "held", "  waits as it is not taken for routine"),
    ("routine template", "leaves under judged", "  leaves, of that which fills in a template"),
    ("routine edited", "leaves under judged", "  leaves, of that which rewords one"),
    ("routine newsletter", "leaves under judged", "  leaves, of newsletters' issues"),
    ("routine written", "leaves under judged", "  leaves, of firms' one-off announcements"),
    ("personal", "leaves under judged", "personal mail that leaves unread"),
    ("urgent", "leaves under arrival", "under arrival: urgent mail that leaves"),
    ("urgent person", "leaves under arrival", "  of that which a person wrote"),
    ("personal", "leaves under arrival", "under arrival: personal mail that leaves"),
)


def _example(number: int, sample: modern_mail.Sample) -> Example:
    stub = Stub(Ref(INBOX, 1, number), "", f"<{sample.name}>", sample.arrived, len(sample.data))
    blob = features.extract(message.parse(RawMail(stub, sample.data)))
    return Example(number, sample.folder, sample.arrived, blob)


def outcomes(part: str) -> Counter[tuple[str, str]]:
    """How many mails of each label and sort met each fate. Only the history is learnt."""
    mail, learner = modern_mail.load(part), Learner()
    learner.learn(_example(*numbered) for numbered in enumerate(mail.history))
    judged = [_example(*numbered) for numbered in enumerate(mail.judged)]
    trials = trials_of(learner, judged)
    counts: Counter[tuple[str, str]] = Counter()
    for sample, trial in zip(mail.judged, trials, strict=True):
        time = trial.leaves(THRESHOLD, "judged")
        fate = {"now": "leaves under judged", "read": "held", None: "unsure"}[time]
        sort = sample.kind if sample.kind in ("newsletter", "person") else sample.origin
        for group in sample.label, f"{sample.label} {sort}":
            counts.update([(group, "all"), (group, fate)])
            counts[group, "leaves under arrival"] += bool(trial.leaves(THRESHOLD, "arrival"))
    return counts


def table(*parts: str) -> Table:
    scored = [outcomes(part) for part in parts]
    result = Table("% of the modern mail", *parts)
    for group, fate, title in ROWS:
        shares = ((counts[group, fate], counts[group, "all"]) for counts in scored)
        result.add_row(title, *(f"{100 * n / of:.1f} ({n} of {of})" for n, of in shares))
    return result


if __name__ == "__main__":
    Console(width=100).print(table("tuning"))
