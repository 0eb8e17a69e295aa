"""The options that stand before a command, and those that commands share."""

import shlex
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from envoy_daemon.config import Config, load_config
from envoy_daemon.config.load import own_config
from envoy_daemon.core.durations import parse_moment

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
_WHEN = "a date, such as 2026-12-25, or a duration, such as 3d"
SINCE = typer.Option("--since", metavar="WHEN", help=f"From then on: {_WHEN}.")
Since = Annotated[str | None, SINCE]
Before = Annotated[
    str | None, typer.Option("--before", metavar="WHEN", help=f"Until then: {_WHEN}.")
]


@dataclass(frozen=True)
class Globals:
    config_path: Path | None
    accounts: tuple[str, ...]
    dry_run: bool


def moment_of(written: str | None) -> float | None:
    return parse_moment(written, time.time()) if written else None


def globals_of(context: typer.Context) -> Globals:
    given: Globals = context.obj
    return given


def program(context: typer.Context) -> str:
    """How a command that the user is told to run next begins."""
    named = globals_of(context).config_path
    return f"envoyd --config {shlex.quote(str(own_config(named)))}" if named else "envoyd"


def config_of(context: typer.Context) -> Config:
    """The config, narrowed by `--account` and `--dry-run`. Of several accounts, use `.of`."""
    given = globals_of(context)
    config = load_config(given.config_path)
    if given.accounts:
        config = config.only(given.accounts)
    if given.dry_run:
        config = config.in_dry_run()
    return config.of(config.accounts[0]) if len(config.accounts) == 1 else config
