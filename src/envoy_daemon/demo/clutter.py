"""The second story: a mailbox without folders is sorted by groups, and precedent carries on."""

import tomllib
from collections.abc import Callable
from dataclasses import replace
from email.utils import parseaddr
from pathlib import Path

from envoy_daemon.backlog import plan_file
from envoy_daemon.backlog.overview import Group
from envoy_daemon.backlog.plan import PlanFilter
from envoy_daemon.commands.backlog import Backlog
from envoy_daemon.core import text
from envoy_daemon.core.values import INBOX
from envoy_daemon.demo.story import Story

CLUTTER = tomllib.loads(Path(__file__).with_name("clutter.toml").read_text(encoding="utf-8"))
_WANTED = {parseaddr(it["sender"])[1]: it["wanted"] for it in CLUTTER["history"] if "wanted" in it}


async def tidy_up(story: Story, work: Backlog, show: Callable[[list[Group]], None]) -> None:
    await work.survey(_quietly)
    await story.says(f"\n`envoyd backlog` plans for the {text.count(work.to_plan())} in INBOX")
    await work.plan(None, _quietly, _quietly)
    show(groups := work.groups(PlanFilter(), _quietly))

    if wanted := {it.id: folder for it in groups if (folder := _folder_for(it))}:
        await story.says("\nWith `envoyd backlog --edit`, you give each group its folder")
        edited = [replace(it, folder=wanted.get(it.id, it.folder)) for it in groups]

        def editor(file: Path) -> None:
            file.write_text(plan_file.written(edited), encoding="utf-8")

        work.edit(groups, editor)
        for group in (it for it in edited if it.id in wanted):
            await story.says(text.line(f'  {group.name}: folder = "{group.folder}"'), "")

    applied = await work.apply(work.groups(PlanFilter(), _quietly), _quietly)
    filed = text.count(applied.filed if applied else 0)
    await story.says(f"\n`envoyd backlog --apply` files {filed}")
    await story.says("\nThe next newsletter arrives")
    await story.arrive(CLUTTER["next"])


def _folder_for(group: Group) -> str | None:
    return _WANTED.get(group.jobs[0].sender) if group.folder == INBOX else None


def _quietly(done: int, total: int) -> None:
    """The mailbox is too small for a progress bar."""
