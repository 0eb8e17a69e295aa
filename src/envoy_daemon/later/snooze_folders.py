"""The snooze folders: create the usual ones, read the times that they name, tell of doubts."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import structlog

from envoy_daemon.config import Config
from envoy_daemon.core import text
from envoy_daemon.core.clock import local_day
from envoy_daemon.core.errors import CommandRefused, ConfigError, Refusal, Throttled
from envoy_daemon.core.folder_names import find_folder, lies_in
from envoy_daemon.core.ports import Clock, Mailbox
from envoy_daemon.core.values import FolderStatus, Role
from envoy_daemon.filing.chores import Refused
from envoy_daemon.filing.named_times import (
    NamedTime,
    in_english,
    time_named,
    usual_names,
)
from envoy_daemon.filing.survey_schedule import SurveySchedule
from envoy_daemon.outbox.notices import Notices
from envoy_daemon.store import Store
from envoy_daemon.store.facts import Fact, Facts

log = structlog.get_logger()


class _Facts(Facts):
    chore = "snooze"
    created = Fact[list[str]]([])  # the usual folders that Envoy has created, or found no need to


@dataclass(eq=False)
class SnoozeFolders:
    config: Config
    mailbox: Mailbox
    store: Store
    survey: SurveySchedule
    notices: Notices
    clock: Clock
    times: dict[str, NamedTime | None] = field(default_factory=dict)  # as of the last look

    async def look(self, refusals: list[Refused]) -> dict[str, FolderStatus]:
        """Returns the status of each that names a time, and adds to `refusals`."""
        snooze = self.config.snooze
        root = snooze.folder or ""
        folders = await self.mailbox.folders_in(root)
        if not folders and self.store.facts(_Facts).created:
            self._tell_of_lost_root(root)
        root = find_folder(root, (folder.name for folder in folders)) or root
        levels = {one.name: one.name.split("/", root.count("/") + 1)[-1] for one in folders}
        try:
            if not self.config.filing.dry_run:
                await self._create_usual(root, levels.values())
        except Throttled:
            raise
        except (CommandRefused, ConfigError) as error:
            refusals.append(error)

        today = local_day(self.clock.now())
        self.times = dict.fromkeys(one.name for one in folders if one.role is not Role.CONTAINER)
        doubts: dict[str, str] = {}
        for folder in self.times.keys() - {root}:
            try:
                self.times[folder] = time_named(levels[folder], snooze, today)
            except Refusal as doubt:
                doubts[folder] = str(doubt)

        statuses = await self.mailbox.status(self.times) if self.times else {}
        for folder, named in self.times.items():
            if not (status := statuses.get(folder)):
                refusals.append(_unreadable(folder))
            elif named is None and (status.total or folder != root):
                self._tell_of_name(folder, root, doubts.get(folder), status)
        return {name: status for name, status in statuses.items() if self.times[name] is not None}

    async def _create_usual(self, root: str, levels: Iterable[str]) -> None:
        """Create each usual folder only once, so that the user can delete or rename it."""
        snooze, facts = self.config.snooze, self.store.facts(_Facts)
        for meaning, level in usual_names(snooze).items():
            name, made = f"{root}/{level}", facts.created
            if find_folder(name, made):
                continue
            others = (one for one in levels if one != level and in_english(one) == meaning)
            if meaning in snooze.model_fields_set or not any(others):
                if problem := self.mailbox.name_problem(name):
                    raise ConfigError(
                        f'The snooze folder "{name}" cannot be created: {problem}; '
                        "choose another name under [snooze]."
                    )
                await self.mailbox.create(name)
                await self.mailbox.subscribe(name)
                log.info("Created a snooze folder", folder=name)
            facts.created = [*made, name]

    def _tell_of_lost_root(self, root: str) -> None:
        known = self.store.folders.known().values()
        former = [folder for folder in known if lies_in(folder.name, root)]
        if any(folder.exists for folder in former):
            self.survey.anew()
            return
        root = text.line(root)
        self.notices.tell(
            f"snooze root {root} {max((folder.vanished or 0 for folder in former), default=0)}",
            "Envoy cannot find your snooze folders",
            f'The folder "{root}" has been renamed or deleted. The snoozed mail that Envoy knew of '
            "still comes back, but a mail that you drag there now does not. Give the folder its "
            f'old name "{root}" again, or set `folder` under [snooze] to the new one.',
        )

    def _tell_of_name(
        self, folder: str, root: str, doubt: str | None, status: FolderStatus
    ) -> None:
        name = f'"{text.line(folder)}"'
        # Whoever drags more mail to "6M" counts on its return, and so is told again.
        newest = f" {status.uidnext}" if doubt and status.uidnext > 2 else ""
        self.notices.tell(
            f"snooze folder {folder}{newest}",
            "Envoy does not understand a snooze folder",
            f"The name {name} is ambiguous, so its mail is left there until you rename it: {doubt}"
            if doubt
            else f"{name} names no time that Envoy understands, so its mail is left "
            f'there; use a folder such as "{root}/3 days", "{root}/Friday" or "{root}/4 January".',
        )


def _unreadable(folder: str) -> CommandRefused:
    return CommandRefused(
        f'The snooze folder "{text.line(folder)}" cannot be read, so its mail does not come back; '
        "see whether your mail client can open it."
    )
