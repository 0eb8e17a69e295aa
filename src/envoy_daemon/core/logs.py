"""Logs go to stderr: readable at a terminal, JSON Lines anywhere else."""

import logging
import sys
from contextlib import suppress

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from envoy_daemon.core import text
from envoy_daemon.core.secrets import masked

# Not a message or its cause, which are Envoy's own words, with links that the user needs whole.
_MAY_QUOTE_MAIL = ("subject", "reason", "exception")


class _Stderr:
    """Looks `sys.stderr` up for each line, since a progress bar swaps it."""

    def msg(self, message: str) -> None:
        # A full disk or a closed pipe must not stop the filing.
        with suppress(OSError):
            print(message, file=sys.stderr, flush=True)

    debug = info = warning = error = critical = msg


def _as_text(_logger: WrappedLogger, _method: str, event: EventDict) -> EventDict:
    return {
        key: text.line(value) if isinstance(value, str) else value for key, value in event.items()
    }


def _masked(_logger: WrappedLogger, _method: str, event: EventDict) -> EventDict:
    return {**event, **{key: masked(event[key]) for key in _MAY_QUOTE_MAIL if event.get(key)}}


def _without_errors(_logger: WrappedLogger, method: str, event: EventDict) -> EventDict:
    if method == "error":
        raise structlog.DropEvent
    return event


def configure(level: int = logging.INFO, *, errors: bool = True) -> None:
    """A command turns `errors` off, since it prints the error that ends it by itself."""
    processors: list[Processor] = [
        *([] if errors else [_without_errors]),
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.format_exc_info,
        _masked,
    ]
    if sys.stderr.isatty():
        processors += [
            structlog.processors.TimeStamper(fmt="%H:%M:%S", utc=False),
            _as_text,
            structlog.dev.ConsoleRenderer(pad_event_to=0, pad_level=False, sort_keys=False),
        ]
    else:
        processors += [
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.JSONRenderer(),
        ]
    structlog.configure(
        processors=processors,
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _Stderr(),
    )
    # Libraries log passwords and bodies, so none of their records gets through.
    logging.disable(logging.CRITICAL)
