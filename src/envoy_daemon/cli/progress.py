"""Progress bars on stderr, shown only at a terminal and only for work that takes a while."""

import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

from envoy_daemon.core import text

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

_SHOW_AFTER_SECONDS = 0.3


class Bars:
    def __init__(self) -> None:
        self._display: Progress | None = None
        self._tasks: dict[str, TaskID] = {}
        self._began = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._display:
            self._display.stop()

    def bar(self, label: str) -> Callable[[int, int], None]:
        return lambda done, total: self._update(text.line(label), done, total)

    def _update(self, label: str, done: int, total: int) -> None:
        if not total or not sys.stderr.isatty():
            return
        if self._display and label in self._tasks:
            task = self._tasks[label]
            self._display.update(task, completed=done, total=total, visible=done < total)
        elif done < total and time.monotonic() - self._began > _SHOW_AFTER_SECONDS:
            self._display = self._display or _start()
            self._tasks[label] = self._display.add_task(label, completed=done, total=total)


def _start() -> "Progress":
    from rich import progress
    from rich.console import Console

    display = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    display.start()
    return display
