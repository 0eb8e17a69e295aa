"""How well precedent files real mail. Each mailbox is scored with weights from the other three."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from statistics import mean

import numpy as np
from rich.console import Console
from rich.table import Table
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.svm import LinearSVC

from benchmarks import corpus, modern_mail, train, urgency
from envoy_daemon.core.values import INBOX, Example, Mail
from envoy_daemon.core.when import WHENS, When
from envoy_daemon.precedent.learner import backtest
from envoy_daemon.precedent.learner.backtest import STEP, Trial, trials_of
from envoy_daemon.precedent.learner.combiner import Combiner
from envoy_daemon.precedent.learner.learner import Learner

THRESHOLD = 0.9
DAY = 86_400
COLD_CUTS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
COLD_BATCH = 300

Filed = Sequence[tuple[str, Mail]]


def _steps(folders: Sequence[str]) -> Iterator[tuple[int, list[int]]]:
    """The protocol of `backtest.replay`: how many mails are learnt, and which are then tested."""
    for cut in range(STEP, len(folders), STEP):
        known = set(folders[:cut])
        yield cut, [i for i in range(cut, min(cut + STEP, len(folders))) if folders[i] in known]


def sender_rule(filed: Filed) -> float:
    """The sender's last folder, or for a new sender the largest one."""
    right = []
    for cut, tested in _steps([folder for folder, _ in filed]):
        last = {mail.sender: folder for folder, mail in filed[:cut]}
        largest = Counter(folder for folder, _ in filed[:cut]).most_common(1)[0][0]
        right += [last.get(filed[i][1].sender, largest) == filed[i][0] for i in tested]
    return mean(right)


def linear_svm(filed: Filed) -> float:
    texts = [" ".join((*mail.addresses, mail.subject, mail.text)) for _, mail in filed]
    counts = CountVectorizer().fit_transform(texts)
    folders = np.array([folder for folder, _ in filed])
    right = []
    for cut, tested in _steps(folders.tolist()):
        if not tested:
            continue
        seen = counts[:, np.flatnonzero(counts[:cut].getnnz(axis=0))]
        tfidf = TfidfTransformer(sublinear_tf=True).fit(seen[:cut])
        svm = LinearSVC(random_state=0, tol=0.01).fit(tfidf.transform(seen[:cut]), folders[:cut])
        right += (svm.predict(tfidf.transform(seen[tested])) == folders[tested]).tolist()
    return mean(right)


def cold_survey(history: Sequence[Example], combiner: Combiner) -> Iterator[Trial]:
    """Learn the older part, then decide a batch of later mail with no lesson in between."""
    for share in COLD_CUTS:
        cut, learner = int(share * len(history)), Learner(combiner)
        learner.learn(history[:cut])
        known = {example.folder for example in history[:cut]}
        yield from trials_of(
            learner, [e for e in history[cut : cut + COLD_BATCH] if e.folder in known]
        )


