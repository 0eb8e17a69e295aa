"""Sort a backlog's mail into groups, and choose which of a group's mails to ask about."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil

from envoy_daemon.core.values import INBOX, Example, Nature
from envoy_daemon.precedent.learner.kinds import SAME_KIND, Kinds, Profile, is_plain_bulk_mail
from envoy_daemon.store import Store
from envoy_daemon.store.plan_mail import SampleAnswer, Source

SMALLEST = 6  # the fewest mails that make a group
_SPAN = 1000  # mails that are held in memory, and asked about, together
_ODD_ISSUES = 2  # the most issues of a newsletter that count as urgent only for being unusual

_SAMPLES = 4
_LARGE = 100  # mails, from which one more is asked about
_VARIED_SAMPLES = 6  # the most samples of a group whose mails differ
_VARIED_IN_A_LIST = 5  # fewer in a list, since every issue of a newsletter differs
_AFTER_A_SPLIT = 2  # further samples
_MOST_SPLITS = 3
_BY_TIME = 0.1  # of mails that look the same, those that are furthest apart in time differ most


@dataclass(frozen=True, slots=True)
class Member:
    id: int  # of its job
    profile: Profile
    kind: int
    nature: Nature
    is_issue: bool = False  # of a newsletter


def sort_source(store: Store, source: Source) -> Iterator[list[Member]]:
    """Its mail, a span of time after another, newest first. What is found is stored."""
    ids, kinds = store.plan_mail.ids_from(source), Kinds()
    spans = ceil(len(ids) / _SPAN)
    for span in range(spans):
        some = ids[span * len(ids) // spans : (span + 1) * len(ids) // spans]
        arrived = {job.id: job.arrived for job in store.jobs.by_id(some)}
        features = store.plan_mail.features(arrived)
        mails = [
            Example(job_id, INBOX, arrived[job_id], features[job_id])
            for job_id in some
            if job_id in features
        ]
        members = [
            Member(mail.id, *found) for mail, found in zip(mails, kinds.sort(mails), strict=True)
        ]
        if source.is_list and _is_newsletter(members):
            members = _as_issues(members, features)
        store.plan_mail.note_kinds((member.id, member.kind, member.nature) for member in members)
        yield members


def _is_newsletter(members: Sequence[Member]) -> bool:
    """A list that sends notices has a few kinds of them, and does not call itself news."""
    published = sum(member.profile.is_published for member in members)
    return 2 * max(published, len({member.kind for member in members})) > len(members)


def _as_issues(members: Sequence[Member], features: Mapping[int, bytes]) -> list[Member]:
    """Many issues look unusual or alarming, so only the newest of those count as urgent."""
    urgent = (member.id for member in members if member.nature is Nature.URGENT)
    older = set([job_id for job_id in urgent if is_plain_bulk_mail(features[job_id])][_ODD_ISSUES:])
    return [
        replace(
            member, nature=Nature.ROUTINE if member.id in older else member.nature, is_issue=True
        )
        for member in members
    ]


class Sampling:
    """A group whose samples go to the model, and whose other mail follows their answer."""

    def __init__(self, members: list[Member], is_list: bool, splits: int = 0) -> None:
        self.members = members  # by time
        self._places = {member.id: place for place, member in enumerate(members)}
        self._is_list = is_list
        self._splits = splits

    def next_sample(
        self, answers: Mapping[int, SampleAnswer], askable: Collection[int]
    ) -> Member | None:
        """The mail that the answers so far say least about. None once they are enough."""
        others = [member for member in self.members if member.id in askable]
        sizes, samples = Counter(member.kind for member in self.members), self.samples(answers)
        if not samples:
            return max(others, key=lambda member: sizes[member.kind])
        further = _AFTER_A_SPLIT * self._splits
        has_room = len(samples) < further + (
            _VARIED_IN_A_LIST if self._is_list else _VARIED_SAMPLES
        )
        # A list may have any number of topics, but each kind of a sender's mail is asked about.
        unasked = {kind for kind, size in sizes.items() if size >= SMALLEST}
        unasked -= {sample.kind for sample in samples}
        of_new_kinds = [member for member in others if member.kind in unasked]
        if of_new_kinds and (has_room or not self._is_list):
            return max(of_new_kinds, key=lambda member: sizes[member.kind])
        distance, place = max(
            (self._nearest(member, samples)[0], self._places[member.id]) for member in others
        )
        needed = _SAMPLES + (len(self.members) >= _LARGE) + further
        is_wanted = len(samples) < needed or (has_room and distance > SAME_KIND)
        return self.members[place] if is_wanted else None

    def split(self, answers: Mapping[int, SampleAnswer]) -> list["Sampling"] | None:
        """None if the answers agree. Else the parts that are still worth asking about as one."""
        samples = self.samples(answers)
        if len({answers[sample.id] for sample in samples}) < 2:
            return None
        if self._splits == _MOST_SPLITS:
            return []
        parts: dict[SampleAnswer, list[Member]] = {}
        for member in self.members:
            parts.setdefault(answers[self._nearest(member, samples)[1]], []).append(member)
        return _worth_asking(parts.values(), self._is_list, self._splits + 1)

    def samples(self, answers: Mapping[int, SampleAnswer]) -> list[Member]:
        return [member for member in self.members if member.id in answers]

    def _nearest(self, mail: Member, samples: list[Member]) -> tuple[float, int]:
        """The distance to the most similar of the samples, and its id."""
        return min((self._distance(mail, sample), sample.id) for sample in samples)

    def _distance(self, mail: Member, sample: Member) -> float:
        apart = abs(self._places[mail.id] - self._places[sample.id])
        return mail.profile.distance(sample.profile) + _BY_TIME * apart / len(self.members)


def groups_among(members: Sequence[Member], source: Source) -> list[Sampling]:
    """Largest first: routine mail, what people write for many, and each kind of urgent notice.

    Mail that a person wrote to the user is in no group.
    """
    groups: dict[int | Nature, list[Member]] = {}
    for member in members:
        is_for_many = source.is_list or (
            member.profile.is_mechanical and not member.profile.is_reply
        )
        if member.nature is Nature.ROUTINE or (member.nature is Nature.PERSONAL and is_for_many):
            groups.setdefault(member.nature, []).append(member)
        elif member.nature is Nature.URGENT and member.profile.is_mechanical:
            groups.setdefault(member.kind, []).append(member)
    return _worth_asking(groups.values(), source.is_list)


def _worth_asking(groups: Iterable[list[Member]], is_list: bool, splits: int = 0) -> list[Sampling]:
    largest_first = sorted(groups, key=len, reverse=True)
    return [Sampling(group, is_list, splits) for group in largest_first if len(group) >= SMALLEST]
