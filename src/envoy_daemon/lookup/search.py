"""Search a mailbox across its folders."""

import math
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import replace

from envoy_daemon.core import text
from envoy_daemon.core.errors import CommandRefused, FolderMissing, NoSuchFolder, Refusal
from envoy_daemon.core.folder_names import find_folder, fits
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import Folder, FolderStatus, Hits, Mail, Query, Ref, Role
from envoy_daemon.lookup.read import DECISION_BYTES, read_anywhere

_PAGE = 100
_PAGE_OF_TEXTS = 40
_MOST_COUNTED = 200  # further hits, where each must be read to be counted
# These show mail that also lies in a folder of its own.
_VIEWS = (Role.ALL, Role.LABEL, Role.IMPORTANT, Role.STARRED)

Sieve = Callable[[list[Mail]], Awaitable[list[Mail]]]


async def with_counts(
    mailbox: Mailbox, folders: Sequence[Folder]
) -> list[tuple[Folder, FolderStatus]]:
    statuses = await mailbox.status(
        [folder.name for folder in folders if folder.role is not Role.CONTAINER]
    )
    return [(folder, statuses[folder.name]) for folder in folders if folder.name in statuses]


async def search_mails(
    mailbox: Mailbox,
    folders: Sequence[Folder],
    query: Query,
    *,
    limit: int,
    sieve: Sieve | None = None,
    most_read: float = math.inf,
) -> Hits:
    """The newest matches in `folders` that pass the `sieve`. A mail with two labels is one hit.

    A search in the text gives up after `most_read` mails.
    """
    refs = await _matches(mailbox, _scope(folders, query.folder), query)
    if words := text.line(query.text).split():
        return await _holding(words, _with_texts(mailbox, refs, sieve), limit, most_read)
    # A count of unread matches would tell what the headers of hidden mail hold.
    counts_by_reading = sieve and (query.sender or query.subject_contains)
    wanted = limit + _MOST_COUNTED + 1 if counts_by_reading else limit
    mails: list[Mail] = []
    first_seen_in: dict[str, str] = {}
    while refs and len(mails) < wanted:
        size = min(_PAGE, wanted - len(mails))
        page, refs = await read_anywhere(mailbox, refs[:size], limit=0), refs[size:]
        for mail in await sieve(page) if sieve else page:
            if is_first_copy(mail, first_seen_in):
                mails.append(replace(mail, text=""))
    if counts_by_reading and len(mails) == wanted:
        return Hits(tuple(mails[:limit]), cut_short=True)
    return Hits(tuple(mails[:limit]), left_out=len(mails[limit:]) + len(refs))


def is_first_copy(mail: Mail, first_seen_in: dict[str, str]) -> bool:
    """A mail with several labels counts only in the first folder in which it is seen."""
    folder = mail.stub.ref.folder
    return first_seen_in.setdefault(mail.stub.fingerprint, folder) == folder


async def _with_texts(
    mailbox: Mailbox, refs: list[Ref], sieve: Sieve | None
) -> AsyncIterator[Mail]:
    for start in range(0, len(refs), _PAGE_OF_TEXTS):
        some = refs[start : start + _PAGE_OF_TEXTS]
        page = await read_anywhere(mailbox, some, limit=DECISION_BYTES)
        for mail in await sieve(page) if sieve else page:
            yield mail


async def _holding(
    words: list[str], mails: AsyncIterator[Mail], limit: int, most_read: float
) -> Hits:
    """Only mail that has passed the sieve is counted, or a count would give the rest away."""
    hits: list[Mail] = []
    first_seen_in: dict[str, str] = {}
    async for mail in mails:
        written = f"{mail.subject} {mail.text}"
        is_hit = text.holds(written, words) and is_first_copy(mail, first_seen_in)
        if most_read <= 0 or (is_hit and len(hits) == limit):
            return Hits(tuple(hits), cut_short=True)
        most_read -= 1
        if is_hit:
            hits.append(replace(mail, text=""))
    return Hits(tuple(hits))


def _scope(folders: Sequence[Folder], name: str) -> list[Folder]:
    searchable = {folder.name: folder for folder in folders if folder.role is not Role.CONTAINER}
    if name == "*":
        own = (
            folder
            for folder in searchable.values()
            if folder.role not in (Role.SHARED, Role.GROUPWARE)
        )
        return sorted(own, key=lambda folder: folder.role in _VIEWS)
    if found := find_folder(name or "INBOX", searchable):
        return [searchable[found]]
    if tree := [folder for folder in searchable.values() if fits(folder.name, name)]:
        return sorted(tree, key=lambda folder: folder.role in _VIEWS)
    raise NoSuchFolder(name)


async def _matches(mailbox: Mailbox, scope: list[Folder], query: Query) -> list[Ref]:
    matches: list[tuple[Ref, float]] = []
    for folder in scope:
        try:
            matches += await mailbox.search(replace(query, folder=folder.name))
        except FolderMissing:
            continue
        except CommandRefused as error:
            raise Refusal(str(error)) from None
    return [ref for ref, _ in sorted(matches, key=lambda match: -match[1])]
