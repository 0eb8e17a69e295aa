"""The plan as the user sees it: groups of like mail, each bound for one folder."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from envoy_daemon.backlog.sorting import SMALLEST
from envoy_daemon.core.values import INBOX, Nature
from envoy_daemon.store.job import Job
from envoy_daemon.store.plan_mail import Sorted, Source

_ALWAYS_NAMED = 30  # groups, however small
_LEAST_SHARE = 0.1  # of a sender's mail, for a kind to be shown apart
_OTHERS = None, 0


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


def groups_of(plan: Iterable[Job], known: Mapping[int, Sorted]) -> list[Group]:
    """Largest first. The smallest are put together, as each folder's other mail, and come last."""
    sources = Counter(mail.source for mail in known.values())
    kinds = Counter(mail.kind for mail in known.values() if mail.nature is not Nature.PERSONAL)
    found: dict[tuple[Source | None, int, str], list[Job]] = {}
    for job in plan:
        source, kind = Source(job.sender, False), 0  # all that an earlier version's plan tells
        if mail := known.get(job.id):
            source, least = mail.source, max(SMALLEST, _LEAST_SHARE * sources[mail.source])
            kind = mail.kind if kinds[mail.kind] >= least and not source.is_list else 0
        found.setdefault((source, kind, job.folder or INBOX), []).append(job)
    for key in sorted(found, key=lambda key: -len(found[key]))[_ALWAYS_NAMED:]:
        if len(found[key]) < SMALLEST:
            found.setdefault((*_OTHERS, key[2]), []).extend(found.pop(key))
    return [
        Group(
            hashlib.sha256(repr(key).encode()).hexdigest()[:12],
            _name(key[0], jobs),
            key[2],
            sorted(jobs, key=lambda job: -job.arrived),
        )
        for key, jobs in sorted(
            found.items(), key=lambda group: (group[0][0] is None, -len(group[1]))
        )
    ]


def _name(source: Source | None, jobs: list[Job]) -> str:
    senders = {job.sender for job in jobs}
    if source is None:
        return f"{len(senders):,} other senders" if len(senders) > 1 else jobs[0].sender
    if source.is_list and len(senders) == 1:  # a List-Id is often only a number
        return f"{jobs[0].sender} ({source.name})"
    return source.name or "no sender"
