"""`envoyd log`, and `envoyd why` for one of its decisions."""

from typing import Annotated

import typer

from envoy_daemon.actions.log_filter import ALL, LogFilter
from envoy_daemon.cli import output
from envoy_daemon.cli.accounts import find_job, stores
from envoy_daemon.cli.options import Before, Json, Since, config_of, moment_of
from envoy_daemon.core import text
from envoy_daemon.core.clock import local_time
from envoy_daemon.core.secrets import masked
from envoy_daemon.core.values import INBOX
from envoy_daemon.filing.log_line import (
    expiry_in_words,
    log_line,
    reason_in_words,
    until_in_words,
    wait_in_words,
)
from envoy_daemon.store.job import Job, State
from envoy_daemon.store.kinds import Kind

_SHOWN = 20
_DECIDERS = {
    "llm": "the model",
    "precedent": "precedent",
    "mute": "your mute",
    "block": "your block",
    "request": "the request settings",
    "group": "its group",
    "user": "you",
    "assistant": "your assistant",
    **{kind.value: kind.decider for kind in Kind if kind.decider},
}


def log(
    context: typer.Context,
    folder: Annotated[
        str, typer.Option(metavar="NAME", help='Bound for this folder, or tree: "Clients/*".')
    ] = "",
    sender: Annotated[
        str, typer.Option("--sender", "--from", metavar="TEXT", help="In the sender's address.")
    ] = "",
    state: Annotated[
        list[State] | None,
        typer.Option(
            "--state", metavar="STATE", case_sensitive=False, help="Such as waiting; repeatable."
        ),
    ] = None,
    since: Since = None,
    before: Before = None,
    limit: Annotated[
        int | None,
        typer.Option(
            min=0, max=ALL, metavar="N", help="The newest N. Default: 20, or all as JSON."
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Show the decisions, newest last."""
    config = config_of(context)
    most = limit if limit is not None else ALL if json else _SHOWN
    wanted = LogFilter(folder, sender, tuple(state or ()), moment_of(since), moment_of(before))
    entries = [
        (account.name, job)
        for account, store in stores(config)
        for job in wanted.latest(store, most)
    ]
    entries.sort(key=lambda entry: (entry[1].time, entry[1].id))
    entries = entries[max(0, len(entries) - most) :]
    if json:
        for account, job in entries:
            output.emit(log_line(account, job))
    elif entries:
        rows = [_cells(account, job.masked()) for account, job in entries]
        needed = {
            "Account": len(config.accounts) > 1,
            "Expires": any(row["Expires"] for row in rows),
        }
        headings = [heading for heading in rows[0] if needed.get(heading, True)]
        output.table(headings, ([row[heading] for heading in headings] for row in rows))
    elif most:
        output.say(
            "Nothing has been decided yet." if wanted == LogFilter() else "No decision matches."
        )


def _cells(account: str, job: Job) -> dict[str, object]:
    return {
        "ID": job.id,
        "Account": account,
        "Time": f"{local_time(job.time):%b %d %H:%M}",
        "State": f"{job.state} {until_in_words(job)}".strip(),
        "Folder": job.folder or INBOX,
        "From": job.sender,
        "Subject": job.subject,
        "Expires": expiry_in_words(job),
        "Reason": reason_in_words(job),
    }


def why(
    context: typer.Context,
    job_id: Annotated[str, typer.Argument(metavar="ID", help="From `envoyd log`.")],
    json: Json = False,
) -> None:
    """Show a decision's reason and evidence."""
    account, job = find_job(config_of(context), job_id)
    effort = job.effort
    if json:
        output.emit(log_line(account.name, job) | {"notes": effort.notes, "tools": effort.tools})
        return
    job = job.masked()
    tokens = f" for {effort.input_tokens:,} tokens in, {effort.output_tokens:,} out"
    output.fields(
        {
            "Subject": job.subject,
            "From": job.sender,
            "Outcome": f"{job.state}: {job.folder or INBOX}",
            "Waits": wait_in_words(job),
            "Remark": job.remark,
            "Corrected": job.corrected_to and f"you moved it to {job.corrected_to}",
            "Decided": job.decided
            and f"{output.local(job.decided)}, by {_DECIDERS[job.decided_by]}",
            "Reason": job.reason and reason_in_words(job),
            "Doubt": "the model was not sure of the folder" if job.is_in_doubt else "",
            "Notes": ", ".join(effort.notes) or "none",
            "Tools": ", ".join(effort.tools) or "none",
            "Cost": text.usd(effort.cost_usd) + (tokens if effort.input_tokens else ""),
        }
    )
    evidence = [candidate for candidate in job.evidence if text.percent(candidate.probability)]
    output.say("\nPrecedent" if evidence else "\nThere was no precedent.", "bold")
    for candidate in evidence:
        history = (
            f", {text.count(candidate.from_sender)} from this sender"
            if candidate.from_sender
            else ""
        )
        place = f"{INBOX} (unfiled)" if candidate.folder == INBOX else candidate.folder
        output.line(f"{text.percent(candidate.probability):4}%  {place}{history}")
        for sender, subject in candidate.similar:
            output.line(f"       like {sender}: {masked(subject)}", "dim")
