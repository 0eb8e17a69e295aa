"""What speaks for each folder, as numbers that mean the same in every mailbox.

Arrays are indexed by mail and then by row (an example) or by folder. The packaged weights are
trained on exactly these columns: retrain them after any change.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from envoy_daemon.core.values import INBOX
from envoy_daemon.precedent.learner import features
from envoy_daemon.precedent.learner.arrays import Bools, Floats, Ints, changes, peaks, ranges, sums
from envoy_daemon.precedent.learner.features import Field
from envoy_daemon.precedent.learner.index import BAGS, Index, sane_times
from envoy_daemon.precedent.learner.postings import Terms
from envoy_daemon.precedent.learner.ridge import MIX, Ridge
from envoy_daemon.precedent.learner.words import words

SHORTLIST = 12  # folders that the combiner scores for one mail
CIRCUMSTANCES = 18  # the last columns, activity and traits, which ignore what the mail says
_CELLS = 100_000  # mails times examples in one batch; this bounds memory and stays in the cache
_TINY = np.float32(1e-9)
_DAY = 86_400
_LONGEST_GAP = 30 * _DAY
_HALF_LIFE_DAYS = 7
_HALF_LIFE_MAILS = 30


@dataclass(frozen=True, slots=True)
class Findings:
    """The evidence on a batch of mails."""

    mails: Sequence[tuple[bytes, float]]
    shortlist: Ints  # mail, place -> folder
    columns: Floats  # mail, place, column
    from_sender: Floats  # mail, folder
    likeness: Floats  # mail, row of the core: in people, subject and body
    kin: Bools  # mail, row: the same sender, list or thread


@dataclass(frozen=True, slots=True)
class _Names:
    """The words of the folders' names, as sorted terms of one field."""

    values: Ints
    folder: Ints
    part: Floats  # how much of the name each is
    record: Floats  # the share of the examples with this word that are in this folder


class Timeline:
    """Each example's place among all of them. Those of one second share their place."""

    def __init__(self, index: Index) -> None:
        self.index = index
        times, which, counts = np.unique(index.arrived, return_inverse=True, return_counts=True)
        self.times = times
        self.before = np.concatenate(([0], np.cumsum(counts))).astype(np.float32)  # for each time
        self.earlier, self.not_later = self.before[which], self.before[which + 1]


class Recency:
    """How near in time an example is to each mail of a batch, from 1 down to 0.

    Either may be the newer. `by_days` and `by_mails` hold each mail against the core's rows.
    """

    def __init__(self, timeline: Timeline, arrived: Floats) -> None:
        self._timeline, self._arrived = timeline, arrived
        passed = np.searchsorted(timeline.times, arrived, "right")
        self._place = timeline.before[passed]
        previous = np.minimum(timeline.times[np.maximum(passed - 1, 0)], arrived)
        # History that ended long ago is still the best there is, so a long gap is cut short.
        self.now: Floats = np.minimum(arrived, previous + _LONGEST_GAP)
        self.gap: Floats = (self.now - previous)[:, None] / _DAY
        self.by_days, self.by_mails = self.of(
            np.arange(len(arrived))[:, None], timeline.index.in_core
        )

    def of(self, mail: Ints, row: Ints) -> tuple[Floats, Floats]:
        """By the days between the two, and by the examples between: a quiet month is no age."""
        timeline, place = self._timeline, self._place[mail]
        then = timeline.index.arrived[row]
        seconds = np.maximum(self.now[mail] - then, then - self._arrived[mail]).astype(np.float32)
        between = np.maximum(place - timeline.not_later[row], timeline.earlier[row] - place)
        half_life = _HALF_LIFE_DAYS * _DAY
        return half_life / (half_life + seconds), _HALF_LIFE_MAILS / (_HALF_LIFE_MAILS + between)


