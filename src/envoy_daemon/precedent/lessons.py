"""What the place of each mail teaches.

A lesson follows from where a mail lies now and what Envoy once did with it, not from the order
in which things were noticed. So it is simply drawn again whenever either changes.
Ageing and stages change no lesson.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import structlog

from envoy_daemon.core.values import INBOX, Role
from envoy_daemon.precedent.history import History, as_surveyed
from envoy_daemon.store import Store
from envoy_daemon.store.job import OPEN, SILENCERS, Job, State
from envoy_daemon.store.kinds import FILINGS, Kind, Trait, kinds_with
from envoy_daemon.store.sightings import Lesson, Sighting

log = structlog.get_logger()

SETTLE_SECONDS = 3 * 86400  # left alone this long, and read, a mail is where the user wants it
_BATCH = 1000


@dataclass(frozen=True, slots=True)
class Whereabouts:
    """One mail's history, and where it lies now. Its copies in Trash and Junk do not count."""

    history: History
    present: list[Sighting]
    last_home: str | None = None  # the latest ordinary folder that it has left

    @property
    def jobs(self) -> list[Job]:
        filings = (job for job in self.history.jobs if job.kind in FILINGS)
        return [job for job in filings if job.decided_by not in SILENCERS.values()]

    @property
    def filing(self) -> Job | None:
        return next((job for job in self.jobs if job.filed_at), None)

    @property
    def moved_from(self) -> str | None:
        """The folder that Envoy chose, if the mail is no longer there."""
        job = self.filing
        if job and all(sighting.ref.folder != job.folder for sighting in self.present):
            return job.folder
        return None


def lesson_of(sighting: Sighting, role: Role, mail: Whereabouts, first_run: float) -> Lesson | None:
    folder, filing = sighting.ref.folder, mail.filing
    if mail.jobs and mail.jobs[0].forgery and role is not Role.ORDINARY:
        return None  # only filing it says that it is genuine
    if filing and filing.folder and not (mail.moved_from and role is not Role.ARCHIVE):
        if folder == filing.folder or mail.moved_from:  # archiving it is no correction
            teaches = INBOX if folder == filing.folder and role is Role.ARCHIVE else filing.folder
            if filing.is_users_choice:
                return Lesson(teaches)
            return _once_left_alone(sighting, teaches, filing.updated)
        if role is not Role.ORDINARY:
            return None
    if role is Role.ARCHIVE:
        return Lesson(INBOX)  # or a person who archives everything would have new mail hidden
    if mail.moved_from:
        left_read = bool(filing and filing.read_at is not None)
        return Lesson(folder, corrected_from=mail.moved_from, left_read=left_read)

    latest = mail.jobs[0] if mail.jobs else None
    kept = latest if latest and latest.state is State.KEPT else None
    if role is Role.ORDINARY:
        return Lesson(folder, corrected_from=INBOX if kept and kept.sure else None)
    if mail.history.was_put_back(sighting.arrived):
        # Mail that Envoy never met was filed by the user or a filter, and is put back all the same.
        was_met = any(job.kind is not Kind.HAND for job in mail.history.jobs)
        return Lesson(INBOX, corrected_from=None if was_met else mail.last_home)
    if latest and latest.state is State.WAITING:
        return None
    if kept:
        return _once_left_alone(sighting, INBOX, kept.updated)
    if sighting.arrived < first_run and all(job.kind is Kind.BACKLOG for job in mail.jobs):
        return _once_left_alone(sighting, INBOX, sighting.arrived)
    return None  # a dry run, an outage, the budget or parking left it there


def _once_left_alone(sighting: Sighting, folder: str, since: float) -> Lesson | None:
    return Lesson(folder, counts_from=since + SETTLE_SECONDS) if sighting.seen else None


def draw_lessons(store: Store, is_private: Callable[[str], bool]) -> bool:
    """Settle a batch of the mail that has come, gone or changed. Returns whether there was any."""
    fingerprints = store.sightings.unsettled(_BATCH)
    if not fingerprints:
        return False
    known = store.folders.known()
    all_mail = {folder.name for folder in store.folders.with_role(Role.ALL)}
    roles = {name: folder.role for name, folder in known.items()}
    roles |= dict.fromkeys(all_mail, Role.ARCHIVE)  # for the mail that lies nowhere else
    unread = store.inbox.unread() if all_mail else set()
    homes = {
        name: folder.renamed_to or name
        for name, folder in known.items()
        if folder.role is Role.ORDINARY and (folder.exists or folder.renamed_to)
    }
    stages = store.folders.all_meant_by(store.survey.stages)
    first_run = store.scan.first_run or float("inf")
    lessons: dict[int, Lesson | None] = {}
    by_mail: dict[str, Lesson] = {}
    with store.transaction():
        for history in as_surveyed(store, fingerprints).values():
            sightings = history.sightings + history.aside
            kept_on = _labels_kept_on(history, is_private) if all_mail else []
            left = (
                homes[sighting.ref.folder]
                for sighting in (*kept_on, *history.left)
                if sighting.ref.folder in homes
            )
            ids = {sighting.id for sighting in kept_on}
            places = [one for one in places_that_teach(history, roles, stages) if one.id not in ids]
            places += _archived(history, all_mail, unread)
            mail = Whereabouts(history, places, next(left, None))
            drawn = {
                sighting: lesson
                for sighting in mail.present
                if sighting.learnable
                # Forgotten mail is still needed to spot private mail.
                and (is_private(sighting.ref.folder) or not sighting.forgotten)
                and (lesson := lesson_of(sighting, roles[sighting.ref.folder], mail, first_run))
            }
            lessons |= dict.fromkeys(sighting.id for sighting in sightings)
            if drawn:  # a mail with several labels is learnt once
                best = max(
                    drawn,
                    key=lambda sighting: (
                        is_private(sighting.ref.folder),
                        drawn[sighting].teaches != INBOX,
                    ),
                )
                lessons[best.id] = by_mail[best.fingerprint] = drawn[best]
            _update_journal(store, mail, roles)
        store.sightings.settle(lessons)
        store.corrections.notice(by_mail)
    return True


