"""Set up each mailbox with its daemon, and play the scenes in turn."""

import asyncio
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from envoy_daemon.auth.keys import KEY_VARIABLE
from envoy_daemon.cli import output, signals
from envoy_daemon.cli.demo import server
from envoy_daemon.cli.demo.owner import ADDRESS, Owner
from envoy_daemon.cli.demo.server import HOST, PASSWORD, USER
from envoy_daemon.cli.demo.story import CLUTTER, MAILBOX, Story
from envoy_daemon.config import Config, load_config
from envoy_daemon.core.tasks import running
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
        is_local = first.config.filing.mode == "local"
        if is_local:
            output.say(f"{KEY_VARIABLE} is not set, so it runs on precedent alone.")
        else:
            output.say(f"Claude ({first.config.llm.model}) decides, with precedent as evidence.")
        await first.file_and_correct()
        await (first.mute() if is_local else first.wish())
        await first.show_folders()

        output.say("\nA second mailbox, whose owner has never made a folder.", "bold")
        async with _served(scratch / "flat", CLUTTER["history"]) as flat:
            await flat.tidy_up()
            await flat.show_folders()
        await first.be_away()
        if stay:
            _invite(scratch, first.config.accounts[0].port)
            await first.follow()


@asynccontextmanager
async def _served(scratch: Path, history: list[Mapping[str, Any]]) -> AsyncIterator[Story]:
    """A server that holds this mail, with the daemon watching it."""
    async with server.embedded_server() as port:
        config = _configure(scratch, port)
        owner = await asyncio.to_thread(Owner, port)
        with closing(owner), Store.open(config.state_dir, "demo") as store:
            await asyncio.to_thread(owner.has_filed, history)
            async with running(serve(config)):
                yield Story(config, owner, store)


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