class EvidenceFinder:
    """Gathers evidence from one state of the index."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._timeline = Timeline(index)
        self._traits = list(self._folder_traits())
        self._ridge = Ridge(index)
        self._names = [self._name_terms(field) for field in BAGS]

    @cached_property
    def plainness(self) -> float:
        """1 for a mailbox that is young, or filed strictly by sender; 0 for one that is neither."""
        agreed, repeated = self._agreement(Field.SOURCE)
        by_sender = np.interp(agreed.sum() / (repeated.sum() + 1), (0.94, 0.98), (0, 1))
        return float(max(by_sender, np.interp(self._index.size, (120, 300), (1, 0))))

    def gather(self, mails: Sequence[tuple[bytes, float]]) -> Iterator[Findings]:
        size = max(1, _CELLS // (self._index.core.size + 10 * len(self._index.folders) + 500))
        for start in range(0, len(mails), size):
            yield self._gather(mails[start : start + size])

    def _gather(self, mails: Sequence[tuple[bytes, float]]) -> Findings:
        index, count = self._index, len(mails)
        blobs = [blob for blob, _ in mails]
        terms, matches = index.shared_terms(blobs), index.same_keys(blobs)
        recency = Recency(self._timeline, sane_times([arrived for _, arrived in mails]))
        kin = np.zeros((count, index.size), bool)
        for key in features.KINSHIP:
            kin.put(matches[key], True)
        # A stored blob may have cut the domain by another edition of the Public Suffix List.
        matches[Field.DOMAIN] = _union(matches[Field.DOMAIN], matches[Field.SENDER])
        # As one column, so that what training mail teaches of subjects holds for references too.
        matches[Field.THREAD] = _union(matches[Field.THREAD], matches.pop(Field.TITLE))
        people, subject, body = (self._cosines(terms[bag], count) for bag in BAGS)
        likeness = (
            MIX[Field.PEOPLE] * people + MIX[Field.SUBJECT] * subject + MIX[Field.BODY] * body
        )

        histories = [list(self._history(matched, recency)) for matched in matches.values()]
        neighbours = [
            list(self._neighbours(cosines, recency))
            for cosines in (people, subject, body, likeness)
        ]
        votes = [list(self._votes(terms[bag], recency)) for bag in BAGS]
        names = [
            list(self._named(terms[bag], its, count))
            for bag, its in zip(BAGS, self._names, strict=True)
        ]
        ridges = [
            [scores, scores - scores.max(axis=1, keepdims=True), np.sqrt(np.maximum(scores, 0))]
            for scores in self._ridge.scores(likeness, recency.now)
        ]
        activity = list(self._activity(recency))

        leads = [group[0] for group in (*histories, *neighbours, *votes, *names, activity)]
        promise = sum(leads) + 10 * sum(group[0] for group in ridges)
        shortlist = np.argsort(-promise, axis=1, kind="stable")[:, :SHORTLIST]
        groups = (*histories, *neighbours, *votes, *names, *ridges, activity, self._traits)
        table = [column for group in groups for column in group]
        stacked = np.empty((len(table), count, len(index.folders)), np.float32)
        for layer, column in zip(stacked, table, strict=True):
            layer[:] = column
        columns = stacked.transpose(1, 2, 0)[np.arange(count)[:, None], shortlist]

        mail, row = np.divmod(matches[Field.SENDER], index.size)
        width = len(index.folders)
        from_sender = sums(mail * width + index.folder[row], None, count, width)
        return Findings(mails, shortlist, columns, from_sender, likeness, kin)

    def _cosines(self, terms: Terms, count: int) -> Floats:
        size = self._index.core.size
        norms = np.sqrt(sums(terms.mail, terms.weight**2, count)) + _TINY
        cells = np.repeat(terms.mail * size, terms.spread)
        cells += terms.rows
        products = np.repeat(terms.weight / norms[terms.mail], terms.spread)
        products *= terms.row_weights
        return sums(cells, products, count, size)

    def _history(self, matched: Ints, recency: Recency) -> Iterator[Floats]:
        """Where the examples with the same key went: how often, and how lately."""
        index = self._index
        shape = len(recency.gap), len(index.folders)
        mail = matched // index.size
        row = matched - mail * index.size
        cells = mail * shape[1] + index.folder[row]
        by_days, by_mails = recency.of(mail, row)
        here = sums(cells, None, *shape)
        everywhere = here.sum(axis=1, keepdims=True)
        yield _share(sums(cells, by_days, *shape))
        yield _share(sums(cells, np.square(np.square(30 * by_mails)), *shape))
        yield here / (everywhere + 1)
        yield np.log1p(np.minimum(here, 100)) / 3
        yield np.log1p(np.minimum(everywhere - here, 100)) / 3
        yield here / index.support
        yield np.sqrt(peaks(cells, by_days, *shape))

    def _neighbours(self, cosines: Floats, recency: Recency) -> Iterator[Floats]:
        """How like the mail each folder's examples are."""
        core = self._index.core
        squares = cosines * cosines
        fourths = squares * squares
        nearest = core.peak(cosines)
        mean = core.total(cosines) / (core.support + 2)
        yield _share(core.total(fourths * recency.by_days))
        yield _share(core.total(fourths))
        yield _share(core.total(squares * recency.by_mails))
        yield nearest
        yield nearest.max(axis=1, keepdims=True)
        yield np.sqrt(core.peak(squares * recency.by_days))
        yield np.sqrt(mean)
        yield _relative(mean)

    def _votes(self, terms: Terms, recency: Recency) -> Iterator[Floats]:
        """Each term votes for the folders that hold it, and louder the more it keeps to one."""
        core = self._index.core
        shape = len(recency.gap), len(core.support)
        term, newest = terms.shares.term, terms.shares.newest.astype(np.intp)
        here, folder = terms.shares.count.astype(np.float32), core.folder.take(newest)
        mail, weight = terms.mail.take(term), terms.weight.take(term)
        spread = terms.spread.astype(np.float32).take(term)
        cells = mail * shape[1] + folder
        mass = sums(terms.mail, terms.weight, shape[0], 1) + _TINY
        share = here / (spread + 1)
        latest = recency.by_days.take(mail * core.size + newest)
        lift = share * ((core.size + 5) / (core.support + 5)).astype(np.float32).take(folder)
        voice = weight * share**2
        loud = sums(cells, voice, *shape) / mass
        lifted = sums(cells, weight * np.log1p(lift), *shape) / mass
        yield _share(loud)
        yield np.sqrt(loud)
        yield _share(sums(cells, voice * latest, *shape))
        yield peaks(cells, here / (spread + 2), *shape)
        yield sums(cells, weight, *shape) / mass
        yield lifted
        yield _relative(lifted)

    def _activity(self, recency: Recency) -> Iterator[Floats]:
        """How busy each folder has been lately."""
        core = self._index.core
        yield np.sqrt(_share(core.total(recency.by_mails**2)))
        yield np.sqrt(_share(core.total(recency.by_days**2)))
        yield core.peak(recency.by_days)
        yield core.peak(recency.by_mails)
        yield core.total(recency.by_mails) / core.support
        yield np.log1p(recency.gap) / 3

    def _named(self, terms: Terms, names: _Names, count: int) -> Iterator[Floats]:
        """How much of each folder's name occurs in the mail, and whether that has meant much."""
        starts = np.searchsorted(names.values, terms.value, "left")
        lengths = np.searchsorted(names.values, terms.value, "right") - starts
        at, width = ranges(starts, lengths), len(self._index.folders)
        weight = np.repeat(terms.weight, lengths) / np.log(self._index.core.size + 10)
        cells = np.repeat(terms.mail, lengths) * width + names.folder[at]
        yield np.sqrt(sums(cells, names.part[at] * weight, count, width))
        yield np.sqrt(peaks(cells, names.record[at], count, width))

    def _name_terms(self, field: Field) -> _Names:
        index, found = self._index, []
        for number, name in enumerate(index.folders):
            named = [] if name == INBOX else words(name.rpartition("/")[2])
            forms = [form for w in named for form in (w, w[:-1] if w[-1:] == b"s" else w + b"s")]
            found += [(value, number, len(named)) for value in features.hashed(field, forms, 16)]
        values, folder, lengths = np.array(sorted(found), np.intp).reshape(-1, 3).T
        term, rows = index.bags[field].holding(values.astype(np.uint32))
        at_home = index.core.folder[rows] == folder[term]
        spread = np.bincount(term, minlength=len(values))
        record = (sums(term[at_home], None, len(values)) + 0.5) / (spread + 1)
        return _Names(values, folder, 1 / lengths, record)

    def _folder_traits(self) -> Iterator[Floats]:
        """What holds for a folder whatever the mail: its size, and how orderly its filing is."""
        index = self._index
        width, support = len(index.folders), index.support
        yield np.array([name == INBOX for name in index.folders], float)
        yield np.log(np.minimum(support, 500)) / 4
        yield 1 / support
        yield np.sqrt(support / index.size)
        yield np.full(width, np.log(min(index.size, 2000)) / 6)
        yield np.full(width, np.log(min(width, 60)) / 4)
        for key in (Field.SOURCE, Field.PATTERN):
            agreed, repeated = self._agreement(key)
            yield (agreed + 0.5) / (repeated + 1)
            yield np.full(width, (agreed.sum() + 0.5) / (repeated.sum() + 1))
            yield (support - repeated + 0.5) / (support + 1)

    def _agreement(self, key: Field) -> tuple[Floats, Floats]:
        """For each folder, the examples that others with their key point to, out of how many."""
        index = self._index
        shares = index.keys[key].shares()
        here, spread = shares.count.astype(np.intp), index.keys[key].spread[shares.term]
        folder, width = index.folder[shares.newest], len(index.folders)
        agreed = sums(folder, here * (here - 1) / np.maximum(spread - 1, 1), width)
        return agreed, sums(folder, here * (spread > 1), width)


def _union(pairs: Ints, others: Ints) -> Ints:
    both = np.sort(np.concatenate((pairs, others)), kind="stable")  # it merges sorted runs
    return both[changes(both)[:-1]]


def _share(values: Floats) -> Floats:
    shares: Floats = values / (values.sum(axis=1, keepdims=True) + _TINY)
    return shares


def _relative(values: Floats) -> Floats:
    ratios: Floats = values / (values.max(axis=1, keepdims=True) + _TINY)
    return ratios
