"""Which folders are private, and keeping the marks in step with them."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import replace

from envoy_daemon.config import PrivacyConfig
from envoy_daemon.core.batches import chunks
from envoy_daemon.core.errors import CommandRefused, FolderMissing, PrivacyHold, Throttled
from envoy_daemon.core.folder_names import find_folder, folder_key, lies_in
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import Folder, FolderStatus, Ref, Role, Stub
from envoy_daemon.lookup.read import read_mails
from envoy_daemon.precedent.compare import MAILS_PER_FOLDER
from envoy_daemon.store import Store
from envoy_daemon.store.facts import Fact, Facts
from envoy_daemon.store.marks import marks_of

_CHUNK = 250
# The survey leaves out sent and unread mail, but replies may answer it.
_ALSO_READ = (Role.SENT, Role.INBOX)
_SENT_BYTES = 16_000  # enough to see whose mail it forwards

# Of the listed folders that this account lacks, those that are there for another account.
Elsewhere = Callable[[list[str]], Awaitable[Collection[str]]]


def is_private_folder(config: PrivacyConfig, folder: str) -> bool:
    return any(lies_in(folder, root) for root in config.folders)


def names_private_folder(config: PrivacyConfig, sentence: str) -> bool:
    return any(folder_key(root).strip("/ ") in folder_key(sentence) for root in config.folders)


def missing_among(roots: list[str], folders: Collection[str]) -> list[str]:
    return [root for root in roots if not any(lies_in(name, root) for name in folders)]


class _Facts(Facts):
    unlisted = Fact[list[str]]([])  # the folders that are no longer private, whose marks are lifted
    private_elsewhere = Fact[list[str]]([])  # the private folders that only other accounts have


class PrivateFolders:
    def __init__(self, config: PrivacyConfig, store: Store, elsewhere: Elsewhere) -> None:
        self.config = config
        self._store = store
        self._facts = store.facts(_Facts)
        self._elsewhere = elsewhere
        self._has_followed_config = False
        self.has_marks = self._has_marks()

    def is_private(self, folder: str) -> bool:
        return is_private_folder(self.config, folder)

    def holds(self, cause: str) -> bool:
        """Whether the marks of this folder, which may be gone or no longer listed, still count."""
        return self.is_private(cause) or cause not in self._facts.unlisted

    def _has_marks(self) -> bool:
        return self._store.marks.any_for_good() or any(map(self.holds, self._store.marks.folders()))

    async def require(self, names: Collection[str]) -> None:
        """A folder may be absent only if it never was here, and its name is right elsewhere."""
        missing = missing_among(self.config.folders, names)
        never_here = missing and missing_among(missing, self._store.marks.folders_read())
        found = self._facts.private_elsewhere
        if unsure := [root for root in never_here if root not in found]:
            self._facts.private_elsewhere = found = [*found, *await self._elsewhere(unsure)]
        for root in missing:
            if root not in never_here or root not in found:
                raise not_found(root)

    async def refresh(self, mailbox: Mailbox) -> None:
        """Mark all that lies in the private folders now. What can be read is, before any hold."""
        folders = await mailbox.folders()
        roles = {folder.name: folder.role for folder in folders}
        private = [name for name in filter(self.is_private, roles) if roles[name] != Role.CONTAINER]
        others = [name for name in roles if roles[name] in _ALSO_READ and name not in private]
        statuses = await mailbox.status(private + others)
        if private and not self._store.marks.folders_read():
            await self._mark_put_aside(mailbox, folders, private[0])
        read = set()
        for name in (name for name in private + others if name in statuses):
            try:
                await self._read(mailbox, name, roles[name], statuses[name])
                read.add(name)
            except Throttled:
                raise
            except (CommandRefused, FolderMissing):
                continue
        await self.require(roles)
        survey_failures = self._store.blame("survey failures")
        for name in private:
            if name not in read or survey_failures.reason_to_give_up(Ref.whole(name)):
                raise unreadable(name)
        if not self._has_followed_config:
            self._follow_config(folders)

    async def _read(self, mailbox: Mailbox, folder: str, role: Role, status: FolderStatus) -> None:
        """Take note of the mail that has come since the last time.

        Unlike a `FolderCursor`, this skips no private mail, however old or unreadable.
        """
        marks, is_private, is_sent = self._store.marks, self.is_private(folder), role is Role.SENT
        first = marks.next_uid(folder, status.uidvalidity, is_private=is_private)
        if first and first == status.uidnext:
            return
        newest = MAILS_PER_FOLDER if first is None and not is_private else None
        listing = await mailbox.listing(folder, first=first or 1, newest=newest)
        if newest and not is_sent:  # the survey has the rest
            listing = replace(listing, uids=listing.unread)
        refs = listing.refs(folder)
        for some in chunks(refs, _CHUNK):
            stubs = await mailbox.stubs(some) if is_private else []
            new = self._unknown_among(stubs) if stubs else some
            mails = await read_mails(mailbox, new, limit=_SENT_BYTES if is_sent else 0)
            self._store.mails.note(mails, were_sent=is_sent)
            marks.lie_in(folder, stubs, with_earlier_mail=not is_sent)
            marks.read_up_to(folder, status.uidvalidity, some[-1].uid + 1, is_private=is_private)
        reached = status.uidnext or max([first or 1, *(ref.uid + 1 for ref in refs)])
        marks.read_up_to(folder, status.uidvalidity, reached, is_private=is_private)

    def _unknown_among(self, stubs: list[Stub]) -> list[Ref]:
        known = self._store.mails.known(stub.fingerprint for stub in stubs)
        fingerprints = {mail.fingerprint for mail in known}
        return [stub.ref for stub in stubs if stub.fingerprint not in fingerprints]

    async def _mark_put_aside(self, mailbox: Mailbox, folders: list[Folder], home: str) -> None:
        """A new state cannot tell which snoozed, muted or blocked mail was in a private folder."""
        for name in (f.name for f in folders if f.role is Role.SNOOZED or f.role.silences):
            try:
                stubs = await mailbox.stubs((await mailbox.listing(name)).refs(name))
            except Throttled:
                raise
            except CommandRefused:
                raise unreadable(name) from None
            self._store.marks.add(home, (mark for stub in stubs for mark in marks_of(stub)))

    def _follow_config(self, folders: list[Folder]) -> None:
        """Lift the marks of a folder that is there but no longer listed, and keep all others.

        This is settled once, so that a later folder of the same name lifts nothing.
        """
        store = self._store
        names = [folder.name for folder in folders if folder.role is not Role.CONTAINER]
        unlisted = []
        with store.transaction():
            for name in store.marks.folders():
                if self.is_private(name):
                    continue
                if not self.holds(name) or find_folder(name, names):
                    unlisted.append(name)
                elif (renamed := store.folders.meant_by(name)) and self.is_private(renamed.name):
                    store.marks.hand_over(name, renamed.name)
                else:
                    store.marks.keep_for_good(name)
            self._facts.unlisted = unlisted
        self.has_marks = self._has_marks()
        self._has_followed_config = True


def not_found(root: str) -> PrivacyHold:
    return PrivacyHold(
        f'The private folder "{root}" cannot be found, so the model is not called; '
        "correct the config to a name from `envoyd folders`."
    )


def unreadable(folder: str) -> PrivacyHold:
    return PrivacyHold(
        f'The private folder "{folder}" cannot be read, so the model is not called; '
        "see that your mail client can open it."
    )
