"""Train the combiner. `python -m benchmarks.train` rewrites the packaged weights."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np

from benchmarks import corpus, invented
from envoy_daemon.core.values import INBOX, Example
from envoy_daemon.precedent.learner import combiner
from envoy_daemon.precedent.learner.arrays import Bools, Floats, Ints
from envoy_daemon.precedent.learner.combiner import Combiner, Team, softmax
from envoy_daemon.precedent.learner.evidence import CIRCUMSTANCES, SHORTLIST, EvidenceFinder
from envoy_daemon.precedent.learner.index import Index
from envoy_daemon.precedent.learner.table import Table

SEED = 1
NETWORKS = 3
UNITS = 32
DEEPER_UNITS = 16
STEPS = 1200
BATCH = 128
RATE = 4e-3
INVENTED_MAILBOXES = 1200

Episode = tuple[Sequence[Example], Sequence[Example]]  # a history, and mail to decide from it


@dataclass(frozen=True)
class Recipe:
    invented_share: float  # of each batch
    penalty: float  # on the squares of the weights
    blur: float  # noise on the columns by which one folder or mailbox could be recognised


PLAIN = Recipe(invented_share=0.7, penalty=0.002, blur=0.3)
# A few real mailboxes are easily learnt by heart, so this team is held on a short rein.
INTRICATE = Recipe(invented_share=0.15, penalty=0.015, blur=0.5)


@dataclass(frozen=True)
class Drills:
    """Evidence on mails whose folder is known."""

    columns: Floats  # mail, place, column
    present: Bools  # mail, place: False where the mailbox has too few folders
    answer: Ints  # the right place, or SHORTLIST for "none of these"
    plainness: Floats


def real_drills(history: Sequence[Example]) -> Drills:
    return _drills(_episodes(history, random.Random(SEED)))


def invented_drills() -> Drills:
    rng = random.Random(SEED)
    return _drills(invented.mailbox(rng) for _ in range(INVENTED_MAILBOXES))


def _episodes(history: Sequence[Example], rng: random.Random) -> Iterator[Episode]:
    """The situations that the learner meets, cut from one real mailbox."""
    for mails in (history, corpus.without_inbox(history)):
        for cut in range(100, len(mails), 100):
            # Up to date, as in the daemon, or some way behind, as after a cold survey.
            horizon = rng.choice([100, 100, 100, 200, 600])
            coming = mails[cut : cut + horizon]
            yield mails[:cut], rng.sample(coming, min(100, len(coming)))
    for _ in range(60):  # other people, as they might have filed the same mail
        mails = _refiled(history, rng)
        cut = rng.randrange(len(mails) // 10, len(mails) - 1)
        coming = mails[cut : cut + rng.choice([60, 100, 300])]
        yield mails[:cut], rng.sample(coming, min(60, len(coming)))
    for _ in range(200):  # young mailboxes
        mails = rng.choice([history, corpus.without_inbox(history)])
        cut = rng.randrange(10, len(mails) - 10)
        past = mails[max(0, cut - rng.choice([3, 10, 30, 60, 100, 200])) : cut]
        yield past, mails[cut : cut + rng.choice([10, 60])][-15:]
    for _ in range(40):
        cut = rng.randrange(100, len(history) - 100)
        past, coming = history[max(0, cut - 1000) : cut], rng.sample(history[cut : cut + 100], 15)
        match rng.randrange(4):
            case 0:  # mail for a folder that is yet to be made
                missing = rng.choice(coming).folder
                past = [example for example in past if example.folder != missing] or past
            case 1:  # a backlog, with examples on both sides of it
                past = [*past, *history[cut + 100 : cut + 400]]
            case 2:  # an import that lost the times of arrival
                past = [replace(example, arrived=past[-1].arrived) for example in past]
            case 3:  # an import that kept them, long before the next mail
                coming = [replace(example, arrived=2e9) for example in coming]
        yield past, coming


def _refiled(history: Sequence[Example], rng: random.Random) -> list[Example]:
    """The mailbox with some folders gone, thinned, merged or left in INBOX, at another pace."""
    names = sorted({example.folder for example in history})
    kept = {name: rng.choice([0, 0.15, 0.5, 1, 1]) for name in names}
    merging, pace = rng.choice([0, 0, 0.3]), rng.choice([0.3, 1, 3])
    into = {name: rng.choice(names) if rng.random() < merging else name for name in names}
    into[rng.choice(names)] = INBOX
    refiled = [
        replace(example, folder=into[example.folder], arrived=example.arrived * pace)
        for example in history
        if rng.random() < kept[example.folder]
    ]
    return refiled if len(refiled) >= 50 else list(history)


def _drills(episodes: Iterable[Episode]) -> Drills:
    columns, present, answers, plainness = [], [], [], []
    for past, coming in episodes:
        index = Index(Table.of(past))
        finder = EvidenceFinder(index)
        plainness.append(np.full(len(coming), finder.plainness))
        found = [
            (findings.shortlist, findings.columns)
            for findings in finder.gather([(e.features, e.arrived) for e in coming])
        ]
        shortlist, evidence = map(np.concatenate, zip(*found, strict=True))
        right = shortlist == np.array([[index.number.get(e.folder, -1)] for e in coming])
        spare = (0, SHORTLIST - shortlist.shape[1])
        columns.append(np.pad(evidence, ((0, 0), spare, (0, 0))))
        present.append(np.pad(np.ones_like(right), ((0, 0), spare)))
        answers.append(np.where(right.any(axis=1), right.argmax(axis=1), SHORTLIST))
    return Drills(*map(np.concatenate, (columns, present, answers, plainness)))


def fit(real: Sequence[Drills], made_up: Drills) -> Combiner:
    sources = [*real, made_up]
    drills = Drills(
        *(np.concatenate([getattr(s, field.name) for s in sources]) for field in fields(Drills))
    )

    def team(recipe: Recipe, relevance: list[Floats]) -> Team:
        # Each real mailbox weighs the same, however much mail it holds.
        share = (1 - recipe.invented_share) / len(real)
        invented_part = np.full(len(made_up.answer), recipe.invented_share / len(made_up.answer))
        chance = np.concatenate([*(share * r / r.sum() for r in relevance), invented_part])
        generators = (np.random.default_rng([SEED, number]) for number in range(NETWORKS))
        networks = [_fit_one(drills, chance, recipe, rng) for rng in generators]
        return Team(*map(np.stack, zip(*networks, strict=True)))

    return Combiner(
        plain=team(PLAIN, [source.plainness + 0.05 for source in real]),
        intricate=team(INTRICATE, [1.3 - source.plainness for source in real]),
    )


def _fit_one(
    drills: Drills, chance: Floats, recipe: Recipe, rng: np.random.Generator
) -> list[Floats]:
    """Adam on the cross-entropy. The arrays are in the order of Team's fields."""
    width = drills.columns.shape[2]
    sample = drills.columns[::20][drills.present[::20]]
    centre, scale = sample.mean(axis=0), sample.std(axis=0) + np.float32(0.15)

    def matrix(rows: int, columns: int) -> Floats:
        return rng.normal(0, rows**-0.5, (rows, columns)).astype(np.float32)

    def bias(columns: int) -> Floats:
        return np.zeros((1, columns), np.float32)

    weights = [
        *(matrix(width, UNITS) / 2, bias(UNITS)),
        *(matrix(UNITS, DEEPER_UNITS), matrix(UNITS, DEEPER_UNITS) / 4, bias(DEEPER_UNITS)),
        *(matrix(DEEPER_UNITS, 1), bias(1)),
    ]
    means, squares = ([np.zeros_like(w) for w in weights] for _ in range(2))
    for step, batch in enumerate(rng.choice(len(chance), (STEPS, BATCH), p=chance), 1):
        columns = (drills.columns[batch] - centre) / scale
        blurred = columns[:, :, -CIRCUMSTANCES:]
        blurred += recipe.blur * rng.standard_normal(blurred.shape, np.float32)
        slopes = gradients(weights, columns, drills.present[batch], drills.answer[batch])
        rate = RATE * min(step / 100, 1 - step / STEPS)
        for weight, slope, mean, square in zip(weights, slopes, means, squares, strict=True):
            slope += (
                recipe.penalty * weight * (len(weight) > 1)
            )  # a bias has one row, and goes free
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope**2 - square)
            weight -= rate * mean / (np.sqrt(square) + 1e-7)
    weights[0] /= scale[:, None]
    weights[1] -= centre @ weights[0]
    return weights


