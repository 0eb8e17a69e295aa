"""Read what lies in the user's folders, without changing a flag.

A pass looks only at folders whose STATUS has changed, and fetches only mail that it has not
seen, so an interrupted pass is resumed by simply starting another. A pass is complete only if
every folder was read or is known to be unreadable: until then, nothing is concluded from it.

Where each folder takes a command to count, a pass counts only the likely ones, and goes on to the
others if mail has left for an unknown place.

Where folders are labels, archived mail lies in All Mail alone. So the mail there is only located,
and what no other folder holds is read at the end of a pass that has counted them all.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial

import structlog

from envoy_daemon.core import text
from envoy_daemon.core.errors import CommandRefused, Throttled
from envoy_daemon.core.folder_roles import own_role
from envoy_daemon.core.ports import Clock, Mailbox
from envoy_daemon.core.values import INBOX, Folder, FolderStatus, Ref, Role, Stub
from envoy_daemon.lookup.read import delivers_other_mail
from envoy_daemon.precedent.compare import Unsurveyed, compare
from envoy_daemon.precedent.departures import InboxBalance, any_is_nowhere
from envoy_daemon.precedent.downloads import Downloads
from envoy_daemon.precedent.lessons import draw_lessons
from envoy_daemon.precedent.likely import LikelyFolders, Occasion
from envoy_daemon.precedent.renames import note_folders, trace_renames
from envoy_daemon.store import Store

log = structlog.get_logger()

_CHUNK = 250
_LEAST_SHARE = 10
# They teach nothing, but users drag mail out of them.
_RESCUED_FROM = (Role.TRASH, Role.JUNK, Role.SENT)

Progress = Callable[[int, int], None]  # mails read, of how many


class Incomplete(CommandRefused):
    """A pass has ended without some folder, while the server does deliver other mail."""


@dataclass(slots=True)
class _Pass:
    occasion: Occasion
    counted: set[str] = field(default_factory=set)
    todo: list[Unsurveyed] = field(default_factory=list)
    done: int = 0
    total: int = 0
    refusals: list[CommandRefused] = field(default_factory=list)
    unsure: dict[str, FolderStatus] = field(default_factory=dict)  # they only seem unchanged
    left: list[str] = field(default_factory=list)  # fingerprints
    left_inbox: int = 0
    needs_all_counted: bool = False  # mail has gone to, or come from, a folder that was not counted
    sources: set[str] = field(default_factory=set)  # of such mail
    skips_inbox: bool = False


class Survey:
    def __init__(
        self,
        mailbox: Mailbox,
        store: Store,
        clock: Clock,
        is_private: Callable[[str], bool],
        own_folders: Mapping[Role, str],
    ) -> None:
        self._own_folders = own_folders
        self._mailbox = mailbox
        self._store = store
        self._clock = clock
        self._is_private = is_private
        self._blame = store.blame("survey failures")
        self._likely = LikelyFolders(store, clock)
        self._inbox = InboxBalance(store)
        self._downloads = Downloads(mailbox, store, clock)
        self._paused: AsyncIterator[tuple[int, int]] | None = None  # the rest of the pass
        self._pass = _Pass(Occasion.NONE)
        self._has_lost_folders = False
        self._current: set[str] = set()  # the folders counted since the latest mail came
        self._overlooked: set[str] = set()
        self.wanted = Occasion.EVERYTHING  # of the next pass
        self.was_complete = False  # the last pass to end

    @property
    def under_way(self) -> Occasion:
        return self._pass.occasion if self._paused else Occasion.NONE

    def start_over(self) -> None:
        """The next pass begins now, so that it sees all that has happened until now."""
        self.wanted |= self.under_way
        self._paused = None

    def mail_has_come(self) -> None:
        self.wanted |= Occasion.NEW_MAIL
        self._current.clear()

    def include(self, folders: Collection[str]) -> None:
        """The next pass counts these, however unlikely they are."""
        self._overlooked.update(folders)

    async def user_has_changed_inbox(self) -> bool:
        status = (await self._mailbox.status([INBOX])).get(INBOX)
        return not status or self._inbox.user_has_acted(status)

    async def has_overlooked(self, folders: Collection[str]) -> bool:
        """Whether any has changed, uncounted since the mail came. The next pass takes those in."""
        known = self._store.folders.known()
        names = [name for name in folders if name in known and name not in {INBOX, *self._current}]
        statuses = await self._mailbox.status(names) if names else {}
        self._current.update(names)
        changed = {
            name
            for name in names
            if name not in statuses or not known[name].unchanged(statuses[name])
        }
        self._overlooked |= changed
        return bool(changed)

    async def advance(self, seconds: float, progress: Progress) -> bool:
        """Go on with the pass, or begin one, for about that long. Returns whether it is over."""
        began = self._clock.now()
        steps, self._paused = self._paused or self._steps(), None
        try:
            async for done, total in steps:
                progress(done, total)
                if abs(self._clock.now() - began) > seconds:
                    self._paused = steps
                    return False
        except BaseException:
            self.wanted |= self._pass.occasion | Occasion.EVERYTHING
            raise
        return True

    async def _steps(self) -> AsyncIterator[tuple[int, int]]:
        this = self._pass = _Pass(self.wanted or Occasion.CHECK)
        self.wanted = Occasion.NONE
        listed, free = await self._mailbox.overview()
        tree_changed = note_folders(self._store, listed, self._clock.now())
        known = self._store.folders.known().values()
        self._has_lost_folders = any(folder.vanished and not folder.traced for folder in known)
        names = [folder.name for folder in listed if self._is_surveyed(folder)]
        aside = self._store.folders.aside()
        # Each new mail changes All Mail, and need not wait for that.
        likely = set(names) - (aside if this.occasion == Occasion.NEW_MAIL else set())
        if not (tree_changed or self._has_lost_folders or free):
            likely = self._likely.among(likely, this.occasion) | self._overlooked
        self._overlooked = set()

        first = [name for name in names if name in likely or self._is_private(name)]
        async for step in self._survey(first, free):
            yield step
        others = [name for name in names if name not in this.counted]
        if others and self._needs_all_counted():
            async for step in self._survey(others, free):
                yield step

        if this.refusals:
            raise Incomplete(str(this.refusals[0]))
        if not this.skips_inbox:
            self._inbox.settle()
        if complete := this.counted.issuperset(set(names) - aside):
            trace_renames(self._store)
        if this.counted.issuperset(names):
            async for step in self._read_archived():
                yield step
        while draw_lessons(self._store, self._is_private):
            yield this.done, this.total
        self.was_complete = complete

    def _is_surveyed(self, folder: Folder) -> bool:
        role = folder.role
        if role.is_aside:  # a provider's Snoozed tells why a waiting mail has been away
            is_providers = role is Role.SNOOZED and not own_role(folder.name, self._own_folders)
            return is_providers or self._store.folders.are_labels
        return role.is_followed or role in _RESCUED_FROM

    def _unlabelled(self) -> list[Ref]:
        """The mail in All Mail that is to be read today, unless another folder holds it too."""
        all_mail = [folder.name for folder in self._store.folders.with_role(Role.ALL)]
        if not (all_mail and self._downloads.mails_left(to_locate=0, archived=True)):
            return []
        refs = self._store.sightings.unfetched_and_only_in(all_mail)
        give_up = self._blame.reason_to_give_up
        return [ref for ref in refs if not (give_up(ref) or give_up(Ref.whole(ref.folder)))]

    async def _read_archived(self) -> AsyncIterator[tuple[int, int]]:
        this, refs = self._pass, self._unlabelled()
        this.total += len(refs)
        for folder in {ref.folder for ref in refs}:
            wanted = [ref for ref in refs if ref.folder == folder]
            async with self._reading(folder):
                while wanted and (most := self._downloads.mails_left(to_locate=0, archived=True)):
                    before = len(wanted)
                    await self._fetch_some(wanted, min(most, _CHUNK), self._learn)
                    this.done += before - len(wanted)
                    yield this.done, this.total

    def _needs_all_counted(self) -> bool:
        this = self._pass
        return (
            this.needs_all_counted
            or this.left_inbox > self._inbox.turned_up()
            or any_is_nowhere(self._store, this.left)
            or (this.occasion != Occasion.NEW_MAIL and bool(self._unlabelled()))
        )

    async def _survey(
        self, names: list[str], free: dict[str, FolderStatus]
    ) -> AsyncIterator[tuple[int, int]]:
        this, known = self._pass, self._store.folders.known
        changed = await self._changed_among(names, free)
        guessed = {
            name: status.total for name, status in changed.items() if not known()[name].surveyed
        }
        this.total += sum(guessed.values())
        for name in sorted(changed, key=lambda name: not self._is_private(name)):
            this.total -= guessed.get(name, 0)
            async with self._reading(name):
                part = await self._compare(name, changed[name])
                this.total += len(part)
                this.todo.append(part)
                # A small folder that is new is read while it is open.
                small = name in guessed and len(part) <= self._share(len(changed))
                if small and (self._is_private(name) or not self._private_parts()):
                    await self._take_turn(part, len(changed))
            yield this.done, this.total

        # Folders take turns, so that each is known a little before any is known well.
        while this.todo:
            for part in (parts := self._private_parts() or list(this.todo)):
                async with self._reading(part.folder):
                    await self._take_turn(part, len(parts))
                yield this.done, this.total

    def _private_parts(self) -> list[Unsurveyed]:
        return [part for part in self._pass.todo if self._is_private(part.folder)]

    async def _changed_among(
        self, names: list[str], free: dict[str, FolderStatus]
    ) -> dict[str, FolderStatus]:
        this = self._pass
        told = free | await self._mailbox.status([name for name in names if name not in free])
        this.counted.update(names)
        self._current.update(names)
        for name in (name for name in names if name not in told):
            async with self._reading(name):
                raise CommandRefused(
                    f'The server lists the folder "{text.line(name)}" but does not count its '
                    "mail; see whether your mail client can open it."
                )
        known = self._store.folders.known()
        statuses = {name: told[name] for name in names if name in told}
        changed = {
            name: status for name, status in statuses.items() if not known[name].unchanged(status)
        }
        this.unsure |= {
            n: status for n, status in statuses.items() if n not in changed and not status.modseq
        }
        self._likely.note(names, (name for name in changed if known[name].surveyed))

        for_mail = this.occasion == Occasion.NEW_MAIL
        if INBOX in changed:
            left = self._inbox.left(changed[INBOX])
            this.left_inbox = left or 0
            # Nothing else that happens in INBOX teaches at once, so the mail need not wait for it.
            if for_mail and left == self._inbox.turned_up():
                this.skips_inbox, this.unsure[INBOX] = True, changed.pop(INBOX)
        due = this.sources | (set() if for_mail else self._downloads.due())
        return changed | {name: status for name, status in statuses.items() if name in due}

    async def _compare(self, folder: str, status: FolderStatus) -> Unsurveyed:
        before = self._store.folders.known()[folder].last_status
        if not before and self._store.survey.surveyed and not self._has_lost_folders:
            before = FolderStatus(status.uidvalidity, 1, 0, 0)  # it is new, and was not renamed
        before = None if folder == INBOX else before
        part = await compare(self._mailbox, self._store, folder, status, before, self._clock.now())
        self._pass.left += part.left
        self._pass.needs_all_counted |= part.has_lost_unknown
        return part

    def _share(self, folders: int) -> int:
        return min(_CHUNK, max(_LEAST_SHARE, self._downloads.share(folders)))

    async def _take_turn(self, part: Unsurveyed, folders: int) -> None:
        this, mails = self._pass, len(part)
        this.todo.remove(part)
        this.done += mails
        if part.to_learn and (most := min(self._may_read(part), self._share(folders))):
            await self._fetch_some(part.to_learn, most, self._learn)
        elif part.to_learn:
            part.to_locate += (ref for ref in part.to_learn if ref.uid not in part.located)
            part.to_learn, part.put_off = [], True
        else:
            locate = partial(self._downloads.locate, with_known_features=part.put_off)
            await self._fetch_some(part.to_locate, _CHUNK, locate)
        if part:
            this.todo.append(part)
            this.done -= len(part)
            return
        (self._downloads.put_off if part.put_off else self._downloads.caught_up)(part.folder)
        self._store.folders.mark_surveyed(part.folder, part.status)
        self._blame.succeeded([Ref.whole(part.folder)])

    def _may_read(self, part: Unsurveyed) -> int:
        if self._is_private(part.folder):  # or the model would be held until tomorrow
            return _CHUNK
        to_locate = self._pass.total - self._pass.done + len(part)
        fresh = sum(ref.uid >= part.fresh_from for ref in part.to_learn[:_CHUNK])
        return max(
            self._downloads.mails_left(to_locate=to_locate),
            min(fresh, self._downloads.mails_left(to_locate=to_locate, fresh=True)),
        )

    async def _fetch_some(
        self, wanted: list[Ref], most: int, fetch: Callable[[list[Ref]], Awaitable[None]]
    ) -> None:
        for ref in filter(self._blame.reason_to_give_up, wanted[:most]):
            log.warning("A mail is left out of the survey", folder=ref.folder, uid=ref.uid)
        await self._blame.attempt_next(wanted, most, fetch, self._control)

    async def _learn(self, refs: list[Ref]) -> None:
        stubs = await self._mailbox.stubs(refs)
        await self._look_behind(stubs)  # first, since a later pass skips the mail once it is stored
        await self._downloads.learn(stubs)
        draw_lessons(self._store, self._is_private)

    async def _look_behind(self, stubs: list[Stub]) -> None:
        """A drag may only flag its source \\Deleted, which without CONDSTORE no STATUS shows."""
        this = self._pass
        known = self._store.sightings.of(stub.fingerprint for stub in stubs)
        folders = {
            sighting.ref.folder
            for found in known.values()
            for sighting in found
            if sighting.present
        }
        if uncounted := folders - this.counted - self._store.folders.aside():
            this.needs_all_counted = True
            this.sources |= uncounted
        for name in folders & this.unsure.keys():
            async with self._reading(name):
                await self._compare(name, this.unsure.pop(name))

    @asynccontextmanager
    async def _reading(self, folder: str) -> AsyncIterator[None]:
        """One folder's refusal spares the others. If the server refuses all, that is raised."""
        try:
            yield
        except Throttled:
            raise
        except CommandRefused as error:
            whole = Ref.whole(folder)
            if self._blame.reason_to_give_up(whole):
                return
            if not await self._control(whole):
                raise
            self._blame.failed([whole], error)
            if self._blame.reason_to_give_up(whole):
                log.warning("A folder is left out of the survey", folder=folder, cause=str(error))
            else:
                self._pass.refusals.append(error)

    async def _control(self, suspect: Ref) -> bool:
        """Reading another mail counts as a success, since a quiet mailbox offers no other."""
        if works := await delivers_other_mail(self._mailbox, self._store, suspect, if_none=True):
            self._blame.succeeded([])
        return works
