"""How an account is doing. It is kept in the store, so that `status` is right under cron too."""

import hashlib
from itertools import pairwise
from statistics import median_low
from typing import TypedDict

from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core.errors import EnvoyError
from envoy_daemon.core.ports import Clock
from envoy_daemon.store import Store
from envoy_daemon.store.facts import Fact, Facts

STALL_SECONDS = 600
_CRON_STALE_SECONDS = 900


class _Holder(TypedDict, total=False):
    """The process that holds the lock, or last did."""

    daemon: bool
    dry_run: bool
    since: float
    decides_by: str


class _Facts(Facts):
    holder = Fact[_Holder]({})
    progress = Fact[float | None](None)  # when the holder last got something done
    passes = Fact[list[float]]([])  # when the latest `--once` runs began
    by_daemon = Fact(False)  # a daemon has begun since the last of them


class Health:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._facts = store.facts(_Facts)
        self._scan = store.scan
        self._troubles = store.troubles
        self._clock = clock
        self._progress = 0.0

    # Written by the lock's holder

    def take_over(self, config: Config, account: AccountConfig, *, daemon: bool) -> None:
        self._facts.holder = _Holder(
            daemon=daemon,
            dry_run=config.filing.dry_run,
            since=self._clock.now(),
            decides_by=_deciding_settings(config, account),
        )
        if daemon:
            self._facts.by_daemon = True
        self.made_progress()

    def begin_pass(self) -> None:
        self._facts.passes = [*self._facts.passes[-5:], self._clock.now()]
        self._facts.by_daemon = False

    def made_progress(self) -> None:
        now = self._clock.now()
        if abs(now - self._progress) > 30:
            self._progress = now
            self._facts.progress = now

    # Read by anyone

    @property
    def last_check(self) -> float | None:
        return self._scan.last_check

    @property
    def holder_is_dry(self) -> bool:
        return bool(self._facts.holder.get("dry_run"))

    @property
    def holder_is_daemon(self) -> bool:
        return bool(self._facts.holder.get("daemon"))

    @property
    def is_filed_by_daemon(self) -> bool:
        """Or was, until it stopped. A command that has held the lock since does not count."""
        return self.holder_is_daemon or self._facts.by_daemon

    def holder_decides_by(self, config: Config, account: AccountConfig) -> bool:
        """Whether it runs on these settings. It takes some seconds to follow an edit."""
        held = self._facts.holder.get("decides_by")
        return held in (None, _deciding_settings(config, account))

    @property
    def holder_is_connected(self) -> bool:
        since = self._facts.holder.get("since", 0)
        return "server" not in self._troubles.current() and (self.last_check or -1) >= since

    def require_live_holder(self, account: AccountConfig) -> None:
        now = self._clock.now()
        if now - (self._facts.progress or now) > STALL_SECONDS:
            raise EnvoyError(
                f"Another envoyd holds {account.name} but has made no progress for 10 minutes; "
                "see `envoyd status`, and restart it."
            )

    def problems(self) -> list[str]:
        """Why the account is unhealthy; nothing if it is healthy."""
        problems = list(
            dict.fromkeys(trouble.message for trouble in self._troubles.current().values())
        )
        if self.last_check is None:
            problems.append("INBOX has never been checked; start `envoyd`, or run `envoyd --once`.")
        elif (age := self._clock.now() - self.last_check) > self._stale_after():
            problems.append(
                f"INBOX was last checked {age // 60:.0f} minutes ago; "
                "see that `envoyd` or its timer is running."
            )
        return problems

    def _stale_after(self) -> float:
        """A timer's period is not known, so it is read off the latest runs."""
        if self.is_filed_by_daemon:
            return STALL_SECONDS
        passes = self._facts.passes
        gaps = [later - earlier for earlier, later in pairwise(passes)]
        period: float = median_low(gaps) if len(gaps) > 1 else 0
        return max(_CRON_STALE_SECONDS, 2.5 * period)


def _deciding_settings(config: Config, account: AccountConfig) -> str:
    filing, llm = config.filing, config.llm
    settings = filing.mode, filing.threshold, llm.model, llm.base_url, config.privacy_of(account)
    return hashlib.sha256(repr((*settings, filing.when)).encode()).hexdigest()
