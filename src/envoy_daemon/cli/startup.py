"""Start quickly, since cron starts `--once` every minute."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def collect_less_often() -> None:
    """A batch of mail makes many objects and few cycles, so Python's default wastes time."""
    gc.set_threshold(20_000)


@contextmanager
def importing() -> Iterator[None]:
    """What imports create lasts until the exit, so the collector need never go through it."""
    before = len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > before:
            gc.freeze()
        gc.enable()
