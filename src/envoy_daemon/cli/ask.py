"""`envoyd ask`."""

from typing import Annotated

import typer

from envoy_daemon.cli import output
from envoy_daemon.cli.accounts import for_each_account, heading
from envoy_daemon.cli.options import config_of
from envoy_daemon.cli.progress import Bars
from envoy_daemon.commands.ask import answer_to, require_model
from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core import text
from envoy_daemon.core.errors import ConfigError
from envoy_daemon.outbox.requests import MAX_QUESTION_LENGTH, with_sources


def ask(
    context: typer.Context,
    words: Annotated[list[str], typer.Argument(metavar="QUESTION", help="In plain language.")],
) -> None:
    """Answer a question from the mailbox."""
    question = text.block(" ".join(words)).strip()
    if not 0 < len(question) <= MAX_QUESTION_LENGTH:
        raise ConfigError(f"Give a question of up to {MAX_QUESTION_LENGTH:,} characters.")
    config = config_of(context)
    settings = [config.of(account) for account in config.accounts]
    if all(own.filing.mode == "local" for own in settings):
        require_model(settings[0])

    async def answer(own: Config, account: AccountConfig) -> None:
        if own.filing.mode == "local":
            heading(config, account)
            output.say('This mailbox is not asked, since it has mode = "local".')
            return
        require_model(own)
        with Bars() as bars:
            found = await answer_to(question, own, account, bars.bar("Surveying"))
        heading(config, account)
        output.say(with_sources(found))

    for_each_account(config, answer)
