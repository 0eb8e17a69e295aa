"""Make a folder ready to be filed into: there, and subscribed."""

from dataclasses import replace

import structlog

from envoy_daemon.core.clock import local_day
from envoy_daemon.core.errors import CommandRefused, EnvoyError, FolderMissing, Throttled, TryLater
from envoy_daemon.core.folder_roles import role_of
from envoy_daemon.core.ports import Clock, Mailbox
from envoy_daemon.core.values import INBOX, Folder, FolderStatus
from envoy_daemon.store.folders import KnownFolders

log = structlog.get_logger()


class TooManyNewFolders(EnvoyError):
    """The day's new folders are used up."""


class FolderInDoubt(EnvoyError):
    """The folder has vanished, and the survey has yet to tell whether it was renamed."""

    def __init__(self, name: str) -> None:
        super().__init__(f'The folder "{name}" has vanished, and Envoy is looking for it.')


def created_today(folders: KnownFolders, now: float) -> int:
    """The folders for snoozing, muting and blocking take no filing, and so do not count."""
    counted = (folder for folder in folders.known().values() if folder.role.takes_filing)
    days = [local_day(folder.created) for folder in counted if folder.created]
    return days.count(local_day(now))


class Targets:
    def __init__(self, mailbox: Mailbox, folders: KnownFolders, clock: Clock, per_day: int) -> None:
        self._mailbox = mailbox
        self._folders = folders
        self._clock = clock
        self._per_day = per_day

    async def open(self, name: str) -> FolderStatus:
        """Raises `FolderMissing` if it is not there."""
        status = (await self._mailbox.status([name])).get(name)
        if status is None:
            raise FolderMissing(f'The folder "{name}" is not there; see `envoyd folders`.')
        known = self._folders.known().get(name)
        if known is None or not known.exists:
            role = known.role if known and known.appeared is None else role_of(name)
            self._folders.appear([Folder(name, role)], self._clock.now())
        if name != INBOX and not (known and known.subscribed):
            await self._subscribe(name)
        return status

    async def account_for(self, name: str, before: FolderStatus, mails: int) -> None:
        """Spare the survey a visit to a folder whose only change is this unread mail."""
        known = self._folders.known().get(name)
        if known and known.unchanged(before):
            after = (await self._mailbox.status([name])).get(name, before)
            grown = {
                count: getattr(before, count) + mails for count in ("uidnext", "total", "unread")
            }
            if after == replace(before, modseq=after.modseq, **grown):
                self._folders.mark_surveyed(name, after)

    async def create(self, folder: Folder, *, agreed: bool) -> None:
        """Create a folder, unless the user has removed it. `agreed` lifts the daily limit."""
        name, known, now = folder.name, self._folders.known(), self._clock.now()
        if name in known and known[name].appeared is not None:
            if all(folder.name != name for folder in await self._mailbox.folders()):
                raise FolderInDoubt(name)
            return
        if name not in known and created_today(self._folders, now) >= self._per_day and not agreed:
            raise TooManyNewFolders(
                f'It needs the new folder "{name}" and is queued until tomorrow, since '
                f"max_new_folders_per_day is {self._per_day}; raise that, or create the folder."
            )
        self._folders.intend_to_create(folder, now)
        try:
            await self._mailbox.create(name)
        except CommandRefused:
            self._folders.give_up_creating(name)
            raise
        log.info("Created a folder", folder=name)

    async def _subscribe(self, name: str) -> None:
        # Many clients show only subscribed folders, so mail in any other looks lost.
        try:
            await self._mailbox.subscribe(name)
        except Throttled:
            raise
        except CommandRefused as error:
            log.warning("A folder could not be subscribed", folder=name, cause=str(error))
            if isinstance(error, TryLater):
                return  # it is tried again with the next mail
        self._folders.mark_subscribed(name)
