"""Move mail from one folder to another so that, whatever fails, exactly one copy remains.

The intent is stored before a command is sent, and each try looks before it moves: a lost reply
must not become a second copy. A source is removed only once its copy has been seen.
"""

from collections.abc import Sequence
from contextlib import suppress

import structlog

from envoy_daemon.core.errors import CommandRefused, Renumbered, TryLater
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import INBOX, Ref, Stub
from envoy_daemon.filing.locate import MOVED_AWAY, look_up, reason_to_skip, relocate, still_wanted
from envoy_daemon.filing.move.copies import Copies
from envoy_daemon.filing.move.targets import Targets
from envoy_daemon.filing.pins import is_pinned_by_undo
from envoy_daemon.store import Store
from envoy_daemon.store.job import Job, State
from envoy_daemon.store.kinds import FILINGS, ONWARD, Kind
from envoy_daemon.store.transitions import Step

log = structlog.get_logger()


class Transfer:
    def __init__(self, mailbox: Mailbox, store: Store, targets: Targets, mark_seen: bool) -> None:
        self._mailbox = mailbox
        self._store = store
        self._targets = targets
        self._copies = Copies(mailbox, store)
        self._mark_seen = mark_seen

    async def look_then_move(self, jobs: Sequence[Job], target: str) -> None:
        """The jobs share their kind, source and target."""
        jobs = await self.look(jobs, target)
        if jobs and jobs[0].source == target:
            await self._keep(jobs)
        elif jobs:
            if keeping := self._keeping_their_label(jobs):
                await self._move(keeping, target, keep_label=True)
            if others := [job for job in jobs if job not in keeping]:
                await self._move(others, target)
            # The server may still have been at work on the COPY whose reply never came.
            if "MOVE" not in self._mailbox.capabilities:
                late = await self._copies.of_interrupted(jobs, target)
                now = self._store.jobs.by_id(job.id for job in late)
                filed = {job.id for job in now if job.state is State.FILED}
                await self._mailbox.remove(
                    [copy.ref for job, copy in late.items() if job.id in filed]
                )

    async def look(self, jobs: Sequence[Job], target: str) -> list[Job]:
        """End the jobs that need no further copy, and return the others."""
        jobs, sources = await self._find_sources(self._store.next_jobs.still_to_move(jobs))
        return still_wanted(
            self._store, await self._finish_interrupted(jobs, sources, target), sources
        )

    async def _find_sources(self, jobs: list[Job]) -> tuple[list[Job], dict[Ref, Stub]]:
        if len({job.uidvalidity for job in jobs}) <= 1:
            with suppress(Renumbered):
                return jobs, await look_up(jobs, self._mailbox)
        found = await relocate(jobs, self._mailbox, self._store)
        lost = {job.id for job in jobs} - {job.id for job in found}
        return found + self._store.jobs.by_id(lost), await look_up(found, self._mailbox)

    async def _keep(self, jobs: list[Job]) -> None:
        if jobs and self._marks_seen(jobs[0]):
            await self._mailbox.mark_seen([job.ref for job in jobs if not job.is_users_choice])
        self._store.jobs.take(Step.KEEP, jobs)

    def _keeping_their_label(self, jobs: list[Job]) -> list[Job]:
        """An undo takes off no label that the mail had before Envoy moved it there."""
        if jobs[0].kind is not Kind.UNDO or not self._store.folders.are_labels:
            return []
        moves = self._store.jobs.about(job.fingerprint for job in jobs)
        return [
            job
            for job in jobs
            if any(
                move.filed_at == job.ref and job.uid < (move.target_uidnext or 0)
                for move in moves[job.fingerprint]
            )
        ]

    async def _move(self, jobs: list[Job], target: str, *, keep_label: bool = False) -> None:
        before = await self._targets.open(target)
        jobs = self._store.jobs.intend(jobs, before)
        refs = [job.ref for job in jobs]
        if jobs and jobs[0].kind is Kind.SNOOZE and target == INBOX:
            await self._mark_unread(refs)
        can_move = "MOVE" in self._mailbox.capabilities and not keep_label
        try:
            named = await (self._mailbox.move if can_move else self._mailbox.copy)(refs, target)
        except CommandRefused:
            if not can_move or "MOVE" in self._mailbox.capabilities:
                raise
            # MOVE was offered, but is not understood.
            can_move, named = False, await self._mailbox.copy(refs, target)

        copies = await self._copies.just_made(jobs, target, named, moved=can_move)
        if (can_move or keep_label) and self._store.folders.are_labels:
            unseen = [job for job in jobs if job not in copies]
            copies |= await self._copies.labelled_before(unseen, target, moved=can_move)
        if not (can_move or keep_label):
            await self._remove([job.ref for job in copies])
        await self._finish(copies)

        if missing := [job for job in jobs if job not in copies]:
            sources = await look_up(missing, self._mailbox)
            self._store.jobs.take(
                Step.LOSE, (job for job in missing if job.ref not in sources), MOVED_AWAY
            )
            # Moving it again might add a copy each time, on a server that alters what it copies.
            self._store.jobs.take(
                Step.PARK,
                (job for job in missing if job.ref in sources),
                f'The server reported a move to "{target}", but no copy was found there.',
            )
        elif target != INBOX and all(
            job.kind in FILINGS and not job.is_users_choice for job in jobs
        ):
            await self._targets.account_for(target, before, len(copies))

    async def _finish_interrupted(
        self, jobs: list[Job], sources: dict[Ref, Stub], target: str
    ) -> list[Job]:
        """Complete the moves that got as far as a copy, and return the other jobs."""
        copies = await self._copies.of_interrupted(jobs, target)
        doubled = {job: sources[job.ref] for job in copies if job.ref in sources}
        # If the user has read or tagged the source meanwhile, that is the one to keep.
        outdated = [
            copies.pop(job).ref
            for job, source in doubled.items()
            if not source.deleted
            and (reason_to_skip(job, source) or set(source.flags).difference(copies[job].flags))
        ]
        await self._remove(outdated)
        await self._remove([job.ref for job in doubled if job in copies])
        await self._finish({job: stub.ref for job, stub in copies.items()})
        return [job for job in jobs if job not in copies]

    async def _mark_unread(self, refs: list[Ref]) -> None:
        """Before the move, so that no crash and no client ever finds the mail read in INBOX."""
        try:
            await self._mailbox.mark_seen(refs, seen=False)
        except TryLater:
            raise
        except CommandRefused as error:
            log.warning("Snoozed mail could not be marked unread", cause=str(error))

    async def _remove(self, spare: list[Ref]) -> None:
        try:
            await self._mailbox.remove(spare)
        except CommandRefused as error:
            raise TryLater(str(error)) from None  # giving up would leave two copies

    async def _finish(self, copies: dict[Job, Ref]) -> None:
        if not copies:
            return
        if self._marks_seen(next(iter(copies))):
            try:
                await self._mailbox.mark_seen(list(copies.values()))
            except CommandRefused as error:
                log.warning("Filed mail could not be marked read", cause=str(error))
        jobs = self._store.jobs
        with self._store.transaction():
            jobs.lie_at(copies.items())
            filed = jobs.take(Step.FILE, copies)
            self._locate({job: ref for job, ref in copies.items() if not job.is_users_choice})
            for job in filed:
                for undone in jobs.by_id([job.undoes]) if job.undoes else ():
                    self._take_back(undone, job)
                if job.cancelled:
                    jobs.add_undo(job, afresh=job.kind is Kind.BACKLOG)

    def _locate(self, copies: dict[Job, Ref]) -> None:
        sightings, known = self._store.sightings, self._store.folders.known()
        # An undo may lead where the survey would never see the mail leave again.
        copies = {
            job: ref
            for job, ref in copies.items()
            if ref.folder not in known or known[ref.folder].role.is_followed
        }
        sightings.locate(
            Stub(ref, job.fingerprint, job.message_id, job.arrived, size=0)
            for job, ref in copies.items()
        )
        sightings.carry_over({job.ref: ref for job, ref in copies.items() if job.kind in ONWARD})

    def _take_back(self, job: Job, undo: Job) -> None:
        jobs = self._store.jobs
        if not jobs.take(
            Step.UNDO, [job, *(later for later in jobs.onward_from(job) if later.filed_at)]
        ):
            return
        if undo.voids_up_to is not None:  # a fresh start
            return
        if is_pinned_by_undo(job):
            self._store.inbox.pin(job.fingerprint, job.arrived, job.source)
        if job.kind in FILINGS:
            jobs.correct(job, INBOX)
        elif job.kind in ONWARD and (place := undo.filed_at):
            self._store.sightings.carry_over({undo.ref: place})
            # So that the move before it can be undone too.
            earlier = jobs.about([job.fingerprint])[job.fingerprint]
            before = (
                move for move in earlier if move.state is State.FILED and move.filed_at == job.ref
            )
            jobs.lie_at((move, place) for move in before if move.kind is not Kind.UNDO)

    def _marks_seen(self, job: Job) -> bool:
        return self._mark_seen and job.kind in FILINGS
