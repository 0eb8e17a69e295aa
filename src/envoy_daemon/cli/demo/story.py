"""Play the owner's part, and tell what the daemon makes of it by reading its journal."""

import asyncio
import sys
import textwrap
import time
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from email.message import EmailMessage
from email.utils import parseaddr
from pathlib import Path
from typing import Any, NoReturn

from envoy_daemon.backlog import edit
from envoy_daemon.backlog.overview import Group
from envoy_daemon.backlog.plan import PlanFilter
from envoy_daemon.cli import output, plan_table
from envoy_daemon.cli.demo.owner import Owner
from envoy_daemon.commands.backlog import Backlog
from envoy_daemon.commands.welcome import welcome
from envoy_daemon.config import Config
from envoy_daemon.core import text
from envoy_daemon.core.errors import EnvoyError
from envoy_daemon.core.values import INBOX
from envoy_daemon.filing.log_line import reason_in_words, until_in_words
from envoy_daemon.store import Store
from envoy_daemon.store.job import OPEN, UNDER_WAY, Job, State

MAILBOX = tomllib.loads(Path(__file__).with_name("mailbox.toml").read_text(encoding="utf-8"))
CLUTTER = tomllib.loads(Path(__file__).with_name("clutter.toml").read_text(encoding="utf-8"))
_WANTED = {
    parseaddr(mail["sender"])[1]: mail["wanted"] for mail in CLUTTER["history"] if "wanted" in mail
}
_PATIENCE_SECONDS = 60
_READING_SECONDS = 0.5  # after each line, so that a person can read along


