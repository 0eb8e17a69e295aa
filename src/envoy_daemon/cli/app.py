"""The global options, and the list of commands."""

import logging
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from envoy_daemon.cli import signals, startup
from envoy_daemon.cli.options import Globals
from envoy_daemon.core import logs

# Each is the function of that name, in the module of that name unless `_MODULES` has another.
COMMANDS = (
    *("demo", "init", "login", "doctor", "status", "log", "why", "undo", "move", "digest"),
    *("rules", "forget", "go-live", "service", "pause", "resume"),
    *("backlog", "senders", "backtest", "folders", "search", "ask", "notes", "mcp"),
)
_MODULES = {"demo": "demo.command", "why": "log", "forget": "rules", "resume": "pause"}
_STYLE: dict[str, Any] = {
    "pretty_exceptions_enable": False,
    "rich_markup_mode": None,
    "context_settings": {"help_option_names": ["-h", "--help"]},
}


class _Commands(TyperGroup):
    """Imports a command only when it is asked for, since cron starts `--once` every minute."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        single = typer.Typer(add_completion=False, **_STYLE)
        name = cmd_name.replace("-", "_")
        module = import_module(f"envoy_daemon.cli.{_MODULES.get(name, name)}")
        single.command()(getattr(module, name))
        return typer.main.get_command(single)


app = typer.Typer(cls=_Commands, **_STYLE)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib import metadata

        print(f"envoyd {metadata.version('envoy-daemon')}")
        raise typer.Exit


@app.callback(invoke_without_command=True)
def envoyd(
    context: typer.Context,
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="The config file.")] = None,
    account: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this account; repeatable.")
    ] = None,
    once: Annotated[bool, typer.Option("--once", help="Make one pass, then exit.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Decide and log, but change nothing on the server.")
    ] = False,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Log more.")] = False,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """File new mail the way you would. With no command, watch INBOX until stopped."""
    filing = context.invoked_subcommand is None
    if once and not filing:
        raise typer.BadParameter("it takes no command.", param_hint="--once")
    level = logging.DEBUG if verbose else logging.INFO if filing else logging.WARNING
    logs.configure(level, errors=filing or verbose)
    context.obj = Globals(config, tuple(account or ()), dry_run)
    if filing:
        with startup.importing():
            from envoy_daemon.cli.run import run

        run(context, once=once)
    else:
        signals.release()
