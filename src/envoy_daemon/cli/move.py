"""`envoyd move`."""

import asyncio
from typing import Annotated

import typer

from envoy_daemon.cli import output
from envoy_daemon.cli.accounts import find_job, the_account
from envoy_daemon.cli.options import config_of
from envoy_daemon.commands.move import move_by_hand
from envoy_daemon.core import text
from envoy_daemon.core.errors import EnvoyError
from envoy_daemon.core.values import INBOX
from envoy_daemon.store.job import OPEN, State


def move(
    context: typer.Context,
    mails: Annotated[
        list[str], typer.Argument(metavar="MAIL...", help="Ids from `envoyd log`, or Message-IDs.")
    ],
    folder: Annotated[str, typer.Argument(metavar="FOLDER", help="Where they go.")],
    source: Annotated[
        str, typer.Option("--from", metavar="FOLDER", help="Look for Message-IDs only here.")
    ] = "*",
    create: Annotated[bool, typer.Option("--create", help="Make the folder if need be.")] = False,
) -> None:
    """Move mail, as if you had dragged it. The move is logged, and can be undone."""
    config = config_of(context)
    account = the_account(config)
    wanted = [
        find_job(config, named)[1] if named.lstrip("#").isdecimal() else named for named in mails
    ]
    jobs, there = asyncio.run(
        move_by_hand(config, account, wanted, folder, source=source, create=create)
    )
    for mail in there:
        place = mail.stub.ref.folder
        stays = ", and now stays there" * (place == INBOX)
        output.say(text.line(f'"{mail.subject}" is in {place} already{stays}.'))
    for job in jobs:
        if job.state is State.FILED:
            said = f'Moved "{job.subject}" from {job.source} to {job.folder} (id {job.id}).'
        else:
            said = f'"{job.subject}" is not moved{" yet" * (job.state in OPEN)}: {job.remark}'
        output.say(text.line(said))
    if stuck := [job for job in jobs if job.state is not State.FILED]:
        raise EnvoyError(f"{text.count(len(stuck))} could not be moved: {stuck[0].remark}")
