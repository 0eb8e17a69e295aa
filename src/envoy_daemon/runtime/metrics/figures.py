"""The metrics. Counters follow the jobs' steps, and gauges are read from the state at each scrape.

No label holds anything from a mail or a mailbox.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from prometheus_client import Counter, Histogram, Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core.clock import local_day
from envoy_daemon.core.errors import EnvoyError
from envoy_daemon.core.ports import Clock
from envoy_daemon.filing.decide.budget import DailyBudget
from envoy_daemon.filing.pause import paused_until
from envoy_daemon.runtime.health import Health
from envoy_daemon.store import Store
from envoy_daemon.store.job import UNDER_WAY, State
from envoy_daemon.store.kinds import IN_SENT, Kind
from envoy_daemon.store.lock import account_digest
from envoy_daemon.store.transitions import Change, Step

_GAUGES = {
    "healthy": "1 if `envoyd status` calls the account healthy, else 0.",
    "dry_run": "1 if the account moves no mail.",
    "last_check_timestamp_seconds": "When INBOX was last checked.",
    "queue": "Mail that is being decided or moved.",
    "waiting": "Mail that is decided and waits for its time.",
    "parked": "Mail that Envoy has given up on.",
    "corrections": "Decisions in the journal that the user has corrected.",
    "spend_today_usd": "What the model has cost in the local day.",
    "budget_left_usd": "What the account may still spend in the local day.",
}
_BUCKETS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 3600)


class Figures:
    def __init__(self, config: Config, clock: Clock) -> None:
        self.config = config
        self._clock = clock
        self._decisions = _counter("decisions", "Decisions made.", "decided_by")
        self._moves = _counter("moves", "Mail moved.", "kind")
        self._tokens = _counter("tokens", "The model's tokens for decisions.", "direction")
        self._latency = Histogram(
            "envoyd_decision_latency_seconds",
            "From finding a new mail to its decision.",
            ["account"],
            buckets=_BUCKETS,
            registry=None,
        )

    def count(self, account: str, change: Change) -> None:
        label = _label(account)
        for job in change.jobs:
            if change.step is Step.FILE:
                self._moves.labels(label, job.kind.value).inc()
            if not change.is_decision:
                continue
            self._tokens.labels(label, "input").inc(job.effort.input_tokens)
            self._tokens.labels(label, "output").inc(job.effort.output_tokens)
            if job.kind not in IN_SENT:
                self._decisions.labels(label, job.decided_by).inc()
            if job.kind is Kind.NEW and job.id in change.undecided:
                self._latency.labels(label).observe(max(0, job.time - job.created))

    def served_at(self, address: str) -> Collector:
        return _Collector(lambda: self._collect(address))

    def _collect(self, address: str) -> Iterator[Metric]:
        config = self.config
        accounts = {
            _label(account.name): account
            for account in config.accounts
            if config.of(account).metrics.listen == address
        }
        gauges = {
            name: GaugeMetricFamily(f"envoyd_{name}", meaning, labels=["account"])
            for name, meaning in _GAUGES.items()
        }
        for label, account in accounts.items():
            self._start_at_zero(label)
            for name, value in self._read(config.of(account), account).items():
                gauges[name].add_metric([label], value)
        yield from gauges.values()
        for counted in (self._decisions, self._moves, self._tokens, self._latency):
            for family in counted.collect():
                family.samples = [
                    sample
                    for sample in family.samples
                    if sample.labels["account"] in accounts and not sample.name.endswith("_created")
                ]
                yield family

    def _start_at_zero(self, label: str) -> None:
        """Prometheus would miss the first increase of a series that did not start at zero."""
        self._latency.labels(label)
        for counter, values in (
            (self._decisions, ("llm", "precedent")),
            (self._moves, [kind.value for kind in Kind if kind not in IN_SENT]),
            (self._tokens, ("input", "output")),
        ):
            for value in values:
                counter.labels(label, value)

    def _read(self, config: Config, account: AccountConfig) -> dict[str, float]:
        clock = self._clock
        try:
            with Store.open(config.state_dir, account.name) as store:
                health, is_paused = Health(store, clock), paused_until(store, clock.now())
                return {
                    "healthy": not health.problems(),
                    "dry_run": config.filing.dry_run,
                    "last_check_timestamp_seconds": health.last_check or 0,
                    "queue": 0 if is_paused else store.jobs.count(*UNDER_WAY),
                    "waiting": store.jobs.count(State.WAITING),
                    "parked": len(store.journal.parked()),
                    "corrections": store.journal.corrections(),
                    "spend_today_usd": store.spend.on(local_day(clock.now()), account.name),
                    "budget_left_usd": DailyBudget(config, account, store, clock).left(),
                }
        except EnvoyError:
            return {"healthy": 0}  # the account's own thread logs the cause


@dataclass(frozen=True)
class _Collector(Collector):
    families: Callable[[], Iterator[Metric]]

    def collect(self) -> Iterator[Metric]:
        return self.families()


def _counter(name: str, meaning: str, label: str) -> Counter:
    return Counter(f"envoyd_{name}", meaning, ["account", label], registry=None)


def _label(account: str) -> str:
    """An account without a `name` is called by its address."""
    return f"account-{account_digest(account)}" if "@" in account else account
