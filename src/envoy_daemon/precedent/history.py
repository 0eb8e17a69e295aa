"""What is known of one mail, and the one rule for whether the user put it back in INBOX.

A drag keeps a mail's arrival time and vacates its old place. An identical twin does neither.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import chain

from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import INBOX, Ref, Stub
from envoy_daemon.lookup.read import occupied
from envoy_daemon.store import Store
from envoy_daemon.store.job import Job, State
from envoy_daemon.store.kinds import ONWARD, Kind
from envoy_daemon.store.sightings import Sighting


@dataclass(slots=True)
class History:
    jobs: list[Job]  # newest first, as are the sightings
    sightings: list[Sighting] = field(default_factory=list)
    pins: set[float] = field(default_factory=set)  # the arrival times with which it was put back
    vacated: set[Ref] = field(default_factory=set)  # the places that it has left
    aside: list[Sighting] = field(default_factory=list)  # in All Mail, Snoozed and the like
    fresh_starts: list[Job] = field(init=False)  # the moves back by `undo --backlog`

    def __post_init__(self) -> None:
        """After a fresh start, it is as if the mail had never been filed."""
        begun = (State.MOVING, State.FILED)
        undos = [job for job in self.jobs if job.voids_up_to is not None]
        self.fresh_starts = [job for job in undos if job.state in begun]
        void = {job.id for job in undos} | {job.undoes for job in self.fresh_starts}
        latest = max((job.id for job in self.fresh_starts), default=0)
        void |= {job.id for job in self.jobs if job.kind in ONWARD and job.id < latest}
        self.jobs = [job for job in self.jobs if job.id not in void]

    @property
    def left(self) -> list[Sighting]:
        return [
            sighting
            for sighting in self.sightings
            if sighting.ref in self.vacated and not self._is_void(sighting)
        ]

    def _is_void(self, seen: Sighting) -> bool:
        return seen.ref.folder != INBOX and any(
            seen.ref == job.ref or seen.id <= (job.voids_up_to or 0) for job in self.fresh_starts
        )

    def was_snoozed(self, arrived: float) -> bool:
        """Whether the copy in INBOX that has this arrival time has come from a snooze folder."""
        job = next((job for job in self.jobs if job.filed_at or job.kind is Kind.SNOOZE), None)
        if job is None or job.kind is not Kind.SNOOZE:
            return False
        return job.arrived == arrived or (not job.filed_at and job.ref in self.vacated)

    def was_put_back(self, arrived: float, *, just_delivered: bool = False) -> bool:
        """Whether the copy in INBOX that has this arrival time is there by the user's doing."""
        if self.was_snoozed(arrived):
            return arrived in self.pins
        elsewhere = any(
            sighting.ref.folder != INBOX and sighting.ref not in self.vacated
            for sighting in self.sightings
        )
        return (
            arrived in self.pins
            or any(self._is_back_from(job, arrived, just_delivered) for job in self.jobs)
            # Some clients move a mail by appending it anew, which gives it a new arrival time.
            or any(
                sighting.ref.folder != INBOX and (sighting.arrived == arrived or not elsewhere)
                for sighting in self.left
            )
            # A restore gives it a new arrival time too.
            or any(sighting.arrived in self.pins for sighting in self.left)
        )

    def _is_back_from(self, job: Job, arrived: float, just_delivered: bool) -> bool:
        by_hand = job.kind is Kind.HAND and job.folder == INBOX
        if (job.kind is Kind.UNDO or by_hand) and job.arrived == arrived:
            return True
        if job.filed_at is None:
            return False
        vacated = job.filed_at in self.vacated
        if job.arrived != arrived:
            return vacated and job.corrected_to in (None, INBOX)
        # Gmail's "Move to Inbox" leaves the label on, so the filed copy may still be there.
        return vacated or not just_delivered


def as_surveyed(store: Store, fingerprints: Collection[str]) -> dict[str, History]:
    """The mails' histories, as of the last survey."""
    sightings, jobs = store.sightings.of(fingerprints), store.jobs.about(fingerprints)
    found = {
        key: History([job for job in jobs.get(key, ()) if not job.forgotten])
        for key in fingerprints
    }
    aside = store.folders.aside()
    for sighting in chain.from_iterable(sightings.values()):
        history = found[sighting.fingerprint]
        (history.aside if sighting.ref.folder in aside else history.sightings).append(sighting)
    for fingerprint, arrived in store.inbox.pins(fingerprints):
        found[fingerprint].pins.add(arrived)
    for history in found.values():
        known = {*(seen.ref for seen in history.sightings), *(job.filed_at for job in history.jobs)}
        present = {seen.ref for seen in history.sightings if seen.present}
        history.vacated = {ref for ref in known - present if ref}
    return found


async def as_of_now(store: Store, mailbox: Mailbox, stubs: Collection[Stub]) -> dict[str, History]:
    """The histories of these mails, with each of their old places looked at on the server."""
    found = as_surveyed(store, {stub.fingerprint for stub in stubs})
    here = {stub.ref for stub in stubs}
    for history in found.values():
        places = {seen.ref for seen in history.sightings}
        history.vacated = places.union(job.filed_at or job.ref for job in history.jobs) - here
    taken = await occupied(mailbox, {ref for history in found.values() for ref in history.vacated})
    for history in found.values():
        history.vacated = {ref for ref in history.vacated if ref not in taken}
    return found
