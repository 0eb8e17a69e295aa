"""A mail's path, from INBOX to its folder. The daemon and `--once` both run `advance`.

All IMAP work takes turns on one connection, so it is one sequence of short steps. Only the
conversations with the model go on beside it, and they outlive a lost connection.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

import structlog

from envoy_daemon.backlog.planner import Planner
from envoy_daemon.core.clock import local_day, time_left
from envoy_daemon.core.errors import CommandRefused, ConfigError, PrecedentLost, Throttled
from envoy_daemon.core.ports import Clock, Mailbox
from envoy_daemon.core.wakeup import Wakeup
from envoy_daemon.filing.chores import Finder
from envoy_daemon.filing.decide.cases import Case
from envoy_daemon.filing.decide.decider import Decider
from envoy_daemon.filing.decide.model_access import ModelAccess
from envoy_daemon.filing.decide.policy import Policy
from envoy_daemon.filing.decide.queue import BATCH, Queue
from envoy_daemon.filing.decide.workers import Workers
from envoy_daemon.filing.intake.origin import has_departures
from envoy_daemon.filing.intake.scan import Scanner
from envoy_daemon.filing.intake.surprises import Surprises
from envoy_daemon.filing.move.mover import Mover
from envoy_daemon.filing.survey_schedule import SurveySchedule
from envoy_daemon.later.digest import Digests
from envoy_daemon.later.follow_ups import Reminders
from envoy_daemon.later.snooze import SnoozeFolders
from envoy_daemon.later.waiting import Schedule
from envoy_daemon.outbox.deliver import deliver
from envoy_daemon.outbox.notices import Notices
from envoy_daemon.precedent.consult import Precedents
from envoy_daemon.store import Store
from envoy_daemon.store.job import Decision, Kind, Wait
from envoy_daemon.store.transitions import Step

log = structlog.get_logger()

# If the server has not reported Envoy's own move by then, it may be holding back new mail too,
# so Envoy scans without being told.
_ECHO_SECONDS = 2.0
# In a flood of mail, decided mail waits this long, so that each folder is opened less often.
_GATHER_SECONDS = 2.0


@dataclass(kw_only=True)
class Pipeline:
    """Whoever runs it holds the account's lock, and keeps `workers.run()` going."""

    kinds: Collection[Kind]  # of the jobs to work on
    dry_run: bool
    mailbox: Mailbox
    store: Store
    clock: Clock
    wakeup: Wakeup  # set whenever `advance` may have something new to do
    surprises: Surprises
    scanner: Scanner
    survey: SurveySchedule
    precedents: Precedents
    queue: Queue
    access: ModelAccess
    policy: Callable[[], Policy]
    decider: Decider
    planner: Planner
    workers: Workers
    schedule: Schedule
    snooze: SnoozeFolders
    finders: Sequence[Finder]
    mover: Mover
    reminders: Reminders
    digests: Digests
    notices: Notices
    _inbox_changed: bool = field(default=True, init=False)
    _closing: bool = field(default=False, init=False)
    _unreported_move: float | None = field(default=None, init=False)
    _gathering_since: float | None = field(default=None, init=False)

    async def advance(self) -> bool:
        """Take all mail one step along its path. Returns whether there is more to do at once."""
        if self._closing:
            return await self._move()

        with self.mailbox.one_moment():
            # 1. Each mail that has come or become unread gets a job.
            if self._inbox_changed or not self._seconds_until_scan():
                await self._scan()

            # 2. The survey catches up first, so that new mail follows the latest correction.
            if not self.survey.seconds_left():
                await self.survey.advance()
                self._inbox_changed |= has_departures(self.store)
            decides = Kind.NEW in self.kinds or Kind.BACKLOG in self.kinds
            more = decides and await self.schedule.read_sent_mail()

            # 3. The next jobs' mail is fetched, and precedent is consulted.
            jobs = self.queue.next_jobs(self.kinds)
            cases = await self.queue.read(jobs)
            self.reminders.note_replies(it.mail for it in cases if it.job.kind is Kind.NEW)
        if cases and not await self.survey.has_overlooked(it.precedent for it in cases):
            await self.access.learn_what_is_private()
            # 4. Precedent decides, or else a worker asks the model and stores its decision.
            self._decide(cases)
        more |= Kind.BACKLOG in self.kinds and self.planner.advance()

        # 5. Decided mail is moved. Old mail gives way to mail that is being decided.
        is_deciding = bool(jobs or self.workers.in_hand or self._inbox_changed)
        moved = not self._gathers_moves(len(jobs)) and await self._move(is_busy=is_deciding)
        is_busy = bool(jobs or moved or self.workers.in_hand)

        # 6. Mail whose time has come sets out: read, answered, snoozed, old, or left in a stage.
        more |= await self._release(is_busy=is_busy)

        # 7. Envoy's own mail is written: reminders, the digest, and notices of trouble.
        more |= bool(jobs or moved or not self.survey.seconds_left())
        more |= await self._write(is_busy=is_busy, has_more=more)
        return more or self._inbox_changed

    async def work_until_idle(self, on_step: Callable[[], None]) -> None:
        """Raises what has interrupted the connection's work."""
        more = True
        while more:
            try:
                if interruption := self.workers.interruption:
                    self.workers.interruption = None
                    raise interruption
                more = await self.advance()
            except PrecedentLost as error:
                log.warning(str(error))
                self.survey.anew()
            on_step()

    async def connect(self) -> None:
        await self.mailbox.connect()
        await self.surprises.check_mailbox(self.mailbox)
        self.workers.interruption = None
        self.schedule.follow_settings()
        if Kind.NEW in self.kinds:
            await self.reminders.follow_settings()
        self.scanner.lost_sight()
        self.survey.anew()

    def inbox_changed(self) -> None:
        self._inbox_changed = True
        self.wakeup.set()

    def seconds_until_due(self) -> float:
        """When `advance` has something to do, if nothing wakes it before."""
        retry = self.store.jobs.next_retry()
        until_retry = retry - self.clock.now() if retry else math.inf
        return min(
            self._seconds_until_scan(),
            until_retry,
            self.access.seconds_until_probe(),
            self.schedule.seconds_until_due(),
            math.inf if self.workers.in_hand else self.reminders.seconds_until_due(),
            math.inf if self.workers.in_hand else self.digests.seconds_until_due(),
            *(it.seconds_until_due() for it in self.finders),
        )

    async def close(self) -> None:
        """Begin no further decision, and return once those in flight are stored."""
        self._closing = True
        await self.workers.close()

    def _seconds_until_scan(self) -> float:
        moved = self._unreported_move
        echo = time_left(_ECHO_SECONDS, moved, self.clock.now()) if moved else math.inf
        return min(self.survey.seconds_left(), echo)

    async def _scan(self) -> None:
        self._inbox_changed, self._unreported_move = False, None
        if Kind.NEW not in self.kinds:
            return
        self.schedule.look_soon()
        self.snooze.look_soon()
        if not await self.scanner.scan():
            await self.survey.soon_if_the_user_has_acted()
        elif self.store.jobs.waiting_for(Wait.ORIGIN, Kind.NEW, 1):
            self.survey.anew()
        else:
            self.survey.before_new_mail()

    def _decide(self, cases: list[Case]) -> None:
        policy, for_model = self.policy(), self.access.open_to(self.kinds)
        with self.store.transaction():
            self.snooze.note_replies(it.mail for it in cases if it.job.is_just_in)
            for case in cases:
                if case.job.has_waited and self.decider.still_holds(case, policy):
                    self.store.jobs.take(Step.DECIDE, [case.job])
                    continue
                outcome = self.decider.without_model(case, policy)
                if case.job.kind is Kind.BACKLOG:
                    outcome = self.planner.review(case, outcome)
                if isinstance(outcome, Decision):
                    self.decider.record(case, outcome)
                    continue
                job = case.job
                self.store.jobs.wait_for([job], outcome)
                if outcome is Wait.MODEL and job.kind in for_model and self.workers.can_take(job):
                    self.workers.take(case)

    async def _release(self, *, is_busy: bool) -> bool:
        """Returns whether that has left anything to do."""
        if Kind.NEW not in self.kinds:
            return False
        if more := await self.schedule.release(is_busy=is_busy):
            self.survey.before_new_mail()
        troubles = self.store.troubles
        for finder in (it for it in self.finders if not it.seconds_until_due()):
            more = True
            try:
                await finder.find()
            except Throttled:
                raise
            except (CommandRefused, ConfigError) as error:
                troubles.report(finder.scope, error)
            else:
                troubles.clear(finder.scope)
        return more

    def _gathers_moves(self, just_read: int) -> bool:
        """After a full batch another is likely to follow, so its moves can join this one's."""
        now = self.clock.now()
        since = self._gathering_since or now
        gathers = just_read == BATCH and time_left(_GATHER_SECONDS, since, now) > 0
        self._gathering_since = since if gathers else None
        return gathers

    async def _move(self, *, is_busy: bool = False) -> bool:
        kinds = [it for it in self.kinds if not (is_busy and it is Kind.AGEING)]
        if moved := not self.dry_run and await self.mover.move_next(kinds):
            self._unreported_move = self._unreported_move or self.clock.now()
        return moved

    async def _write(self, *, is_busy: bool, has_more: bool) -> bool:
        """Returns whether that has left anything to do."""
        more = Kind.SENT in self.kinds and not is_busy and await self.reminders.advance()
        if Kind.DIGEST in self.kinds:
            await self.digests.write(is_filing=more or has_more or is_busy or self.wakeup.is_set)
        await self._report()
        return (Kind.DIGEST in self.kinds and await self.digests.retire_outdated()) or more

    async def _report(self) -> None:
        store, troubles = self.store, self.store.troubles
        self.survey.retry_privacy()
        self.precedents.unload_if_idle()
        for scope in troubles.current().keys() & {"reading", "model", "moving"}:
            if not store.jobs.any_held_by(scope):
                troubles.clear(scope)
        troubles.clear("server")

        in_hand, budget = len(self.workers.in_hand), self.access.daily_budget
        waiting = store.jobs.waiting_for(Wait.MODEL, Kind.NEW, in_hand + 1)
        if any(it.id not in self.workers.in_hand for it in waiting) and not budget.left():
            today = local_day(self.clock.now())
            self.notices.tell(f"budget {today}", "Envoy has used up today's budget", budget.used_up)
        await self.notices.tell_of_troubles()
        try:
            if not self.dry_run:
                await deliver(store.outbox, self.mailbox)
        except CommandRefused as error:
            troubles.report("outbox", error)
        else:
            troubles.clear("outbox")
