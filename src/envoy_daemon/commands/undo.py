"""`envoyd undo`: store it, and wait for it."""

from collections.abc import Sequence
from contextlib import suppress

from envoy_daemon.actions.undo import Period, UndoResult, store_undo
from envoy_daemon.commands.handoff import require_moving, see_done
from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core.errors import EnvoyError
from envoy_daemon.runtime.connect import connected
from envoy_daemon.store import Store


async def take_back(
    config: Config, account: AccountConfig, what: Period | Sequence[int]
) -> tuple[UndoResult, list[str]]:
    """Also returns the folders that a fresh start has left empty."""
    with Store.open(config.state_dir, account.name) as store:
        require_moving(config, store, account)
        undoing = store_undo(store, what)
        jobs = await see_done(config, account, store, undoing.ids, "undo")
    result = UndoResult.of(jobs, undoing)
    sources = {job.source for job in result.back if job.voids_up_to is not None}
    return result, await _empty_among(sources, config, account) if sources else []


async def _empty_among(folders: set[str], config: Config, account: AccountConfig) -> list[str]:
    empty = []
    with suppress(EnvoyError):  # the undo is done, whatever the server does now
        async with connected(config, account) as mailbox:
            for name in sorted(folders):
                if not (await mailbox.listing(name)).uids:
                    empty.append(name)
    return empty
