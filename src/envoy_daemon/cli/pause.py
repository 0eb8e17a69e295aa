"""`envoyd pause` and `envoyd resume`."""

import math
import time
from typing import Annotated

import typer

from envoy_daemon.cli import output
from envoy_daemon.cli.accounts import stores
from envoy_daemon.cli.options import config_of
from envoy_daemon.filing import pause as pauses
from envoy_daemon.store.lock import Bell

_WHEN = 'Resume by itself then: 3d, Monday, "20 January" or "2027-01-20 14:00".'


def pause(
    context: typer.Context,
    until: Annotated[str | None, typer.Option(metavar="WHEN", help=_WHEN)] = None,
) -> None:
    """Leave all mail in INBOX, and send no new mail to the model."""
    config = config_of(context)
    for account, store in stores(config):
        snooze = config.of(account).snooze
        end = math.inf if until is None else pauses.end_of_pause(until, snooze, time.time())
        pauses.pause(store, end)
        output.line(f"{account.name} is {pauses.pause_in_words(end)}.")
    Bell(config.state_dir).ring()


def resume(context: typer.Context) -> None:
    """End a pause, and have the mail that came meanwhile filed."""
    config = config_of(context)
    for account, store in stores(config):
        was_paused = pauses.paused_until(store, time.time())
        pauses.resume(store, time.time())
        output.line(f"{account.name} {'is resumed' if was_paused else 'was not paused'}.")
    Bell(config.state_dir).ring()
