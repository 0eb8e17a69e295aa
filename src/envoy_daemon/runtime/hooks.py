"""Store an event for each filing, and run the hooks for the stored events, beside the filing.

An event is removed only after its hook has run, so each is delivered at least once. A lock for
each hook lets one process at a time run it, so only a kill repeats an event.
"""

import asyncio
import json
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import structlog

from envoy_daemon.config import Command, Config
from envoy_daemon.core.backoff import backoff
from envoy_daemon.core.errors import StateError
from envoy_daemon.core.tasks import task_group
from envoy_daemon.filing.log_line import log_line
from envoy_daemon.outbox import hook
from envoy_daemon.outbox.hook import Outcome
from envoy_daemon.outbox.requests import SEND
from envoy_daemon.store import Store
from envoy_daemon.store.job import Job
from envoy_daemon.store.kinds import Kind, Trait
from envoy_daemon.store.lock import Lock
from envoy_daemon.store.transitions import Step

log = structlog.get_logger()

_MOST_KILLS = 3
_LOCK_SECONDS = 0.2  # between tries while another process runs the hook
_SECONDS_AT_A_STOP = 5
_SECONDS_FOR_EACH = 1  # a pass or a command goes on for one deadline, and this for each event


def _queue_filings(account: str, store: Store, step: Step, jobs: list[Job]) -> None:
    """A listener, so the events are stored in the transaction that records the move."""
    filed = [job for job in jobs if step is Step.FILE and job.kind is not Kind.UNDO]
    for in_bulk in {job.kind.has(Trait.IN_BULK) for job in filed}:
        lines = [
            f"{json.dumps(log_line(account, job))}\n".encode()
            for job in filed
            if job.kind.has(Trait.IN_BULK) == in_bulk
        ]
        if left_out := store.hook_events.add("on_filed", lines, in_bulk=in_bulk):
            log.warning(
                "on_filed cannot keep up, so it is left out for mail that `envoyd log` lists",
                mails=left_out,
            )


def commands_of(config: Config) -> dict[str, Command | None]:
    """The hooks whose events are stored, by their key in the config."""
    return {
        "on_filed": config.on_filed,
        "on_needs_you": config.on_needs_you,
        SEND: config.requests.send_command,
    }


class Hooks:
    """An account's hooks. They outlast its lock, so that a slow one holds up no other run."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._woken: dict[str, asyncio.Event] = {}

    def follow(self, account: str, store: Store) -> None:
        """Call it on taking the lock. Only its holder stores events, so no runner need poll."""
        if self._config.on_filed:
            store.jobs.listeners.append(partial(_queue_filings, account, store))
        store.hook_events.on_add = self._wake
        for key in filter(store.hook_events.next, self._woken):
            self._wake(key)

    def _wake(self, key: str) -> None:
        if key in self._woken:
            self._woken[key].set()

    @asynccontextmanager
    async def running(self, account: str, *, daemon: bool) -> AsyncIterator[None]:
        """Run them during the block, and for a while after it.

        A dry run runs none, and leaves the events of earlier runs where they are.
        """
        config, ending = self._config, asyncio.Event()
        runners = [
            _Runner(config.state_dir, account, key, command, ending)
            for key, command in commands_of(config).items()
            if command and not config.filing.dry_run
        ]
        self._woken = {runner.key: runner.woken for runner in runners}
        failure: Exception | None = None
        async with task_group() as group:
            tasks = {group.create_task(runner.run()): runner for runner in runners}
            try:
                yield
            except Exception as error:
                failure = error
            ending.set()
            if busy := [task for task, runner in tasks.items() if runner.woken.is_set()]:
                await asyncio.wait(busy, timeout=_SECONDS_AT_A_STOP if daemon else None)
            for task in tasks:
                task.cancel()
        if failure:
            raise failure


@dataclass(eq=False)
class _Runner:
    """Works off one hook's events, one at a time, whichever process has stored them."""

    state_dir: Path
    account: str
    key: str
    command: Command
    ending: asyncio.Event
    woken: asyncio.Event = field(default_factory=asyncio.Event)  # for as long as there are events
    _deadline: float = math.inf  # for the last event to begin
    _failures: int = 0

    async def run(self) -> None:
        """The state is open only while there are events, which keeps an idle account small."""
        while await self.woken.wait():
            try:
                with Store.open(self.state_dir, self.account) as store:
                    await self._work_off(store)
                self.woken.clear()
            except StateError as error:  # filing meets it too, and reports it
                log.debug(f"{self.key} cannot run just now", cause=str(error))
                self._failures += 1
                await self._rest()
            if self.ending.is_set():
                return

    async def _work_off(self, store: Store) -> None:
        lock = Lock(self.state_dir, self.account, f".{self.key}.lock")
        while store.hook_events.next(self.key):
            store.check_in_place()
            if self._has_time(store) and lock.acquire():
                try:
                    has_ended = await self._run_next(store)
                finally:
                    lock.release()
                self._failures = 0 if has_ended else self._failures + 1
                if has_ended:
                    continue
            if self.ending.is_set():
                waiting = store.hook_events.count(self.key)
                log.info(f"{self.key} has yet to run for some mail", mails=waiting)
                return
            await self._rest()
        store.check_in_place()

    async def _run_next(self, store: Store) -> bool:
        """Returns whether the hook has ended by itself."""
        if not (event := store.hook_events.next(self.key)):
            return True  # another process has been first
        variables = {"ENVOYD_ACCOUNT": self.account}
        outcome = await hook.run_hook(self.key, self.command, event.stdin, variables)
        if self.key == SEND and outcome is not Outcome.SUCCEEDED:
            store.hook_events.try_later(event)  # an answer is never given up
            return False
        if has_ended := outcome in (Outcome.SUCCEEDED, Outcome.FAILED):
            store.hook_events.remove(event)
        elif outcome is Outcome.KILLED and event.failures + 1 < _MOST_KILLS:
            store.hook_events.note_kill(event)
        elif outcome is Outcome.KILLED:
            store.hook_events.remove(event)
            log.warning(f"{self.key} was killed {_MOST_KILLS} times for one mail, and skips it")
        return has_ended

    def _has_time(self, store: Store) -> bool:
        if self.ending.is_set() and self._deadline == math.inf:
            for_events = _SECONDS_FOR_EACH * store.hook_events.count(self.key)
            self._deadline = time.monotonic() + hook.DEADLINE_SECONDS + for_events
        return time.monotonic() < self._deadline

    async def _rest(self) -> None:
        seconds = backoff(self._failures, longest=60) if self._failures else _LOCK_SECONDS
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.ending.wait()
