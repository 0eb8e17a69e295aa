"""`envoyd digest`."""

import time
from typing import Annotated

import typer

from envoy_daemon.cli import output
from envoy_daemon.cli.accounts import for_each_account, heading
from envoy_daemon.cli.options import SINCE, Json, config_of
from envoy_daemon.commands.digest import as_json, digest_of
from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core import text
from envoy_daemon.core.durations import parse_moment, since_in_words
from envoy_daemon.outbox.digest.wording import as_text, sections


def digest(
    context: typer.Context,
    since: Annotated[str, SINCE] = "1d",
    json: Json = False,
) -> None:
    """Show what needs you, and what was filed where."""
    now = time.time()
    moment = parse_moment(since, now)
    config = config_of(context)

    async def show(own: Config, account: AccountConfig) -> None:
        contents = await digest_of(own, account, moment, now)
        if json:
            output.emit(as_json(account.name, contents))
            return
        heading(config, account)
        period = since_in_words(since)
        output.say(
            f"Filed {text.count(contents.filed)} {period}; {contents.unread_mails:,} unread."
        )
        for section in sections(contents, with_read=True):
            output.say(f"\n{section.title}", "bold")
            output.say(as_text(section))

    for_each_account(config, show)
