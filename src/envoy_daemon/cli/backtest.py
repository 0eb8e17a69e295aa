"""`envoyd backtest`."""

import asyncio
import time
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from envoy_daemon import message
from envoy_daemon.backtest import history, sampling
from envoy_daemon.backtest.history import survey_maildir
from envoy_daemon.backtest.sampling import Comparison
from envoy_daemon.cli import output
from envoy_daemon.cli.accounts import the_account
from envoy_daemon.cli.cost import agree_on_cost, require_model
from envoy_daemon.cli.options import Json, Yes, config_of
from envoy_daemon.cli.progress import Bars
from envoy_daemon.commands.handoff import ensure_survey
from envoy_daemon.config import Config, FilingConfig, PrivacyConfig
from envoy_daemon.core import text
from envoy_daemon.core.errors import ConfigError
from envoy_daemon.core.values import Mail, Ref
from envoy_daemon.filing.decide.budget import Allowance, DailyBudget
from envoy_daemon.lookup.read import DECISION_BYTES, read_anywhere
from envoy_daemon.notes import Notes
from envoy_daemon.precedent.learner.backtest import Level, Report, Trial, replay, report
from envoy_daemon.privacy.folders import is_private_folder
from envoy_daemon.runtime.connect import connected
from envoy_daemon.runtime.screening import screen_for
from envoy_daemon.runtime.shared import Shared
from envoy_daemon.runtime.wiring import policy_of
from envoy_daemon.store import Store


def backtest(
    context: typer.Context,
    maildir: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Replay this Maildir; needs no config.")
    ] = None,
    skip: Annotated[
        list[str] | None, typer.Option(metavar="FOLDER", help="Leave this out; repeatable.")
    ] = None,
    step: Annotated[int, typer.Option(min=1, metavar="N", help="Learn after every N mails.")] = 100,
    llm: Annotated[
        bool, typer.Option("--llm", help="Also try the model, with and without precedent.")
    ] = False,
    samples: Annotated[int, typer.Option(min=1, metavar="N", help="Mails for --llm.")] = 50,
    json: Json = False,
    yes: Yes = False,
) -> None:
    """Replay your history, to see how well it would be filed."""
    config = config_of(context) if llm or not maildir else None
    if config and any(config.of(it) != config for it in config.accounts):
        the_account(config)  # with differing settings, --account must say whose apply
    if config and llm:
        require_model(config)
    with ExitStack() as stack:
        store = _surveyed(stack, config, maildir)
        examples = history.examples(store, time.time(), skip or ())
        trials = []
        with Bars() as bars:
            for trial in replay(examples, step):
                trials.append(trial)
                bars.bar("Replaying")(len(trials), len(examples))
        threshold = (config.filing if config else FilingConfig()).threshold
        summary = report(examples, trials, step, threshold)
        if not json:
            _show(summary, threshold)
        comparison = None
        if config and llm and trials:
            comparison = asyncio.run(_try_model(config, store, maildir, trials, samples, yes, json))
    if json:
        output.emit(asdict(summary) | {"llm": comparison and asdict(comparison)})
    elif comparison:
        _show_comparison(comparison)


def _privacy(config: Config) -> PrivacyConfig:
    """A Maildir may be that of any account."""
    tables = [config.privacy_of(account) for account in config.accounts]
    return PrivacyConfig(
        folders=[name for table in tables for name in table.folders],
        senders=[entry for table in tables for entry in table.senders],
        show_secrets=all(table.show_secrets for table in tables),
    )


def _surveyed(stack: ExitStack, config: Config | None, maildir: Path | None) -> Store:
    if config and not maildir:
        account = the_account(config)
        store = stack.enter_context(Store.open(config.state_dir, account.name))
        with Bars() as bars:
            asyncio.run(ensure_survey(config, account, store, bars.bar("Surveying")))
    elif maildir:
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="envoyd-backtest-")))
        store = stack.enter_context(Store.open(scratch, "maildir"))
        is_private = partial(is_private_folder, _privacy(config) if config else PrivacyConfig())
        survey_maildir(maildir, store, time.time(), is_private)
    return store


