"""Turn jobs into cases: fetch their mail, and consult precedent, a batch at a time."""

from dataclasses import dataclass

from envoy_daemon.core.errors import FolderMissing, Renumbered
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import Evidence, Mail, Precedent
from envoy_daemon.filing.forgery import Forgeries
from envoy_daemon.filing.locate import MOVED_AWAY, relocate_or_lose, still_wanted
from envoy_daemon.lookup.read import DECISION_BYTES, read_mails
from envoy_daemon.precedent.consult import Precedents
from envoy_daemon.privacy.screen import evidence
from envoy_daemon.store import Store
from envoy_daemon.store.job import Job
from envoy_daemon.store.kinds import FILINGS, IN_SENT, Kind
from envoy_daemon.store.sightings import Caption
from envoy_daemon.store.transitions import Step


@dataclass(frozen=True, slots=True)
class Case:
    """A job with all that is needed to decide it."""

    job: Job
    mail: Mail
    precedent: Precedent
    captions: dict[int, Caption]
    early: bool  # the first survey was not complete

    @property
    def forgery(self) -> str:
        """Why the mail looks forged, or "". Such mail must have no effect on any other."""
        return self.job.forgery

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        return evidence(self.precedent, self.captions)


class Cases:
    def __init__(
        self, mailbox: Mailbox, store: Store, precedents: Precedents, forgeries: Forgeries
    ) -> None:
        self._mailbox = mailbox
        self._store = store
        self._precedents = precedents
        self._forgeries = forgeries

    async def catch_up(self) -> bool:
        """Read some of what must be known before any mail is judged. Returns whether it did."""
        return await self._forgeries.catch_up(self._mailbox)

    async def gather(self, jobs: list[Job]) -> list[Case]:
        """The jobs share a kind and a UIDVALIDITY. A job ends if the user has acted first."""
        try:
            read = await self._read(jobs)
        except FolderMissing:
            if jobs[0].kind not in IN_SENT:
                raise
            self._store.jobs.take(Step.LOSE, jobs, MOVED_AWAY)
            return []
        except Renumbered:
            read = await self._read(await relocate_or_lose(jobs, self._mailbox, self._store))
        if jobs[0].kind in FILINGS:
            read = self._judged(read)
        early = not self._store.survey.surveyed
        precedents = self._precedents.consult(
            [mail for _, mail in read], backlog=jobs[0].kind is Kind.BACKLOG
        )
        captions = self._store.sightings.captions(
            {
                key
                for precedent in precedents
                for found in precedent.candidates
                for key in found.similar
            }
        )
        return [
            Case(
                job,
                mail,
                precedent,
                {
                    k: captions[k]
                    for found in precedent.candidates
                    for k in found.similar
                    if k in captions
                },
                early,
            )
            for (job, mail), precedent in zip(read, precedents, strict=True)
        ]

    def _judged(self, read: list[tuple[Job, Mail]]) -> list[tuple[Job, Mail]]:
        """Each job learns whether its mail looks forged, unless the user has chosen its folder."""
        reasons = self._forgeries.judge([mail for _, mail in read])
        judged = []
        for (job, mail), reason in zip(read, reasons, strict=True):
            if reason != job.forgery and job.decided_by not in ("user", Kind.SNOOZE):
                self._store.jobs.mark_forged(job, reason)
                job = job._replace(forgery=reason)
            judged.append((job, mail))
        return judged

    async def _read(self, jobs: list[Job]) -> list[tuple[Job, Mail]]:
        fetched = await read_mails(self._mailbox, [job.ref for job in jobs], limit=DECISION_BYTES)
        mails = {mail.stub.ref: mail for mail in fetched}
        with self._store.transaction():
            self._store.jobs.describe((job, mails[job.ref]) for job in jobs if job.ref in mails)
            self._store.jobs.release("reading", jobs)
            wanted = still_wanted(
                self._store, jobs, {ref: mail.stub for ref, mail in mails.items()}
            )
        return [(job, mails[job.ref]) for job in wanted]
