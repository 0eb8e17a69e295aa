"""`envoyd doctor`."""

import asyncio
import shutil
import sys
import textwrap

import typer

from envoy_daemon.cli.options import config_of, globals_of
from envoy_daemon.cli.output import say
from envoy_daemon.commands.doctor import Finding, examine
from envoy_daemon.config import find_config
from envoy_daemon.core import text

_STYLES = {"ok": "", "note": "yellow", "FAIL": "red"}


def doctor(context: typer.Context) -> None:
    """Check the config, the logins and the model."""
    failures: list[int] = []

    def show(heading: str, findings: list[Finding]) -> None:
        say(heading, "bold")
        for finding in findings:
            say(_line(finding), _STYLES[finding.verdict])
        say()
        failures.extend(finding.exit_code for finding in findings if finding.exit_code)

    asyncio.run(examine(config_of(context), find_config(globals_of(context).config_path), show))
    if failures:
        say(f"{text.count(len(failures), 'check')} failed.", "bold red")
        raise typer.Exit(max(failures))
    say("Envoy can work.", "bold green")


def _line(finding: Finding) -> str:
    label = f"  {finding.verdict:<5}{finding.topic:<12}"
    return textwrap.fill(
        text.line(finding.message),
        shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize,
        initial_indent=label,
        subsequent_indent=" " * len(label),
        break_on_hyphens=False,
    )
