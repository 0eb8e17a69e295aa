"""Choose the queued jobs whose turn it is, read their mail, and consult precedent on it."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from envoy_daemon.core.backoff import backoff
from envoy_daemon.core.blame import SUSPECT_AFTER, Verdict
from envoy_daemon.core.errors import (
    CommandRefused,
    ConnectionLost,
    FolderMissing,
    PrecedentLost,
    Renumbered,
    StateError,
    explained,
)
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import Mail
from envoy_daemon.filing.conversations import Conversations
from envoy_daemon.filing.decide.decider import Case
from envoy_daemon.filing.decide.model_access import ModelAccess
from envoy_daemon.filing.decide.workers import Workers
from envoy_daemon.filing.forgery import Forgeries
from envoy_daemon.filing.locate import MOVED_AWAY, relocate_or_lose, still_wanted
from envoy_daemon.filing.retries import hold_for, park_hopeless, retry_alone
from envoy_daemon.lookup.read import DECISION_BYTES, delivers_other_mail, read_mails
from envoy_daemon.precedent.consult import Precedents
from envoy_daemon.store import Store
from envoy_daemon.store.job import Job, State, Wait
from envoy_daemon.store.kinds import FILINGS, IN_SENT, Kind
from envoy_daemon.store.transitions import Step

BATCH = 250


class Batch(NamedTuple):
    size: int
    cases: list[Case]  # without the jobs that have ended meanwhile

    @property
    def is_full(self) -> bool:
        return self.size == BATCH


@dataclass(eq=False)
class Queue:
    mailbox: Mailbox
    store: Store
    precedents: Precedents
    forgeries: Forgeries
    conversations: Conversations
    access: ModelAccess
    workers: Workers
    model_decides_all: bool

    def __post_init__(self) -> None:
        self._blame = self.store.blame("read failures")

    async def next_batch(self, kinds: Collection[Kind]) -> Batch:
        if await self.forgeries.catch_up(self.mailbox):
            return Batch(1, [])
        if set(FILINGS).intersection(self.store.next_jobs.kinds_in(State.QUEUED, kinds)):
            # Sent comes first, since the mail may have been answered, or its sender written to.
            await self.conversations.catch_up()
        jobs = self._next_jobs(kinds)
        return Batch(len(jobs), await self._read(jobs) if jobs else [])

    def _next_jobs(self, kinds: Collection[Kind]) -> list[Job]:
        """Jobs of one kind and one UIDVALIDITY: a batch for precedent, or a few for the model."""
        if not (kinds := self.store.next_jobs.kinds_in(State.QUEUED, kinds)):
            return []
        for_model = self.access.open_to(kinds)
        # Mail that is bound for the model anyway is not fetched before a worker is near.
        # A backlog is read first, to be grouped.
        rationed = [
            kind for kind in for_model if self.model_decides_all and kind is not Kind.BACKLOG
        ]
        jobs = (
            self._for_workers(rationed)
            or self._due([Wait.NOTHING], [kind for kind in kinds if kind not in rationed], BATCH)
            or self._for_workers([kind for kind in for_model if kind not in rationed])
        )
        by_ref = {job.ref: job for job in jobs if _alike(job, jobs[0])}
        return [by_ref[ref] for batch in self._blame.batches(by_ref)[:1] for ref in batch]

    async def _read(self, jobs: list[Job]) -> list[Case]:
        """Raises what has interrupted the connection's work, once the jobs are seen to."""
        try:
            refs = [job.ref for job in jobs]
            control = partial(delivers_other_mail, self.mailbox, self.store)
            cases = await self._blame.attempt(refs, partial(self._gather, jobs), control)
        except (StateError, PrecedentLost, FolderMissing, Renumbered):
            raise
        except Exception as error:
            verdict = self._failed(jobs, error)
            refuses_all = isinstance(error, CommandRefused) and verdict != Verdict.MAIL
            if refuses_all or isinstance(error, ConnectionLost):
                raise
            return []
        ended = set(refs) - {case.job.ref for case in cases}
        self.store.blame("ask failures").start_afresh(ended)
        return cases

    async def _gather(self, jobs: list[Job]) -> list[Case]:
        """The jobs share a kind and a UIDVALIDITY. A job ends if the user has acted first."""
        try:
            read = await self._fetch(jobs)
        except FolderMissing:
            if jobs[0].kind not in IN_SENT:
                raise
            self.store.jobs.take(Step.LOSE, jobs, MOVED_AWAY)
            return []
        except Renumbered:
            read = await self._fetch(await relocate_or_lose(jobs, self.mailbox, self.store))
        if jobs[0].kind in FILINGS:
            read = self._judged(read)
        early = not self.store.survey.surveyed
        precedents = self.precedents.consult(
            [mail for _, mail in read], backlog=jobs[0].kind is Kind.BACKLOG
        )
        similar = [
            [key for candidate in precedent.candidates for key in candidate.similar]
            for precedent in precedents
        ]
        known = self.store.sightings.captions(set().union(*similar))
        return [
            Case(job, mail, precedent, {key: known[key] for key in keys if key in known}, early)
            for (job, mail), precedent, keys in zip(read, precedents, similar, strict=True)
        ]

    def _judged(self, read: list[tuple[Job, Mail]]) -> list[tuple[Job, Mail]]:
        """Each job learns whether its mail looks forged, unless the user has chosen its folder."""
        reasons = self.conversations.note_received([mail for _, mail in read])
        judged = []
        for (job, mail), reason in zip(read, reasons, strict=True):
            if reason != job.forgery and job.decided_by not in ("user", Kind.SNOOZE):
                self.store.jobs.mark_forged(job, reason)
                job = job._replace(forgery=reason)
            judged.append((job, mail))
        return judged

    async def _fetch(self, jobs: list[Job]) -> list[tuple[Job, Mail]]:
        fetched = await read_mails(self.mailbox, [job.ref for job in jobs], limit=DECISION_BYTES)
        mails = {mail.stub.ref: mail for mail in fetched}
        with self.store.transaction():
            self.store.jobs.describe((job, mails[job.ref]) for job in jobs if job.ref in mails)
            self.store.jobs.release("reading", jobs)
            wanted = still_wanted(self.store, jobs, {ref: mail.stub for ref, mail in mails.items()})
        return [(job, mails[job.ref]) for job in wanted]

    def _for_workers(self, kinds: Collection[Kind]) -> list[Job]:
        if not self.workers.want_more:
            return []
        due = self._due([Wait.NOTHING, Wait.MODEL], kinds, self.workers.room)
        return list(filter(self.workers.can_take, due))

    def _due(self, waits: list[Wait], kinds: Collection[Kind], limit: int) -> list[Job]:
        in_hand = self.workers.in_hand
        left_out = in_hand | self.workers.left_for_next_run
        while True:
            found = self.store.next_jobs.to_decide(waits, kinds, limit + len(left_out))
            jobs = due = [job for job in found if job.id not in left_out][:limit]
            for blame in (self._blame, self.store.blame("ask failures")):
                jobs = park_hopeless(self.store, blame, jobs)
            if len(jobs) == len(due):
                # Reading one that may kill the process would waste the conversations in flight.
                return [job for job in jobs if not (in_hand and self._may_kill(job))]

    def _may_kill(self, job: Job) -> bool:
        return self._blame.record(job.ref).crashes >= SUSPECT_AFTER

    def _failed(self, jobs: list[Job], error: Exception) -> str:
        record = self._blame.record(jobs[0].ref)
        if record.verdict == Verdict.MAIL:
            retry_alone(self.store, self._blame, jobs[0], explained(error))
        elif record.verdict == Verdict.SERVICE or len(jobs) == 1:
            hold_for(self.store, "reading", jobs, explained(error), backoff(record.failures))
        return record.verdict


def _alike(job: Job, other: Job) -> bool:
    return (job.kind, job.source, job.uidvalidity) == (other.kind, other.source, other.uidvalidity)