def _archived(history: History, all_mail: set[str], unread: set[int]) -> list[Sighting]:
    """Its copy in All Mail, if it has no label. That is fetched only after a complete pass."""
    present = [one for one in (*history.sightings, *history.aside) if one.present]
    is_labelled = any(one.ref.folder not in all_mail for one in present)
    if is_labelled or any(job.source == INBOX and job.uid in unread for job in history.jobs):
        return []
    return [one for one in present if one.fetched]


def _labels_kept_on(history: History, is_private: Callable[[str], bool]) -> list[Sighting]:
    """ "Move to Inbox" takes no label off, but teaches as a drag out of those folders does."""
    present = [one for one in history.sightings if one.present]
    back = [one for one in present if one.ref.folder == INBOX and one.arrived in history.pins]
    return [
        label
        for label in present
        if label.ref.folder != INBOX and not is_private(label.ref.folder)
        if any(one.arrived == label.arrived and one.id > label.id for one in back)
    ]


def _update_journal(store: Store, mail: Whereabouts, roles: Mapping[str, Role]) -> None:
    present = mail.present
    on_its_way = {job.ref for job in mail.jobs if job.state in OPEN}  # and its twin was filed
    for sighting in present:
        is_in_inbox = sighting.ref.folder == INBOX and sighting.ref not in on_its_way
        if is_in_inbox and mail.history.was_put_back(sighting.arrived):
            store.inbox.pin(sighting.fingerprint, sighting.arrived, INBOX)

    # After a rename or a restore, `undo` must still find the mail.
    jobs = mail.history.jobs
    filed = [job for job in jobs if job.state is State.FILED and job.kind is not Kind.UNDO]
    places = {sighting.ref for sighting in mail.history.sightings if sighting.present}
    unclaimed = places - {job.filed_at for job in filed}
    for job in (job for job in filed if job.filed_at not in places):
        if place := next((ref for ref in unclaimed if ref.folder == job.folder), None):
            unclaimed.remove(place)
            store.jobs.lie_at([(job, place)])

    if (filing := mail.filing) and filing.state is State.FILED and present:
        moved = (
            sighting.ref.folder
            for sighting in present
            if roles[sighting.ref.folder] is not Role.ARCHIVE
        )
        corrected_to = next(moved, None) if mail.moved_from else None
        if corrected_to != filing.corrected_to:
            store.jobs.correct(filing, corrected_to)
            log.debug("You moved a filed mail", id=filing.id, folder=corrected_to or filing.folder)


def places_that_teach(
    history: History, roles: Mapping[str, Role], stages: list[str]
) -> list[Sighting]:
    """A mail counts as lying where it did before it aged, and in the stage in which it began.

    Mail that has woken from a snooze teaches nothing, and neither does mail in Trash and Junk.
    """
    places = []
    for sighting in history.sightings:
        if (
            sighting.present
            and roles[sighting.ref.folder].takes_filing
            and not _is_woken(sighting, history)
        ):
            folder = _first_stage(_before_rules(sighting.ref.folder, history), history, stages)
            if folder == sighting.ref.folder:
                places.append(sighting)
            elif folder and folder in roles and roles[folder].takes_filing:
                places.append(replace(sighting, ref=replace(sighting.ref, folder=folder)))
    return places


def _is_woken(sighting: Sighting, history: History) -> bool:
    is_pinned = sighting.arrived in history.pins
    return sighting.ref.folder == INBOX and history.was_snoozed(sighting.arrived) and not is_pinned


def _before_rules(folder: str, history: History) -> str:
    for job in _moves(history, *kinds_with(Trait.BY_RULE)):
        if job.folder == folder:
            folder = job.source
    return folder


def _first_stage(folder: str, history: History, stages: list[str]) -> str | None:
    """None if the user has dragged it to an earlier stage: the first may have been a mistake."""
    if folder not in stages:
        return folder
    followed = list(_moves(history, Kind.STAGES))
    earlier = [
        *[job.folder for job in _moves(history, *FILINGS)][:1],
        *(sighting.ref.folder for sighting in reversed(history.sightings) if not sighting.present),
        *(job.source for job in reversed(followed)),
    ]
    first = next((name for name in earlier if name and name in stages), folder)
    is_envoys_doing = any(job.folder == folder for job in followed[:1])
    return first if is_envoys_doing or stages.index(first) <= stages.index(folder) else None


def _moves(history: History, *kinds: Kind) -> Iterator[Job]:
    """Those that stand, or may do so after a crash. The newest comes first."""
    made = (State.MOVING, State.FILED)
    return (job for job in history.jobs if job.kind in kinds and job.state in made)
