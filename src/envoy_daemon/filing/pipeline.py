"""A mail's path, from INBOX to its folder. The daemon and `--once` both run `advance`.

All IMAP work takes turns on one connection, so it is one sequence of short steps. Only the
conversations with the model go on beside it, and they outlive a lost connection.
"""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass

import structlog

from envoy_daemon.core.errors import PrecedentLost
from envoy_daemon.core.ports import Clock, Mailbox
from envoy_daemon.core.tasks import Wakeup
from envoy_daemon.filing.chores import Chores
from envoy_daemon.filing.decide.deciding import Deciding
from envoy_daemon.filing.decide.model_access import ModelAccess
from envoy_daemon.filing.decide.queue import Queue
from envoy_daemon.filing.decide.workers import Workers
from envoy_daemon.filing.intake.surprises import Surprises
from envoy_daemon.filing.intake.wakes import Intake
from envoy_daemon.filing.move.mover import Mover
from envoy_daemon.filing.report import Reporter
from envoy_daemon.filing.survey_schedule import SurveySchedule
from envoy_daemon.outbox.notices import Notices
from envoy_daemon.precedent.consult import Precedents
from envoy_daemon.store import Store
from envoy_daemon.store.kinds import Kind

log = structlog.get_logger()


@dataclass(kw_only=True)
class Pipeline:
    """Whoever runs it holds the account's lock, and keeps `workers.run()` going."""

    kinds: Collection[Kind]  # of the jobs to work on
    mailbox: Mailbox
    store: Store
    clock: Clock
    wakeup: Wakeup  # set whenever `advance` may have something new to do
    surprises: Surprises
    intake: Intake
    survey: SurveySchedule
    precedents: Precedents
    queue: Queue
    deciding: Deciding
    access: ModelAccess
    workers: Workers
    mover: Mover
    chores: Chores
    reporter: Reporter
    notices: Notices

    async def advance(self) -> bool:
        """Take all mail one step along its path. Returns whether there is more to do at once."""
        with self.mailbox.one_moment():
            await self.intake.scan()  # each mail that has come or become unread gets a job
            await self.intake.survey()  # so that new mail follows the latest correction
            batch = await self.queue.next_batch(self.kinds)
        has_more = await self.deciding.take(batch)
        if await self.mover.move_due(is_busy=has_more or self._is_busy(), in_flood=batch.is_full):
            has_more = True
            self.intake.mail_was_moved()
        has_more |= await self.chores.step(
            is_busy=has_more or self._is_busy() or self.wakeup.is_set
        )
        await self.reporter.report()
        return has_more or not self.intake.due_in()

    async def work_until_idle(self, on_step: Callable[[], None]) -> None:
        """Raises what has interrupted the connection's work."""
        more = True
        while more:
            try:
                if interruption := self.workers.interruption:
                    self.workers.interruption = None
                    raise interruption
                more = await (self.mover.move_due() if self.workers.is_closing else self.advance())
            except PrecedentLost as error:
                log.warning(str(error))
                self.survey.anew()
            self.survey.retry_privacy()
            self.precedents.unload_if_idle()
            on_step()

    async def connect(self) -> None:
        await self.mailbox.connect()
        await self.surprises.check_mailbox(self.mailbox)
        self.workers.interruption = None
        await self.chores.follow_settings()
        self.intake.start_over()

    def inbox_changed(self) -> None:
        self.intake.inbox_changed()
        self.wakeup.set()

    def seconds_until_due(self) -> float:
        """When `advance` has something to do, if nothing wakes it before."""
        retry = self.store.jobs.next_retry()
        return min(
            self.intake.due_in(),
            retry - self.clock.now() if retry else math.inf,
            self.access.seconds_until_probe(),
            self.chores.due_in(),
        )

    def _is_busy(self) -> bool:
        return bool(self.workers.in_hand) or not self.intake.due_in()
