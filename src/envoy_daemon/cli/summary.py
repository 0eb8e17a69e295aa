"""The end of `envoyd --once` at a terminal."""

import asyncio
import shlex
import time
from collections.abc import Collection
from contextlib import suppress

import typer

from envoy_daemon.cli import output
from envoy_daemon.cli.accounts import heading
from envoy_daemon.cli.options import globals_of, program
from envoy_daemon.commands.summary import count_older_mail, summarize
from envoy_daemon.config import AccountConfig, Config, load_config
from envoy_daemon.core import text
from envoy_daemon.core.errors import EnvoyError
from envoy_daemon.store import Store
from envoy_daemon.store.lock import Lock


def sum_up(context: typer.Context, config: Config, since: float, failed: Collection[str]) -> None:
    envoyd = program(context)
    output.say()
    for account in config.accounts:
        heading(config, account)
        with suppress(EnvoyError):  # the pass has told of any trouble, and set the exit code
            _account(config.of(account), account, since, envoyd, has_failed=account.name in failed)
    dry = [account.name for account in config.accounts if config.of(account).filing.dry_run]
    if not dry or failed:
        return
    what = "This was" if len(dry) == len(config.accounts) else f"For {', '.join(dry)} this was"
    output.say(f"\n{what} a dry run, so nothing was moved. `{envoyd} log` shows each decision.")
    written = load_config(globals_of(context).config_path)
    own = [
        account.name for account in written.only(dry).accounts if written.of(account).filing.dry_run
    ]
    if own:
        which = "".join(
            f" --account {shlex.quote(name)}" for name in own if not written.filing.dry_run
        )
        print(f"When you like what you see, run `{envoyd}{which} go-live`.")


def _account(
    config: Config, account: AccountConfig, since: float, envoyd: str, *, has_failed: bool
) -> None:
    with Store.open(config.state_dir, account.name) as store:
        if Lock(config.state_dir, account.name).is_held():
            output.say("Another envoyd is at work on this account, so this one did nothing.")
            return
        summary = summarize(store, since, time.time())
        planned = "Planned: " if config.filing.dry_run else ""
        output.say(
            f"{planned}{summary.filed:,} filed, {summary.waiting:,} waiting, "
            f"{summary.kept:,} kept. Cost: {text.usd(summary.cost_usd)}.",
            "bold",
        )
        if summary.held_up:
            output.say(
                f"Held up: {text.count(summary.held_up)}; `{envoyd} status` says why.", "yellow"
            )
        if not has_failed and (older := asyncio.run(count_older_mail(config, account, store))):
            print(f"`{envoyd} backlog` could take {text.count(older, 'older mail')} in INBOX.")
