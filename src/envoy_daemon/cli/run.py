"""`envoyd` and `envoyd --once`."""

import asyncio
import sys
import time

import typer

from envoy_daemon.cli import signals
from envoy_daemon.cli.options import config_of
from envoy_daemon.cli.progress import Bars
from envoy_daemon.config import Config
from envoy_daemon.core import memory
from envoy_daemon.core.errors import EnvoyError
from envoy_daemon.core.tasks import task_group
from envoy_daemon.runtime import supervisor
from envoy_daemon.runtime.reload import Reload


def run(context: typer.Context, *, once: bool) -> None:
    config = config_of(context)
    if not once:
        memory.use_one_arena()
        asyncio.run(_serve(config))
        return
    began = time.time()
    errors = asyncio.run(_once(config))
    if sys.stdout.isatty():
        from envoy_daemon.cli.summary import sum_up

        sum_up(context, config, began, failed=errors)
    raise typer.Exit(max((error.exit_code for error in errors.values()), default=0))


async def _once(config: Config) -> dict[str, EnvoyError]:
    with Bars() as bars:
        async with task_group() as group:
            work = group.create_task(
                supervisor.run_once(config, progress=lambda name: bars.bar(f"Surveying {name}"))
            )
            # The next pass reads the config anyway.
            signals.on_stop(work.cancel, on_hangup=lambda: None)
    if work.cancelled():
        raise EnvoyError(
            "The pass was stopped, and nothing is lost; the next one goes on from here."
        )
    return work.result()


async def _serve(config: Config) -> None:
    stop, reload = asyncio.Event(), Reload()
    signals.on_stop(stop.set, on_hangup=reload.ask)
    await supervisor.serve(config, stop=stop, reload=reload)
