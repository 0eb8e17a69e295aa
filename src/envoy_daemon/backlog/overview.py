"""The plan as the user sees it: groups of like mail, each bound for one folder."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from envoy_daemon.backlog.grouping import SMALLEST, sort_source
from envoy_daemon.core.values import INBOX, Nature
from envoy_daemon.precedent.survey import Progress
from envoy_daemon.store import Store
from envoy_daemon.store.job import Job
from envoy_daemon.store.plan_mail import Source

_ALWAYS_NAMED = 30  # groups, however small
_LEAST_SHARE = 0.1  # of a sender's mail, for a kind to be shown apart


@dataclass(frozen=True, slots=True)
class Group:
    id: str  # the same from one run to the next
    name: str
    folder: str
    jobs: list[Job]  # newest first

    def subjects(self, most: int) -> list[str]:
        """From across the group's time, the newest first."""
        distinct = list(dict.fromkeys(job.subject for job in self.jobs))
        return distinct[:: max(1, len(distinct) // most)][:most]


def groups_of(plan: Iterable[Job], store: Store, progress: Progress) -> list[Group]:
    """Largest first. The smallest are put together, as each folder's other mail, and come last."""
    _sort_the_rest(store, progress)
    known = store.plan_mail.sorted()
    sources = Counter(mail.source for mail in known.values())
    kinds = Counter(mail.kind for mail in known.values() if mail.nature is not Nature.PERSONAL)
    found: dict[tuple[Source | None, int, str], list[Job]] = {}
    for job in plan:
        source, kind = Source(job.sender, False), 0  # as for mail that has long waited
        if mail := known.get(job.id):
            source, least = mail.source, max(SMALLEST, _LEAST_SHARE * sources[mail.source])
            kind = mail.kind if kinds[mail.kind] >= least and not source.is_list else 0
        found.setdefault((source, kind, job.folder or INBOX), []).append(job)
    for key in sorted(found, key=lambda key: -len(found[key]))[_ALWAYS_NAMED:]:
        if len(found[key]) < SMALLEST:
            found.setdefault((None, 0, key[2]), []).extend(found.pop(key))
    in_order = sorted(found, key=lambda key: (key[0] is None, -len(found[key])))
    return [
        Group(
            hashlib.sha256(repr(key).encode()).hexdigest()[:12],
            _name(key[0], found[key]),
            key[2],
            sorted(found[key], key=lambda job: -job.arrived),
        )
        for key in in_order
    ]


def _sort_the_rest(store: Store, progress: Progress) -> None:
    """Planning has sorted only the mail that it asked about."""
    sources = store.plan_mail.sources(only_unsorted=True)
    done, total = 0, sum(sources.values())
    for source in sources:
        for members in sort_source(store, source):
            done += len(members)
            progress(done, total)


def _name(source: Source | None, jobs: list[Job]) -> str:
    senders = {job.sender for job in jobs}
    if source is None:
        return f"{len(senders):,} other senders" if len(senders) > 1 else jobs[0].sender
    if source.is_list and len(senders) == 1:  # a List-Id is often only a number
        return f"{jobs[0].sender} ({source.name})"
    return source.name or "no sender"
