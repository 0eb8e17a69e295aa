"""`envoyd ask`."""

from typing import Annotated

import typer

from envoy_daemon.cli import output
from envoy_daemon.cli.accounts import for_each_account, heading
from envoy_daemon.cli.cost import require_model
from envoy_daemon.cli.options import config_of
from envoy_daemon.cli.progress import Bars
from envoy_daemon.commands.handoff import ensure_survey
from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core import text
from envoy_daemon.core.errors import ConfigError
from envoy_daemon.filing.decide.budget import DailyBudget, models_in_use
from envoy_daemon.outbox.requests import MAX_QUESTION_LENGTH, with_sources
from envoy_daemon.privacy.lookup import ScreenedLookup
from envoy_daemon.runtime.connect import connected
from envoy_daemon.runtime.screening import screen_for
from envoy_daemon.runtime.shared import Shared
from envoy_daemon.store import Store


def ask(
    context: typer.Context,
    words: Annotated[list[str], typer.Argument(metavar="QUESTION", help="In plain language.")],
) -> None:
    """Answer a question from the mailbox."""
    question = text.block(" ".join(words)).strip()
    if not 0 < len(question) <= MAX_QUESTION_LENGTH:
        raise ConfigError(f"Give a question of up to {MAX_QUESTION_LENGTH:,} characters.")
    config = config_of(context)
    if not models_in_use(config):
        require_model(config.of(config.accounts[0]))
    for_each_account(config, _ask, question)


async def _ask(config: Config, account: AccountConfig, question: str) -> None:
    if config.filing.mode == "local":
        heading(config, account)
        output.say('This mailbox is not asked, since it has mode = "local".')
        return
    require_model(config)
    with Store.open(config.state_dir, account.name) as store:
        async with Shared(config) as shared:
            budget = DailyBudget(config, account, store, shared.clock)
            budget.check()
            screen = screen_for(config, account, store)
            if screen.is_in_use:  # the survey tells what is private
                with Bars() as bars:
                    await ensure_survey(config, account, store, bars.bar("Surveying"))
            async with connected(config, account, store) as mailbox:
                advisor, lookup = shared.advisor_for(store), ScreenedLookup(screen, mailbox)
                answer = await advisor.answer(question, lookup=lookup, budget=budget)
    heading(config, account)
    output.say(with_sources(answer))
