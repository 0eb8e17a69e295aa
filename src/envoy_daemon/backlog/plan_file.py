"""The plan as a TOML file, and the user's choices as they are read back from it."""

import json
import re
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from envoy_daemon.backlog.overview import Group
from envoy_daemon.config import mistakes
from envoy_daemon.core import text

_HEAD = """\
# The plan for the mail in INBOX. Change the folder of any group, then save and quit.
# A new name makes a new folder, and groups with the same folder are merged.
# INBOX leaves a group alone. No other line has any effect.
# Nothing moves until you run: envoyd backlog --apply
"""
_KEYS = ("id", "from", "mails", "such_as", "folder")
_SUBJECTS = 3
_LONGEST = 100
_GROUP_LINE = re.compile(r"""\s*\[\[\s*["']?group["']?\s*\]\]""")


class Mistake(Exception):
    """Its message starts with the line's number."""


@dataclass(frozen=True, slots=True)
class Choice:
    group: Group
    folder: str  # as typed
    line: int


def written(groups: Iterable[Group]) -> str:
    entries = (
        f"[[group]]\nid = {_quoted(group.id)}\nfrom = {_quoted(group.name)}\n"
        f"mails = {len(group.jobs)}\n"
        f"such_as = [{', '.join(_quoted(one[:_LONGEST]) for one in group.subjects(_SUBJECTS))}]\n"
        f"folder = {_quoted(group.folder)}\n"
        for group in groups
    )
    return "\n".join([_HEAD, *entries])


def _quoted(words: str) -> str:
    # Without control characters, a JSON string is a TOML string.
    return json.dumps(text.line(words), ensure_ascii=False)


def choices_in(content: str, groups: Sequence[Group]) -> list[Choice]:
    try:
        tables = tomllib.loads(content)
    except tomllib.TOMLDecodeError as error:
        twice = "give each [[group]] one folder"
        raise Mistake(mistakes.in_syntax(error, content, if_repeated=twice)) from None
    lines = content.split("\n")
    entries = tables.pop("group", [])
    starts = [number for number, line in enumerate(lines, 1) if _GROUP_LINE.match(line)]
    if tables or not isinstance(entries, list) or len(entries) != len(starts):
        line = _line_of(next(iter(tables), "group"), lines, 1, len(lines))
        raise Mistake(f"line {line}: this belongs to no group; start each with [[group]].")
    unmet = {group.id: group for group in groups}
    choices = []
    for entry, start, end in zip(entries, starts, [*starts[1:], len(lines) + 1], strict=False):
        if problem := _problem(entry, unmet):
            raise Mistake(f"line {_line_of(problem[0], lines, start, end - 1)}: {problem[1]}.")
        line = _line_of("folder", lines, start, end - 1)
        choices.append(Choice(unmet.pop(entry["id"]), entry["folder"], line))
    return choices


def _problem(entry: dict[str, object], unmet: dict[str, Group]) -> tuple[str, str] | None:
    """The key at fault, and what is wrong."""
    for key in entry:
        if key not in _KEYS:
            return key, f'a group has no key "{key}"; the one to change is folder'
    if not isinstance(entry.get("folder"), str):
        return "folder", 'a group needs one folder in quotes; "INBOX" leaves it alone'
    if not isinstance(entry.get("id"), str) or entry["id"] not in unmet:
        return "id", "this group comes twice, or the plan has none with its id; delete the group"
    return None


def _line_of(key: str, lines: list[str], first: int, last: int) -> int:
    """The line in this range that sets the key, or else the first."""
    sets_it = re.compile(rf"""[\s\["']*(group\.)?{re.escape(key)}["']?\s*[=.\]]""")
    return next((line for line in range(first, last + 1) if sets_it.match(lines[line - 1])), first)
