"""Download the mail that the survey has found, and store it as sightings."""

from collections.abc import Collection

from envoy_daemon import message
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import Mail, RawMail, Ref, Stub
from envoy_daemon.lookup.read import SURVEY_BYTES
from envoy_daemon.precedent.downloads import Downloads, size_of
from envoy_daemon.precedent.learner.features import extract
from envoy_daemon.precedent.renames import still_as_filed
from envoy_daemon.store import Store


class Recorder:
    def __init__(self, mailbox: Mailbox, store: Store, downloads: Downloads) -> None:
        self._mailbox = mailbox
        self._store = store
        self._downloads = downloads

    async def learn(self, stubs: list[Stub]) -> None:
        """Store these mails with their features. A mail that is known is not downloaded again."""
        unknown = self._store.sightings.add_known(stubs)
        # What Envoy has filed teaches nothing until the user has read it.
        if filed := set(still_as_filed(self._store, unknown)):
            self._store.sightings.locate(filed)
            unknown = [it for it in unknown if it not in filed]
        # Charged first, since a download that breaks off counts for the provider too.
        most = sum(min(it.size or SURVEY_BYTES, SURVEY_BYTES) for it in unknown)
        self._downloads.charge(most + size_of(stubs))
        fetched = await self._mailbox.read([it.ref for it in unknown], limit=SURVEY_BYTES)
        self._downloads.note_sizes(sizes := [len(raw.data) for raw in fetched])
        mails = with_features(fetched, self._store.outbox.message_ids())
        with self._store.transaction():
            self._downloads.charge(sum(sizes) - most)
            self._store.sightings.add(mails)
            self._store.mails.note(mail for mail, _ in mails)

    async def locate(self, refs: list[Ref], *, with_known_features: bool) -> None:
        """Store where these mails lie, without downloading their text."""
        stubs, sightings = await self._mailbox.stubs(refs), self._store.sightings
        with self._store.transaction():
            self._downloads.charge(size_of(stubs))
            sightings.locate(sightings.add_known(stubs) if with_known_features else stubs)


def with_features(fetched: list[RawMail], own: Collection[str] = ()) -> list[tuple[Mail, bytes]]:
    """Envoy's `own` mail gets none. It is stored only so that it is not fetched again."""
    return [
        (Mail(raw.stub), b"")
        if raw.stub.message_id in own
        else (mail := message.parse(raw), extract(mail))
        for raw in fetched
    ]
