"""`envoyd demo`."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from envoy_daemon.auth.keys import KEY_VARIABLE
from envoy_daemon.cli import output, plan_table, signals
from envoy_daemon.commands.backlog import Backlog
from envoy_daemon.commands.welcome import welcome
from envoy_daemon.config import Config, load_config
from envoy_daemon.core.tasks import running
from envoy_daemon.core.values import INBOX
from envoy_daemon.demo import server
from envoy_daemon.demo.owner import ADDRESS, Owner
from envoy_daemon.demo.server import HOST, PASSWORD, USER
from envoy_daemon.demo.story import CLUTTER, MAILBOX, Story, tidy_up
from envoy_daemon.runtime.shared import Shared
from envoy_daemon.runtime.supervisor import serve
from envoy_daemon.store import Store

_CONFIG = """\
state_dir = "state"
[filing]
mode = "{mode}"
when = "judged"
grace = "1s"
[mute]
folder = "Muted"
[[accounts]]
name = "demo"
host = "{host}"
port = {port}
security = "none"
user = "{user}"
password_file = "password"
addresses = ["{address}"]
"""


def demo(
    stay: Annotated[
        bool, typer.Option("--stay", help="Keep running, for your mail client.")
    ] = False,
) -> None:
    """Watch the real daemon at work on two made-up mailboxes. Needs no config or key."""
    with TemporaryDirectory(prefix="envoyd-demo-") as scratch, suppress(asyncio.CancelledError):
        asyncio.run(_demo(Path(scratch), stay))


async def _demo(scratch: Path, stay: bool) -> None:
    if task := asyncio.current_task():
        signals.on_stop(task.cancel)
    output.say("Envoy, on an embedded IMAP server with a made-up mailbox.", "bold")
    async with _served(scratch, MAILBOX["history"]) as first:
        if first.config.filing.mode == "local":
            output.say(f"{KEY_VARIABLE} is not set, so it runs on precedent alone.")
        else:
            output.say(f"Claude ({first.config.llm.model}) decides, with precedent as evidence.")
        await first.story.tell()
        if first.config.filing.mode == "local":
            await first.story.mute()
        else:
            await welcome(first.config, first.config.accounts[0])
            await first.story.wish()
        await _show_folders(first.owner)

        output.say("\nA second mailbox, whose owner has never made a folder.", "bold")
        async with (
            _served(scratch / "flat", CLUTTER["history"]) as flat,
            Shared(flat.config) as mailbox,
        ):
            work = Backlog(flat.config.accounts[0], mailbox, flat.store, afresh=False)
            await tidy_up(flat.story, work, lambda groups: plan_table.show(groups, [INBOX]))
            await _show_folders(flat.owner)
        await first.story.tell_of_absence()
        if stay:
            _invite(scratch, first.config.accounts[0].port)
            await first.story.follow()


@dataclass(frozen=True, slots=True)
class _Mailbox:
    config: Config
    owner: Owner
    store: Store
    story: Story


@asynccontextmanager
async def _served(scratch: Path, history: list[Mapping[str, Any]]) -> AsyncIterator[_Mailbox]:
    """A server that holds this mail, with the daemon watching it."""
    async with server.embedded_server() as port:
        config = _configure(scratch, port)
        owner = await asyncio.to_thread(Owner, port)
        with closing(owner), Store.open(config.state_dir, "demo") as store:
            await asyncio.to_thread(owner.has_filed, history)
            async with running(serve(config)):
                story = Story(owner, store, output.say, pace=0.6 if sys.stdout.isatty() else 0)
                yield _Mailbox(config, owner, store, story)


async def _show_folders(owner: Owner) -> None:
    output.say()
    output.table(["Folder", "Total", "Unread"], await asyncio.to_thread(owner.folders))


def _configure(scratch: Path, port: int) -> Config:
    scratch.mkdir(exist_ok=True)
    (scratch / "password").touch(0o600)
    (scratch / "password").write_text(PASSWORD)
    (scratch / "config.toml").write_text(
        _CONFIG.format(
            mode="llm" if os.environ.get(KEY_VARIABLE, "").strip() else "local",
            host=HOST,
            port=port,
            user=USER,
            address=ADDRESS,
        )
    )
    return load_config(scratch / "config.toml")


def _invite(scratch: Path, port: int) -> None:
    output.say(
        "\nThe first mailbox stays up. Connect a mail client, and put unread mail into INBOX. "
        "Ctrl-C ends it.",
        "bold",
    )
    output.fields(
        {
            "Server": f"{HOST}, port {port}, no encryption",
            "Login": f"{USER} / {PASSWORD}",
            "Commands": f"envoyd --config {scratch / 'config.toml'} log",
        }
    )
