"""pymap on loopback, holding one empty account in memory."""

import asyncio
import socket
from argparse import ArgumentParser
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, cast

from envoy_daemon.core.errors import ConfigError

HOST = "127.0.0.1"
USER = "demouser"
PASSWORD = "demopass"


def keep_tasks_alive() -> None:
    """Nothing holds the task of a pymap connection, so the garbage collector would end it."""
    running: set[asyncio.Task[Any]] = set()

    def create(loop: asyncio.AbstractEventLoop, work: Any, **options: Any) -> asyncio.Task[Any]:
        task = asyncio.Task(work, loop=loop, **options)
        running.add(task)
        task.add_done_callback(running.discard)
        return task

    asyncio.get_running_loop().set_task_factory(create)


@asynccontextmanager
async def embedded_server() -> AsyncIterator[int]:
    """Yields the port."""
    try:
        from pymap.backend.dict import DictBackend
        from pymap.imap import IMAPService
        from pysasl.hashing import Cleartext
    except ImportError:
        raise ConfigError(
            "The demo needs pymap; install Envoy with the extra [demo], or run `make demo`."
        ) from None

    keep_tasks_alive()
    with socket.create_server((HOST, 0)) as probe:
        port: int = probe.getsockname()[1]
    parser = ArgumentParser()
    parser.set_defaults(debug=False, demo_data=False, demo_user=USER, demo_password=PASSWORD)
    IMAPService.add_arguments(parser)
    arguments = parser.parse_args(["--host", HOST, "--port", str(port), "--no-tls"])
    backend, config = await DictBackend.init(arguments, hash_context=Cleartext())
    async with AsyncExitStack() as stack:
        await IMAPService(cast(Any, backend), config).start(stack)
        yield port
