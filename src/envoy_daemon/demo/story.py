"""Play the owner's part, and tell what the daemon makes of it by reading its journal."""

import asyncio
import textwrap
import time
import tomllib
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from email.message import EmailMessage
from email.utils import parseaddr
from pathlib import Path
from typing import Any, NoReturn

from envoy_daemon.backlog import edit
from envoy_daemon.backlog.overview import Group
from envoy_daemon.backlog.plan import PlanFilter
from envoy_daemon.commands.backlog import Backlog
from envoy_daemon.core import text
from envoy_daemon.core.errors import EnvoyError
from envoy_daemon.core.values import INBOX
from envoy_daemon.demo.owner import Owner
from envoy_daemon.filing.log_line import reason_in_words, until_in_words
from envoy_daemon.store import Store
from envoy_daemon.store.job import OPEN, UNDER_WAY, Job, State

MAILBOX = tomllib.loads(Path(__file__).with_name("mailbox.toml").read_text(encoding="utf-8"))
_PATIENCE_SECONDS = 60
CLUTTER = tomllib.loads(Path(__file__).with_name("clutter.toml").read_text(encoding="utf-8"))
_WANTED = {
    parseaddr(mail["sender"])[1]: mail["wanted"] for mail in CLUTTER["history"] if "wanted" in mail
}


