"""Store an event for each filing, and run the hooks for the stored events, beside the filing.

An event is removed only after its hook has run, so each is delivered at least once. A lock for
each hook lets one process at a time run it, so only a kill repeats an event.
"""

import asyncio
import json
import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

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
_IDLE_SECONDS = 60  # between looks for events that another process has left
_SECONDS_AT_A_STOP = 5
_SECONDS_FOR_EACH = 1  # a pass or a command goes on for one deadline, and this for each event


def queue_filings(account: str, store: Store, step: Step, jobs: list[Job]) -> None:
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


@asynccontextmanager
async def running_hooks(
    config: Config, account: str, *, daemon: bool
) -> AsyncIterator[Callable[[], None]]:
    """Run them during the block, and for a while after it. Gives the call for a new event.

    A dry run runs none, and leaves the events of earlier runs where they are.
    """
    commands = {
        "on_filed": config.on_filed,
        "on_needs_you": config.on_needs_you,
        SEND: config.requests.send_command,
    }
    ending = asyncio.Event()
    runners = [
        _Runner(config, account, key, command, ending)
        for key, command in commands.items()
        if command and not config.filing.dry_run
    ]

    def wake() -> None:
        for runner in runners:
            runner.woken.set()

    failure: Exception | None = None
    async with task_group() as group:
        tasks = [group.create_task(runner.run()) for runner in runners]
        try:
            yield wake
        except Exception as error:
            failure = error
        ending.set()
        wake()
        if tasks:
            await asyncio.wait(tasks, timeout=_SECONDS_AT_A_STOP if daemon else None)
        for task in tasks:
            task.cancel()
    if failure:
        raise failure


class _Runner:
    """Works off one hook's events, one at a time, whichever process has stored them."""

    def __init__(
        self, config: Config, account: str, key: str, command: Command, ending: asyncio.Event
    ) -> None:
        self._state_dir = config.state_dir
        self._account = account
        self._key = key
        self._command = command
        self._ending = ending
        self.woken = asyncio.Event()
        self._lock = Lock(config.state_dir, account, f".{key}.lock")
        self._deadline = math.inf  # for the last event to begin
        self._failures = 0

    async def run(self) -> None:
        while True:
            try:
                with Store.open(self._state_dir, self._account) as store:
                    await self._follow(store)
                    return
            except StateError as error:  # filing meets it too, and reports it
                log.debug(f"{self._key} cannot run just now", cause=str(error))
            if self._ending.is_set():
                return
            self._failures += 1
            await self._rest(has_events=True)

    async def _follow(self, store: Store) -> None:
        while True:
            store.check_in_place()
            self.woken.clear()
            has_events = bool(store.hook_events.next(self._key))
            if has_events and self._has_time(store) and self._lock.acquire():
                try:
                    has_ended = await self._run_next(store)
                finally:
                    self._lock.release()
                self._failures = 0 if has_ended else self._failures + 1
                if has_ended:
                    continue
            if self._ending.is_set():
                break
            await self._rest(has_events=has_events)
        if waiting := store.hook_events.count(self._key):
            log.info(f"{self._key} has yet to run for some mail", mails=waiting)

    async def _run_next(self, store: Store) -> bool:
        """Returns whether the hook has ended by itself."""
        if not (event := store.hook_events.next(self._key)):
            return True  # another process has been first
        variables = {"ENVOYD_ACCOUNT": self._account}
        outcome = await hook.run_hook(self._key, self._command, event.stdin, variables)
        if self._key == SEND and outcome is not Outcome.SUCCEEDED:
            store.hook_events.try_later(event)  # an answer is never given up
            return False
        if has_ended := outcome in (Outcome.SUCCEEDED, Outcome.FAILED):
            store.hook_events.remove(event)
        elif outcome is Outcome.KILLED and event.failures + 1 < _MOST_KILLS:
            store.hook_events.note_kill(event)
        elif outcome is Outcome.KILLED:
            store.hook_events.remove(event)
            log.warning(f"{self._key} was killed {_MOST_KILLS} times for one mail, and skips it")
        return has_ended

    def _has_time(self, store: Store) -> bool:
        if self._ending.is_set() and self._deadline == math.inf:
            for_events = _SECONDS_FOR_EACH * store.hook_events.count(self._key)
            self._deadline = time.monotonic() + hook.DEADLINE_SECONDS + for_events
        return time.monotonic() < self._deadline

    async def _rest(self, *, has_events: bool) -> None:
        seconds = backoff(self._failures, longest=60) if self._failures else _LOCK_SECONDS
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds if has_events else _IDLE_SECONDS):
                await (self._ending if has_events else self.woken).wait()
