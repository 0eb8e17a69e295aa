"""Keep a job for each mail that lies in a snooze folder.

The jobs follow from what lies in the folders, so if the state is lost, each mail gets a new one.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import asdict
from datetime import date

import structlog

from envoy_daemon.config import Config
from envoy_daemon.core import text
from envoy_daemon.core.backoff import pause_when_quiet
from envoy_daemon.core.clock import local_day, next_midnight, time_left
from envoy_daemon.core.durations import parse_duration
from envoy_daemon.core.errors import CommandRefused, ConfigError, Refusal, Throttled
from envoy_daemon.core.folder_names import find_folder
from envoy_daemon.core.ports import Clock, Mailbox
from envoy_daemon.core.times_of_day import moment_on, parse_time_of_day
from envoy_daemon.core.values import INBOX, FolderStatus, Mail, Ref, Role, Stub
from envoy_daemon.core.when import can_wait
from envoy_daemon.filing.chores import BATCH, next_headers
from envoy_daemon.filing.locate import CANCELLED
from envoy_daemon.later.snooze_names import (
    NamedTime,
    in_english,
    time_named,
    usual_names,
    wake_moment,
)
from envoy_daemon.outbox.notices import Notices
from envoy_daemon.precedent.history import History, as_surveyed
from envoy_daemon.store import Store
from envoy_daemon.store.job import FILINGS, OPEN, Job, Kind, State, Timing
from envoy_daemon.store.marks import marks_of
from envoy_daemon.store.transitions import Step
from envoy_daemon.store.troubles import Scope

log = structlog.get_logger()

_SHORTEST_POLL_SECONDS = 2.0
_LATENESS = 0.05  # the share of a snooze by which slower polling may delay it
_CLOCK_SET_BACK_SECONDS = 86400
_TAKEN_OUT = "You took it out of its snooze folder."


class SnoozeFolders:
    scope: Scope = "snooze"

    def __init__(
        self,
        config: Config,
        mailbox: Mailbox,
        store: Store,
        notices: Notices,
        clock: Clock,
        is_private: Callable[[str], bool],
        poll_seconds: float | None,
    ) -> None:
        self._config = config.snooze
        self._dry_run = config.filing.dry_run
        self._mailbox = mailbox
        self._store = store
        self._notices = notices
        self._clock = clock
        self._is_private = is_private
        self._poll_seconds = poll_seconds
        self._looked: float | None = None
        self._changed = clock.now()  # when a look last found a change
        self._times: dict[str, NamedTime | None] = {}  # by folder, as of the last look
        self._statuses: dict[str, FolderStatus] = {}  # of the folders whose mail all has its job
        self._to_read: dict[str, tuple[FolderStatus, list[Ref]]] = {}
        self._read_mail: list[Ref] = []  # new in INBOX, and yet to be searched for replies

    def look_soon(self) -> None:
        """INBOX is being scanned. IDLE tells of no other folder, so those are polled."""
        if self._config.folder:
            self._looked = None

    def note_replies(self, mails: Iterable[Mail]) -> None:
        """Store what they answer, since under cron that mail's snooze may not be known yet."""
        ids = {key for mail in mails if not mail.generated for key in mail.references}
        if ids and self._config.folder and not self._dry_run:
            facts = self._store.facts
            facts.set("replied_to", sorted(ids.union(facts.get("replied_to", []))))
            self.look_soon()

    def note_read_mail(self, refs: list[Ref]) -> None:
        """A reply also wakes a snooze if the user had read it before Envoy saw it."""
        self._read_mail += refs[-BATCH:]

    def seconds_until_due(self) -> float:
        if self._looked is None or self._to_read:
            return 0.0
        if not (self._config.folder and self._poll_seconds):
            return math.inf
        shortest = min(
            (it for it in self._times.values() if isinstance(it, float)), default=math.inf
        )
        usual = min(self._poll_seconds, max(_SHORTEST_POLL_SECONDS, shortest / 2))
        # A drag must be seen on the day that it is made, or "Tomorrow" would be a day late.
        longest = min(shortest * _LATENESS, next_midnight(self._looked) - self._looked - usual)
        pause = pause_when_quiet(self._looked - self._changed, usual=usual, longest=longest)
        return time_left(pause, self._looked, self._clock.now())

    async def find(self) -> None:
        await self._find_read_replies()
        is_behind, self._looked = bool(self._to_read), self._clock.now()
        if not (root := self._config.folder):
            return
        refusals = [] if is_behind else await self._look(root)
        for folder in list(self._to_read):
            status, refs = self._to_read.pop(folder)  # after a failure, the next look starts over
            try:
                self._snooze(await next_headers(self._mailbox, self._store, refs))
            except Throttled:
                raise
            except CommandRefused as error:
                refusals.append(error)
                continue
            if refs:
                self._to_read[folder] = status, refs
            else:
                self._lose_renumbered(folder, status)
        if not self._to_read:
            self._wake_the_answered()
        if refusals:
            raise refusals[0]

    async def _look(self, root: str) -> list[CommandRefused | ConfigError]:
        """What one folder refuses does not keep the mail of the others from coming back."""
        refusals: list[CommandRefused | ConfigError] = []
        folders = await self._mailbox.folders_in(root)
        root = find_folder(root, (it.name for it in folders)) or root
        levels = {it.name: it.name.split("/", root.count("/") + 1)[-1] for it in folders}
        try:
            await self._create_usual(root, levels.values())
        except Throttled:
            raise
        except (CommandRefused, ConfigError) as error:
            refusals.append(error)

        today = local_day(self._clock.now())
        self._times = dict.fromkeys(it.name for it in folders if it.role is not Role.CONTAINER)
        doubts: dict[str, str] = {}
        for folder in self._times.keys() - {root}:
            try:
                self._times[folder] = time_named(levels[folder], self._config, today)
            except Refusal as doubt:
                doubts[folder] = str(doubt)
        for folder in set(self._store.snoozed.folders()) - self._times.keys():
            if not await self._mailbox.status([folder]):  # it may be below a former snooze.folder
                self._store.jobs.take(Step.LOSE, self._jobs_in(folder, State.WAITING), _TAKEN_OUT)

        statuses = await self._mailbox.status(self._times) if self._times else {}
        for folder, time in self._times.items():
            if not (status := statuses.get(folder)):
                refusals.append(_unreadable(folder))
            elif time is None and (status.total or folder != root):
                self._tell_of_name(folder, root, doubts.get(folder), status)
            elif time is not None and self._statuses.get(folder) != status:
                await self._compare(folder, status)
        return refusals

    async def _create_usual(self, root: str, levels: Iterable[str]) -> None:
        """Create each usual folder only once, so that the user can delete or rename it."""
        facts = self._store.facts
        if self._dry_run:
            return
        for meaning, level in usual_names(self._config).items():
            name, made = f"{root}/{level}", facts.get("snooze_folders", [])
            if find_folder(name, made):
                continue
            others = (it for it in levels if it != level and in_english(it) == meaning)
            if meaning in self._config.model_fields_set or not any(others):
                if problem := self._mailbox.name_problem(name):
                    raise ConfigError(
                        f'The snooze folder "{name}" cannot be created: {problem}; '
                        "choose another name under [snooze]."
                    )
                await self._mailbox.create(name)
                await self._mailbox.subscribe(name)
                log.info("Created a snooze folder", folder=name)
            facts.set("snooze_folders", [*made, name])

    async def _compare(self, folder: str, status: FolderStatus) -> None:
        self._changed = self._clock.now()
        jobs, blame = self._store.jobs, self._store.blame("survey failures")
        refs = (await self._mailbox.listing(folder)).refs(folder) if status.total else []
        here, waiting = set(refs), self._jobs_in(folder, State.WAITING, State.PLANNED)
        lost = (it for it in waiting if it.uidvalidity == status.uidvalidity and it.ref not in here)
        jobs.take(Step.LOSE, lost, _TAKEN_OUT)
        ahead = (it for it in waiting if it.created > self._clock.now() + _CLOCK_SET_BACK_SECONDS)
        jobs.take(Step.CANCEL, ahead, "The clock was set back, so its snooze starts anew.")

        states = (*OPEN, State.PARKED, *[State.PLANNED] * self._dry_run)
        known = {job.ref for job in self._jobs_in(folder, *states)}
        self._to_read[folder] = status, [ref for ref in refs if ref not in known]
        if known.issuperset(refs):
            self._statuses[folder] = status
        for ref in filter(blame.reason_to_give_up, here - known):
            self._notices.tell(
                f"snoozed {ref}",
                "A snoozed mail cannot come back",
                f'The server cannot deliver a mail in "{text.line(folder)}"; move it by hand.',
            )

    def _lose_renumbered(self, folder: str, status: FolderStatus) -> None:
        """End the jobs whose mail was not found again after the folder was renumbered."""
        jobs = self._jobs_in(folder, State.WAITING, State.PLANNED)
        lost = (job for job in jobs if job.uidvalidity != status.uidvalidity)
        self._store.jobs.take(Step.LOSE, lost, _TAKEN_OUT)

    def _snooze(self, mails: list[Mail]) -> None:
        store = self._store
        with store.transaction():
            for mail in mails:
                stub, ref = mail.stub, mail.stub.ref
                history = as_surveyed(store, [stub.fingerprint])[stub.fingerprint]
                before = (it for it in history.jobs if it.source == ref.folder and it.state in OPEN)
                if job := next((it for it in before if it.uidvalidity != ref.uidvalidity), None):
                    store.jobs.found_at(job, stub)
                    continue
                self._add(mail, self._folder_of(history, stub.arrived))
                homes = {it.ref.folder for it in history.sightings}
                for home in filter(self._is_private, homes):
                    store.marks.add(home, marks_of(stub))

    def _add(self, mail: Mail, then_to: str | None) -> None:
        folder = mail.stub.ref.folder
        time = self._times[folder] or 0.0
        self._store.jobs.add_decided(
            mail,
            Kind.SNOOZE,
            State.PLANNED if self._dry_run else State.WAITING,
            folder=INBOX,
            reason=f'You snoozed it in "{folder}".',
            timed=True,
            until_day=wake_moment(time, self._config, self._clock.now()),
            wake_day=str(time) if isinstance(time, date) else None,
            thread=next(iter(mail.references), None),
            then_to=then_to,
        )
        log.info("Would wake" if self._dry_run else "Snoozed", subject=mail.subject, folder=folder)

    def _folder_of(self, history: History, arrived: float) -> str | None:
        """Where the mail last lay or was to go, unless the user wants it to stay in INBOX."""
        filing = next((job for job in history.jobs if job.kind in FILINGS), None)
        if arrived in history.pins or (filing and filing.remark == CANCELLED):
            return None
        known = self._store.folders.known()
        homes = (known.get(it.ref.folder) for it in history.sightings if it.ref.folder != INBOX)
        if home := next((it for it in homes if it and it.role.takes_filing), None):
            return home.name
        is_bound = filing and filing.state in (*OPEN, State.GONE, State.FILED)
        if filing and is_bound and filing.kind is Kind.NEW and filing.folder != INBOX:
            return filing.folder
        return next((job.then_to for job in history.jobs if job.kind is Kind.SNOOZE), None)

    async def _find_read_replies(self) -> None:
        while self._read_mail:
            try:
                mails = await next_headers(self._mailbox, self._store, self._read_mail)
            except CommandRefused:
                self._read_mail.clear()  # snoozed mail still comes back at its time
                raise
            histories = as_surveyed(self._store, {it.stub.fingerprint for it in mails})
            self.note_replies(it for it in mails if _is_new(it, histories[it.stub.fingerprint]))

    def _wake_the_answered(self) -> None:
        store = self._store
        if not self._dry_run and (ids := store.facts.get("replied_to")):
            with store.transaction():
                reason = "You snoozed it, and a reply has come."
                store.jobs.take(Step.RELEASE, store.snoozed.referred_to(ids), reason=reason)
                store.facts.forget("replied_to")

    def _jobs_in(self, folder: str, *states: State) -> list[Job]:
        jobs = self._store.jobs.in_state(*states, kinds=[Kind.SNOOZE])
        return [job for job in jobs if job.source == folder]

    def _tell_of_name(
        self, folder: str, root: str, doubt: str | None, status: FolderStatus
    ) -> None:
        name = f'"{text.line(folder)}"'
        # Whoever drags more mail to "6M" counts on its return, and so is told again.
        newest = f" {status.uidnext}" if doubt and status.uidnext > 2 else ""
        self._notices.tell(
            f"snooze folder {folder}{newest}",
            "Envoy does not understand a snooze folder",
            f"The name {name} is ambiguous, so its mail is left there until you rename it: {doubt}"
            if doubt
            else f"{name} names no time that Envoy understands, so its mail is left "
            f'there; use a folder such as "{root}/3 days", "{root}/Friday" or "{root}/4 January".',
        )


