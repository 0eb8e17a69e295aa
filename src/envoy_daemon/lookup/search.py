"""Search a mailbox across its folders."""

import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from envoy_daemon.core import text
from envoy_daemon.core.errors import CommandRefused, FolderMissing, NoSuchFolder, Refusal
from envoy_daemon.core.folder_names import find_folder, fits
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import INBOX, Folder, FolderStatus, Hits, Mail, Query, Ref, Role
from envoy_daemon.lookup.read import DECISION_BYTES, read_anywhere

_PAGE = 100
_PAGE_OF_TEXTS = 40
_MOST_COUNTED = 200  # further hits, where each must be read to be counted
# These show mail that also lies in a folder of its own.
_VIEWS = (Role.ALL, Role.LABEL, Role.IMPORTANT, Role.STARRED)
_NOT_OWN = (Role.SHARED, Role.GROUPWARE)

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
    words = text.line(query.text).split()
    # A count of matches that have not passed the sieve would tell what hidden mail holds.
    counts_by_reading = bool(words or (sieve and (query.sender or query.subject_contains)))
    wanted = limit + (1 if words else _MOST_COUNTED + 1) if counts_by_reading else limit
    hits: list[Mail] = []
    first_seen_in: dict[str, str] = {}
    while refs and len(hits) < wanted:
        size = _PAGE_OF_TEXTS if words else min(_PAGE, wanted - len(hits))
        page = await read_anywhere(mailbox, refs[:size], limit=DECISION_BYTES if words else 0)
        refs = refs[size:]
        for mail in await sieve(page) if sieve else page:
            if words and (most_read := most_read - 1) < 0:
                return Hits(tuple(hits[:limit]), cut_short=True)
            is_hit = not words or text.holds(f"{mail.subject} {mail.text}", words)
            if is_hit and is_first_copy(mail, first_seen_in):
                hits.append(replace(mail, text=""))
    if counts_by_reading and len(hits) >= wanted:
        return Hits(tuple(hits[:limit]), cut_short=True)
    return Hits(tuple(hits[:limit]), left_out=len(hits[limit:]) + len(refs))


def is_first_copy(mail: Mail, first_seen_in: dict[str, str]) -> bool:
    """A mail with several labels counts only in the first folder in which it is seen."""
    folder = mail.stub.ref.folder
    return first_seen_in.setdefault(mail.stub.fingerprint, folder) == folder


def _scope(folders: Sequence[Folder], name: str) -> list[Folder]:
    searchable = {folder.name: folder for folder in folders if folder.role is not Role.CONTAINER}
    if name == "*":
        scope = [folder for folder in searchable.values() if folder.role not in _NOT_OWN]
    elif found := find_folder(name or INBOX, searchable):
        scope = [searchable[found]]
    elif not (scope := [folder for folder in searchable.values() if fits(folder.name, name)]):
        raise NoSuchFolder(name)
    return sorted(scope, key=lambda folder: folder.role in _VIEWS)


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
