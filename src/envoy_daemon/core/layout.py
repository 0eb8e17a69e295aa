"""Fit text to a terminal's width, and cut none of it."""

from collections.abc import Iterable

from rich.cells import cell_len

GAP = "  "
_INDENT = "    "


def flowed(pieces: Iterable[str], width: int, *, indented: bool = False) -> list[str]:
    """The pieces side by side, on as many lines as they need. Further lines are indented.

    Only a piece that is longer than a line is broken, and never within a word, so that a link
    can still be copied.
    """
    lines: list[str] = []
    for piece in pieces:
        if lines and cell_len(lines[-1] + GAP + piece) <= width:
            lines[-1] += GAP + piece
            continue
        first, *words = piece.split(" ")
        lines.append(_INDENT * bool(lines or indented) + first)
        for word in words:
            if cell_len(f"{lines[-1]} {word}") <= width:
                lines[-1] += f" {word}"
            elif word:
                lines.append(_INDENT + word)
    return lines
