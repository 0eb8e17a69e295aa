"""`envoyd folders`."""

from typing import Annotated

import typer

from envoy_daemon.cli import output
from envoy_daemon.cli.accounts import for_each_account, heading
from envoy_daemon.cli.options import config_of
from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core import text
from envoy_daemon.core.errors import ConfigError
from envoy_daemon.core.folder_names import find_folder
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import INBOX
from envoy_daemon.lookup.read import DECISION_BYTES, read_mails
from envoy_daemon.lookup.search import with_counts
from envoy_daemon.runtime.connect import connected

_PREVIEW_LENGTH = 600


def folders(
    context: typer.Context,
    folder: Annotated[
        str | None, typer.Argument(metavar="FOLDER", help="Only this, with its first mail.")
    ] = None,
) -> None:
    """List the folders, with their total and unread counts."""
    if not any(for_each_account(config_of(context), _show, folder)):
        raise ConfigError(f'There is no folder "{folder}"; `envoyd folders` lists them.')


async def _show(config: Config, account: AccountConfig, name: str | None) -> bool:
    async with connected(config, account) as mailbox:
        listed = await mailbox.folders()
        if name is not None:
            name = find_folder(name, (folder.name for folder in listed))
            listed = [folder for folder in listed if folder.name == name]
        if not (counted := await with_counts(mailbox, listed)):
            return False
        counted.sort(key=lambda counts: (counts[0].name != INBOX, counts[0].name.casefold()))
        heading(config, account)
        rows = ((folder.name, status.total, status.unread) for folder, status in counted)
        output.table(["Folder", "Total", "Unread"], rows)
        if name is not None:
            await _preview(mailbox, name)
    return True


async def _preview(mailbox: Mailbox, folder: str) -> None:
    first = (await mailbox.listing(folder)).refs(folder)[:1]
    for mail in await read_mails(mailbox, first, limit=DECISION_BYTES):
        output.say()
        arrived = output.local(mail.stub.arrived)
        output.fields({"From": mail.sender, "Subject": mail.subject, "Arrived": arrived})
        more = " …" if len(mail.text) > _PREVIEW_LENGTH else ""
        output.say(f"\n{text.block(mail.text[:_PREVIEW_LENGTH])}{more}")
