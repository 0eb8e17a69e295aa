"""What the model may cost: the day's budget, or a sum that the user has agreed to beside it."""

import math
import time
from contextlib import closing

from envoy_daemon.config import AccountConfig, Config, LlmConfig
from envoy_daemon.core.clock import local_day
from envoy_daemon.core.errors import BudgetSpent
from envoy_daemon.core.ports import Budget, Clock
from envoy_daemon.llm import price_warning
from envoy_daemon.store import Store
from envoy_daemon.store.spend import Spend

LEEWAY = 1.25  # an agreed cost is an estimate, and may be passed by this factor


class DailyBudget:
    """One account's view of the spend that all accounts share, and of its own part of it."""

    most_requests = math.inf

    def __init__(self, config: Config, account: AccountConfig, store: Store, clock: Clock) -> None:
        self._spend = store.spend
        self._account = account.name
        self._total_usd = config.total_budget_usd
        self._own_usd = config.llm.daily_budget_usd
        self._llm = config.llm
        self._clock = clock

    def left(self) -> float:
        if self._llm.is_free:  # so that a price of 0 releases the mail on the same day
            return min(self._total_usd, self._own_usd)
        return max(0.0, min(self._left_of_total(), self._left_of_own()))

    def _left_of_total(self) -> float:
        return self._total_usd - self._spend.of_budget(local_day(self._clock.now()))

    def _left_of_own(self) -> float:
        return self._own_usd - self._spend.of_budget(local_day(self._clock.now()), self._account)

    def check(self) -> None:
        if not self.left():
            raise BudgetSpent(self.used_up)

    def charge(self, cost_usd: float, *, agreed: bool = False) -> None:
        self._spend.add(local_day(self._clock.now()), self._account, cost_usd, agreed=agreed)

    @property
    def used_up(self) -> str:
        is_own = self._left_of_own() < self._left_of_total()
        limit, table = (self._own_usd, "accounts.llm") if is_own else (self._total_usd, "llm")
        return (
            f"Today's budget of ${limit:g} for the model is used up, so what needs the model "
            f"is queued until tomorrow; raise daily_budget_usd under [{table}] to go on sooner. "
            f"{price_warning(self._llm)}"
        ).strip()


class Allowance:
    """A sum that the user has agreed to. It shows in the day's spend, and spares the budget."""

    most_requests = math.inf
    used_up = "The model has cost more than the sum that you agreed to."

    def __init__(self, daily: DailyBudget, usd: float) -> None:
        self._daily = daily
        self._usd = usd

    def left(self) -> float:
        return max(0.0, self._usd)

    def check(self) -> None:
        if not self.left():
            raise BudgetSpent(self.used_up)

    def charge(self, cost_usd: float) -> None:
        self._deduct(cost_usd)
        self._daily.charge(cost_usd, agreed=True)

    def _deduct(self, cost_usd: float) -> None:
        self._usd -= cost_usd


class _StoredAllowance(Allowance):
    """It is kept in the store, since a command agrees to it and the daemon may spend it."""

    def __init__(self, daily: DailyBudget, store: Store) -> None:
        self._daily = daily
        self._store = store

    def left(self) -> float:
        return max(0.0, self._store.plan.allowance or 0.0)

    def _deduct(self, cost_usd: float) -> None:
        with self._store.transaction():
            if (usd := self._store.plan.allowance) is not None:
                self._store.plan.allowance = usd - cost_usd


class RetryBudget:
    """For a mail that the model has failed to finish, which cron may bring up every minute."""

    most_requests = 3.0

    def __init__(self, budget: Budget) -> None:
        self._budget = budget

    def check(self) -> None:
        self._budget.check()

    def charge(self, cost_usd: float) -> None:
        self._budget.charge(cost_usd)


def backlog_budget(daily: DailyBudget, store: Store) -> DailyBudget | Allowance:
    return daily if store.plan.allowance is None else _StoredAllowance(daily, store)


def models_in_use(config: Config) -> list[LlmConfig]:
    return [own.llm for own in map(config.of, config.accounts) if own.filing.mode != "local"]


def todays_spend(config: Config) -> tuple[float, bool]:
    """Of all accounts, and whether the budget is used up."""
    today = local_day(time.time())
    is_free = all(llm.is_free for llm in models_in_use(config))
    with closing(Spend(config.state_dir)) as spend:
        counted = 0 if is_free else spend.of_budget(today)
        return spend.on(today), counted >= config.total_budget_usd


def price_warnings(config: Config) -> list[str]:
    return sorted(set(map(price_warning, models_in_use(config))) - {""})