async def _try_model(
    config: Config,
    store: Store,
    maildir: Path | None,
    trials: list[Trial],
    samples: int,
    yes: bool,
    json: bool,
) -> Comparison:
    policy = policy_of(config, store, None, dry_run=False)
    payer = config.accounts[0] if maildir else the_account(config)
    screen = screen_for(config, payer, store, privacy=_privacy(config))
    if maildir:

        async def read(refs: list[Ref]) -> list[Mail]:
            return [message.parse(raw) for raw in history.read_maildir(maildir, set(refs))]

        await screen.folders.require(policy.folders)
        cases = await sampling.sample(trials, samples, store, screen, policy, read)
    else:
        async with connected(config, payer, store) as mailbox:
            await screen.refresh(mailbox)
            fetch = partial(read_anywhere, mailbox, limit=DECISION_BYTES)
            cases = await sampling.sample(trials, samples, store, screen, policy, fetch)
    if not cases:
        raise ConfigError("All of the sample is private; raise --samples, or leave out --llm.")

    with Store.open(config.state_dir, payer.name) as own:
        async with Shared(config) as shared:
            daily = DailyBudget(config, payer, own, shared.clock)
            what = f"\nAsking the model twice about {text.count(len(cases))}"
            agreed = agree_on_cost(what, 2 * len(cases), config, own, daily, yes=yes, err=json)
            budget = daily if agreed is None else Allowance(daily, agreed)
            notes, workers = Notes(config.notes_dir, own.wishes.all), config.filing.workers
            return await sampling.compare(
                cases, shared.advisor_for(own), policy, notes, budget, workers
            )


def _share(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _show(report: Report, threshold: float) -> None:
    if not report.tested:
        output.say(f"There is too little history to replay: {text.count(report.mails)}.")
        return
    output.say(
        f"Replayed {text.count(report.mails)} in {text.count(report.folders, 'folder')}, "
        f"learning after every {report.step}; {report.tested:,} tested."
    )
    output.say(
        f"Your folder was the top-1 guess for {report.top1:.1%}, "
        f"and in the top-5 for {report.top5:.1%}.\n"
    )
    output.table(
        ["Threshold", "Coverage", "Precision", "Moved of what you left in INBOX"],
        (
            (str(it.threshold), *map(_share, (it.coverage, it.precision, it.inbox_moved)))
            for it in report.levels
        ),
    )
    _show_hands_free(report)
    if report.confused:
        output.say("\nMost confused", "bold")
        rows = ((it.mails, it.folder, it.guess) for it in report.confused)
        output.table(["Mails", "You chose", "Guess"], rows, elastic=("You chose", "Guess"))
    output.say()
    if current := next((it for it in report.levels if it.threshold == threshold), None):
        output.say(_outcome(current))
    if report.recommended is None:
        output.say('Precedent alone is not shown to be 95% right, so keep mode = "llm".')
    else:
        if report.recommended is not current:
            output.say(_outcome(report.recommended))
        advised = report.recommended.threshold
        output.say(f'Recommended for mode = "hybrid" or "local": threshold = {advised}')


def _show_hands_free(report: Report) -> None:
    first = report.hands_free[0]
    output.say(
        f"\nYour newest {text.count(first.mails)}, filed by precedent alone at {first.threshold}",
        "bold",
    )
    output.table(
        ["When", "Hands-free", "Left unread for a wrong folder"],
        ((it.when, _share(it.rate), _share(it.wrong_unread)) for it in report.hands_free),
    )


def _outcome(level: Level) -> str:
    if level.precision is None:
        return f"At {level.threshold}, none of your mail would be filed."
    return (
        f"At {level.threshold}, {level.coverage:.0%} of your mail would be filed, "
        f"{level.precision:.0%} of it as you did."
    )


def _show_comparison(comparison: Comparison) -> None:
    output.table(
        [f"On {text.count(comparison.mails)}", "Filed as you did"],
        [
            ("The model without precedent", _share(comparison.model_alone)),
            ("Precedent alone", _share(comparison.precedent_alone)),
            ("The model with precedent", _share(comparison.model_with_precedent)),
        ],
    )
    output.say(f"That cost {text.usd(comparison.cost_usd)}.")
