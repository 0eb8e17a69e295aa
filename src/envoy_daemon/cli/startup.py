"""Start quickly, since cron starts `--once` every minute."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module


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


def import_structlog() -> None:
    """If it finds rich, it imports most of that, for a kind of traceback that Envoy never shows."""
    if "rich" not in sys.modules:
        sys.modules["rich"] = None  # type: ignore[assignment]
        import_module("structlog")
        del sys.modules["rich"]
