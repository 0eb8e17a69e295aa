"""The system prompts. They are the same from mail to mail, so that the API can cache them."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from envoy_daemon.core import text
from envoy_daemon.core.errors import ModelDown, Refusal
from envoy_daemon.llm import limits
from envoy_daemon.notes import MAX_NAMES_BYTES, START, WISHES, Notes


@cache
def prompt(name: str) -> str:
    return Path(__file__).with_name(f"{name}.md").read_text("utf-8").strip()


def system_prompt(task: str, notes: Notes, folders: Sequence[str] | None) -> str:
    try:
        start = notes.read(START)
        wishes = notes.wishes() and notes.read(WISHES)
    except Refusal as refusal:
        # Better that mail waits than that it is filed without the user's rules.
        raise ModelDown(str(refusal)) from None
    own = [name for name in notes.own_names() if name != START and not (wishes and name == WISHES)]
    parts = [
        prompt(task),
        prompt("untrusted"),
        f'<note name="{START}">\n{text.block(start)}\n</note>',
    ]
    if wishes:
        parts.append(f'{prompt("wishes")}\n<note name="{WISHES}">\n{text.block(wishes)}\n</note>')
    if own:
        parts.append(f"{prompt('own-notes')}\n{_listed(own, MAX_NAMES_BYTES)}")
    if folders is not None:
        names = _listed(sorted(folders), limits.FOLDER_NAMES_BYTES)
        parts.append(f'The folders, with "/" between levels:\n<folders>\n{names}\n</folders>')
    return "\n\n".join(parts)


def _listed(names: Sequence[str], room: int) -> str:
    lines = limits.first_lines([text.line(name) for name in names], room)
    if left_out := len(names) - len(lines):
        lines.append(f"({left_out:,} more are left out)")
    return "\n".join(lines)