@dataclass
class Story:
    config: Config
    owner: Owner
    store: Store
    told: set[tuple[int, State]] = field(default_factory=set)

    async def file_and_correct(self) -> None:
        change = MAILBOX["change_of_mind"]
        wanted = change["folder"]
        await _say("\nNew mail arrives")
        jobs = await self._arrive(*MAILBOX["arrivals"], *change["corrected"])
        for job in jobs[: len(MAILBOX["arrivals"])]:
            if job.until(time.time()) == "read":
                await _say(f'\nYou read "{job.subject}"')
                await asyncio.to_thread(self.owner.reads, job.message_id)
                await self._show(await self._outcome(job.message_id, OPEN), reason=False)

        await _say(f"\nYou would rather have the last two in {wanted}, so you drag them there")
        for job in jobs[-len(change["corrected"]) :]:
            moved = "it is there already"
            if (folder := _folder_of(job)) != wanted:
                await asyncio.to_thread(self.owner.drags, job.message_id, folder, wanted)
                moved = f"{folder} → {wanted}"
            await _say(f"  {job.subject}: {moved}", "")

        await _say("\nThe next one arrives")
        await self._arrive(change["next"])

    async def wish(self) -> None:
        await welcome(self.config, self.config.accounts[0])
        wish, greeting = MAILBOX["wish"], await self._mail_from_envoy("Welcome")
        await _say(f'\nYou reply to Envoy\'s welcome: "{wish["words"]}" It answers')
        await asyncio.to_thread(self.owner.replies, greeting, wish["words"])
        answer = await self._mail_from_envoy("Re: Welcome")
        await _say(textwrap.indent(answer.get_content().strip(), "  "), "green")
        await _say("\nMail from the school arrives")
        await self._arrive(wish["next"])

    async def mute(self) -> None:
        first, reply = MAILBOX["chatter"]
        await _say("\nA conversation begins that you can do without")
        [job] = await self._arrive(first)
        await _say("\nYou drag it to Muted, and a reply arrives")
        await asyncio.to_thread(self.owner.drags, job.message_id, _folder_of(job), "Muted")
        await self._arrive({**reply, "answers": job.message_id})

    async def tidy_up(self) -> None:
        """A mailbox without folders is sorted by groups, and precedent carries on."""
        work = Backlog(self.config, self.config.accounts[0], self.store)
        await work.survey(_quietly)
        await _say(f"\n`envoyd backlog` plans for the {text.count(work.to_plan())} in INBOX")
        await work.plan(None, _quietly, _quietly)
        plan_table.show(groups := work.groups(PlanFilter(), _quietly), [INBOX])
        await _give_folders(work, groups)
        jobs = await work.apply(work.groups(PlanFilter(), _quietly), _quietly)
        filed = sum(job.state is State.FILED for job in jobs)
        await _say(f"\n`envoyd backlog --apply` files {text.count(filed)}")
        await _say("\nThe next newsletter arrives")
        await self._arrive(CLUTTER["next"])

    async def be_away(self) -> None:
        await _say("\nBack to the first mailbox. You are away for three weeks, and this comes")
        jobs = await self._arrive(*MAILBOX["while_away"])
        for job in self.store.jobs.by_id(job.id for job in jobs):
            if job.settled_by and (job.id, State.FILED) not in self.told:
                await self._show(await self._outcome(job.message_id, OPEN))
        await _say("\nYou have read none of it, and INBOX keeps only what still needs you")

    async def follow(self) -> NoReturn:
        """Go on showing the decisions on whatever the user puts into INBOX."""
        while True:
            for job in reversed(self.store.journal.latest(20)):
                if (job.id, job.state) not in self.told and _has_outcome(job, UNDER_WAY):
                    await self._show(job)
            await asyncio.sleep(0.3)

    async def show_folders(self) -> None:
        output.say()
        output.table(["Folder", "Total", "Unread"], await asyncio.to_thread(self.owner.folders))

    async def _arrive(self, *mails: Mapping[str, Any]) -> list[Job]:
        ids = [await asyncio.to_thread(self.owner.receives, mail) for mail in mails]
        jobs = []
        for message_id in ids:
            jobs.append(await self._outcome(message_id, UNDER_WAY))
            await self._show(jobs[-1])
        return jobs

    async def _mail_from_envoy(self, subject: str) -> EmailMessage:
        began = time.monotonic()
        while not (mail := await asyncio.to_thread(self.owner.finds, subject)):
            await self._wait(began)
        return mail

    async def _outcome(self, message_id: str, unfinished: Collection[State]) -> Job:
        began = time.monotonic()
        while True:
            for job in self.store.journal.latest(20):
                if job.message_id == message_id and _has_outcome(job, unfinished):
                    return job
            await self._wait(began)

    async def _wait(self, began: float) -> None:
        for trouble in self.store.troubles.current().values():
            raise EnvoyError(f"{trouble.message} Without a key the demo needs no model.")
        if time.monotonic() - began > _PATIENCE_SECONDS:
            raise EnvoyError("The demo ran out of time; run it again, or without a key.")
        await asyncio.sleep(0.05)

    async def _show(self, job: Job, *, reason: bool = True) -> None:
        self.told.add((job.id, job.state))
        filed = job.state is State.FILED
        output.line(f"  {job.subject}  <{job.sender}>")
        outcome = f"filed in {job.folder}" if filed else "kept in INBOX"
        if job.state is State.WAITING:
            outcome = f"stays {until_in_words(job)}, then goes to {job.folder}"
        outcome += f": {reason_in_words(job)}" if reason else ""
        await _say(text.line(f"    → {outcome}"), "green" if filed else "yellow")


async def _say(message: str, style: str = "bold") -> None:
    output.say(message, style)
    if sys.stdout.isatty():
        await asyncio.sleep(_READING_SECONDS)


def _folder_of(job: Job) -> str:
    return job.folder if job.state is State.FILED and job.folder else INBOX


def _has_outcome(job: Job, unfinished: Collection[State]) -> bool:
    is_about_to_leave = job.state is State.WAITING and not until_in_words(job)
    return job.state not in unfinished and not is_about_to_leave


async def _give_folders(work: Backlog, groups: list[Group]) -> None:
    if not (wanted := {group.id: folder for group in groups if (folder := _folder_for(group))}):
        return
    await _say("\nWith `envoyd backlog --edit`, you give each group its folder")
    edited = [replace(group, folder=wanted.get(group.id, group.folder)) for group in groups]
    work.edit(groups, lambda file: file.write_text(edit.written(edited), encoding="utf-8"))
    for group in edited:
        if group.id in wanted:
            await _say(f'  {group.name}: folder = "{group.folder}"', "")


def _folder_for(group: Group) -> str | None:
    return _WANTED.get(group.jobs[0].sender) if group.folder == INBOX else None


def _quietly(done: int, total: int) -> None:
    """The mailbox is too small for a progress bar."""