def gradients(
    weights: Sequence[Floats], evidence: Floats, present: Bools, answer: Ints
) -> list[Floats]:
    first, first_bias, second, rivals, second_bias, last, last_bias = weights
    mails, places, width = evidence.shape
    columns = evidence.reshape(-1, width)
    hidden = np.maximum(columns @ first + first_bias, 0) * present.reshape(-1, 1)
    by_mail = hidden.reshape(mails, places, -1)
    strongest = by_mail.max(axis=1)
    context = np.repeat(strongest @ rivals + second_bias, places, axis=0)
    deeper = np.maximum(hidden @ second + context, 0)
    scores = (deeper @ last + last_bias).reshape(mails, places)

    wanted = answer[:, None] == np.arange(places)
    d_scores = (softmax(np.where(present, scores, -np.inf)) - wanted).reshape(-1, 1) / mails
    d_deeper = d_scores * last.T * (deeper > 0)
    d_context = d_deeper.reshape(mails, places, -1).sum(axis=1)
    d_strongest = (by_mail == strongest[:, None]) * (d_context @ rivals.T)[:, None]
    d_hidden = (d_deeper @ second.T + d_strongest.reshape(hidden.shape)) * (hidden > 0)
    return [
        *(columns.T @ d_hidden, d_hidden.sum(axis=0, keepdims=True)),
        *(hidden.T @ d_deeper, strongest.T @ d_context, d_context.sum(axis=0, keepdims=True)),
        *(deeper.T @ d_scores, d_scores.sum(axis=0, keepdims=True)),
    ]


def main() -> None:
    sources = [real_drills(corpus.examples(corpus.load(name))) for name in corpus.MAILBOXES]
    path = Path(combiner.__file__).with_name("weights.npz")
    trained = fit(sources, invented_drills())
    with path.open("wb") as file:
        trained.save(file)
    print(f"Wrote {path}")


if __name__ == "__main__":
    main()
