"""Read the headers of the mail that the user has sent, for waiting mail and for follow-ups."""

import math
from collections.abc import Callable, Iterable

from envoy_daemon.core.clock import time_left
from envoy_daemon.core.ports import Clock, Mailbox
from envoy_daemon.core.values import Mail, Role
from envoy_daemon.filing.folder_cursor import NewHeaders
from envoy_daemon.store import Store
from envoy_daemon.store.sightings import Caption


class SentMail:
    def __init__(
        self, mailbox: Mailbox, store: Store, is_private: Callable[[str], bool], clock: Clock
    ) -> None:
        self._store = store
        self._is_private = is_private
        self._clock = clock
        self._headers = NewHeaders(mailbox, store, "sent", self._take)
        self._listed: list[str] = []
        self._read_at = -math.inf
        self._changed = clock.now()  # when sent mail was last found
        self.listeners: list[Callable[[list[Mail]], None]] = []  # each gets every batch

    @property
    def is_behind(self) -> bool:
        return bool(self._headers.to_read)

    @property
    def quiet_for(self) -> float:
        """For how long Sent had had no new mail when it was last read."""
        return self._read_at - self._changed

    def folders(self) -> set[str]:
        known = self._store.folders.known().values()
        return {it.name for it in known if it.exists and it.role is Role.SENT}.union(self._listed)

    def note_folders(self, names: list[str]) -> None:
        """The server has just listed these Sent folders, which the survey may not know yet."""
        if not self.folders().issuperset(names):
            self._read_at = -math.inf
        self._listed = names

    def has_written_to(self, address: str) -> bool | None:
        """None if Sent has not been read yet, or if it is private."""
        read = self._store.facts.get("sent", {})
        if any(map(self._is_private, [*read, *self._headers.to_read])):
            return None
        return self._store.sent.has_gone_to(address) or (False if read else None)

    def seconds_until_due(self, period: float) -> float:
        return 0.0 if self.is_behind else time_left(period, self._read_at, self._clock.now())

    async def read_some(self) -> None:
        if not self.is_behind:
            await self._headers.find(sorted(self.folders()))
        await self._headers.read_some()
        self._store.waiting.note_answers(self._store.sent.newly_answered())
        self._read_at = self._clock.now()

    def _take(self, mails: list[Mail]) -> None:
        self._changed = self._clock.now()
        self._store.sent.add(mails)
        for listener in self.listeners:
            listener(mails)


def conversations(mails: Iterable[Caption]) -> list[list[Caption]]:
    """Each with its oldest mail first. Within one second, a reply comes after what it answers."""
    threaded = sorted((it for it in mails if it.thread), key=lambda it: it.arrived)
    # If two mails have the same Message-ID, the replies belong to the earlier one.
    by_id = {it.thread[0]: it for it in reversed(threaded)}

    def parent_of(mail: Caption) -> Caption | None:
        known = (by_id.get(key) for key in reversed(mail.thread))
        return next((it for it in known if it and it is not mail), None)

    parents = {it.ref: parent_of(it) for it in threaded}
    found: dict[str, list[tuple[float, int, Caption]]] = {}
    for mail in threaded:
        top, line = mail, {mail.ref}
        while (parent := parents[top.ref]) and parent.ref not in line:
            top = parent
            line.add(top.ref)
        # The start may lie elsewhere, as in Sent.
        start = top.thread[:2][-1]
        found.setdefault(start, []).append((mail.arrived, len(line), mail))
    return [[it[2] for it in sorted(group, key=lambda it: it[:2])] for group in found.values()]
