"""The one place that decides what the model may see.

The model learns of the mailbox only through a `Brief` and a `Lookup`, and both pass through here.
"""

import re
from collections.abc import Iterable
from email.utils import parseaddr
from fnmatch import translate

from envoy_daemon.config import PrivacyConfig
from envoy_daemon.core.errors import CommandRefused, Throttled
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import (
    DIGEST_ID_START,
    INBOX,
    Brief,
    Candidate,
    Evidence,
    FolderStatus,
    Mail,
    Precedent,
    Ref,
    Role,
    Stub,
)
from envoy_daemon.privacy.folders import (
    is_private_folder,
    names_private_folder,
    open_private_folders,
    unreadable,
)
from envoy_daemon.store import Store
from envoy_daemon.store.sightings import Caption

PRIVATE_FROM = 0.2  # a new mail this likely to belong in a private folder is private
_CHUNK = 1000


class Screen:
    def __init__(self, config: PrivacyConfig, store: Store) -> None:
        self._config = config
        self._store = store
        self._senders = [re.compile(translate(it)) for it in _globs(config.senders)]
        self.has_private_folders = bool(config.folders)
        self.is_in_use = bool(config.folders or config.senders)

    @property
    def is_ready(self) -> bool:
        """Whether precedent knows the private folders, and so can spot their new mail."""
        return not self.has_private_folders or all(
            folder.surveyed
            for folder in self._store.folders.known().values()
            if folder.exists and folder.role.takes_filing and self.is_private(folder.name)
        )

    def is_private(self, folder: str) -> bool:
        return is_private_folder(self._config, folder)

    def names_private_folder(self, sentence: str) -> bool:
        return names_private_folder(self._config, sentence)

    def public(self, folders: Iterable[str]) -> tuple[str, ...]:
        return tuple(it for it in folders if not self.is_private(it))

    async def refresh(self, mailbox: Mailbox) -> None:
        """Mark all that lies in the private folders now, or raise `PrivacyHold`."""
        if not self.has_private_folders:
            return
        survey_failures = self._store.blame("survey failures")
        statuses = await open_private_folders(self._config, mailbox)
        if statuses and not self._store.marks.has_begun():
            await self._mark_snoozed(mailbox, next(iter(statuses)))
        for name, status in statuses.items():
            if survey_failures.reason_to_give_up(Ref.whole(name)):
                raise unreadable(name)
            await self._mark(mailbox, name, status)

    async def _mark(self, mailbox: Mailbox, folder: str, status: FolderStatus) -> None:
        marks = self._store.marks
        first = marks.first_unmarked(folder, status)
        if first != status.uidnext:
            await self._mark_mail(mailbox, folder, first, home=folder)
            marks.mark_up_to(folder, status)

    async def _mark_snoozed(self, mailbox: Mailbox, home: str) -> None:
        """A new state cannot tell which of the snoozed mail has come from a private folder."""
        for name in [it.name for it in await mailbox.folders() if it.role is Role.SNOOZED]:
            await self._mark_mail(mailbox, name, 1, home=home)

    async def _mark_mail(self, mailbox: Mailbox, folder: str, first: int, *, home: str) -> None:
        try:
            refs = (await mailbox.listing(folder, first=first)).refs(folder)
            for start in range(0, len(refs), _CHUNK):
                stubs = await mailbox.stubs(refs[start : start + _CHUNK])
                self._store.marks.add(home, (mark for stub in stubs for mark in marks_of(stub)))
        except Throttled:
            raise
        except CommandRefused:
            raise unreadable(folder) from None

    def withholds(self, mail: Mail, precedent: Precedent | None = None) -> bool:
        """Whether the model must not see this mail. A reply quotes, so it goes with its thread."""
        stub = mail.stub
        if self._store.outbox.has(stub.message_id):
            return True
        if self._hides(stub.ref.folder, mail.addresses, [*marks_of(stub), *mail.references]):
            return True
        candidates = (precedent or Precedent()).candidates
        private = {name: it.probability for it in candidates if (name := self._private_in(it))}
        if sum(private.values()) < PRIVATE_FROM:
            return False
        # It stays private once read. During the first survey, private folders look too likely.
        if stub.ref.folder == INBOX and self._store.facts.get("surveyed"):
            self._store.marks.add(next(iter(private)), [stub.fingerprint])
        return True

    def withholds_sent(self, mail: Mail) -> bool:
        """Also if a recipient's own mail lies in a private folder, or it quotes Envoy's mail."""
        store = self._store
        recipients = (it for it in mail.addresses if it != mail.sender)
        homes = (name for it in recipients for name in store.sightings.folders_of_sender(it))
        return (
            self.withholds(mail)
            or any(map(store.outbox.has, mail.references))
            or any(map(self.is_private, homes))
        )

    def brief(
        self,
        mail: Mail,
        folders: Iterable[str],
        precedent: Precedent,
        captions: dict[int, Caption],
    ) -> Brief | None:
        """What the model is told about one mail: nothing, if it is private."""
        if self.withholds(mail, precedent):
            return None
        similar = {key for it in precedent.candidates for key in it.similar}
        public = {key: it for key, it in captions.items() if key in similar and self.shows(it)}
        # Mail that was filed and then archived speaks for its folder, whatever that is now.
        hidden = {it.folder for it in precedent.candidates if self._private_in(it)}
        offered = tuple(it for it in self.public(folders) if it not in hidden)
        return Brief(
            mail,
            offered,
            tuple(it for it in evidence(precedent, public) if it.folder in (INBOX, *offered)),
            tuple(it for it in precedent.ruled_out if it in (INBOX, *offered)),
        )

    def shows(self, filed: Caption) -> bool:
        marks = [filed.fingerprint, *filed.thread]
        return not self._hides(filed.ref.folder, filed.addresses, marks)

    def _private_in(self, candidate: Candidate) -> str | None:
        """One private folder makes its whole series private, or each new year would leak."""
        return next(filter(self.is_private, (candidate.folder, *candidate.series)), None)

    def _hides(self, folder: str, addresses: Iterable[str], marks: list[str]) -> bool:
        # A digest may name private mail. It is recognised by its id, as the state may be lost.
        if self.is_in_use and any(mark.startswith(DIGEST_ID_START) for mark in marks):
            return True
        if any(glob.match(it.casefold()) for it in addresses for glob in self._senders):
            return True
        return self.has_private_folders and any(
            map(self.is_private, [folder, *self._store.marks.folders_of(marks)])
        )


def evidence(precedent: Precedent, captions: dict[int, Caption]) -> tuple[Evidence, ...]:
    """The candidates, each with those of its similar mails that `captions` holds."""
    return tuple(
        Evidence(
            it.folder,
            it.probability,
            it.from_sender,
            tuple((captions[k].sender, captions[k].subject) for k in it.similar if k in captions),
            tuple(captions[k].arrived for k in it.similar if k in captions),
            series=it.series,
        )
        for it in precedent.candidates
    )


def marks_of(stub: Stub) -> list[str]:
    """What a private mail is known by, wherever a copy of it turns up."""
    return [mark for mark in (stub.fingerprint, stub.message_id) if mark]


def _globs(senders: Iterable[str]) -> Iterable[str]:
    """Each entry as it may have been meant: a glob, "Name <address>" or a bare domain."""
    for entry in senders:
        glob = (parseaddr(entry)[1] if "<" in entry else entry).strip().casefold()
        yield glob
        if "@" not in glob.lstrip("@"):
            yield from (f"*@{glob.lstrip('@')}", f"*.{glob.lstrip('@')}")
