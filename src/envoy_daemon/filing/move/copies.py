"""Find the copy that a move has made. COPYUID only says where to look first.

Only mail that came after the intent counts, each for one job, so an older twin never passes for it.
"""

from collections.abc import Iterable, Mapping, Sequence

from envoy_daemon.core.batches import grouped
from envoy_daemon.core.errors import FolderMissing, Renumbered
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import Ref, Stub
from envoy_daemon.lookup.find import copies_in
from envoy_daemon.lookup.read import occupied
from envoy_daemon.store import Store
from envoy_daemon.store.job import Job, State


class Copies:
    def __init__(self, mailbox: Mailbox, store: Store) -> None:
        self._mailbox = mailbox
        self._store = store

    async def just_made(
        self, jobs: list[Job], target: str, named: Mapping[Ref, Ref], *, moved: bool
    ) -> dict[Job, Ref]:
        """`named` holds the places from COPYUID, which Yahoo gives in the wrong order.

        After a COPY the caller removes the source of each copy found, so each must be seen.
        """
        claims = {job: named[job.ref] for job in jobs if job.ref in named}
        # One mail cannot be out of order, and STATUS has foretold its place.
        if moved and len(jobs) == 1 and claims.get(jobs[0]) == _next_place(jobs[0], target):
            return claims

        found = await self._at_named_places(claims)
        rest = [job for job in jobs if job not in found]
        found |= await self._find(rest, target, taken=(stub.ref for stub in found.values()))
        copies = {job: stub.ref for job, stub in found.items()}

        # If a moved mail has left its source but no copy was found, COPYUID is believed. Gmail
        # names an old place if the mail bore the label already.
        if moved and (unseen := [job for job in claims if job not in copies]):
            left = await occupied(self._mailbox, (job.ref for job in unseen))
            taken = self._filed_places(jobs).union(copies.values())
            for job in unseen:
                if job.ref not in left and claims[job] not in taken:
                    copies[job] = claims[job]
                    taken.add(claims[job])
        return copies

    async def labelled_before(self, jobs: list[Job], target: str, *, moved: bool) -> dict[Job, Ref]:
        """A mail that has the label gets no new place, and COPYUID need not name the old one."""
        unmoved = await occupied(self._mailbox, (job.ref for job in jobs if moved))
        stubs = (job.stub for job in jobs if job.ref not in unmoved)
        places = await copies_in(target, stubs, self._mailbox)
        return {job: places[job.ref] for job in jobs if job.ref in places}

    async def _at_named_places(self, claims: dict[Job, Ref]) -> dict[Job, Stub]:
        try:
            stubs = await self._mailbox.stubs(list(claims.values()))
        except (FolderMissing, Renumbered):
            return {}
        # If the target was numbered anew just before the command, the intent's UIDNEXT is void.
        renewed = {
            job
            if job.target_uidvalidity == place.uidvalidity
            else job._replace(target_uidvalidity=place.uidvalidity, target_uidnext=1): job
            for job, place in claims.items()
        }
        found = self._match(list(renewed), stubs, same_arrival=True)
        return {renewed[job]: stub for job, stub in found.items()}

    async def of_interrupted(self, jobs: Sequence[Job], target: str) -> dict[Job, Stub]:
        """Time has passed, so a twin may have come there too: delivered, or dragged."""
        interrupted = [job for job in jobs if job.state is State.MOVING]
        claimants = [*self._twins_of(interrupted), *interrupted]
        if len({job.fingerprint for job in claimants}) < len(claimants):
            # A copy is first matched to a twin that has left, so in doubt no source is removed.
            there = await occupied(self._mailbox, (job.ref for job in claimants))
            claimants = [claimant for claimant in claimants if claimant.ref not in there]
            claimants += [claimant for claimant in interrupted if claimant.ref in there]
        found = await self._find(claimants, target, same_arrival=True)
        return {job: found[job] for job in interrupted if job in found}

    def _twins_of(self, jobs: list[Job]) -> list[Job]:
        """The twins that lay beside these mails, as if they had been moved with them."""
        known, own = (
            self._store.jobs.about(job.fingerprint for job in jobs),
            {job.ref for job in jobs},
        )
        twins = {
            twin.ref: job._replace(id=twin.id, uid=twin.uid)
            for job in jobs
            for twin in known[job.fingerprint]
            if (twin.source, twin.uidvalidity) == (job.source, job.uidvalidity)
            and twin.arrived == job.arrived
            and twin.ref not in own
            and not twin.filed_at
            and not (twin.state is State.GONE and twin.updated < job.time)
        }
        return list(twins.values())

    async def _find(
        self, jobs: list[Job], target: str, *, taken: Iterable[Ref] = (), same_arrival: bool = False
    ) -> dict[Job, Stub]:
        if not jobs:
            return {}
        try:
            first = min(job.target_uidnext or 1 for job in jobs)
            listing = await self._mailbox.listing(target, first=first)
            stubs = await self._mailbox.stubs(listing.refs(target))
        except FolderMissing:
            return {}
        return self._match(jobs, stubs, taken=taken, same_arrival=same_arrival)

    def _filed_places(self, jobs: list[Job]) -> set[Ref | None]:
        others = self._store.jobs.about(job.fingerprint for job in jobs)
        return {job.filed_at for found in others.values() for job in found}

    def _match(
        self, jobs: list[Job], stubs: list[Stub], *, taken: Iterable[Ref] = (), same_arrival: bool
    ) -> dict[Job, Stub]:
        claimed = self._filed_places(jobs).union(taken)
        free = grouped(
            (one for one in stubs if one.ref not in claimed), lambda one: one.fingerprint
        )
        copies: dict[Job, Stub] = {}
        for job in jobs:
            for stub in free.get(job.fingerprint, []):
                if (
                    stub.ref.uidvalidity == job.target_uidvalidity
                    and stub.ref.uid >= (job.target_uidnext or 1)
                    and (stub.arrived == job.arrived or not same_arrival)
                ):
                    copies[job] = stub
                    free[job.fingerprint].remove(stub)
                    break
        return copies


def _next_place(job: Job, target: str) -> Ref:
    return Ref(target, job.target_uidvalidity or 0, job.target_uidnext or 0)
