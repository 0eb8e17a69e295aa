"""`envoyd why`."""

from typing import Annotated

import typer

from envoy_daemon.cli import output
from envoy_daemon.cli.accounts import find_job
from envoy_daemon.cli.options import Json, config_of
from envoy_daemon.core import text
from envoy_daemon.core.secrets import masked
from envoy_daemon.core.values import INBOX
from envoy_daemon.filing.log_line import log_line, reason_in_words, wait_in_words
from envoy_daemon.store.kinds import Kind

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
        output.say(text.line(f"{text.percent(candidate.probability):4}%  {place}{history}"))
        for sender, subject in candidate.similar:
            output.say(text.line(f"       like {sender}: {masked(subject)}"), "dim")
