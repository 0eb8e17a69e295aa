"""`envoyd backtest`."""

import asyncio
import time
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from envoy_daemon.backtest import history
from envoy_daemon.backtest.sampling import Comparison, Sample, compare, draw_sample
from envoy_daemon.cli import output
from envoy_daemon.cli.accounts import the_account
from envoy_daemon.cli.cost import agree_on_cost, require_model
from envoy_daemon.cli.options import Json, Yes, config_of
from envoy_daemon.cli.progress import Bars
from envoy_daemon.commands.handoff import ensure_survey
from envoy_daemon.config import Config, FilingConfig
from envoy_daemon.core import text
from envoy_daemon.filing.decide.budget import Allowance, DailyBudget
from envoy_daemon.precedent.learner.backtest import Level, Report, replay, report
from envoy_daemon.runtime.shared import Shared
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
    if config and (not maildir or any(config.of(one) != config for one in config.accounts)):
        the_account(config)  # --account must say whose history or settings apply
    if config and llm:
        require_model(config)
    with ExitStack() as stack:
        if maildir:
            store = stack.enter_context(history.of_maildir(maildir, config))
        elif config:
            [account] = config.accounts
            store = stack.enter_context(Store.open(config.state_dir, account.name))
            with Bars() as bars:
                asyncio.run(ensure_survey(config, account, store, bars.bar("Surveying")))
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
            sample = asyncio.run(draw_sample(config, store, maildir, trials, samples))
            comparison = asyncio.run(_ask_model(config, sample, yes=yes, json=json))
    if json:
        output.emit(asdict(summary) | {"llm": comparison and asdict(comparison)})
    elif comparison:
        _show_comparison(comparison)


async def _ask_model(config: Config, sample: Sample, *, yes: bool, json: bool) -> Comparison:
    """The first account pays."""
    payer, mails = config.accounts[0], len(sample.cases)
    with Store.open(config.state_dir, payer.name) as store:
        async with Shared(config) as shared:
            daily = DailyBudget(config, payer, store, shared.clock)
            what = f"\nAsking the model twice about {text.count(mails)}"
            agreed = agree_on_cost(what, 2 * mails, config, store, daily, yes=yes, err=json)
            budget = daily if agreed is None else Allowance(daily, agreed)
            advisor, notes = shared.advisor_for(store), store.notes(config.notes_dir)
            return await compare(sample, advisor, notes, budget, config.filing.workers)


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
            (
                str(level.threshold),
                *map(_share, (level.coverage, level.precision, level.inbox_moved)),
            )
            for level in report.levels
        ),
    )
    _show_hands_free(report)
    if report.confused:
        output.say("\nMost confused", "bold")
        rows = (
            (confusion.mails, confusion.folder, confusion.guess) for confusion in report.confused
        )
        output.table(["Mails", "You chose", "Guess"], rows)
    output.say()
    if current := next((level for level in report.levels if level.threshold == threshold), None):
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
        (
            (result.when, _share(result.rate), _share(result.wrong_unread))
            for result in report.hands_free
        ),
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
