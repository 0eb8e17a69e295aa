"""The accounts that the daemon runs, kept in step with its config."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module

from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core.errors import EnvoyError, ModelDown
from envoy_daemon.core.tasks import in_own_thread, running
from envoy_daemon.runtime.config_file import Version
from envoy_daemon.runtime.restarts import Restarter
from envoy_daemon.runtime.shared import Shared

_BAD_EDIT = (
    "{mistake} The old config stays in force. {meanwhile} Envoy reads the file again once you "
    "have saved it."
)
_GOES_ON = "Filing goes on."
_HELD = (
    "But this edit may be meant to keep more mail private, so the model is asked nothing until "
    "the mistake is corrected, and mail that needs it is queued in INBOX."
)


@dataclass(frozen=True, eq=False)
class _Run:
    name: str
    settings: object
    shared: Shared
    restarter: Restarter
    ended: asyncio.Event


class Fleet:
    def __init__(
        self, shared: Shared, group: asyncio.TaskGroup, give_up: Callable[[], None]
    ) -> None:
        """`give_up` is called if none of the first accounts can start. `failure` then says why."""
        self._shared = shared
        self._group = group
        self._give_up = give_up
        self._loop = asyncio.get_running_loop()
        self._current: dict[str, _Run] = {}
        self._alive: list[_Run] = []  # also those that are winding down
        self._has_changed = False
        self.config = shared.config
        self.failure: EnvoyError | None = None

    @property
    def restarters(self) -> list[Restarter]:
        return [run.restarter for run in self._alive]

    def changed_in(self, config: Config) -> list[AccountConfig]:
        """Its accounts that are new, or that run with other settings."""
        running_with = {name: run.settings for name, run in self._current.items()}
        return [
            account
            for account in config.accounts
            if running_with.get(account.name) != _settings(config, account)
        ]

    async def follow(self, config: Config, version: Version) -> dict[str, list[str]]:
        """Start, restart and stop accounts, and leave the rest alone. Returns their names.

        If it raises, nothing has changed.
        """
        await self._shared.metrics.follow(config)
        before, changed = set(self._current), self.changed_in(config)
        names, gone = (
            {account.name for account in changed},
            before - {account.name for account in config.accounts},
        )
        for name in gone | (names & before):
            self._current.pop(name).restarter.retire()
        self._has_changed |= bool(before and (gone or names))
        self.config, self._shared.file.in_force = config, version
        for account in changed:
            self._start(account, is_new=account.name not in before)
        done = {"started": names - before, "restarted": names & before, "stopped": gone}
        return {what: sorted(which) for what, which in done.items()}

    def tell_of_bad_edit(self, mistake: str) -> None:
        for run in self._current.values():
            is_held = run.shared.config.filing.mode != "local" and run.shared.guard.objection()
            message = _BAD_EDIT.format(mistake=mistake, meanwhile=_HELD if is_held else _GOES_ON)
            run.restarter.tell("Envoy cannot use its changed config", message)

    def retry(self) -> None:
        for restarter in self.restarters:
            restarter.retry()

    def stop(self) -> None:
        for restarter in self.restarters:
            restarter.stop()

    def _start(self, account: AccountConfig, *, is_new: bool) -> None:
        def on_failed_start() -> None:
            self._loop.call_soon_threadsafe(self._check_start)

        # A new account may be one that has just left, under another name.
        staying = {other.name for other in self.config.accounts}
        after = [
            run
            for run in self._alive
            if run.name == account.name or (is_new and run.name not in staying)
        ]
        shared = self._shared.using(self.config, account)
        restarter = Restarter(account, shared, on_failed_start)
        run = _Run(
            account.name, _settings(self.config, account), shared, restarter, asyncio.Event()
        )
        self._current[account.name] = run
        self._alive.append(run)
        self._group.create_task(self._run(run, after))

    async def _run(self, run: _Run, after: list[_Run]) -> None:
        while after:
            await after.pop().ended.wait()
        async with running(_warm_up(run.shared)):
            await in_own_thread(run.restarter.run())
        self._alive.remove(run)
        run.ended.set()
        await self._shared.close_models(but=[other.shared for other in self._alive])

    def _check_start(self) -> None:
        """Give up if no account can start, but not after a reload: another reload can mend that."""
        errors = [run.restarter.start_error for run in self._current.values()]
        if all(errors) and not self._has_changed:
            self.failure = errors[0]
            self._give_up()


def _settings(config: Config, account: AccountConfig) -> object:
    """All that an account's run depends on."""
    own = config.of(account)
    tables = own.model_dump(exclude={"accounts", "metrics"})
    return account.model_dump(), tables, own.total_budget_usd, config.privacy_of(account)


async def _warm_up(shared: Shared) -> None:
    """Do the slow imports before the first mail. In `local` mode, an idle daemon stays small."""
    if shared.config.filing.mode != "local":
        with suppress(Exception):  # the first mail that needs the learner reports it
            import_module("envoy_daemon.precedent.learner.learner")
        with suppress(ModelDown):  # likewise
            await shared.gateway.load()
