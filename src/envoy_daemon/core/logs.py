"""Logs go to stderr: readable at a terminal, JSON Lines anywhere else."""

import json
import logging
import sys
from contextlib import suppress
from functools import lru_cache

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from envoy_daemon.core import text
from envoy_daemon.core.secrets import masked

# Not a message or its cause, which are Envoy's own words, with links that the user needs whole.
_MAY_QUOTE_MAIL = ("subject", "reason", "exception")
_HEADLINE = "headline"  # what a terminal shows in place of the event, whose name scripts rely on
_COLOURS = {"warning": "yellow", "error": "red"}

_masked = lru_cache(256)(masked)  # the mails of a burst share a few reasons


class _Stderr:
    """Looks `sys.stderr` up for each line, since a progress bar swaps it."""

    def msg(self, message: str) -> None:
        # A full disk or a closed pipe must not stop the filing.
        with suppress(OSError):
            sys.stderr.write(f"{message}\n")  # in one piece, or threads would mix their lines
            sys.stderr.flush()

    debug = info = warning = error = critical = msg


class _ForPeople:
    """Renders an event as a sentence and its named values, fitted to the terminal."""

    def __init__(self) -> None:
        self._accounts: set[str] = set()

    def __call__(self, _logger: WrappedLogger, _method: str, event: EventDict) -> str:
        from rich.console import Console
        from rich.text import Text

        from envoy_daemon.core.layout import flowed

        level, sentence = event.pop("level"), event.pop("event")
        alarm = f"{level.capitalize()}: " if level in _COLOURS else ""
        opening = f"{event.pop('timestamp')} {alarm}{event.pop(_HEADLINE, sentence)}"
        traceback = text.block(event.pop("exception", "")).splitlines()
        if account := event.get("account"):
            if self._accounts == {account}:  # an only account is named once
                del event["account"]
            self._accounts.add(account)
        values = [
            f"{'ID' if key == 'id' else key.capitalize()}: {value}"
            for key, value in event.items()
            if value not in (None, "")
        ]
        screen = Console(stderr=True)
        lines = flowed(map(text.line, [opening, *values]), screen.width) + traceback
        with screen.capture() as captured:
            screen.print(Text("\n".join(lines), _COLOURS.get(level, "")), soft_wrap=True, end="")
        return captured.get()


def _as_json(_logger: WrappedLogger, _method: str, event: EventDict) -> str:
    event.pop(_HEADLINE, None)
    return json.dumps(event, default=repr)


def _without_secrets(_logger: WrappedLogger, _method: str, event: EventDict) -> EventDict:
    event.update({key: _masked(event[key]) for key in _MAY_QUOTE_MAIL if event.get(key)})
    return event


def _without_errors(_logger: WrappedLogger, method: str, event: EventDict) -> EventDict:
    if method == "error":
        raise structlog.DropEvent
    return event


def configure(level: int = logging.INFO, *, errors: bool = True) -> None:
    """A command turns `errors` off, since it prints the error that ends it by itself."""
    _log_to_stderr(level, errors=errors)
    # Libraries log passwords and bodies, so none of their records gets through.
    logging.disable(logging.CRITICAL)


def configure_if_needed() -> None:
    """For a program that embeds Envoy. structlog's defaults print a traceback's variables."""
    if not structlog.is_configured():
        _log_to_stderr(logging.INFO, errors=True)


def _log_to_stderr(level: int, *, errors: bool) -> None:
    processors: list[Processor] = [
        *([] if errors else [_without_errors]),
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.format_exc_info,
        _without_secrets,
    ]
    if sys.stderr.isatty():
        processors += [structlog.processors.TimeStamper(fmt="%H:%M:%S", utc=False), _ForPeople()]
    else:
        processors += [structlog.processors.TimeStamper(fmt="iso"), _as_json]
    structlog.configure(
        processors=processors,
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _Stderr(),
    )
