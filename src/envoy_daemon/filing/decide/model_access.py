"""All that can keep an account's mail from the model: an outage, the budget, privacy."""

import math
from collections.abc import Callable, Collection
from dataclasses import KW_ONLY, dataclass

from envoy_daemon.core.errors import PrivacyHold
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.filing.decide.budget import Allowance, DailyBudget, backlog_budget
from envoy_daemon.filing.decide.outage import Outage
from envoy_daemon.privacy.screen import Screen
from envoy_daemon.store import Store
from envoy_daemon.store.job import Job
from envoy_daemon.store.kinds import Kind, Trait


@dataclass(eq=False)
class ModelAccess:
    outage: Outage
    daily_budget: DailyBudget
    screen: Screen
    mailbox: Mailbox
    store: Store
    _: KW_ONLY
    in_use: bool
    check_config: Callable[[], None]

    def __post_init__(self) -> None:
        self._blame = self.store.blame("ask failures")

    async def learn_what_is_private(self) -> None:
        """In every mode, since an MCP client or a later mode relies on the marks."""
        try:
            await self.screen.refresh(self.mailbox)
            self.check_config()
        except PrivacyHold as error:
            if self.in_use:
                self.store.troubles.report("privacy", error)
                return
        self.store.troubles.clear("privacy")

    @property
    def privacy_fails(self) -> bool:
        return "privacy" in self.store.troubles.errors

    def open_to(self, kinds: Collection[Kind]) -> list[Kind]:
        """The kinds of job that may go to the model now, at least if they are fresh."""
        is_open = not self.obstacle()
        return [
            kind
            for kind in kinds
            if kind.has(Trait.ANSWERED) or (is_open and self.budget_for(kind).left())
        ]

    def obstacle(self) -> str:
        """What keeps all mail from the model, other than a budget, or ""."""
        if not self.in_use:
            return 'It is set up to use no model (mode = "local").'
        if self.privacy_fails or not self.screen.is_ready:
            return "It cannot tell just now which of your mail is private."
        return "The model is not answering just now." * bool(self.outage.seconds_left(fresh=True))

    def admits(self, job: Job) -> bool:
        """Whether a worker may begin on it."""
        return job.kind.has(Trait.ANSWERED) or (
            not self.privacy_fails and self.outage.admits(fresh=self.is_fresh(job))
        )

    def is_fresh(self, job: Job) -> bool:
        return not self._blame.record(job.ref).failures

    def is_held(self, job: Job) -> bool:
        waits = not job.kind.has(Trait.ANSWERED)
        return waits and bool(self.outage.seconds_left(fresh=self.is_fresh(job)))

    def budget_for(self, kind: Kind) -> DailyBudget | Allowance:
        if kind is Kind.BACKLOG:
            return backlog_budget(self.daily_budget, self.store)
        return self.daily_budget

    def seconds_until_probe(self) -> float:
        waits = (self.outage.seconds_left(fresh=fresh) for fresh in (True, False))
        return min(filter(None, waits), default=math.inf)
