"""End each step of the pipeline: say what holds mail back, and deliver Envoy's own mail."""

from dataclasses import KW_ONLY, dataclass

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


@dataclass(eq=False)
class Reporter:
    mailbox: Mailbox
    store: Store
    workers: Workers
    budget: DailyBudget
    notices: Notices
    clock: Clock
    addresses: list[str]
    _: KW_ONLY
    dry_run: bool

    async def report(self) -> None:
        store, troubles = self.store, self.store.troubles
        for scope in troubles.current().keys() & {"reading", "model", "moving"}:
            if not store.jobs.any_held_by(scope):
                troubles.clear(scope)
        troubles.clear("server")
        self._tell_of_budget()
        self._tell_of_unsent_answers()
        await self.notices.tell_of_troubles()
        try:
            if not self.dry_run:
                await deliver(store.outbox, self.mailbox, self.addresses)
        except CommandRefused as error:
            troubles.report("outbox", error)
        else:
            troubles.clear("outbox")

    def _tell_of_unsent_answers(self) -> None:
        if (event := self.store.hook_events.next(SEND)) and event.failures >= _MANY_FAILURES:
            self.notices.tell(
                f"unsent {local_day(self.clock.now())}",
                "Envoy cannot send its answers",
                "send_command keeps failing, so answers wait to be sent; try the command by hand.",
            )

    def _tell_of_budget(self) -> None:
        in_hand, budget = self.workers.in_hand, self.budget
        waiting = self.store.jobs.waiting_for(Wait.MODEL, Kind.NEW, len(in_hand) + 1)
        if any(job.id not in in_hand for job in waiting) and not budget.left():
            occasion = f"budget {local_day(self.clock.now())}"
            self.notices.tell(occasion, "Envoy has used up today's budget", budget.used_up)
