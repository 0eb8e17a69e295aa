"""Run one of the user's hooks, such as `on_filed`: without a shell, within a deadline."""

import asyncio
import os
import signal
import subprocess
from contextlib import suppress
from enum import Enum, auto

import structlog

from envoy_daemon.config import Command

log = structlog.get_logger()

DEADLINE_SECONDS = 15.0
_STOPPING = (signal.SIGTERM, signal.SIGKILL, signal.SIGINT, signal.SIGHUP)
# Killed by one of them, or a shell whose last command was.
_KILLED = {status for number in _STOPPING for status in (-number, 128 + number)}


class Outcome(Enum):
    SUCCEEDED = auto()
    FAILED = auto()  # it ended by itself, with another status than 0
    NOT_STARTED = auto()
    KILLED = auto()  # at its deadline, or as systemd stops all of a service's processes


async def run_hook(key: str, command: Command, stdin: bytes, variables: dict[str, str]) -> Outcome:
    """Logs a failure."""
    try:
        process = await asyncio.create_subprocess_exec(
            *command,
            cwd=command.directory,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            env=os.environ | variables,
            start_new_session=True,  # so that what it has started can be killed with it
        )
    except OSError as error:
        log.warning(f"{key} could not be started ({error.strerror}); correct the command.")
        return Outcome.NOT_STARTED
    try:
        async with asyncio.timeout(DEADLINE_SECONDS):
            await process.communicate(stdin)
    except TimeoutError:
        log.warning(f"{key} took over {DEADLINE_SECONDS:g} s and was killed; try it by hand.")
        return Outcome.KILLED
    finally:
        if process.returncode is None:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
    if not process.returncode:
        return Outcome.SUCCEEDED
    log.warning(f"{key} failed with status {process.returncode}; try the command by hand.")
    return Outcome.KILLED if process.returncode in _KILLED else Outcome.FAILED
