"""Run every account in one process.

Each has a thread and an event loop of its own, so that no account's disk, arithmetic or failure
holds up another. They share only the model's client, on the caller's loop.
"""

import asyncio
import time
from collections.abc import Callable
from functools import cache
from typing import NoReturn

import structlog

from envoy_daemon import auth
from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core import logs
from envoy_daemon.core.errors import ConfigError, EnvoyError, explained
from envoy_daemon.core.ports import Clock
from envoy_daemon.core.tasks import all_of, in_own_thread, running, task_group
from envoy_daemon.precedent.survey import Progress
from envoy_daemon.runtime import once, systemd
from envoy_daemon.runtime.config_file import POLL_SECONDS, ConfigChanged, ConfigFile
from envoy_daemon.runtime.fleet import Fleet
from envoy_daemon.runtime.reload import Reload, say_ready
from envoy_daemon.runtime.shared import Shared, warn_of_unknown_prices
from envoy_daemon.store.lock import Bell

log = structlog.get_logger()

_TICK_SECONDS = 0.5
_CLOCK_JUMP_SECONDS = 30


async def run_once(
    config: Config,
    *,
    clock: Clock | None = None,
    progress: Callable[[str], Progress] | None = None,
) -> dict[str, EnvoyError]:
    """Make one complete pass over every account.

    Returns, by account name, the trouble that left work undone: nothing if all went well.
    `progress` is given an account's name, and returns what its survey reports to.
    """
    logs.configure_if_needed()
    errors = await _pass_over(config, clock, progress)
    while stopped := [name for name, error in errors.items() if isinstance(error, ConfigChanged)]:
        if not (newer := await _newer_config(config, stopped)):
            break
        errors = {name: error for name, error in errors.items() if name not in stopped}
        errors |= await _pass_over(newer, clock, progress)
    return errors


async def _newer_config(config: Config, accounts: list[str]) -> Config | None:
    """What to go on with, for the accounts that an edit of the file has stopped."""
    file = ConfigFile(config)
    while not file.has_settled(version := file.read()):
        await asyncio.sleep(POLL_SECONDS)
    try:
        return version.config().only(accounts)
    except ConfigError as error:
        log.error(str(error))
        return None


async def _pass_over(
    config: Config, clock: Clock | None, progress: Callable[[str], Progress] | None
) -> dict[str, EnvoyError]:
    without_model = _check_models(config)
    loop = asyncio.get_running_loop()

    async def attempt(account: AccountConfig) -> EnvoyError | None:
        structlog.contextvars.bind_contextvars(account=account.name)

        def on_progress(done: int, total: int) -> None:
            if report:
                loop.call_soon_threadsafe(report, done, total)

        try:
            if account.name in without_model:
                raise without_model[account.name]
            report = progress(account.name) if progress else None
            own = shared.using(config, account)
            return await in_own_thread(once.run_once(account, own, on_progress))
        except Exception as error:
            failure = explained(error)
            log.error(str(failure))
            return failure

    async with Shared(config, clock) as shared:
        errors = await all_of(*map(attempt, config.accounts))
    return {
        account.name: error for account, error in zip(config.accounts, errors, strict=True) if error
    }


async def serve(
    config: Config,
    *,
    stop: asyncio.Event | None = None,
    clock: Clock | None = None,
    reload: Reload | None = None,
) -> None:
    """Watch every account until `stop` is set or the task is cancelled.

    A config from `load_config` is reloaded whenever its file changes.
    Raises `EnvoyError` only if no account can start, for its config or its state, or if the
    metrics cannot be served.
    """
    logs.configure_if_needed()
    for name, error in _check_models(config).items():
        log.error(str(error), account=name)
    stopping = stop or asyncio.Event()
    async with Shared(config, clock, daemon=True) as shared, task_group() as accounts:
        fleet = Fleet(shared, accounts, give_up=stopping.set)
        await fleet.follow(config, shared.file.in_force)
        say_ready(fleet)
        reloading = (reload or Reload()).serve(fleet, shared.file)
        async with running(_tick(fleet, shared.clock), reloading):
            await stopping.wait()
        systemd.notify("STOPPING=1")
        fleet.stop()
    if fleet.failure:
        raise fleet.failure


async def _tick(fleet: Fleet, clock: Clock) -> NoReturn:
    """Feed the watchdog, and wake the accounts for a command's jobs or after a laptop's sleep."""
    bell_for, watchdog = cache(Bell), systemd.watchdog_seconds()
    fed, offset = float("-inf"), time.time() - time.monotonic()
    while True:
        now, restarters, bell = time.monotonic(), fleet.restarters, bell_for(fleet.config.state_dir)
        if (
            watchdog
            and now - fed >= watchdog / 2
            and not any(restarter.has_stalled for restarter in restarters)
        ):
            systemd.notify("WATCHDOG=1")
            fed = now
        before, offset = offset, time.time() - now
        if bell.has_rung() or abs(offset - before) > _CLOCK_JUMP_SECONDS:
            fleet.retry()
        await clock.sleep(min(_TICK_SECONDS, watchdog or _TICK_SECONDS))


def _check_models(config: Config) -> dict[str, ConfigError]:
    """Why some accounts cannot reach their model. Raises it if that leaves no account."""
    errors = {}
    for account in config.accounts:
        try:
            auth.require_model_access(config.of(account))
        except ConfigError as error:
            errors[account.name] = error
    if len(errors) == len(config.accounts):
        raise next(iter(errors.values()))
    warn_of_unknown_prices(config)
    return errors
