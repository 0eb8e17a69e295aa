"""Find the mail that has grown too old for its folder, a batch at a time."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass

import structlog

from envoy_daemon import message
from envoy_daemon.config import AgeingConfig, Config
from envoy_daemon.core.clock import time_left
from envoy_daemon.core.durations import parse_duration
from envoy_daemon.core.errors import (
    CommandRefused,
    ConfigError,
    FolderMissing,
    Refusal,
    Renumbered,
    Throttled,
)
from envoy_daemon.core.ports import Clock, Mailbox
from envoy_daemon.core.values import INBOX, Mail, Ref, Role, Stub
from envoy_daemon.filing.chores import Chore, Refused
from envoy_daemon.filing.decide.policy import Policy
from envoy_daemon.filing.folder_cursor import BATCH, fetch_next, next_headers
from envoy_daemon.filing.forgery import Forgeries
from envoy_daemon.filing.pause import paused_until
from envoy_daemon.filing.pins import pin
from envoy_daemon.filing.server_time import ServerTime
from envoy_daemon.filing.survey_schedule import SurveySchedule
from envoy_daemon.precedent.history import History, as_surveyed
from envoy_daemon.store import Store
from envoy_daemon.store.folders import KnownFolder
from envoy_daemon.store.job import OPEN, State
from envoy_daemon.store.kinds import Kind
from envoy_daemon.store.transitions import Step

log = structlog.get_logger()

_LEAST_SECONDS, _MOST_SECONDS = 2.0, 600.0  # between looks
_PER_SURVEY = 250  # mails, so that new mail never finds the survey far behind
# These show mail that lies elsewhere, or hold none that is the user's to move.
_NO_SOURCE = (
    *(Role.ALL, Role.LABEL, Role.IMPORTANT, Role.STARRED, Role.SNOOZED),
    *(Role.CONTAINER, Role.GROUPWARE, Role.SHARED),
)


@dataclass(frozen=True, slots=True)
class _Round:
    rule: AgeingConfig
    target: str
    arrived_before: float
    last_job: int  # the id of the newest job when the round began
    refs: list[Ref]  # of the mail that may be so old


@dataclass(eq=False)
class Ageing(Chore):
    name = "ageing"

    config: Config
    mailbox: Mailbox
    store: Store
    survey: SurveySchedule
    forgeries: Forgeries
    policy: Callable[[], Policy]
    is_private: Callable[[str], bool]
    clock: Clock
    _: KW_ONLY
    watching: bool

    def __post_init__(self) -> None:
        rules = self.config.ageing
        self.is_on = bool(rules)
        self._server_time = ServerTime(self.store, self.clock)
        self._dry_run = self.config.filing.dry_run
        quarter = min((parse_duration(rule.after) / 4 for rule in rules), default=0)
        self._period = min(max(_LEAST_SECONDS, quarter), _MOST_SECONDS)
        self._looked: float | None = None
        self._rounds: list[_Round] = []
        self._moved: Counter[tuple[str, str]] = Counter()  # since the survey was last asked
        self._refusal: Refused | None = None  # since the last look
        self._unsurveyed: dict[str, int] = {}  # by folder: the UID that a survey was asked for

    def due_in(self) -> float:
        if self._looked is not None and not self._rounds:
            if not self.watching:
                return math.inf
            if left := time_left(self._period, self._looked, self.clock.now()):
                return left
        # Wait for the survey, so that a mail is learnt before it leaves, and for the mover.
        in_hand = self.store.jobs.count(State.DECIDED, State.MOVING, kinds=[Kind.AGEING])
        return 0.0 if self.survey.is_current and in_hand < BATCH else math.inf

    async def step(self) -> Refused | None:
        if self._moved and (self._moved.total() >= _PER_SURVEY or not self._rounds):
            self.survey.look_at([name for move in self._moved for name in move])
            self._moved.clear()
        elif self._rounds:
            await self._take_batch(self._rounds[0])
        else:
            await self._look()
        self._rounds = [one for one in self._rounds if one.refs]
        return self._refusal

    async def _look(self) -> None:
        self._refusal, rounds = None, []
        is_paused = paused_until(self.store, self.clock.now())
        for rule in self.config.ageing:
            self._server_time.note_look()
            try:
                source = self.store.folders.meant_by(rule.folder)
                if source and not (source.name == INBOX and is_paused):
                    rounds.append(await self._round(rule, source))
            except (CommandRefused, ConfigError) as error:
                self._note(error)
        self._rounds = rounds
        self._looked = self.clock.now() if self.survey.seconds_left() else None

    async def _round(self, rule: AgeingConfig, source: KnownFolder) -> _Round:
        target = self._target(rule, source)
        before = self.clock.now() - parse_duration(rule.after)
        refs = await self.mailbox.may_be_older(source.name, before)
        if refs and source.role.takes_filing and source.name != INBOX:
            last = source.last_status
            is_known = last and last.uidvalidity == refs[0].uidvalidity
            surveyed = [ref for ref in refs if last and is_known and ref.uid < last.uidnext]
            if surveyed != refs and self._unsurveyed.get(source.name) != refs[-1].uid:
                self._unsurveyed[source.name] = refs[-1].uid
                self.survey.look_at([source.name])
            refs = surveyed
        planned = self.store.jobs.planned_places(Kind.AGEING) if self._dry_run else set()
        refs = [ref for ref in refs if ref not in planned]
        return _Round(rule, target, before, self.store.jobs.last_id(), refs)

    def _target(self, rule: AgeingConfig, source: KnownFolder) -> str:
        """The config was checked by names alone, and only the server knows what a folder is for."""
        try:
            target = self.policy().review(rule.to)
        except Refusal as refusal:
            known = self.store.folders.meant_by(rule.to)
            deletes = known and known.role in (Role.TRASH, Role.JUNK)
            cause = "Envoy deletes nothing, and servers empty that folder." if deletes else refusal
        else:
            if source.role in _NO_SOURCE:
                cause = "Envoy cannot take mail out of the first folder."
            elif target in (INBOX, source.name):
                cause = "The target must not be INBOX, or the folder that the mail is in."
            elif self.is_private(source.name) and not self.is_private(target):
                cause = "A private folder can age only into a private one."
            else:
                return target
        raise ConfigError(f'No mail ages from "{rule.folder}" to "{rule.to}". {cause}')

    async def _take_batch(self, this: _Round) -> None:
        store = self.store
        try:
            stubs = await fetch_next(self.mailbox, store, this.refs, self.mailbox.stubs)
            due = await self._less_the_forged(self._due_among(stubs, this))
        except CommandRefused as error:
            this.refs.clear()
            self._note(error)
            return
        with store.transaction():
            for stub in due:
                sender, subject = message.sender_and_subject(stub)
                store.jobs.add_decided(
                    Mail(stub, sender=sender, subject=subject),
                    Kind.AGEING,
                    State.PLANNED if self._dry_run else State.DECIDED,
                    folder=this.target,
                    reason=f'It is older than {this.rule.after}, and lay in "{stub.ref.folder}".',
                )
        if due:
            event = "Would move old mail" if self._dry_run else "Moving old mail"
            log.info(event, mails=len(due), source=due[0].ref.folder, folder=this.target)
            self._moved[due[0].ref.folder, this.target] += len(due)
            self._looked = None  # another rule may take it further

    def _due_among(self, stubs: list[Stub], this: _Round) -> list[Stub]:
        store = self.store
        stubs = [stub for stub in stubs if 0 < stub.arrived < this.arrived_before]
        with store.transaction():
            histories = as_surveyed(store, {stub.fingerprint for stub in stubs})
            pins = store.inbox.pins(histories, stubs[0].ref.folder) if stubs else set()
            due = [
                stub
                for stub in stubs
                if (stub.fingerprint, stub.arrived) not in pins
                and not self._stays(stub, histories[stub.fingerprint], this)
            ]
            after = parse_duration(this.rule.after)
            doubtful = self._server_time.in_doubt({stub: stub.arrived + after for stub in due})
        return [stub for stub in due if stub not in doubtful]

    async def _less_the_forged(self, due: list[Stub]) -> list[Stub]:
        """Mail that was read before Envoy met it has no job, so INBOX's mail is judged here."""
        wanted = [stub.ref for stub in due if stub.ref.folder == INBOX]
        staying = set(wanted)
        while wanted:
            mails = await next_headers(self.mailbox, self.store, wanted)
            reasons = zip(mails, self.forgeries.judge(mails), strict=True)
            staying -= {mail.stub.ref for mail, reason in reasons if not reason}
        return [stub for stub in due if stub.ref not in staying]

    def _stays(self, stub: Stub, history: History, this: _Round) -> bool:
        folder = stub.ref.folder
        if stub.flagged or stub.deleted:
            return True
        jobs = [job for job in history.jobs if job.arrived == stub.arrived]
        aged = [job for job in jobs if job.kind is Kind.AGEING and job.source == folder]
        # A job of this round has moved an identical copy, so it does not show a drag back.
        if put_back := [job for job in aged if job.filed_at and job.id <= this.last_job]:
            self.store.jobs.take(Step.UNDO, put_back, "You put it back.")
            pin(self.store, stub)
            return True
        here = [job for job in jobs if job.ref == stub.ref]
        if any(job.state in (*OPEN, State.PARKED) for job in here):
            return True
        if folder != INBOX:
            return False
        if not stub.seen and any(job.must_be_read for job in here):
            return True
        # Mail that woke from a snooze, or may have been dragged in, is as old as its time here.
        came = [job.updated for job in jobs if job.kind is Kind.SNOOZE]
        came += (job.entered for job in here if stub.seen or job.state is State.SKIPPED)
        return max(came, default=0) > this.arrived_before or history.was_put_back(stub.arrived)

    def _note(self, error: Refused) -> None:
        if isinstance(error, Throttled):
            raise error
        if not isinstance(error, FolderMissing | Renumbered):  # the survey will find out
            self._refusal = error
