"""Keep a job for each mail that lies in a snooze folder, and wake those that get a reply.

The jobs follow from what lies in the folders, so if the state is lost, each mail gets a new one.
"""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass
from datetime import date

import structlog

from envoy_daemon.config import Config
from envoy_daemon.core import text
from envoy_daemon.core.backoff import pause_when_quiet
from envoy_daemon.core.clock import next_midnight, time_left
from envoy_daemon.core.condition import Condition, Event
from envoy_daemon.core.domains import party_of
from envoy_daemon.core.errors import CommandRefused, Throttled
from envoy_daemon.core.ports import Clock, Mailbox
from envoy_daemon.core.values import INBOX, FolderStatus, Mail, Ref, Stub
from envoy_daemon.filing.chores import Chore, Refused
from envoy_daemon.filing.conversations import Conversations
from envoy_daemon.filing.folder_cursor import next_headers
from envoy_daemon.filing.intake.scan import Scanner
from envoy_daemon.filing.intake.sources import is_to_self
from envoy_daemon.filing.named_times import (
    NamedTime,
    wake_moment,
)
from envoy_daemon.filing.survey_schedule import SurveySchedule
from envoy_daemon.later.snooze_folders import SnoozeFolders
from envoy_daemon.lookup.find import copies_in
from envoy_daemon.outbox.notices import Notices
from envoy_daemon.precedent.compare import MAILS_PER_FOLDER
from envoy_daemon.precedent.history import History, as_surveyed
from envoy_daemon.store import Store
from envoy_daemon.store.facts import Fact, Facts
from envoy_daemon.store.job import OPEN, State, Timing
from envoy_daemon.store.kinds import FILINGS, Kind
from envoy_daemon.store.marks import marks_of
from envoy_daemon.store.transitions import Step
from envoy_daemon.store.waiting import Snoozed

log = structlog.get_logger()

_SHORTEST_POLL_SECONDS = 2.0
_LATENESS = 0.05  # the share of a snooze by which slower polling may delay it
_CLOCK_SET_BACK_SECONDS = 86400
_SLEEPING = (State.WAITING, State.PLANNED)
_TAKEN_OUT = "You took it out of its snooze folder."


class _Facts(Facts):
    chore = "snooze"
    # By folder: its status when all its mail had a job, and the time then.
    settled = Fact[dict[str, tuple[list[object], float]]]({})
    arrivals = Fact[list[tuple[str, int, int]]]([])  # new mail in INBOX, which may be a reply


