"""Results on stdout. Nothing printed here is read as markup or as an escape code."""

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence

import typer
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from envoy_daemon.core import text
from envoy_daemon.core.clock import local_time
from envoy_daemon.core.errors import ConfigError
from envoy_daemon.core.layout import GAP, flowed

_UNWRAPPED = 1_000_000
_NUMBER = re.compile(r"[0-9.,%-]*")


def console() -> Console:
    # Down a pipe nothing is wrapped or cut short, so that grep finds it.
    width = None if sys.stdout.isatty() else _UNWRAPPED
    return Console(markup=False, emoji=False, highlight=False, width=width)


def say(message: str = "", style: str = "") -> None:
    console().print(Text(text.block(message), style), soft_wrap=not sys.stdout.isatty())


def line(message: str, style: str = "") -> None:
    """For what quotes a mail or a name, whose line breaks could fake a line of output."""
    say(text.line(message), style)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """One line a row. The columns that a terminal has no room for follow below it, by name."""
    cells = [[text.line(str(cell)) for cell in row] for row in (headings, *rows)]
    columns = list(zip(*cells, strict=True))
    widths = [max(map(cell_len, column)) for column in columns]
    numeric = [all(_NUMBER.fullmatch(cell) for cell in column[1:]) for column in columns]
    screen = console()
    while len(widths) > 1 and sum(widths) + len(GAP) * (len(widths) - 1) > screen.width:
        widths.pop()
    lines = [GAP.join(map(_padded, row, widths, numeric)).rstrip() for row in cells]
    screen.print(Text(lines[0], "bold"), soft_wrap=True)
    for line, row in zip(lines[1:], cells[1:], strict=True):
        rest = list(zip(headings, row, strict=True))[len(widths) :]
        below = (f"{heading}: {cell}" for heading, cell in rest if cell)
        print(line, *flowed(below, screen.width, indented=True), sep="\n")


def _padded(cell: str, width: int, right: bool) -> str:
    spare = " " * (width - cell_len(cell))
    return spare + cell if right else cell + spare


def fields(values: Mapping[str, object]) -> None:
    """Labelled values, one below the other. Empty ones are left out."""
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for label, value in values.items():
        if value:
            grid.add_row(Text(label), Text(text.line(str(value))))
    screen = console()
    with screen.capture() as captured:
        screen.print(grid)
    for line in captured.get().splitlines():
        print(line.rstrip())


def emit(value: object) -> None:
    print(json.dumps(value))


def local(moment: float) -> str:
    return local_time(moment).strftime("%Y-%m-%d %H:%M")


def confirm(question: str, *, yes: bool, spared: str = "changed") -> None:
    """Go on only with the user's consent."""
    if yes:
        return
    try:
        agreed = typer.confirm(question, err=True)
    except typer.Abort:
        typer.echo(err=True)
        if sys.stdin.isatty():
            raise KeyboardInterrupt from None
        raise ConfigError(f"Nobody answered, so nothing was {spared}; --yes agrees.") from None
    if not agreed:
        say(f"Nothing was {spared}.")
        raise typer.Exit
