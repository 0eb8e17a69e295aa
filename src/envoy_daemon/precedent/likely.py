"""Which folders are worth counting now, where each takes a command of its own.

A drag out of INBOX or a likely folder is known before the next mail is decided. The quiet folders
take turns, so a drag between two of them is noticed within `_ROUNDS` checks.
"""

from collections.abc import Collection, Iterable
from enum import Flag, auto

from envoy_daemon.core.ports import Clock
from envoy_daemon.core.values import INBOX, Role
from envoy_daemon.store import Store
from envoy_daemon.store.job import Wait
from envoy_daemon.store.kinds import Kind

_FEW = 8  # so many folders are always all counted
_FOR_A_MAIL = 5
_MAILS = 20  # the new ones whose senders are considered
_BUSY, _BUSY_SECONDS = 20, 3600
_ROUNDS, _QUIET = 5, 20  # quiet folders take turns over so many checks, at least so many in each


class Occasion(Flag):
    """Why the folders are surveyed."""

    NONE = 0
    NEW_MAIL = auto()
    INBOX_CHANGE = auto()  # by the user
    CHECK = auto()
    EVERYTHING = auto()


class LikelyFolders:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._store = store
        self._clock = clock
        self._counted: dict[str, None] = {}  # the one that has waited longest is first
        self._changed: dict[str, float] = {}

    def note(self, counted: Iterable[str], changed: Iterable[str]) -> None:
        for name in counted:
            self._counted.pop(name, None)
            self._counted[name] = None
        self._changed |= dict.fromkeys(changed, self._clock.now())

    def among(self, names: Collection[str], occasion: Occasion) -> set[str]:
        if Occasion.EVERYTHING in occasion or len(names) <= _FEW + 1:
            return set(names)

        def first(count: int, *rankings: Iterable[str]) -> list[str]:
            ranked = dict.fromkeys(name for ranking in rankings for name in ranking)
            return [name for name in ranked if name in names and name != INBOX][:count]

        filings = self._store.journal.latest_filings()
        lately = [folder for _, folder in filings]
        known = self._store.folders.known().values()
        found = [INBOX, *(one.name for one in known if one.role.silences)]
        if Occasion.NEW_MAIL in occasion:
            for sender in self._senders():
                found += first(_FOR_A_MAIL, *self._of_sender(sender, filings), lately, self._busy())
        if Occasion.INBOX_CHANGE in occasion:
            usual = (
                folder.name
                for folder in known
                if folder.role in (Role.TRASH, Role.JUNK, Role.ARCHIVE)
            )
            found += first(3, usual) + first(_FOR_A_MAIL, self._busy(), lately)
        if Occasion.CHECK in occasion:
            found += first(_BUSY, first(_BUSY // 2, lately), self._busy())
            quiet = (name for name in self._counted if name not in found)
            found += first(max(_QUIET, -(-len(names) // _ROUNDS)), quiet)
        return set(found)

    def _senders(self) -> set[str]:
        jobs = self._store.jobs.waiting_for(Wait.NOTHING, Kind.NEW, _MAILS)
        return {job.sender for job in jobs}

    def _of_sender(self, sender: str, filings: list[tuple[str, str]]) -> list[list[str]]:
        """Envoy's own filing is no precedent yet, and is what the user most often corrects."""
        domain = sender[sender.rfind("@") :]
        return [
            list(dict.fromkeys(folder for other, folder in filings if other == sender))[:3],
            self._store.sightings.folders_of_sender(sender),
            [folder for other, folder in filings if other.endswith(domain)][:1],
        ]

    def _busy(self) -> list[str]:
        now, changed = self._clock.now(), self._changed
        busy = (name for name, moment in changed.items() if abs(now - moment) < _BUSY_SECONDS)
        return sorted(busy, key=lambda name: -changed[name])
