"""Download the mail that the survey has found, within a daily limit, and store it as sightings.

Gmail suspends IMAP past 2,500 MB a day.
"""

from collections.abc import Collection, Iterable

import structlog

from envoy_daemon import message
from envoy_daemon.core.clock import local_day
from envoy_daemon.core.ports import Clock, Mailbox
from envoy_daemon.core.values import Mail, RawMail, Ref, Stub
from envoy_daemon.lookup.read import SURVEY_BYTES
from envoy_daemon.precedent.learner.features import extract
from envoy_daemon.precedent.renames import still_as_filed
from envoy_daemon.store import Store
from envoy_daemon.store.facts import Fact, Facts

log = structlog.get_logger()

DAILY_BYTES = 500_000_000
_HEADER_BYTES = 600  # what it usually takes to locate a mail
_SYNTAX_BYTES = 250  # what the server wraps around a mail
_KEPT_FOR_DRAGS = 0.1  # of the day's bytes, so that a correction need not wait for tomorrow
_KEPT_FOR_ALL_MAIL = 0.1  # likewise. It is read last, and without it precedent files too much


def _size_of(stubs: Iterable[Stub]) -> int:
    return sum(len(stub.headers) + _SYNTAX_BYTES for stub in stubs)


class _Facts(Facts):
    downloaded = Fact(("", 0))  # the day, and the bytes that the survey has fetched on it
    put_off = Fact[dict[str, str]]({})  # by folder: the day on which no bytes were left for it


class Downloads:
    def __init__(self, mailbox: Mailbox, store: Store, clock: Clock) -> None:
        self._mailbox = mailbox
        self._store = store
        self._facts = store.facts(_Facts)
        self._clock = clock
        self._mails, self._bytes = 1, SURVEY_BYTES // 2  # a guess, until mail has been read

    async def learn(self, stubs: list[Stub]) -> None:
        """Store these mails with their features. A mail that is known is not downloaded again."""
        unknown = self._store.sightings.add_known(stubs)
        # What Envoy has filed teaches nothing until the user has read it.
        if filed := set(still_as_filed(self._store, unknown)):
            self._store.sightings.locate(filed)
            unknown = [stub for stub in unknown if stub not in filed]
        # Charged first, since a download that breaks off counts for the provider too.
        most = sum(min(stub.size or SURVEY_BYTES, SURVEY_BYTES) for stub in unknown)
        self._charge(most + _size_of(stubs))
        fetched = await self._mailbox.read([stub.ref for stub in unknown], limit=SURVEY_BYTES)
        size = sum(len(raw.data) for raw in fetched)
        self._mails, self._bytes = self._mails + len(fetched), self._bytes + size
        mails = with_features(fetched, self._store.outbox.message_ids())
        with self._store.transaction():
            self._charge(size - most)
            self._store.sightings.add(mails)
            self._store.mails.note(mail for mail, _ in mails)

    async def locate(self, refs: list[Ref], *, with_known_features: bool) -> None:
        """Store where these mails lie, without downloading their text."""
        stubs, sightings = await self._mailbox.stubs(refs), self._store.sightings
        with self._store.transaction():
            self._charge(_size_of(stubs))
            sightings.locate(sightings.add_known(stubs) if with_known_features else stubs)

    def mails_left(self, *, to_locate: int, fresh: bool = False, archived: bool = False) -> int:
        """How many can be read, however large they are, beside those that must be located."""
        is_before_all_mail = self._store.folders.are_labels and not archived
        kept = _KEPT_FOR_DRAGS + _KEPT_FOR_ALL_MAIL * is_before_all_mail
        limit = DAILY_BYTES if fresh else DAILY_BYTES * (1 - kept)
        return max(0, int(limit - self._used() - to_locate * _HEADER_BYTES) // SURVEY_BYTES)

    def share(self, folders: int) -> int:
        """How many mails each may read in its turn, so that the last of them gets one too."""
        usual = max(1, self._bytes // self._mails)
        return self.mails_left(to_locate=0) * SURVEY_BYTES // usual // (2 * folders)

    def put_off(self, folder: str) -> None:
        """Some of its mail is only located, and is to be read on another day."""
        days = self._facts.put_off
        if self._today() not in days.values():
            log.info("The survey has reached its daily download limit, and goes on tomorrow")
        self._facts.put_off = days | {folder: self._today()}

    def due(self) -> set[str]:
        """The folders that were put off until today."""
        return {name for name, day in self._facts.put_off.items() if day != self._today()}

    def caught_up(self, folder: str) -> None:
        days = self._facts.put_off
        if days.pop(folder, None):
            self._facts.put_off = days

    def _charge(self, size: int) -> None:
        if size:
            self._facts.downloaded = (self._today(), max(0, self._used() + size))

    def _used(self) -> int:
        day, used = self._facts.downloaded
        return used if day == self._today() else 0

    def _today(self) -> str:
        return str(local_day(self._clock.now()))


def with_features(fetched: list[RawMail], own: Collection[str] = ()) -> list[tuple[Mail, bytes]]:
    """Envoy's `own` mail gets none. It is stored only so that it is not fetched again."""
    return [
        (Mail(raw.stub), b"")
        if raw.stub.message_id in own
        else (mail := message.parse(raw), extract(mail))
        for raw in fetched
    ]
