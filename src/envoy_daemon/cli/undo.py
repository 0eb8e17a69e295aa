"""`envoyd undo`."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated

import typer

from envoy_daemon.actions.undo import Period, UndoResult, can_be_undone, store_undo
from envoy_daemon.cli import output
from envoy_daemon.cli.accounts import find_job, for_each_account, stores
from envoy_daemon.cli.options import Before, Since, Yes, config_of, moment_of
from envoy_daemon.commands.handoff import require_moving, see_done
from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core import text
from envoy_daemon.core.errors import ConfigError, EnvoyError
from envoy_daemon.core.values import INBOX
from envoy_daemon.runtime.connect import connected
from envoy_daemon.store import Store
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
    chosen: Mapping[str, Period | list[int]]
    if ids:
        chosen = _undoable(config, ids)
    else:
        end = moment_of(before)
        kinds = [Kind.BACKLOG] if backlog else [*FILINGS, *ONWARD]
        period = Period(
            moment_of(since) or 0, kinds, afresh=backlog, before=math.inf if end is None else end
        )
        chosen = dict.fromkeys(_agreed_accounts(config, period, yes=yes), period)
    for_each_account(config.only(chosen), _take_back, chosen)


def _agreed_accounts(config: Config, period: Period, *, yes: bool) -> list[str]:
    """Those that filed mail in this period, once the user has agreed to have it back."""
    by_account = {account.name: period.jobs_in(store) for account, store in stores(config)}
    if jobs := [job for jobs in by_account.values() for job in jobs]:
        output.confirm(_question(jobs), yes=yes)
    else:
        output.say("No such mail was filed, so there is nothing to undo.")
    return [name for name, jobs in by_account.items() if jobs]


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
    unfiled = sum(job.state in OPEN for job in jobs)
    if unfiled == len(jobs):
        return f"Cancel the filing of {text.count(unfiled)}?"
    also = f", and cancel the filing of {unfiled:,} more" if unfiled else ""
    where = " in INBOX" if all(job.source == INBOX for job in jobs) else ""
    filed = {job.ref for job in jobs if job.state not in OPEN} - {job.filed_at for job in jobs}
    return f"Put {text.count(len(filed))} back{where}{also}?"


async def _take_back(
    config: Config, account: AccountConfig, chosen: Mapping[str, Period | list[int]]
) -> None:
    with Store.open(config.state_dir, account.name) as store:
        require_moving(config, store, account)
        undoing = store_undo(store, chosen[account.name])
        outcome = UndoResult.of(await see_done(config, account, store, undoing.ids), undoing)
    emptied = []
    if left_afresh := {job.source for job in outcome.back if job.voids_up_to is not None}:
        with suppress(EnvoyError):  # the undo is done, whatever the server does now
            async with connected(config, account) as mailbox:
                for name in sorted(left_afresh):
                    if not (await mailbox.listing(name)).uids:
                        emptied.append(name)
    _report(outcome, emptied)


def _report(outcome: UndoResult, emptied: list[str]) -> None:
    left, back = outcome.left_alone, outcome.back
    for job in left[:_LISTED]:
        output.line(f'Left "{job.subject}" alone: you have since moved or deleted it.')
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
        output.line(f"Put {what} back in {where}{how}.")
    if emptied:
        names = ", ".join(f'"{name}"' for name in emptied)
        output.line(f"Now empty, and yours to keep or delete: {names}.")
    if stuck := outcome.stuck:
        raise EnvoyError(f"{text.count(len(stuck))} could not be put back yet: {stuck[0].remark}")
