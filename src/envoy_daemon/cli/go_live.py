"""`envoyd go-live`."""

import asyncio
import shlex

import typer

from envoy_daemon.cli import service
from envoy_daemon.cli.options import globals_of, program
from envoy_daemon.cli.output import say
from envoy_daemon.commands.handoff import is_held_in_dry_run
from envoy_daemon.commands.welcome import welcome
from envoy_daemon.config import load_config
from envoy_daemon.config.go_live import end_dry_run
from envoy_daemon.config.load import find_config
from envoy_daemon.core.errors import ConfigError, EnvoyError


def go_live(context: typer.Context) -> None:
    """End the dry run. Only `dry_run` changes in the config, and INBOX gets a welcome."""
    given = globals_of(context)
    if given.dry_run:
        raise ConfigError("go-live edits the config; leave out --dry-run.")
    file, envoyd = find_config(given.config_path), program(context)
    load_config(file).only(given.accounts)  # an unknown name is refused before any edit
    for name in given.accounts or [None]:
        if end_dry_run(file, name):
            say(f"{name or 'Envoy'} is live: dry_run is now false in {file}.", "green")
        else:
            say(f"{name or 'Envoy'} is live already, so {file} is left as it is.")
    config = load_config(file)
    live = [account for account in config.accounts if not config.of(account).filing.dry_run]
    for account in config.only(given.accounts).accounts if given.accounts else config.accounts:
        if account not in live:
            command = f"{envoyd} --account {shlex.quote(account.name)} go-live"
            say(f"{account.name} stays in a dry run of its own, which `{command}` ends.", "yellow")
            continue
        try:
            asyncio.run(welcome(config.of(account), account))
        except EnvoyError as error:
            say(f"The welcome is not in {account.name}'s INBOX yet: {error}", "yellow")
    if any(is_held_in_dry_run(config, account) for account in live):
        say(
            "The envoyd that is running is still in its dry run. It reloads the config by itself; "
            "restart it if it has --dry-run or runs in a container.",
            "yellow",
        )
    elif not service.offer(config, envoyd):
        print(f"\n  {envoyd} --once           # file your new mail now")
        print(f"  {envoyd}                  # keep filing it as it comes")
        print(f"  {envoyd} service install  # do that in the background, from now on")
