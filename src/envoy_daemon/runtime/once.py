"""One complete pass over an account: advance its pipeline until nothing is left to do."""

from collections.abc import Collection
from contextlib import suppress

import structlog

from envoy_daemon.config import AccountConfig
from envoy_daemon.core.backoff import backoff
from envoy_daemon.core.errors import (
    AccountRefused,
    CommandRefused,
    ConfigError,
    ConnectionLost,
    EnvoyError,
)
from envoy_daemon.filing.intake.first_run import StateTakenOver
from envoy_daemon.filing.pipeline import Pipeline
from envoy_daemon.precedent.survey import Progress
from envoy_daemon.runtime.health import Health
from envoy_daemon.runtime.shared import Shared
from envoy_daemon.runtime.wiring import pipeline_for
from envoy_daemon.store import Store
from envoy_daemon.store.kinds import EVERY_KIND, Kind
from envoy_daemon.store.lock import Lock

log = structlog.get_logger()

_TRIES = 4  # in a row that get nowhere
_MOST_TRIES = 40
# A try against a silent server takes 20 s, so this ends an outage's tries within a minute.
_RETRY_FOR_SECONDS = 15


async def run_once(
    account: AccountConfig, shared: Shared, progress: Progress | None = None
) -> EnvoyError | None:
    """Returns the trouble that left work undone, which is logged already."""
    lock = Lock(shared.config.state_dir, account.name)
    if not lock.acquire():
        await shared.clock.sleep(0.05)  # `status` tries the lock for an instant
    if not lock.acquire():
        with Store.open(shared.config.state_dir, account.name) as store:
            health = Health(store, shared.clock)
            health.require_live_holder(account)
            if health.holder_is_dry and not shared.config.filing.dry_run:
                log.warning("Nothing is filed: another envoyd holds this account, in a dry run")
        return None
    return await make_pass(account, shared, lock, EVERY_KIND, progress)


async def make_pass(
    account: AccountConfig,
    shared: Shared,
    lock: Lock,
    kinds: Collection[Kind],
    progress: Progress | None,
) -> EnvoyError | None:
    """Survey, and work off the jobs of these kinds. Then release `lock`, and wait for the hooks."""
    async with shared.hooks.running(account.name, daemon=False):
        try:
            with suppress(StateTakenOver):
                return await _pass(account, shared, kinds, progress)
            return await _pass(account, shared, kinds, progress)
        finally:
            lock.release()


async def _pass(
    account: AccountConfig, shared: Shared, kinds: Collection[Kind], progress: Progress | None
) -> EnvoyError | None:
    async with pipeline_for(account, shared, kinds, progress) as (pipeline, health):
        if Kind.NEW in kinds:
            health.begin_pass()
        troubles = pipeline.store.troubles
        try:
            await _with_retries(pipeline, health)
        except (AccountRefused, CommandRefused, ConnectionLost, ConfigError) as error:
            troubles.report("server", error)
            await pipeline.workers.close()  # what the model is deciding has been paid for
            await pipeline.notices.tell_of_troubles()
        return troubles.errors.get("server") or next(iter(troubles.errors.values()), None)


async def _with_retries(pipeline: Pipeline, health: Health) -> None:
    clock, store = pipeline.clock, pipeline.store
    failures, since, findings = 0, 0.0, None
    for tries in range(1, _MOST_TRIES + 1):
        store.jobs.hasten()
        try:
            await pipeline.connect()
            await pipeline.work_until_idle(health.made_progress)
            while pipeline.workers.in_hand or pipeline.wakeup.is_set:
                await pipeline.wakeup.wait()
                await pipeline.work_until_idle(health.made_progress)
            return
        except (ConnectionLost, CommandRefused) as error:
            if store.findings != findings:  # something got done, so this is a new outage
                failures, since, findings = 0, clock.now(), store.findings
            failures += 1
            too_long = abs(clock.now() - since) > _RETRY_FOR_SECONDS
            if failures == _TRIES or tries == _MOST_TRIES or too_long:
                raise
            log.warning("Trying again", cause=str(error))
            await clock.sleep(backoff(failures, first=0.5))