def day_by_day(history: Sequence[Example], combiner: Combiner, when: When) -> list[Trial]:
    """A closed loop that learns each morning, scored on the mails that `backtest.replay` scores."""
    learner = Learner(combiner)
    learner.learn(history[:STEP])
    scored = {history[i].id for _, tested in _steps([e.folder for e in history]) for i in tested}
    days = (list(mails) for _, mails in groupby(history[STEP:], lambda it: it.arrived // DAY))
    trials = backtest.closed_loop(
        learner, days, THRESHOLD, when, owner_delay=DAY, settle_delay=3 * DAY
    )
    return [trial for trial in trials if trial.example.id in scored]


def milliseconds(history: Sequence[Example], combiner: Combiner) -> tuple[float, float]:
    """Processor time to load 2,000 examples, and for each decision of a batch."""
    learner, started = Learner(combiner), time.process_time()
    learner.learn(history[:2000])
    trials_of(learner, history[:1])
    loaded = time.process_time()
    decided = len(trials_of(learner, history[-500:]))
    return 1000 * (loaded - started), 1000 * (time.process_time() - loaded) / decided


def _top1(trials: Iterable[Trial]) -> float:
    return mean(trial.guess == trial.example.folder for trial in trials)


def _top5(trials: Iterable[Trial]) -> float:
    return mean(any(c.folder == t.example.folder for c in t.precedent.candidates) for t in trials)


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}"


def _add_means(table: Table, label: str, shares: Sequence[float]) -> None:
    table.add_row(label, *map(_percent, [*shares, mean(shares)]))


def _coverage_under_arrival(trials: Iterable[Trial]) -> float:
    filed = (trial for trial in trials if trial.example.folder != INBOX)
    return mean(bool(trial.leaves(THRESHOLD, "arrival")) for trial in filed)


def _add_hands_free(table: Table, when: When, runs: Sequence[list[Trial]]) -> None:
    found = [backtest.hands_free(trials, THRESHOLD, when) for trials in (*runs, [*chain(*runs)])]
    table.add_row(f"hands-free: {when}", *(_percent(it.rate) for it in found))
    table.add_row("  unread to a wrong folder", *(_percent(it.wrong_unread) for it in found))


def _add_replay(table: Table, title: str, runs: Sequence[list[Trial]]) -> None:
    table.add_section()
    _add_means(table, f"{title}: top-1", list(map(_top1, runs)))
    _add_means(table, "  top-5", list(map(_top5, runs)))
    levels = [backtest.level(trials, THRESHOLD) for trials in (*runs, list(chain(*runs)))]
    table.add_row("  coverage", *(_percent(level.coverage) for level in levels))
    table.add_row("  precision", *(_percent(level.precision) for level in levels))
    kept = map(_coverage_under_arrival, (*runs, list(chain(*runs))))
    table.add_row("  coverage under arrival", *map(_percent, kept))
    if levels[-1].inbox_moved is not None:
        table.add_row("  INBOX mail moved", *(_percent(level.inbox_moved) for level in levels))


def main() -> None:
    console, progress = Console(width=140), Console(stderr=True)
    progress.print("Reading the mailboxes and gathering evidence")
    mailboxes = [corpus.load(name) for name in corpus.MAILBOXES]
    whole = [corpus.examples(filed) for filed in mailboxes]
    filed_only = [corpus.without_inbox(history) for history in whole]
    drills, invented = [train.real_drills(history) for history in whole], train.invented_drills()
    progress.print("Training without each mailbox in turn")
    combiners = [train.fit([d for d in drills if d is not own], invented) for own in drills]

    def open_loop(history: Sequence[Example], combiner: Combiner) -> Iterator[Trial]:
        return backtest.replay(history, learner=Learner(combiner))

    table = Table("%", *corpus.MAILBOXES, "all")
    table.caption = f"Top-1 and top-5 are means; the other shares are pooled, at {THRESHOLD}."
    progress.print("Scoring the baselines")
    outside = [[pair for pair in filed if pair[0] != INBOX] for filed in mailboxes]
    _add_means(table, "sender rule: top-1", list(map(sender_rule, outside)))
    _add_means(table, "linear SVM: top-1", list(map(linear_svm, outside)))
    for title, play, histories in (
        ("Envoy", open_loop, filed_only),
        ("with INBOX", open_loop, whole),
        ("cold survey", cold_survey, filed_only),
        ("cold survey with INBOX", cold_survey, whole),
    ):
        progress.print(f"Replaying: {title}")
        _add_replay(table, title, [list(trials) for trials in map(play, histories, combiners)])
    progress.print("Replaying: closed loops")
    loops = {
        when: [day_by_day(*pair, when) for pair in zip(filed_only, combiners, strict=True)]
        for when in WHENS
    }
    _add_replay(table, "closed loop", loops["arrival"])
    table.add_section()
    for when, runs in loops.items():
        _add_hands_free(table, when, runs)
    table.add_section()
    loads, decisions = zip(*map(milliseconds, whole, combiners), strict=True)
    table.add_row("ms to load 2,000", *(f"{ms:.0f}" for ms in (*loads, mean(loads))))
    table.add_row("ms a decision", *(f"{ms:.2f}" for ms in (*decisions, mean(decisions))))
    console.print(table)
    console.print(urgency.table(*modern_mail.PARTS))


if __name__ == "__main__":
    main()
