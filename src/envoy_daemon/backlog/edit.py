"""`backlog --edit`: the plan as a TOML file, and the changes that the user makes in it."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from envoy_daemon.backlog.overview import Group
from envoy_daemon.config import FilingConfig, mistakes
from envoy_daemon.config.files import read_text
from envoy_daemon.core import charsets, text
from envoy_daemon.core.errors import ConfigError, Refusal
from envoy_daemon.core.folder_names import folder_key
from envoy_daemon.core.values import INBOX, Nature, Ref, Stub
from envoy_daemon.filing.decide.decisions import with_timing
from envoy_daemon.filing.decide.policy import Policy
from envoy_daemon.precedent.learner.kinds import is_plain_bulk_mail
from envoy_daemon.store import Store
from envoy_daemon.store.database import open_private
from envoy_daemon.store.job import Decision, Job
from envoy_daemon.store.plan_mail import Sorted
from envoy_daemon.store.transitions import Step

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
_REASON = "You chose this in the plan."
_RECENT_SECONDS = 30 * 86400  # mail that has lain unread for longer is urgent no more


@dataclass(frozen=True, slots=True)
class Edited:
    changed: int  # groups
    left_out: int  # groups that the file lacks, which stay as planned
    held_back: int  # unread mails that may be urgent


class Choice(NamedTuple):
    group: Group
    folder: str
    line: int


class _Mistake(Exception):
    """Its message starts with the line's number."""


def in_editor(
    groups: list[Group], draft: Path, editor: Callable[[Path], object], policy: Callable[[], Policy]
) -> tuple[list[Choice], list[Choice]]:
    """All the user's choices, and those that change the plan.

    An edit that cannot be stored stays in its file, and the next one goes on from there.
    """
    unedited = written(groups).encode()
    if not draft.exists():
        with os.fdopen(open_private(draft), "wb") as file:
            file.write(unedited)
    try:
        editor(draft)
        choices = _choices_in(read_text(draft, decode=charsets.decode), groups)
        return choices, _changes_among(choices, policy())
    except (_Mistake, ConfigError) as error:
        cause = str(error) if isinstance(error, ConfigError) else f"{draft}, {error}"
        if not draft.exists() or draft.read_bytes() == unedited:
            draft.unlink(missing_ok=True)
            raise ConfigError(f"{cause} The plan is unchanged.") from None
        raise ConfigError(
            f"{cause} The plan is unchanged, and your edit is kept: `envoyd backlog --edit` "
            "opens it again."
        ) from None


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


def _choices_in(content: str, groups: Sequence[Group]) -> list[Choice]:
    try:
        tables = tomllib.loads(content)
    except tomllib.TOMLDecodeError as error:
        twice = "give each [[group]] one folder"
        raise _Mistake(mistakes.in_syntax(error, content, if_repeated=twice)) from None
    lines = content.split("\n")
    entries = tables.pop("group", [])
    starts = [number for number, line in enumerate(lines, 1) if _GROUP_LINE.match(line)]
    if tables or not isinstance(entries, list) or len(entries) != len(starts):
        line = _line_of(next(iter(tables), "group"), lines, 1, len(lines))
        raise _Mistake(f"line {line}: this belongs to no group; start each with [[group]].")
    unmet = {group.id: group for group in groups}
    choices = []
    for entry, start, end in zip(entries, starts, [*starts[1:], len(lines) + 1], strict=False):
        if problem := _problem(entry, unmet):
            raise _Mistake(f"line {_line_of(problem[0], lines, start, end - 1)}: {problem[1]}.")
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


def _changes_among(choices: Sequence[Choice], policy: Policy) -> list[Choice]:
    """Each with its folder's proper name."""
    edited = [choice for choice in choices if choice.folder != text.line(choice.group.folder)]
    # A folder that the edit gives up no longer counts.
    intended = {group.folder for group, folder, _ in choices if folder == text.line(group.folder)}
    policy, changes = replace(policy, intended=intended), []
    for group, typed, line in edited:
        try:
            folder = _folder_named(typed, policy)
        except Refusal as refusal:
            raise _Mistake(f"line {line}: {refusal}") from None
        intended.add(folder)
        if folder != group.folder:
            changes.append(Choice(group, folder, line))
    return changes


def _folder_named(name: str, policy: Policy) -> str:
    if not name.strip():
        raise Refusal('name a folder, or "INBOX" to leave the group alone.')
    # With a stray full stop, "INBOX." would become a new folder and take the group's mail.
    return INBOX if folder_key(name).strip(". ") == folder_key(INBOX) else policy.review(name)


def amend(
    changes: Sequence[Choice],
    store: Store,
    stubs: Mapping[Ref, Stub],
    filing: FilingConfig,
    now: float,
) -> int:
    """Returns how many mails may be urgent, and so do not leave INBOX unread."""
    known, held_back = store.plan_mail.sorted(), 0
    with store.transaction():
        for group, folder, _ in changes:
            chosen = {"folder": folder, "decided_by": "user", "reason": _REASON}
            if INBOX not in (group.folder, folder):  # each mail keeps its time
                store.jobs.take(Step.AMEND, group.jobs, "", **chosen)
                continue
            for job in (job for job in group.jobs if job.ref in stubs):
                stub = stubs[job.ref]
                hides = folder != INBOX and not stub.seen
                waits = hides and _may_be_urgent(job, known.get(job.id), store, now)
                held_back += waits
                wanted = Decision(folder, "user", _REASON, when="read" if waits else "now")
                made, timing = with_timing(
                    wanted, job, stub, filing, now, answered=False, today=now
                )
                timed = {"folder": made.folder, "reason": made.reason, **timing.as_columns()}
                store.jobs.take(Step.AMEND, [job], "", **chosen | timed, sure=made.sure)
    return held_back


def _may_be_urgent(job: Job, mail: Sorted | None, store: Store, now: float) -> bool:
    """The user has named the group's folder, so an odd headline is not enough to overrule them."""
    if now - job.arrived > _RECENT_SECONDS:
        return False
    if mail is None:
        return True
    in_doubt = mail.nature is Nature.URGENT or mail.time not in (None, "now")
    features = store.plan_mail.features([job.id] if in_doubt else []).values()
    return not all(map(is_plain_bulk_mail, features))
