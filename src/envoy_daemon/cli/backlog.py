"""`envoyd backlog`."""

import os
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from envoy_daemon.backlog import plan as plans
from envoy_daemon.backlog.edit import Edited
from envoy_daemon.backlog.overview import Group
from envoy_daemon.backlog.plan import PlanFilter
from envoy_daemon.cli import output, plan_table
from envoy_daemon.cli.accounts import for_each_account, heading
from envoy_daemon.cli.cost import agree_on_cost
from envoy_daemon.cli.options import Yes, config_of
from envoy_daemon.cli.progress import Bars
from envoy_daemon.commands.backlog import Backlog
from envoy_daemon.commands.handoff import require_moving
from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core import text
from envoy_daemon.core.durations import parse_duration
from envoy_daemon.core.errors import ConfigError, EnvoyError
from envoy_daemon.core.values import INBOX
from envoy_daemon.filing.pause import paused_until
from envoy_daemon.store import Store
from envoy_daemon.store.job import UNDER_WAY, Job, State
from envoy_daemon.store.kinds import Kind

_APPLY = "`envoyd backlog --apply` carries this out"


@dataclass(frozen=True, slots=True)
class _Asked:
    apply: bool
    replan: bool
    edit: bool
    part: PlanFilter
    yes: bool


def backlog(
    context: typer.Context,
    apply: Annotated[bool, typer.Option("--apply", help="Carry out the plan.")] = False,
    replan: Annotated[
        bool, typer.Option("--replan", help="Drop the plan, and make a new one.")
    ] = False,
    edit: Annotated[
        bool, typer.Option("--edit", help="Change the plan in $VISUAL or $EDITOR.")
    ] = False,
    older_than: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Only mail older than this, such as 30d.")
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="FOLDER", help="Only mail planned for this folder; repeatable."),
    ] = None,
    seen: Annotated[bool, typer.Option("--seen", help="Only mail that you have read.")] = False,
    yes: Yes = False,
) -> None:
    """Plan, then file, all that already lies in INBOX."""
    before = (
        None if older_than is None else time.time() - parse_duration(older_than, m_is_minutes=False)
    )
    asked = _Asked(apply, replan, edit, PlanFilter(before, tuple(only or ()), seen), yes)
    for_each_account(config_of(context), _backlog, asked)


async def _backlog(config: Config, account: AccountConfig, asked: _Asked) -> None:
    heading(config, account)
    with Store.open(config.state_dir, account.name) as store:
        if asked.apply:
            require_moving(config, store, account)
            if paused_until(store, time.time()):
                raise ConfigError("No mail leaves INBOX in a pause; run `envoyd resume` first.")
        work = Backlog(config, account, store, afresh=asked.replan)
        with Bars() as bars:
            await work.survey(bars.bar("Surveying"))
        if asked.replan or not ((asked.apply or asked.edit) and plans.is_complete(store)):
            await _plan(work, asked)
            work.offer_waiting()
        if asked.edit and (whole := _groups(work, PlanFilter())):
            _report_edit(work.edit(whole, _run_editor))
        groups = _groups(work, asked.part)
        _show(work, groups)
        moves = sum(len(group.jobs) for group in groups if group.folder != INBOX)
        if asked.apply:
            if moves:
                output.confirm(f"Move {text.count(moves)}?", yes=asked.yes, spared="moved")
            with Bars() as bars:
                applied = await work.apply(groups, bars.bar("Filing"))
            if applied:
                _report(applied, store.jobs.count(State.PLANNED, kinds=plans.BACKLOG))
        elif moves:
            how = "Add --apply to carry this part out" if asked.part != PlanFilter() else _APPLY
            output.say(f"\nNothing has been moved. {how}; --edit changes the plan.")
        elif groups:
            output.say("\nTo give these groups their folders, run `envoyd backlog --edit`.")


async def _plan(work: Backlog, asked: _Asked) -> None:
    if not (total := work.to_plan()):
        return
    if asked.replan and work.has_edits():
        output.confirm("Drop the plan, and your edits with it?", yes=asked.yes)
    what, caveat = f"Planning {text.count(total)}", ", or less where like mail forms groups"
    allowance = agree_on_cost(
        what, total, work.config, work.store, work.budget, yes=asked.yes, caveat=caveat
    )
    with Bars() as bars:
        await work.plan(allowance, bars.bar("Reading"), bars.bar("Planning"))


def _groups(work: Backlog, part: PlanFilter) -> list[Group]:
    with Bars() as bars:
        return work.groups(part, bars.bar("Grouping"))


def _show(work: Backlog, groups: list[Group]) -> None:
    store = work.store
    if groups:
        plan_table.show(groups, store.folders.known())
        if changes := " and ".join(plans.changes_since_planning(store, work.config)):
            output.say(f"\nThis plan is stale: {changes}. --replan makes a new one.", "yellow")
        if work.draft.exists():
            output.say("\nYour last edit is not in this plan; --edit opens it again.", "yellow")
    elif store.jobs.count(State.PLANNED, kinds=plans.BACKLOG):
        output.say("No mail of the plan is in that part.")
    else:
        output.say("There is nothing in INBOX to plan for.")
        if store.jobs.count(State.KEPT, kinds=plans.BACKLOG):
            output.say("--replan also plans for the mail that an earlier plan kept there.")
        if queued := store.jobs.count(*UNDER_WAY, kinds=[Kind.NEW]):
            output.say(f"New mail queued for its own decision: {queued:,}. See `envoyd status`.")


def _report_edit(edited: Edited) -> None:
    output.say(f"Changed the folder of {text.count(edited.changed, 'group')}.")
    if edited.left_out:
        output.say(
            f"The file lacked {text.count(edited.left_out, 'group')}, whose plan stays as it was. "
            'To leave a group alone, give it the folder "INBOX".'
        )
    if edited.held_back:
        output.say(
            f"{text.count(edited.held_back)} may be urgent, and will not leave INBOX unread."
        )


def _report(jobs: list[Job], still_planned: int) -> None:
    states = Counter(job.state for job in jobs)
    filed = text.count(states[State.FILED])
    output.say(f"\nFiled {filed}; `envoyd undo --backlog` takes that back.")
    if waiting := states[State.WAITING]:
        output.say(f"{text.count(waiting)} will follow in time; see `envoyd status`.")
    if overtaken := states[State.GONE] + states[State.SKIPPED]:
        output.say(f"Left {text.count(overtaken)} alone, flagged or moved since the plan.")
    if still_planned:
        output.say(f"The plan still holds {text.count(still_planned)}.")
    if stuck := [job for job in jobs if job.state in (State.DECIDED, State.MOVING, State.PARKED)]:
        raise EnvoyError(f"{text.count(len(stuck))} could not be moved yet: {stuck[0].remark}")


def _run_editor(path: Path) -> None:
    editor = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip()
    if not (editor or sys.stdin.isatty()):
        raise ConfigError("No editor is set; name one in $VISUAL or $EDITOR.")
    editor = editor or "vi"
    sys.stdout.flush()
    # The variable is a shell command, such as "code --wait". The path stays one word.
    if code := subprocess.call(["/bin/sh", "-c", f'{editor} "$1"', "sh", path]):
        raise ConfigError(
            f"The editor `{editor}` ended with code {code}; check $VISUAL or $EDITOR."
        )
