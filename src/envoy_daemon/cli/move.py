"""`envoyd move`."""

import asyncio
import time
from typing import Annotated

import typer

from envoy_daemon.actions.move import store_moves, target_named
from envoy_daemon.cli import output
from envoy_daemon.cli.accounts import find_job, the_account
from envoy_daemon.cli.options import config_of
from envoy_daemon.commands.handoff import ensure_survey, require_moving, see_done
from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core import text
from envoy_daemon.core.clock import local_day
from envoy_daemon.core.errors import EnvoyError, Refusal
from envoy_daemon.core.folder_names import find_folder
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import INBOX, Mail
from envoy_daemon.lookup.find import mails_of, with_message_id
from envoy_daemon.runtime.connect import connected
from envoy_daemon.runtime.wiring import policy_of
from envoy_daemon.store import Store
from envoy_daemon.store.job import OPEN, Job, State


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
    with Store.open(config.state_dir, account.name) as store:
        require_moving(config, store, account)
        asyncio.run(ensure_survey(config, account, store))  # the policy goes by its folders
        target, found = asyncio.run(
            _look_up(config, account, store, wanted, folder, source=source, create=create)
        )
        reason = "You moved it with `envoyd move`."
        ids = store_moves(store, found, target, by="user", reason=reason)
        jobs = asyncio.run(see_done(config, account, store, ids))
    for mail in found:
        if mail.stub.ref.folder == target:
            stays = ", and now stays there" * (target == INBOX)
            output.line(f'"{mail.subject}" is in {target} already{stays}.')
    for job in jobs:
        if job.state is State.FILED:
            output.line(f'Moved "{job.subject}" from {job.source} to {job.folder} (id {job.id}).')
        else:
            output.line(f'"{job.subject}" is not moved{" yet" * (job.state in OPEN)}: {job.remark}')
    if stuck := [job for job in jobs if job.state is not State.FILED]:
        raise EnvoyError(f"{text.count(len(stuck))} could not be moved: {stuck[0].remark}")


async def _look_up(
    config: Config,
    account: AccountConfig,
    store: Store,
    wanted: list[Job | str],
    folder: str,
    *,
    source: str,
    create: bool,
) -> tuple[str, list[Mail]]:
    """The folder's proper name, and the mail of each decision or Message-ID."""
    async with connected(config, account, store) as mailbox:
        policy = policy_of(config, store, mailbox, dry_run=False)
        target = target_named(folder, policy, config.snooze, local_day(time.time()))
        existing = find_folder(target, (listed.name for listed in await mailbox.folders()))
        if not (existing or create or policy.snoozes(target)):
            raise Refusal(f'There is no folder "{folder}"; --create makes it.')
        return existing or target, [await _find(named, mailbox, store, source) for named in wanted]


async def _find(wanted: Job | str, mailbox: Mailbox, store: Store, source: str) -> Mail:
    if isinstance(wanted, str):
        mails = await with_message_id(wanted, mailbox, await mailbox.folders(), source)
        if not mails:
            raise Refusal(f"No mail has the Message-ID {wanted}; `envoyd search --json` gives it.")
        if len(mails) > 1:
            folders = ", ".join(sorted({mail.stub.ref.folder for mail in mails}))
            raise Refusal(
                f"{len(mails)} mails have the Message-ID {wanted}, in {folders}; name one folder "
                "with --from, or use an id from `envoyd log`."
            )
        return mails[0]
    if mail := (await mails_of([wanted], mailbox, store)).get(wanted):
        return mail
    for mail in await with_message_id(wanted.message_id, mailbox, await mailbox.folders(), source):
        if mail.stub.fingerprint == wanted.fingerprint:
            return mail
    raise Refusal(f"Mail {wanted.id} is no longer in the mailbox, so nothing was moved.")
