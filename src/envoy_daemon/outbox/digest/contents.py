"""What a digest holds. Every list is cut short, and keeps its count."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Generic, TypeVar

from envoy_daemon.core.clock import local_day
from envoy_daemon.core.errors import CommandRefused, Throttled
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import Evidence, Ref
from envoy_daemon.store import Store
from envoy_daemon.store.follow_ups import FollowUp
from envoy_daemon.store.job import Job, State
from envoy_daemon.store.kinds import FILINGS

T = TypeVar("T")

_LINES = 5
_FOLDERS = 8
_LINES_PER_FOLDER = 3
_UNANSWERED_SECONDS = 7 * 86400  # after its reminder, for which a sent mail is listed
_DOUBT = 0.3  # precedent's probability for another folder


@dataclass(frozen=True)
class Some(Generic[T]):
    """The first few of `count`."""

    shown: tuple[T, ...]
    count: int

    def __bool__(self) -> bool:
        return bool(self.count)


def some(items: Sequence[T], most: int = _LINES) -> Some[T]:
    return Some(tuple(items[:most]), len(items))


@dataclass(frozen=True, slots=True)
class Digest:
    since: float
    now: float
    filed: int
    to_answer: Some[Job]
    unanswered: Some[FollowUp]
    unread: Some[tuple[str, Some[Job]]]  # by folder, the fullest first
    read: Some[Job]  # or moved on
    doubtful: Some[tuple[Job, Evidence | None]]  # with any folder that precedent also spoke for
    new_folders: Some[str]
    troubles: Some[str]
    spend_usd: float  # from the start of the day of `since`

    @property
    def unread_mails(self) -> int:
        return self.filed - self.read.count

    @property
    def has_news(self) -> bool:
        """Whether it is worth a mail. Spend, or mail that has been read, is not enough."""
        lists = self.to_answer, self.unanswered, self.unread, self.doubtful
        return any((*lists, self.new_folders, self.troubles))


async def unread_among(jobs: Collection[Job], mailbox: Mailbox) -> set[Ref]:
    """The places at which filed mail lies unread. A folder that cannot be read counts as unread."""
    unread: set[Ref] = set()
    folders = {job.folder for job in jobs if job.folder}
    for name, status in (await mailbox.status(folders) if folders else {}).items():
        try:
            unread.update((await mailbox.unread(name, status=status)).refs(name))
        except Throttled:
            raise
        except CommandRefused:
            unread.update(job.filed_at for job in jobs if job.filed_at and job.folder == name)
    return unread


def gather(
    store: Store, account: str, filed: list[Job], unread: set[Ref], since: float, now: float
) -> Digest:
    """`filed` is what has been filed `since` then."""
    filed = sorted(map(Job.masked, filed), key=lambda job: (job.arrived, job.id), reverse=True)
    by_folder: dict[str, list[Job]] = {}
    for job in filed:
        if job.filed_at and job.filed_at in unread:
            by_folder.setdefault(job.filed_at.folder, []).append(job)
    fullest = sorted(by_folder.items(), key=lambda it: (-len(it[1]), it[0]))
    waiting = store.jobs.in_state(State.WAITING, kinds=FILINGS)
    unsure = [job.masked() for job in waiting if job.is_in_doubt and job.time >= since]
    known = store.folders.known().values()
    created = {it.name for it in known if it.exists and it.created and it.created >= since}
    first_day = local_day(max(since, now - 400 * 86400))
    days = (first_day + timedelta(n) for n in range((local_day(now) - first_day).days + 1))
    return Digest(
        since,
        now,
        len(filed),
        to_answer=some([job.masked() for job in waiting[::-1] if job.until(now) == "answered"]),
        unanswered=some(store.follow_ups.reminded_since(now - _UNANSWERED_SECONDS)[::-1]),
        unread=some([(name, some(jobs, _LINES_PER_FOLDER)) for name, jobs in fullest], _FOLDERS),
        read=some([job for job in filed if job.filed_at not in unread]),
        doubtful=some(_doubtful([*unsure, *filed])),
        new_folders=some(sorted(created & {job.folder for job in filed})),
        troubles=some(_troubles(store, since)),
        spend_usd=sum(store.spend.on(day, account) for day in days),
    )


def _doubtful(jobs: list[Job]) -> list[tuple[Job, Evidence | None]]:
    """The most doubtful first. What the user has corrected is in doubt no more."""
    rivals = (
        (job, next((one for one in job.evidence if _rivals(one, job)), None))
        for job in jobs
        if not job.corrected_to and job.decided_by != "request"
    )
    doubtful = [(job, rival) for job, rival in rivals if rival or job.is_in_doubt]
    return sorted(doubtful, key=lambda pair: (pair[0].sure, -pair[1].probability if pair[1] else 0))


def _rivals(candidate: Evidence, job: Job) -> bool:
    return candidate.folder != job.folder and candidate.probability >= _DOUBT


def _troubles(store: Store, since: float) -> list[str]:
    current = dict.fromkeys(it.message for it in store.troubles.current().values())
    parked = (job.masked() for job in store.journal.parked() if job.updated >= since)
    return [*current, *(f'"{job.subject}" is parked: {job.remark}' for job in parked)]
