"""Results on stdout. Nothing printed here is read as markup or as an escape code."""

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence

import typer
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.table import Table
from rich.text import Text

from envoy_daemon.core import text
from envoy_daemon.core.clock import local_time
from envoy_daemon.core.errors import ConfigError

_UNWRAPPED = 10_000
_GAP = "  "
_NARROWEST = 4
_NUMBER = re.compile(r"[0-9.,%-]*")


def console() -> Console:
    # Down a pipe nothing is wrapped or cut short, so that grep finds it.
    width = None if sys.stdout.isatty() else _UNWRAPPED
    return Console(markup=False, emoji=False, highlight=False, width=width)


def say(message: str = "", style: str = "") -> None:
    console().print(Text(text.block(message), style), soft_wrap=not sys.stdout.isatty())


def table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], *, elastic: Sequence[str] = ()
) -> None:
    """One line a row. On a narrow terminal the `elastic` columns are cut short.

    The last of them gets twice the room of the others.
    """
    cells = [[text.line(str(cell)) for cell in row] for row in (headings, *rows)]
    columns = list(zip(*cells, strict=True))
    widths = [max(map(cell_len, column)) for column in columns]
    numeric = [all(_NUMBER.fullmatch(cell) for cell in column[1:]) for column in columns]
    screen = console()
    yielding = [headings.index(heading) for heading in elastic if heading in headings]
    for _ in range(sum(widths) + len(_GAP) * (len(widths) - 1) - screen.width if yielding else 0):
        widest = max(
            yielding, key=lambda column: widths[column] / (2 if column == yielding[-1] else 1)
        )
        widths[widest] = max(_NARROWEST, widths[widest] - 1)
    lines = [_GAP.join(map(_fit, row, widths, numeric)).rstrip() for row in cells]
    screen.print(Text(lines[0], "bold"), soft_wrap=True)
    for line in lines[1:]:
        print(line)


def _fit(cell: str, width: int, right: bool) -> str:
    spare = width - cell_len(cell)
    if spare < 0:
        return set_cell_size(cell, width - 1) + "…"
    return " " * spare + cell if right else cell + " " * spare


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
