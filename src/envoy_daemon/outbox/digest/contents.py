"""What a digest holds. Every list is cut short, and keeps its count."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from math import inf
from typing import Generic, NamedTuple, TypeVar

from envoy_daemon.config import Config
from envoy_daemon.core.clock import local_day
from envoy_daemon.core.condition import Event
from envoy_daemon.core.errors import CommandRefused, Throttled
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import INBOX, Evidence, Mail, Precedent, Ref
from envoy_daemon.core.when import When, is_to_be_read_first, is_to_stay
from envoy_daemon.precedent.consult import Precedents
from envoy_daemon.store import Store
from envoy_daemon.store.corrections import Drag
from envoy_daemon.store.follow_ups import FollowUp
from envoy_daemon.store.job import SILENCERS, Job, State
from envoy_daemon.store.kinds import FILINGS

T = TypeVar("T")

MOST_LISTED = 5
_FOLDERS = 8
_LISTED_PER_FOLDER = 3
_UNANSWERED_SECONDS = 7 * 86400  # after its reminder, for which a sent mail is listed
_DOUBT = 0.3  # precedent's probability for another folder
_NEAR_BUDGET = 0.8
_NO_NEWS = (*SILENCERS.values(), "request")  # the user asked for silence, or wrote the mail


@dataclass(frozen=True)
class Some(Generic[T]):
    """The first few of `count`."""

    shown: tuple[T, ...]
    count: int

    def __bool__(self) -> bool:
        return bool(self.count)


def some(items: Sequence[T], most: int = MOST_LISTED) -> Some[T]:
    return Some(tuple(items[:most]), len(items))


class Learnt(NamedTuple):
    drag: Drag
    lesson: str


class Spend(NamedTuple):
    day: date
    usd: float
    budget_usd: float


@dataclass(frozen=True, slots=True)
class OnServer:
    """What only the server can tell."""

    unread: Collection[Ref] = ()  # the places of filed mail
    in_junk: Sequence[Mail] = ()
    troubles: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Digest:
    since: float
    now: float
    filed: int
    to_answer: Some[Job]  # this and the next have the oldest first
    to_do: Some[Job]
    unanswered: Some[FollowUp]
    forged: Some[Job]
    in_junk: Some[Mail]
    to_read: Some[Job]  # in INBOX, the newest first
    unread: Some[tuple[str, Some[Job]]]  # by folder, the fullest first
    unread_mails: int
    read: Some[Job]  # or moved on
    stale: Some[Job]  # expired or settled
    doubtful: Some[tuple[Job, Evidence | None]]  # with any folder that precedent also spoke for
    learnt: Some[Learnt]
    new_folders: Some[str]
    troubles: Some[str]
    spend_usd: float  # from the start of the day of `since`
    near_budget: Spend | None
    names: Mapping[str, str] = field(default_factory=dict)  # by fingerprint, or by recipient

    @property
    def has_news(self) -> bool:
        """Whether it is worth a mail. Spend is not, nor is the same mail still being unread."""
        open_matters = self.to_answer, self.to_do, self.unanswered, self.troubles
        warnings = self.forged, self.in_junk, self.doubtful
        changes = self.unread, self.stale, self.learnt, self.new_folders
        has_more_to_read = any(job.created >= self.since for job in self.to_read.shown)
        return any((*open_matters, *warnings, *changes, has_more_to_read))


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
    config: Config,
    account: str,
    store: Store,
    precedents: Precedents,
    filed: list[Job],
    server: OnServer,
    since: float,
    now: float,
) -> Digest:
    """`filed` is what has been filed `since` then."""
    news = _worth_telling(filed)[::-1]
    live = [job for job in news if not job.cause(now)]
    stale = sorted((job for job in news if job.cause(now)), key=_asked_nothing)
    unread = [job for job in live if job.filed_at in server.unread]
    waiting = _worth_telling(store.jobs.in_state(State.WAITING, kinds=FILINGS))
    decided = _worth_telling(store.journal.decided_since(since))[::-1]
    unsure = [job for job in decided if job.state is State.WAITING and job.is_in_doubt]
    folders = {name: folder for name, folder in store.folders.known().items() if folder.exists}
    created = {name for name, folder in folders.items() if (folder.created or -inf) >= since}
    first_day = local_day(max(since, now - 400 * 86400))
    days = [first_day + timedelta(n) for n in range((local_day(now) - first_day).days + 1)]

    def waiting_until(event: Event) -> list[Job]:
        return [job for job in waiting if job.until(now) == event]

    digest = Digest(
        since,
        now,
        len(filed),
        to_answer=some(waiting_until(Event.ANSWERED)),
        to_do=some(waiting_until(Event.DONE)),
        unanswered=some(store.follow_ups.reminded_since(now - _UNANSWERED_SECONDS)),
        forged=some([job for job in decided if job.forgery and job.folder == INBOX]),
        in_junk=some(server.in_junk),
        to_read=some(waiting_until(Event.READ)[::-1]),
        unread=some(_by_folder(unread), _FOLDERS),
        unread_mails=len(unread),
        read=some([job for job in live if job.filed_at not in server.unread]),
        stale=some(stale),
        doubtful=some(_doubtful([*unsure, *news], folders)),
        learnt=_learnt_since(since, config.filing.when, store, precedents),
        new_folders=some(sorted(created & {job.folder for job in news})),
        troubles=some([*_troubles(store, since), *server.troubles]),
        spend_usd=sum(store.spend.on(day, account) for day in days),
        near_budget=_near_budget(config, account, store.spend.of_budget, days),
    )
    return replace(digest, names=_names_in(digest, store))


def _names_in(digest: Digest, store: Store) -> dict[str, str]:
    lists = [digest.to_answer, digest.to_do, digest.read, digest.stale]
    lists += (jobs for _, jobs in digest.unread.shown)
    mails: list[Job | Drag] = [job for jobs in lists for job in jobs.shown]
    mails += (job for job, _ in digest.doubtful.shown)
    mails += (learnt.drag for learnt in digest.learnt.shown)
    recipients = (address for sent in digest.unanswered.shown for address in sent.recipients)
    name_of = store.senders.name_of
    names = {mail.fingerprint: name_of(mail.sender, mail.fingerprint) for mail in mails}
    return names | {address: name_of(address) for address in recipients}


def _worth_telling(jobs: list[Job]) -> list[Job]:
    """The oldest first."""
    told = (job.masked() for job in jobs if job.kind in FILINGS and job.decided_by not in _NO_NEWS)
    return sorted(told, key=lambda job: (arrival_of(job), job.id))


def arrival_of(job: Job) -> float:
    return min(job.arrived or job.created, job.created)


def _asked_nothing(job: Job) -> bool:
    """To lose sight of a question or a bill by mistake does more harm than that of a notice."""
    own_way = job.condition.ways[0].events if job.condition else frozenset()
    return own_way.isdisjoint([Event.ANSWERED, Event.DONE])


def _by_folder(jobs: list[Job]) -> list[tuple[str, Some[Job]]]:
    by_folder: dict[str, list[Job]] = {}
    for job in jobs:
        by_folder.setdefault(job.folder or "", []).append(job)
    fullest = sorted(by_folder, key=lambda name: (-len(by_folder[name]), name))
    return [(name, some(by_folder[name], _LISTED_PER_FOLDER)) for name in fullest]


def _doubtful(jobs: list[Job], folders: Collection[str]) -> list[tuple[Job, Evidence | None]]:
    """The most doubtful first. What the user has chosen or corrected is in no doubt."""
    rivals = (
        (job, next((other for other in job.evidence if _rivals(other, job, folders)), None))
        for job in jobs
        if not (job.corrected_to or job.is_users_choice)
    )
    doubtful = [(job, rival) for job, rival in rivals if rival or job.is_in_doubt]
    return sorted(doubtful, key=lambda pair: (pair[0].sure, -pair[1].probability if pair[1] else 0))


def _rivals(other: Evidence, job: Job, folders: Collection[str]) -> bool:
    """Where little has been filed, precedent leans to INBOX or to the few folders for any mail."""
    is_another = other.folder in folders and other.folder not in (job.folder, INBOX)
    return is_another and other.from_sender > 0 and other.probability >= _DOUBT


def _learnt_since(since: float, when: When, store: Store, precedents: Precedents) -> Some[Learnt]:
    """The latest first. Like drags of one sender's mail are one."""
    alike: dict[tuple[str, str, str], Drag] = {}
    for drag in store.corrections.drags_since(since):
        alike.setdefault((drag.sender, drag.folder, drag.instead_of), drag)
    drags = list(alike.values())[:MOST_LISTED]
    # How far a drag reaches shows in what precedent now says of one more such mail.
    said = precedents.consult_sightings({drag.sighting: drag.arrived for drag in drags})
    lessons = (_lesson(drag, said.get(drag.sighting, Precedent()), when) for drag in drags)
    return Some(tuple(map(Learnt, drags, lessons)), len(alike))


