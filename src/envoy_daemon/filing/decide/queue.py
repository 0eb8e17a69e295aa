"""Choose the queued jobs whose turn it is, and read their mail."""

from collections.abc import Collection
from functools import partial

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
from envoy_daemon.filing.decide.cases import Case, Cases
from envoy_daemon.filing.decide.model_access import ModelAccess
from envoy_daemon.filing.decide.workers import Workers
from envoy_daemon.filing.retries import hold_for, park_hopeless, retry_alone
from envoy_daemon.lookup.read import delivers_other_mail
from envoy_daemon.store import Store
from envoy_daemon.store.job import Job, State, Wait
from envoy_daemon.store.kinds import Kind

BATCH = 250


class Queue:
    def __init__(
        self,
        mailbox: Mailbox,
        store: Store,
        cases: Cases,
        access: ModelAccess,
        workers: Workers,
        *,
        model_decides_all: bool,
    ) -> None:
        self._store = store
        self._cases = cases
        self.catch_up = cases.catch_up
        self._access = access
        self._workers = workers
        self._model_decides_all = model_decides_all
        self._blame = store.blame("read failures")
        self._control = partial(delivers_other_mail, mailbox, store)

    def next_jobs(self, kinds: Collection[Kind]) -> list[Job]:
        """Jobs of one kind and one UIDVALIDITY: a batch for precedent, or a few for the model."""
        if not (kinds := self._store.next_jobs.kinds_in(State.QUEUED, kinds)):
            return []
        for_model = self._access.open_to(kinds)
        # Mail that is bound for the model anyway is not fetched before a worker is near.
        # A backlog is read first, to be grouped.
        rationed = [
            kind for kind in for_model if self._model_decides_all and kind is not Kind.BACKLOG
        ]
        jobs = (
            self._for_workers(rationed)
            or self._due([Wait.NOTHING], [kind for kind in kinds if kind not in rationed], BATCH)
            or self._for_workers([kind for kind in for_model if kind not in rationed])
        )
        by_ref = {job.ref: job for job in jobs if _alike(job, jobs[0])}
        return [by_ref[ref] for batch in self._blame.batches(by_ref)[:1] for ref in batch]

    async def read(self, jobs: list[Job]) -> list[Case]:
        """Raises what has interrupted the connection's work, once the jobs are seen to."""
        if not jobs:
            return []
        try:
            refs = [job.ref for job in jobs]
            cases = await self._blame.attempt(
                refs, partial(self._cases.gather, jobs), self._control
            )
        except (StateError, PrecedentLost, FolderMissing, Renumbered):
            raise
        except Exception as error:
            verdict = self._failed(jobs, error)
            refuses_all = isinstance(error, CommandRefused) and verdict != Verdict.MAIL
            if refuses_all or isinstance(error, ConnectionLost):
                raise
            return []
        ended = set(refs) - {case.job.ref for case in cases}
        self._store.blame("ask failures").start_afresh(ended)
        return cases

    def _for_workers(self, kinds: Collection[Kind]) -> list[Job]:
        if not self._workers.want_more:
            return []
        due = self._due([Wait.NOTHING, Wait.MODEL], kinds, self._workers.room)
        return list(filter(self._workers.can_take, due))

    def _due(self, waits: list[Wait], kinds: Collection[Kind], limit: int) -> list[Job]:
        in_hand = self._workers.in_hand
        left_out = in_hand | self._workers.left_for_next_run
        while True:
            found = self._store.next_jobs.to_decide(waits, kinds, limit + len(left_out))
            jobs = due = [job for job in found if job.id not in left_out][:limit]
            for blame in (self._blame, self._store.blame("ask failures")):
                jobs = park_hopeless(self._store, blame, jobs)
            if len(jobs) == len(due):
                # Reading one that may kill the process would waste the conversations in flight.
                return [job for job in jobs if not (in_hand and self._may_kill(job))]

    def _may_kill(self, job: Job) -> bool:
        return self._blame.record(job.ref).crashes >= SUSPECT_AFTER

    def _failed(self, jobs: list[Job], error: Exception) -> str:
        record = self._blame.record(jobs[0].ref)
        if record.verdict == Verdict.MAIL:
            retry_alone(self._store, self._blame, jobs[0], explained(error))
        elif record.verdict == Verdict.SERVICE or len(jobs) == 1:
            hold_for(self._store, "reading", jobs, explained(error), backoff(record.failures))
        return record.verdict


def _alike(job: Job, other: Job) -> bool:
    return (job.kind, job.source, job.uidvalidity) == (other.kind, other.source, other.uidvalidity)
