"""Sort a backlog's mail by list or sender, kind and nature, and so into groups."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil

from envoy_daemon.core.values import INBOX, Example, Nature
from envoy_daemon.precedent.learner.kinds import Kinds, Profile, is_plain_bulk_mail
from envoy_daemon.precedent.survey import Progress
from envoy_daemon.store import Store
from envoy_daemon.store.plan_mail import Source

SMALLEST = 6  # the fewest mails that make a group
_SPAN = 1000  # mails that are held in memory, and asked about, together
_ODD_ISSUES = 2  # the most issues of a newsletter that count as urgent only for being unusual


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


def sort_the_rest(store: Store, progress: Progress) -> None:
    """Sort the mail that planning did not, which is the mail that it did not ask about."""
    sources = store.plan_mail.sources(only_unsorted=True)
    done, total = 0, sum(sources.values())
    for source in sources:
        for members in sort_source(store, source):
            done += len(members)
            progress(done, total)


def groups_among(members: Sequence[Member], source: Source) -> list[list[Member]]:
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
    return sorted(
        (group for group in groups.values() if len(group) >= SMALLEST), key=len, reverse=True
    )
