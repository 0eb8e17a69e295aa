"""The mailbox as the model may look it up: read-only, masked, and without what is private."""

from collections.abc import Sequence
from functools import partial

from envoy_daemon.core import text
from envoy_daemon.core.errors import Refusal
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import Folder, FolderStatus, Hits, Mail, Query, Ref, Role
from envoy_daemon.lookup.find import with_message_id
from envoy_daemon.lookup.read import SURVEY_BYTES, read_anywhere
from envoy_daemon.lookup.search import search_mails, with_counts
from envoy_daemon.privacy.screen import Screen

_MOST_READ = 2000  # by one search in the text; a hostile mail must not have the mailbox downloaded


class ScreenedLookup:
    def __init__(self, screen: Screen, mailbox: Mailbox) -> None:
        self._screen = screen
        self._mailbox = mailbox

    async def folders(self) -> list[tuple[Folder, FolderStatus]]:
        return await with_counts(self._mailbox, await self._public_folders())

    async def search(self, query: Query, *, limit: int) -> Hits:
        folders, sieve = await self._public_folders(), partial(self._shown, query)
        return await search_mails(
            self._mailbox, folders, query, limit=limit, sieve=sieve, most_read=_MOST_READ
        )

    async def read(self, refs: Sequence[Ref], *, limit: int) -> list[Mail]:
        await self._screen.refresh(self._mailbox)
        mails = await self._shown(Query(), await read_anywhere(self._mailbox, refs, limit=limit))
        if refs and not mails:
            raise Refusal("That mail is no longer there; search for it again.")
        return mails

    async def with_message_id(self, message_id: str) -> list[Mail]:
        folders, sieve = await self._public_folders(), partial(self._shown, Query())
        return await with_message_id(message_id, self._mailbox, folders, sieve=sieve)

    async def public(self, mails: list[Mail]) -> list[Mail]:
        """They are not masked yet, and have their text if that can matter."""
        await self._screen.refresh(self._mailbox)
        return await self._public(mails)

    async def _public_folders(self) -> list[Folder]:
        await self._screen.refresh(self._mailbox)
        return [
            folder
            for folder in await self._mailbox.folders()
            if folder.role is not Role.GROUPWARE and not self._screen.is_private(folder.name)
        ]

    async def _shown(self, query: Query, mails: list[Mail]) -> list[Mail]:
        """A mail that matches only in what is masked is no hit, or a search could guess a code."""
        pairs = ((mail, self._screen.masked_mail(mail)) for mail in await self._public(mails))
        return [
            shown
            for mail, shown in pairs
            if shown.subject == mail.subject or text.holds(shown.subject, [query.subject_contains])
            if shown.sender_name == mail.sender_name
            or text.holds(f"{shown.sender_name} <{shown.sender}>", [query.sender])
        ]

    async def _public(self, mails: list[Mail]) -> list[Mail]:
        """The text can make a mail private, or show that a number in its subject is a code."""
        screen = self._screen
        wanted = [
            mail.stub.ref
            for mail in mails
            if not mail.text and (screen.is_in_use or any(map(str.isdigit, mail.subject)))
        ]
        read = await read_anywhere(self._mailbox, wanted, limit=SURVEY_BYTES)
        whole = dict.fromkeys(wanted) | {mail.stub.ref: mail for mail in read}
        found = (whole.get(mail.stub.ref, mail) for mail in mails)
        return [mail for mail in found if mail and not screen.withholds(mail)]
