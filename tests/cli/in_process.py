"""The program run in the test's own process, which spares it a second of imports."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from unittest import mock

import pytest
import structlog

from envoy_daemon import cli


def envoyd(*arguments, typed=""):
    """The exit code and all that was printed. Unlike `Envoy.command`, it names no config."""
    printed = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    with (
        mock.patch.multiple(sys, argv=["envoyd", *map(str, arguments)], stdin=io.StringIO(typed)),
        redirect_stdout(printed),
        redirect_stderr(printed),
        pytest.raises(SystemExit) as end,
    ):
        cli.main()
    structlog.reset_defaults()
    output = printed.buffer.getvalue().decode()
    assert "fault of its own" not in output, output
    return end.value.code, output


def flags(server):
    """What tells `init` of a test's account, but for its password."""
    keys = server.settings().items()
    return [word for key, value in keys for word in (f"--{key.replace('_', '-')}", value)]
