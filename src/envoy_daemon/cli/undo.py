"""`envoyd undo`."""

import math
from typing import Annotated

import typer

from envoy_daemon.actions.undo import Period, UndoResult, can_be_undone
from envoy_daemon.cli import output
from envoy_daemon.cli.accounts import find_job, for_each_account, stores
from envoy_daemon.cli.options import Before, Since, Yes, config_of, moment_of
from envoy_daemon.commands.undo import take_back
from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core import text
from envoy_daemon.core.errors import ConfigError, EnvoyError
from envoy_daemon.core.values import INBOX
from envoy_daemon.store.job import OPEN, Job
from envoy_daemon.store.kinds import FILINGS, ONWARD, Kind

_LISTED = 20


def undo(
    context: typer.Context,
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="From `envoyd log`.")
    ] = None,
    since: Since = None,
    before: Before = None,
    backlog: Annotated[
        bool, typer.Option("--backlog", help="What `backlog` filed, as a fresh start.")
    ] = False,
    yes: Yes = False,
) -> None:
    """Put filed mail back in INBOX."""
    if bool(ids) == bool(since or backlog) or (ids and before):
        raise ConfigError("Say what to undo: ids from `envoyd log`, or --since 1h, or --backlog.")
    config = config_of(context)
    period, by_account = None, _undoable(config, ids or [])
    if ids:
        if not (concerned := list(by_account)):
            return
    else:
        end = moment_of(before)
        kinds = [Kind.BACKLOG] if backlog else [*FILINGS, *ONWARD]
        period = Period(
            moment_of(since) or 0, kinds, afresh=backlog, before=math.inf if end is None else end
        )
        chosen = {account.name: period.jobs_in(store) for account, store in stores(config)}
        if not (concerned := [name for name, jobs in chosen.items() if jobs]):
            output.say("No such mail was filed, so there is nothing to undo.")
            return
        output.confirm(_question([job for jobs in chosen.values() for job in jobs]), yes=yes)

    async def undo_in(own: Config, account: AccountConfig) -> None:
        _report(*await take_back(own, account, period or by_account[account.name]))

    for_each_account(config.only(concerned), undo_in)


def _undoable(config: Config, ids: list[str]) -> dict[str, list[int]]:
    """The ids that can be undone, by account. If one id is unknown, nothing is undone."""
    by_account: dict[str, list[int]] = {}
    for account, job in [find_job(config, named) for named in ids]:
        if can_be_undone(job):
            by_account.setdefault(account.name, []).append(job.id)
        else:
            which = "That mail" if len(ids) == 1 else f"Mail {job.id}"
            output.say(f"{which} is {job.state}, not filed, so there is nothing to undo.")
    return by_account


def _question(jobs: list[Job]) -> str:
    waiting = sum(job.state in OPEN for job in jobs)
    if waiting == len(jobs):
        return f"Cancel the filing of {text.count(waiting)}?"
    also = f", and cancel the filing of {waiting:,} more" if waiting else ""
    where = " in INBOX" if all(job.source == INBOX for job in jobs) else ""
    filed = {job.ref for job in jobs if job.state not in OPEN} - {job.filed_at for job in jobs}
    return f"Put {text.count(len(filed))} back{where}{also}?"


def _report(outcome: UndoResult, emptied: list[str]) -> None:
    left, back = outcome.left_alone, outcome.back
    for job in left[:_LISTED]:
        output.say(text.line(f'Left "{job.subject}" alone: you have since moved or deleted it.'))
    if len(left) > _LISTED:
        output.say(f"Left {len(left) - _LISTED:,} more alone, for the same reason.")
    if outcome.cancelled:
        output.say(f"Cancelled the filing of {text.count(outcome.cancelled)} still in INBOX.")
    if back:
        what = f'"{back[0].subject}"' if len(back) == 1 else text.count(len(back))
        where = " and ".join(sorted({job.folder or INBOX for job in back}))
        for_good = where == INBOX and back[0].kind is Kind.UNDO
        afresh = back[0].voids_up_to is not None
        how = "; `envoyd backlog` can plan afresh" if afresh else ", for good" * for_good
        output.say(text.line(f"Put {what} back in {where}{how}."))
    if emptied:
        names = ", ".join(f'"{name}"' for name in emptied)
        output.say(text.line(f"Now empty, and yours to keep or delete: {names}."))
    if stuck := outcome.stuck:
        raise EnvoyError(f"{text.count(len(stuck))} could not be put back yet: {stuck[0].remark}")