def _lesson(drag: Drag, precedent: Precedent, when: When) -> str:
    if drag.folder != INBOX:
        if drag.instead_of in precedent.ruled_out:
            return f"Such mail belongs in {drag.folder}, and no longer goes to {drag.instead_of}."
        return f"Such mail belongs in {drag.folder} rather than {drag.instead_of}."
    what = "Mail of this conversation" if precedent.put_back_in_conversation else "Such mail"
    if is_to_stay(precedent, when):
        return f"{what} now stays in INBOX."
    if is_to_be_read_first(precedent, when):
        return f"{what} now waits in INBOX until you have read it."
    return "This mail stays in INBOX. If you put back more like it, so will all such mail."


def _troubles(store: Store, since: float) -> list[str]:
    current = dict.fromkeys(trouble.message for trouble in store.troubles.current().values())
    parked = (job.masked() for job in store.journal.parked() if job.updated >= since)
    return [*current, *(f'"{job.subject}" is parked: {job.remark}' for job in parked)]


def _near_budget(
    config: Config, account: str, spent: Callable[[date, str | None], float], days: list[date]
) -> Spend | None:
    """The latest day on which this account, or all of them together, came near the budget."""
    budgets = {account: config.llm.daily_budget_usd, None: config.total_budget_usd}
    spends = (
        Spend(day, spent(day, whose), budget)
        for day in reversed(days)
        for whose, budget in budgets.items()
    )
    return next((spend for spend in spends if spend.usd > _NEAR_BUDGET * spend.budget_usd), None)
