"""Ask the model from a command: whether it may be asked, at what cost, and for an answer."""

from envoy_daemon import auth
from envoy_daemon.commands.handoff import ensure_survey
from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core.errors import ConfigError
from envoy_daemon.core.values import Answer
from envoy_daemon.filing.decide.budget import DailyBudget
from envoy_daemon.llm import estimate_usd
from envoy_daemon.precedent.survey import Progress
from envoy_daemon.privacy.lookup import ScreenedLookup
from envoy_daemon.runtime.connect import connected
from envoy_daemon.runtime.screening import screen_for
from envoy_daemon.runtime.shared import Shared
from envoy_daemon.store import Store


def require_model(config: Config) -> None:
    if config.filing.mode == "local":
        raise ConfigError(
            'With mode = "local" nothing leaves this machine, so the model cannot be asked; '
            'set mode = "hybrid" or "llm" under [filing].'
        )
    auth.require_model_access(config)


def expected_cost(config: Config, store: Store, conversations: int) -> float:
    return max(estimate_usd(config.llm, conversations), conversations * store.journal.usual_cost())


async def answer_to(
    question: str, config: Config, account: AccountConfig, surveying: Progress
) -> Answer:
    with Store.open(config.state_dir, account.name) as store:
        async with Shared(config) as shared:
            budget = DailyBudget(config, account, store, shared.clock)
            budget.check()
            screen = screen_for(config, account, store)
            if screen.is_in_use:  # the survey tells what is private
                await ensure_survey(config, account, store, surveying)
            async with connected(config, account, store) as mailbox:
                lookup = ScreenedLookup(screen, mailbox)
                return await shared.advisor_for(store).answer(
                    question, lookup=lookup, budget=budget
                )
