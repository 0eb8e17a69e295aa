"""End each step of the pipeline: say what holds mail back, and deliver Envoy's own mail."""

from envoy_daemon.core.clock import local_day
from envoy_daemon.core.errors import CommandRefused
from envoy_daemon.core.ports import Clock, Mailbox
from envoy_daemon.filing.decide.budget import DailyBudget
from envoy_daemon.filing.decide.workers import Workers
from envoy_daemon.outbox.deliver import deliver
from envoy_daemon.outbox.notices import Notices
from envoy_daemon.outbox.requests import SEND
from envoy_daemon.store import Store
from envoy_daemon.store.job import Wait
from envoy_daemon.store.kinds import Kind

_MANY_FAILURES = 10


class Reporter:
    def __init__(
        self,
        mailbox: Mailbox,
        store: Store,
        workers: Workers,
        budget: DailyBudget,
        notices: Notices,
        clock: Clock,
        addresses: list[str],
        *,
        dry_run: bool,
    ) -> None:
        self._mailbox = mailbox
        self._store = store
        self._workers = workers
        self._budget = budget
        self._notices = notices
        self._clock = clock
        self._addresses = addresses
        self._dry_run = dry_run

    async def report(self) -> None:
        store, troubles = self._store, self._store.troubles
        for scope in troubles.current().keys() & {"reading", "model", "moving"}:
            if not store.jobs.any_held_by(scope):
                troubles.clear(scope)
        troubles.clear("server")
        self._tell_of_budget()
        self._tell_of_unsent_answers()
        await self._notices.tell_of_troubles()
        try:
            if not self._dry_run:
                await deliver(store.outbox, self._mailbox, self._addresses)
        except CommandRefused as error:
            troubles.report("outbox", error)
        else:
            troubles.clear("outbox")

    def _tell_of_unsent_answers(self) -> None:
        if (event := self._store.hook_events.next(SEND)) and event.failures >= _MANY_FAILURES:
            self._notices.tell(
                f"unsent {local_day(self._clock.now())}",
                "Envoy cannot send its answers",
                "send_command keeps failing, so answers wait to be sent; try the command by hand.",
            )

    def _tell_of_budget(self) -> None:
        in_hand, budget = self._workers.in_hand, self._budget
        waiting = self._store.jobs.waiting_for(Wait.MODEL, Kind.NEW, len(in_hand) + 1)
        if any(job.id not in in_hand for job in waiting) and not budget.left():
            occasion = f"budget {local_day(self._clock.now())}"
            self._notices.tell(occasion, "Envoy has used up today's budget", budget.used_up)
