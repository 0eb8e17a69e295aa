"""Tasks with an owner: none dies unseen, and none outlives the block that started it."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from envoy_daemon.core.errors import first_of
from envoy_daemon.core.ports import Clock

T = TypeVar("T")


@asynccontextmanager
async def task_group() -> AsyncIterator[asyncio.TaskGroup]:
    """A TaskGroup that raises its first error as it is, so that callers can catch it by type."""
    try:
        async with asyncio.TaskGroup() as group:
            yield group
    except BaseExceptionGroup as errors:
        raise first_of(errors) from None


@asynccontextmanager
async def running(*coroutines: Coroutine[Any, Any, object]) -> AsyncIterator[None]:
    """Run these beside the block, and cancel them when it ends. If one fails, the block fails."""
    failure: Exception | None = None
    async with task_group() as group:
        tasks = [group.create_task(coroutine) for coroutine in coroutines]
        try:
            yield
        except Exception as error:
            # A group that holds an error drops a cancellation which comes while its tasks end.
            failure = error
        for task in tasks:
            task.cancel()
    if failure:
        raise failure


async def all_of(*coroutines: Coroutine[Any, Any, T]) -> list[T]:
    async with task_group() as group:
        tasks = [group.create_task(coroutine) for coroutine in coroutines]
    return [task.result() for task in tasks]


async def on_loop(loop: asyncio.AbstractEventLoop, coroutine: Coroutine[Any, Any, T]) -> T:
    """Await something that belongs to the event loop of another thread."""
    if loop is asyncio.get_running_loop():
        return await coroutine
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(coroutine, loop))


def start_thread(work: Callable[[], T]) -> Future[T]:
    """The work goes on if its caller is cancelled, but the process does not wait for it at exit."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()  # a running future cannot be cancelled

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


async def in_own_thread(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run it on an event loop of its own. If cancelled, cancel it there and wait for its end."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(coroutine)

    def run() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(asyncio.wait([task]))

    ended = start_thread(run)
    try:
        await asyncio.wrap_future(ended)
    except asyncio.CancelledError:
        with suppress(RuntimeError):  # the loop has just closed
            loop.call_soon_threadsafe(task.cancel)
        await asyncio.wrap_future(ended)
        raise
    return task.result()


class Wakeup:
    """Lets one task, in any thread, tell another that there is work.

    However often it is set, the sleeper wakes once; if set while it works, once more.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._event = asyncio.Event()
        self._loop: asyncio.AbstractEventLoop | None = None
        self.is_set = False

    def set(self) -> None:
        if not self.is_set:
            self.is_set = True
            if self._loop:
                with suppress(RuntimeError):  # the sleeper's loop has closed
                    self._loop.call_soon_threadsafe(self._event.set)

    async def wait(self, seconds: float | None = None) -> None:
        self._loop = asyncio.get_running_loop()
        if not self.is_set:
            async with running(*[] if seconds is None else [self._set_after(seconds)]):
                while not self.is_set:
                    await self._event.wait()
                    self._event.clear()
        self.is_set = False

    async def _set_after(self, seconds: float) -> None:
        await self._clock.sleep(seconds)
        self.set()