def _is_new(mail: Mail, history: History) -> bool:
    """Whether it has just been delivered, and was not dragged or woken into INBOX."""
    return not history.jobs and all(it.ref == mail.stub.ref for it in history.sightings)


def _unreadable(folder: str) -> CommandRefused:
    return CommandRefused(
        f'The snooze folder "{text.line(folder)}" cannot be read, so its mail does not come back; '
        "see whether your mail client can open it."
    )


class Waking:
    """It works without `[snooze]` too, for the mail that was snoozed while that was set."""

    scope: Scope = "waking"

    def __init__(self, config: Config, store: Store, clock: Clock) -> None:
        self._filing = config.filing
        self._morning = parse_time_of_day(config.snooze.morning)
        self._store = store
        self._clock = clock
        self._has_followed_settings = False
        store.jobs.listeners.append(self._send_on)

    def seconds_until_due(self) -> float:
        if self._filing.dry_run:
            return math.inf
        if not self._has_followed_settings:
            return 0.0
        return max(0.0, (self._store.snoozed.next_due() or math.inf) - self._clock.now())

    async def find(self) -> None:
        store = self._store
        if not self._has_followed_settings:
            self._has_followed_settings = True
            # The time zone or `morning` may have changed since the mail was snoozed.
            store.snoozed.wake_at(
                (job, moment)
                for job in store.jobs.in_state(State.WAITING, kinds=[Kind.SNOOZE])
                if job.wake_day
                and (moment := moment_on(date.fromisoformat(job.wake_day), self._morning))
                != job.until_day
            )
        store.jobs.take(Step.RELEASE, store.snoozed.due(self._clock.now()))

    def _send_on(self, step: Step, jobs: list[Job]) -> None:
        if step is not Step.FILE or not can_wait(self._filing.when):
            return
        timing = Timing(timed=True, until_read=True, grace=parse_duration(self._filing.grace))
        for job in jobs:
            if job.then_to and job.filed_at:
                stub = Stub(job.filed_at, job.fingerprint, job.message_id, job.arrived, size=0)
                self._store.jobs.add_decided(
                    Mail(stub, sender=job.sender, subject=job.subject),
                    Kind.NEW,
                    State.WAITING,
                    folder=job.then_to,
                    decided_by=Kind.SNOOZE,
                    reason="It belonged there before you snoozed it.",
                    **asdict(timing),
                )