class Story:
    def __init__(
        self, owner: Owner, store: Store, say: Callable[[str, str], None], pace: float
    ) -> None:
        """`say` takes a line and its style. `pace` is the pause that lets a person read along."""
        self._owner = owner
        self._store = store
        self._say = say
        self._pace = pace
        self._deadline = 0.0
        self._told: set[tuple[int, State]] = set()

    async def tell(self) -> None:
        change = MAILBOX["change_of_mind"]
        wanted = change["folder"]
        self._say("\nNew mail arrives", "bold")
        jobs = await self.arrive(*MAILBOX["arrivals"], *change["corrected"])
        for job in jobs[: len(MAILBOX["arrivals"])]:
            if job.until(time.time()) == "read":
                self._say("\n" + text.line(f'You read "{job.subject}"'), "bold")
                await asyncio.to_thread(self._owner.reads, job.message_id)
                self._show(await self._outcome(job.message_id, OPEN), reason=False)
                await asyncio.sleep(self._pace)

        self._say(
            f"\nYou would rather have the last two in {wanted}, so you drag them there", "bold"
        )
        for job in jobs[-len(change["corrected"]) :]:
            folder = job.folder if job.state is State.FILED and job.folder else INBOX
            if folder != wanted:
                await asyncio.to_thread(self._owner.drags, job.message_id, folder, wanted)
            moved = f"{folder} → {wanted}" if folder != wanted else "it is there already"
            self._say(text.line(f"  {job.subject}: {moved}"), "")
            await asyncio.sleep(self._pace)

        self._say("\nThe next one arrives", "bold")
        await self.arrive(change["next"])

    async def wish(self) -> None:
        """Envoy has written its welcome."""
        wish, welcome = MAILBOX["wish"], await self._mail_from_envoy("Welcome")
        await self.says(f'\nYou reply to Envoy\'s welcome: "{wish["words"]}" It answers')
        await asyncio.to_thread(self._owner.replies, welcome, wish["words"])
        answer = await self._mail_from_envoy("Re: Welcome")
        await self.says(textwrap.indent(text.block(answer.get_content()).strip(), "  "), "green")
        await self.says("\nMail from the school arrives")
        await self.arrive(wish["next"])

    async def _mail_from_envoy(self, subject: str) -> EmailMessage:
        self._deadline = time.monotonic() + _PATIENCE_SECONDS
        while not (mail := await asyncio.to_thread(self._owner.finds, subject)):
            await self._wait()
        return mail

    async def mute(self) -> None:
        first, reply = MAILBOX["chatter"]
        self._say("\nA conversation begins that you can do without", "bold")
        [job] = await self.arrive(first)
        await self.says("\nYou drag it to Muted, and a reply arrives")
        folder = job.folder if job.state is State.FILED and job.folder else INBOX
        await asyncio.to_thread(self._owner.drags, job.message_id, folder, "Muted")
        await self.arrive({**reply, "answers": job.message_id})

    async def tell_of_absence(self) -> None:
        self._say(
            "\nBack to the first mailbox. You are away for three weeks, and this comes", "bold"
        )
        jobs = await self.arrive(*MAILBOX["while_away"])
        jobs = self._store.jobs.by_id(job.id for job in jobs)
        for job in (job for job in jobs if job.settled_by):
            if (job.id, State.FILED) not in self._told:
                self._show(await self._outcome(job.message_id, OPEN))
        await self.says("\nYou have read none of it, and INBOX keeps only what still needs you")

    async def says(self, line: str, style: str = "bold") -> None:
        self._say(line, style)
        await asyncio.sleep(self._pace)

    async def follow(self) -> NoReturn:
        """Go on showing the decisions on whatever the user puts into INBOX."""
        while True:
            for job in reversed(self._store.journal.latest(20)):
                if (job.id, job.state) not in self._told and _has_outcome(job, UNDER_WAY):
                    self._show(job)
            await asyncio.sleep(0.3)

    async def arrive(self, *mails: Mapping[str, Any]) -> list[Job]:
        self._deadline = time.monotonic() + _PATIENCE_SECONDS
        ids = [await asyncio.to_thread(self._owner.receives, mail) for mail in mails]
        jobs = []
        for message_id in ids:
            jobs.append(await self._outcome(message_id, UNDER_WAY))
            self._show(jobs[-1])
            await asyncio.sleep(self._pace)
        return jobs

    async def _outcome(self, message_id: str, unfinished: Collection[State]) -> Job:
        while True:
            for job in self._store.journal.latest(20):
                if job.message_id == message_id and _has_outcome(job, unfinished):
                    return job
            await self._wait()

    async def _wait(self) -> None:
        for trouble in self._store.troubles.current().values():
            raise EnvoyError(f"{trouble.message} Without a key the demo needs no model.")
        if time.monotonic() > self._deadline:
            raise EnvoyError("The demo ran out of time; run it again, or without a key.")
        await asyncio.sleep(0.05)

    def _show(self, job: Job, *, reason: bool = True) -> None:
        self._told.add((job.id, job.state))
        filed = job.state is State.FILED
        self._say(text.line(f"  {job.subject}  <{job.sender}>"), "")
        outcome = f"filed in {job.folder}" if filed else "kept in INBOX"
        if job.state is State.WAITING:
            outcome = f"stays {until_in_words(job)}, then goes to {job.folder}"
        outcome += f": {reason_in_words(job)}" if reason else ""
        self._say(text.line(f"    → {outcome}"), "green" if filed else "yellow")


def _has_outcome(job: Job, unfinished: Collection[State]) -> bool:
    is_about_to_leave = job.state is State.WAITING and not until_in_words(job)
    return job.state not in unfinished and not is_about_to_leave


async def tidy_up(story: Story, work: Backlog, show: Callable[[list[Group]], None]) -> None:
    """A mailbox without folders is sorted by groups, and precedent carries on."""
    await work.survey(_quietly)
    await story.says(f"\n`envoyd backlog` plans for the {text.count(work.to_plan())} in INBOX")
    await work.plan(None, _quietly, _quietly)
    show(groups := work.groups(PlanFilter(), _quietly))

    if wanted := {group.id: folder for group in groups if (folder := _folder_for(group))}:
        await story.says("\nWith `envoyd backlog --edit`, you give each group its folder")
        edited = [replace(group, folder=wanted.get(group.id, group.folder)) for group in groups]

        def editor(file: Path) -> None:
            file.write_text(edit.written(edited), encoding="utf-8")

        work.edit(groups, editor)
        for group in (group for group in edited if group.id in wanted):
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
