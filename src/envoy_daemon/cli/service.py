"""`envoyd service`, and the offer of it that `go-live` makes."""

import shutil
import sys
from typing import Annotated, Literal

import typer

from envoy_daemon.cli.options import Yes, config_of, globals_of, program
from envoy_daemon.cli.output import confirm, say
from envoy_daemon.commands.service.managers import manager
from envoy_daemon.commands.service.unattended import require_no_shell, variables_to_keep
from envoy_daemon.config import Config
from envoy_daemon.core.errors import ConfigError, EnvoyError
from envoy_daemon.store.lock import Lock

_QUESTION = "Install Envoy as a service, which runs in the background from now on?"


def service(
    context: typer.Context,
    action: Annotated[Literal["install", "remove"], typer.Argument(metavar="ACTION")],
    yes: Yes = False,
) -> None:
    """Keep Envoy running in the background, or stop that."""
    if globals_of(context).dry_run:
        raise ConfigError("A service follows dry_run in the config; leave out --dry-run.")
    system = manager()
    if action == "install":
        config = config_of(context)
        require_no_shell(config, system.path)
        confirm(_QUESTION, yes=yes, spared="installed")
        _install(config, program(context))
    elif system.file.exists():
        system.remove()
        say("The service is stopped and removed. Your config and state are as they were.")
    else:
        say(f"There is no service at {system.file}, so nothing was removed.")


def offer(config: Config, envoyd: str) -> bool:
    """Ask at a terminal, unless Envoy has a way to run already. Returns whether it is installed."""
    system = manager()
    if (
        not (sys.stdin.isatty() and sys.stdout.isatty() and shutil.which(system.tool))
        or system.file.exists()
        or any(Lock(config.state_dir, account.name).is_held() for account in config.accounts)
    ):
        return False
    try:
        if typer.confirm(f"\n{_QUESTION}"):
            require_no_shell(config, system.path)
            _install(config, envoyd)
            return True
    except typer.Abort:
        say()
    except EnvoyError as error:
        say(str(error), "yellow")
    return False


def _install(config: Config, envoyd: str) -> None:
    system = manager()
    if copy := system.install(config, variables_to_keep()):
        say(f"The file that was there is now {copy}.")
    say(f"Envoy is running as a service, from {system.file}.", "green")
    try:
        system.outlast_logout()
    except EnvoyError as error:
        say(f"It stops when you log out: {error}", "yellow")
    if any(config.of(account).filing.dry_run for account in config.accounts):
        say(f"It moves no mail in a dry run, which `{envoyd} go-live` ends.", "yellow")
    print(f"\n  {envoyd} status          # see how it is doing")
    print(f"  {envoyd} log             # see what it has filed")
    print(f"  {envoyd} service remove  # stop it for good")
