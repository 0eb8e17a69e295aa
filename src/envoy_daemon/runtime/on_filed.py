"""Run `on_filed` for each filed mail, away from the accounts' threads and outside their locks."""

import asyncio
import json
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import structlog

from envoy_daemon.config import Command
from envoy_daemon.core.tasks import task_group
from envoy_daemon.outbox import hook
from envoy_daemon.runtime.log_line import log_line
from envoy_daemon.store.job import Kind
from envoy_daemon.store.transitions import Change, Step

log = structlog.get_logger()

_MOST_WAITING = 10_000  # for each account; and as many again of the mail that moves in bulk
_IN_BULK = (Kind.AGEING, Kind.BACKLOG)
_SECONDS_AT_A_STOP = 5
_SECONDS_FOR_EACH = 1  # a pass or a command waits one deadline, and this for each waiting hook

_Queue = deque[tuple[Command, str]]


class FiledHooks:
    """An account's hooks run one at a time, and outlive its restarts.

    They run in the order of filing, but old mail that moves in bulk gives way to all other mail.
    """

    def __init__(self, group: asyncio.TaskGroup) -> None:
        self._group = group
        self._loop = asyncio.get_running_loop()
        self._queues: dict[str, tuple[_Queue, _Queue]] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._left_out: dict[str, int] = {}
        self._ending = False

    def notice(self, account: str, command: Command, change: Change) -> None:
        """Any thread may call it."""
        if change.step is Step.FILE:
            for job in (it for it in change.jobs if it.kind is not Kind.UNDO):
                line, in_bulk = json.dumps(log_line(account, job)), job.kind in _IN_BULK
                self._loop.call_soon_threadsafe(self._add, account, command, line, in_bulk)

    def _add(self, account: str, command: Command, line: str, in_bulk: bool) -> None:
        if account not in self._queues:
            self._queues[account], self._left_out[account] = (deque(), deque()), 0
            self._tasks[account] = self._group.create_task(self._work_off(account))
        if len(queue := self._queues[account][in_bulk]) < _MOST_WAITING:
            queue.append((command, line))
            return
        if not self._left_out[account]:
            log.warning("on_filed cannot keep up, so it is left out for some mail", account=account)
        self._left_out[account] += 1

    async def _work_off(self, account: str) -> None:
        structlog.contextvars.bind_contextvars(account=account)
        queues, variables = self._queues[account], {"ENVOYD_ACCOUNT": account}
        try:
            while queue := queues[0] or queues[1]:
                command, line = queue[0]
                in_time = await hook.run_hook("on_filed", command, f"{line}\n", variables)
                queue.popleft()
                if self._ending and not in_time:
                    break
        finally:
            del self._queues[account], self._tasks[account]
            if missed := sum(map(len, queues)) + self._left_out.pop(account):
                log.warning("on_filed has missed some mail, which `envoyd log` lists", mails=missed)

    async def finish(self, *, daemon: bool) -> None:
        self._ending = True
        await asyncio.sleep(0)  # for what `notice` has just been told
        waiting = max((sum(map(len, it)) for it in self._queues.values()), default=0)
        seconds = hook.DEADLINE_SECONDS + _SECONDS_FOR_EACH * waiting
        if tasks := list(self._tasks.values()):
            await asyncio.wait(tasks, timeout=_SECONDS_AT_A_STOP if daemon else seconds)
        for task in tasks:
            task.cancel()


@asynccontextmanager
async def filed_hooks(*, daemon: bool) -> AsyncIterator[FiledHooks]:
    """Mail that was filed before the block failed gets its hooks too."""
    failure: Exception | None = None
    async with task_group() as group:
        hooks = FiledHooks(group)
        try:
            yield hooks
        except Exception as error:
            failure = error
        await hooks.finish(daemon=daemon)
    if failure:
        raise failure
