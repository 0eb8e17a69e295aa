"""pymap, which needs nothing but Python. Run as a module, this file is the server."""

import asyncio
import importlib.util
import sys
from argparse import ArgumentParser
from contextlib import AsyncExitStack
from pathlib import Path

from envoy_daemon.cli.demo.server import keep_tasks_alive
from tests.support.servers import HOST, PASSWORD, Server, ServerMissing


class Pymap(Server):
    def __init__(self, variant="pymap"):
        super().__init__(variant)
        if not importlib.util.find_spec("pymap"):
            raise ServerMissing("pymap is not installed")

    def prepare(self):
        self.port = self.plain_port
        command = [sys.executable, "-m", __name__, str(self.port), self.variant]
        return command, {"cwd": Path(__file__).parents[2]}


async def _serve(port, variant):
    from pymap.backend import dict as in_memory
    from pymap.imap import IMAPService
    from pymap.user import UserMetadata
    from pysasl.hashing import Cleartext

    from tests.support.labels import ACCOUNTS

    in_memory.MailboxSet = ACCOUNTS.get(variant, in_memory.MailboxSet)
    keep_tasks_alive()
    parser = ArgumentParser()
    parser.set_defaults(debug=False, demo_data=False, demo_user="user0", demo_password=PASSWORD)
    IMAPService.add_arguments(parser)
    arguments = parser.parse_args(["--host", HOST, "--port", port, "--no-tls"])
    backend, config = await in_memory.DictBackend.init(
        arguments, hash_context=Cleartext(), bad_command_limit=None
    )
    for user in (f"user{n}" for n in range(1, 20_000)):
        backend.login.users_dict[user] = UserMetadata(config, user, password=PASSWORD)
    async with AsyncExitStack() as stack:
        await IMAPService(backend, config).start(stack)
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(_serve(*sys.argv[1:]))
