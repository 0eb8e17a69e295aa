"""`envoyd forget`."""

import time
from typing import Annotated

import typer

from envoy_daemon.cli import output
from envoy_daemon.cli.accounts import the_account
from envoy_daemon.cli.options import Yes, config_of, globals_of
from envoy_daemon.cli.rules import show
from envoy_daemon.commands import rules
from envoy_daemon.core import text
from envoy_daemon.core.errors import ConfigError
from envoy_daemon.store import Store


def forget(
    context: typer.Context,
    which: Annotated[
        list[str] | None,
        typer.Argument(metavar="ID|SENDER...", help="From `envoyd rules`.", show_default=False),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every rule and pin.")] = False,
    yes: Yes = False,
) -> None:
    """Forget what your drags have ruled out or pinned. No mail is moved."""
    if bool(which) == everything:
        raise ConfigError("Say what to forget: ids or senders from `envoyd rules`, or --all.")
    if globals_of(context).dry_run:
        raise ConfigError("A dry run forgets nothing; `envoyd rules` shows what there is.")
    config = config_of(context)
    account = the_account(config)
    with Store.open(config.state_dir, account.name) as store:
        found = rules.rules_of(config, store, time.time())
        chosen = rules.named(found, which) if which else found
        if everything and chosen:
            output.confirm(f"Forget {text.count(len(chosen), 'rule')}?", yes=yes)
        rules.forget(store, chosen)
    if chosen:
        output.say("Envoy has forgotten these, and has moved no mail:\n")
        show(chosen)
    else:
        output.say("Nothing is ruled out or pinned.")
