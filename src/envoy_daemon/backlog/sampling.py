"""Which of a group's mails to ask about, and what follows from the answers."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from envoy_daemon.backlog.sorting import SMALLEST, Member
from envoy_daemon.precedent.learner.kinds import SAME_KIND, Profile
from envoy_daemon.store.plan_mail import SampleAnswer

_SAMPLES = 4
_LARGE = 100  # mails, from which one more is asked about
_VARIED_SAMPLES = 6  # the most samples of a group whose mails differ
_VARIED_IN_A_LIST = 5  # fewer in a list, since every issue of a newsletter differs
_AFTER_A_SPLIT = 2  # further samples
_MOST_SPLITS = 3
_BY_TIME = 0.1  # of mails that look the same, those that are furthest apart in time differ most


@dataclass(frozen=True, slots=True)
class GroupAnswer:
    """What a group's other mail follows."""

    answer: SampleAnswer
    samples: tuple[Profile, ...]


@dataclass(frozen=True, slots=True)
class Sampling:
    members: list[Member]  # by time
    is_list: bool
    splits: int = 0

    def next_sample(
        self, answers: Mapping[int, SampleAnswer], askable: Collection[int]
    ) -> Member | None:
        """The mail that the answers so far say least about. None once they are enough."""
        others = [(at, member) for at, member in enumerate(self.members) if member.id in askable]
        sizes, samples = Counter(member.kind for member in self.members), self._samples(answers)
        if not samples:
            return max(
                (member for _, member in others),
                key=lambda member: sizes[member.kind],
                default=None,
            )
        # A list may have any number of topics, but each kind of a sender's mail is asked about.
        most = _VARIED_IN_A_LIST if self.is_list else _VARIED_SAMPLES
        is_open = len(samples) < most + _AFTER_A_SPLIT * self.splits
        unasked = {kind for kind, size in sizes.items() if size >= SMALLEST}
        unasked -= {sample.kind for _, sample in samples}
        if (is_open or not self.is_list) and (
            new := [member for _, member in others if member.kind in unasked]
        ):
            return max(new, key=lambda member: sizes[member.kind])
        distances = ((self._nearest(at, member, samples)[0], at) for at, member in others)
        distance, furthest = max(distances, default=(0.0, None))
        needed = _SAMPLES + (len(self.members) >= _LARGE) + _AFTER_A_SPLIT * self.splits
        wanted = len(samples) < needed or (is_open and distance > SAME_KIND)
        return self.members[furthest] if wanted and furthest is not None else None

    def split(self, answers: Mapping[int, SampleAnswer]) -> list["Sampling"] | None:
        """None if the answers agree. Else the parts that are still worth asking about as one."""
        samples = self._samples(answers)
        if len({answers[sample.id] for _, sample in samples}) < 2:
            return None
        if self.splits == _MOST_SPLITS:
            return []
        parts: dict[SampleAnswer, list[Member]] = {}
        for at, member in enumerate(self.members):
            parts.setdefault(answers[self._nearest(at, member, samples)[1]], []).append(member)
        large = sorted(
            (part for part in parts.values() if len(part) >= SMALLEST), key=len, reverse=True
        )
        return [Sampling(part, self.is_list, self.splits + 1) for part in large]

    def group_answer(self, answers: Mapping[int, SampleAnswer]) -> GroupAnswer | None:
        """The answer for the rest of the group. "answered" or a day holds only for one mail."""
        samples = [sample for _, sample in self._samples(answers)]
        if not samples or (answer := answers[samples[0].id]).time not in ("now", "read", "done"):
            return None
        return GroupAnswer(answer, tuple(sample.profile for sample in samples))

    def _samples(self, answers: Mapping[int, SampleAnswer]) -> list[tuple[int, Member]]:
        return [(at, member) for at, member in enumerate(self.members) if member.id in answers]

    def _nearest(
        self, at: int, mail: Member, samples: list[tuple[int, Member]]
    ) -> tuple[float, int]:
        """The distance to the most similar of the samples, and its id."""
        return min(
            (
                mail.profile.distance(sample.profile)
                + _BY_TIME * abs(at - place) / len(self.members),
                sample.id,
            )
            for place, sample in samples
        )
