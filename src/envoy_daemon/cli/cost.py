"""Before a command asks the model: whether it may, and what that will cost."""

import typer

from envoy_daemon import auth
from envoy_daemon.cli import output
from envoy_daemon.config import Config
from envoy_daemon.core import text
from envoy_daemon.core.errors import ConfigError
from envoy_daemon.filing.decide.budget import LEEWAY, DailyBudget
from envoy_daemon.llm import estimate_usd, price_warning
from envoy_daemon.store import Store


def require_model(config: Config) -> None:
    if config.filing.mode == "local":
        raise ConfigError(
            'With mode = "local" nothing leaves this machine, so the model cannot be asked; '
            'set mode = "hybrid" or "llm" under [filing].'
        )
    auth.require_model_access(config)


def agree_on_cost(
    what: str,
    conversations: int,
    config: Config,
    store: Store,
    budget: DailyBudget,
    *,
    yes: bool,
    err: bool = False,
    caveat: str = "",
) -> float | None:
    """State the cost, and ask if it exceeds today's budget. Returns the agreed limit, if any."""
    if config.filing.mode == "local":
        typer.echo(f"{what} will cost $0: precedent decides alone.", err=err)
        return None
    if config.llm.is_free:
        typer.echo(f"{what} will cost $0, at the price in the config.", err=err)
        return None
    cost = max(estimate_usd(config.llm, conversations), conversations * store.journal.usual_cost())
    typer.echo(f"{what} will cost about {text.usd(cost)}{caveat}.", err=err)
    if warning := price_warning(config.llm):
        typer.echo(warning, err=err)
    if too_dear := cost > (left := budget.left()):
        output.confirm(f"Today's budget has {text.usd(left)} left. Spend more than that?", yes=yes)
    return cost * LEEWAY if too_dear or yes else None