@dataclass(eq=False)
class Snooze(Chore):
    name = "snooze"
    patience = 1.0  # so that a look, which takes several commands, follows a new mail's move

    config: Config
    mailbox: Mailbox
    store: Store
    scanner: Scanner
    survey: SurveySchedule
    conversations: Conversations
    notices: Notices
    clock: Clock
    is_private: Callable[[str], bool]
    poll_seconds: float | None

    def __post_init__(self) -> None:
        snooze, self._dry_run = self.config.snooze, self.config.filing.dry_run
        self.is_on = bool(snooze.folder)
        self.settings = snooze.model_dump(), self._dry_run, time.tzname, time.timezone
        self._folders = SnoozeFolders(
            self.config, self.mailbox, self.store, self.survey, self.notices, self.clock
        )
        self._facts = self.store.facts(_Facts)
        self._looked: float | None = None
        self._changed = self.clock.now()  # when a look last found a change
        self._to_read: dict[str, tuple[FolderStatus, set[Ref], list[Ref]]] = {}  # all, and the rest
        if self.is_on and not self._dry_run:
            self.scanner.listeners.append(self._note_arrivals)

    async def reset(self) -> None:
        """The time zone or `morning` may have changed since the mail was snoozed."""
        self._facts.settled = {}
        self.store.waiting.set_timing(
            (job, Timing(self._condition(date.fromisoformat(job.wake_day)), job.observed))
            for job in self.store.jobs.in_state(State.WAITING, kinds=[Kind.SNOOZE])
            if job.wake_day and not self._dry_run
        )

    def inbox_changed(self) -> None:
        """IDLE tells of no other folder, so those are polled."""
        self._looked = None

    def due_in(self) -> float:
        if self._looked is None or self._to_read:
            return 0.0
        if not self.poll_seconds:
            return math.inf
        lengths = (named for named in self._folders.times.values() if isinstance(named, float))
        shortest = min(lengths, default=math.inf)
        usual = min(self.poll_seconds, max(_SHORTEST_POLL_SECONDS, shortest / 2))
        # A drag must be seen on the day that it is made, or "Tomorrow" would be a day late.
        longest = min(shortest * _LATENESS, next_midnight(self._looked) - self._looked - usual)
        pause = pause_when_quiet(self._looked - self._changed, usual=usual, longest=longest)
        return time_left(pause, self._looked, self.clock.now())

    async def step(self) -> Refused | None:
        """What one folder refuses does not keep the mail of the others from coming back."""
        is_behind, self._looked = bool(self._to_read), self.clock.now()
        refusals = [] if is_behind else await self._look()
        for folder in list(self._to_read):
            status, here, refs = self._to_read.pop(folder)  # after a failure, a look starts over
            try:
                mails = await next_headers(self.mailbox, self.store, refs)
                self._snooze(mails, await self._sent_among(mails))
            except Throttled:
                raise
            except CommandRefused as error:
                refusals.append(error)
                continue
            if refs:
                self._to_read[folder] = status, here, refs
            else:
                self._settle(folder, status, here)
        # Only now, since under cron a drag and a reply are seen in the same run.
        if not self._to_read:
            await self._wake_the_replied()
        return next(iter(refusals), None)

    # The folders

    async def _look(self) -> list[Refused]:
        refusals: list[Refused] = []
        statuses = await self._folders.look(refusals)
        for folder in set(self.store.waiting.snooze_folders()) - self._folders.times.keys():
            if not await self.mailbox.status([folder]):  # it may have been renamed before
                self._lose_unless_renamed(folder)
        latest = self.clock.now() + _CLOCK_SET_BACK_SECONDS
        settled = {
            name: status for name, (status, at) in self._facts.settled.items() if at < latest
        }
        for folder, status in statuses.items():
            if settled.get(folder) != [*astuple(status)]:
                await self._compare(folder, status)
        return refusals

    def _lose_unless_renamed(self, folder: str) -> None:
        """The survey tells a rename by its mail, and has the jobs follow it."""
        known = self.store.folders.known().get(folder)
        if not known or known.traced:
            self._end(Step.LOSE, self.store.waiting.snoozed_in(folder, State.WAITING), _TAKEN_OUT)
        elif known.exists:
            self.survey.anew()

    async def _compare(self, folder: str, status: FolderStatus) -> None:
        self._changed = self.clock.now()
        refs = (await self.mailbox.listing(folder)).refs(folder) if status.total else []
        here, waiting = set(refs), self.store.waiting.snoozed_in(folder, *_SLEEPING)
        numbered = (job for job in waiting if job.ref.uidvalidity == status.uidvalidity)
        self._end(Step.LOSE, (job for job in numbered if job.ref not in here), _TAKEN_OUT)
        latest = self.clock.now() + _CLOCK_SET_BACK_SECONDS
        ahead = (job for job in waiting if job.created > latest)
        self._end(Step.CANCEL, ahead, "The clock was set back, so its snooze starts anew.")
        known = self._places_with_jobs(folder)
        self._to_read[folder] = status, here, [ref for ref in refs if ref not in known]

    def _settle(self, folder: str, status: FolderStatus, here: set[Ref]) -> None:
        """All that can be read of the folder has been. After a restore, some jobs found no mail."""
        waiting = self.store.waiting.snoozed_in(folder, *_SLEEPING)
        lost = (job for job in waiting if job.ref.uidvalidity != status.uidvalidity)
        self._end(Step.LOSE, lost, _TAKEN_OUT)
        if not (unread := here - self._places_with_jobs(folder)):
            others = {
                name: one
                for name, one in self._facts.settled.items()
                if name in self._folders.times
            }
            self._facts.settled = others | {folder: ([*astuple(status)], self.clock.now())}
        for ref in filter(self.store.blame("survey failures").reason_to_give_up, unread):
            self.notices.tell(
                f"snoozed {ref}",
                "A snoozed mail cannot come back",
                f'The server cannot deliver a mail in "{text.line(folder)}"; move it by hand.',
            )

    def _end(self, step: Step, snoozed: Iterable[Snoozed], cause: str) -> None:
        jobs = self.store.jobs
        jobs.take(step, jobs.by_id(job.id for job in snoozed), cause)

    def _places_with_jobs(self, folder: str) -> set[Ref]:
        states = (*OPEN, State.PARKED, *[State.PLANNED] * self._dry_run)
        return {job.ref for job in self.store.waiting.snoozed_in(folder, *states)}

    # The mail

    async def _sent_among(self, mails: list[Mail]) -> dict[Ref, Ref]:
        """A web client labels a whole conversation. These are the user's own, with their places."""
        stubs = [mail.stub for mail in mails if not is_to_self(mail.stub)]
        found: dict[Ref, Ref] = {}
        for sent in self.conversations.sent_folders() if self.store.folders.are_labels else ():
            found |= await copies_in(sent, stubs, self.mailbox)
        return found

    def _snooze(self, mails: list[Mail], sent: dict[Ref, Ref]) -> None:
        store = self.store
        histories = as_surveyed(store, {mail.stub.fingerprint for mail in mails})
        with store.transaction():
            self.conversations.note(mails)
            for mail in mails:
                stub, ref, history = mail.stub, mail.stub.ref, histories[mail.stub.fingerprint]
                here = (
                    job for job in history.jobs if job.source == ref.folder and job.state in OPEN
                )
                if job := next((job for job in here if job.uidvalidity != ref.uidvalidity), None):
                    store.jobs.found_at(job, stub)
                    history.jobs.remove(job)
                    continue
                if ref in sent:
                    self._add(mail, sent[ref].folder, None, None)
                else:
                    self._add(mail, INBOX, *self._bound_for(history, stub.arrived))
                homes = {place.ref.folder for place in history.sightings}
                for home in filter(self.is_private, homes):
                    store.marks.add(home, marks_of(stub))

    def _add(self, mail: Mail, target: str, then_to: str | None, then_when: str | None) -> None:
        folder = mail.stub.ref.folder
        named = self._folders.times[folder] or 0.0
        self.store.jobs.add_decided(
            mail,
            Kind.SNOOZE,
            State.PLANNED if self._dry_run else State.WAITING,
            folder=target,
            reason=f'You snoozed it in "{folder}".',
            wake_day=str(named) if isinstance(named, date) else None,
            thread=next(iter(mail.references), None),
            party=party_of(mail),
            then_to=then_to,
            then_when=then_when,
            **Timing(self._condition(named)).as_columns(),
        )
        log.info("Would wake" if self._dry_run else "Snoozed", subject=mail.subject, folder=folder)

    def _condition(self, named: NamedTime) -> Condition:
        moment = wake_moment(named, self.config.snooze, self.clock.now())
        return Condition.at(moment) | Condition.once(Event.REPLIED)

    def _bound_for(self, history: History, arrived: float) -> tuple[str | None, str | None]:
        """Where the mail last lay or was to go, and when, unless the user wants it in INBOX."""
        if arrived in history.pins:
            return None, None
        known = self.store.folders.known()
        places = (place for place in history.sightings if place.ref.folder != INBOX)
        homes = (known.get(place.ref.folder) for place in places)
        # A snooze folder that has been renamed looks like any other, but is no home.
        snoozes = [job for job in history.jobs if job.kind is Kind.SNOOZE]
        homes = (one for one in homes if one and all(one.name != job.source for job in snoozes))
        if home := next((one for one in homes if one and one.role.takes_filing), None):
            return home.name, None
        filing = next((job for job in history.jobs if job.kind in FILINGS), None)
        if filing and filing.folder not in (None, INBOX):
            if filing.state in (*OPEN, State.GONE) and filing.decided_by:
                return filing.folder, filing.condition.as_text() if filing.condition else None
            if filing.state is State.FILED:
                return filing.folder, None
        return next(((job.then_to, job.then_when) for job in snoozes), (None, None))

    def _note_arrivals(self, stubs: list[Stub]) -> None:
        new = [(stub.fingerprint, stub.ref.uidvalidity, stub.ref.uid) for stub in stubs]
        self._facts.arrivals = [*self._facts.arrivals, *new][-MAILS_PER_FOLDER:]

    async def _wake_the_replied(self) -> None:
        store = self.store
        if not (arrivals := {key: Ref(INBOX, *place) for key, *place in self._facts.arrivals}):
            return
        if store.waiting.snooze_folders():
            known = {mail.fingerprint for mail in store.mails.known(arrivals)}
            unknown = [ref for key, ref in arrivals.items() if key not in known]
            while unknown:  # as when the user has read it first, or the budget holds it up
                await self.conversations.read_next(unknown)
            replies = self.conversations.replies_among(arrivals)
            ids = {key for reply in replies for key in reply.references}
            ids.update(key for mail in store.mails.before(ids) for key in mail.references)
            with store.transaction():
                jobs = store.waiting.snoozed_among(ids) if ids else []
                store.waiting.observe(jobs, replied_at=self.clock.now())
                store.jobs.give_reason(jobs, "You snoozed it, and a reply has come.")
        self._facts.arrivals = []
