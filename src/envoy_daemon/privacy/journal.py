"""The journal as an assistant may see it: masked, without private mail or folders."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from envoy_daemon.core.batches import chunks
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import INBOX, Mail
from envoy_daemon.lookup.find import mails_of
from envoy_daemon.privacy.lookup import ScreenedLookup
from envoy_daemon.privacy.screen import Screen
from envoy_daemon.store import Store
from envoy_daemon.store.job import Job
from envoy_daemon.store.kinds import Kind

_CHUNK = 50
_WITHHELD = "This is not shown."


@dataclass(frozen=True)
class ScreenedJournal:
    screen: Screen
    lookup: ScreenedLookup
    mailbox: Mailbox
    store: Store

    async def first(self, jobs: Sequence[Job], limit: int) -> list[Job]:
        """The first `limit` of the jobs that may be shown."""
        found: list[Job] = []
        for some in chunks(jobs, _CHUNK):
            found += await self._public(some)
            if len(found) >= limit:
                break
        return found[:limit]

    async def _public(self, jobs: Sequence[Job]) -> list[Job]:
        jobs = [job for job in jobs if not self.store.outbox.has(job.message_id)]
        # A job knows neither recipients nor references nor text, so only the mail itself can tell.
        mails = await mails_of(jobs, self.mailbox, self.store)
        public = {mail.stub.ref: mail for mail in await self.lookup.public([*mails.values()])}
        found = {job: public.get(mail.stub.ref) for job, mail in mails.items()}
        if self.screen.is_in_use:
            return [self._masked(self._redacted(job), mail) for job, mail in found.items() if mail]
        return [self._masked(job, found.get(job)) for job in jobs]

    def _masked(self, job: Job, mail: Mail | None) -> Job:
        masked = partial(self.screen.masked, about=mail)
        evidence = (
            replace(
                one, similar=tuple((sender, masked(subject)) for sender, subject in one.similar)
            )
            for one in job.evidence
        )
        return job.with_evidence(evidence)._replace(
            subject=masked(job.subject), reason=masked(job.reason), remark=masked(job.remark)
        )

    def _redacted(self, job: Job) -> Job:
        """A folder that is gone may be a private one under its old name."""
        existing = (name for name, folder in self.store.folders.known().items() if folder.exists)
        shown = {INBOX, job.folder, *self.screen.public(existing)}
        hidden = [one.folder for one in job.evidence if one.folder not in shown]

        def said(words: str) -> str:
            names_hidden = any(folder in words for folder in hidden)
            return _WITHHELD if names_hidden or self.screen.names_private_folder(words) else words

        reason = said(job.reason)
        if job.kind is Kind.STAGES:  # its reason quotes a later mail, which may be private
            reason = "It follows a later mail of its conversation."
        # The similar mails are stored by sender and subject, and may have become private since.
        evidence = (replace(one, similar=()) for one in job.evidence if one.folder in shown)
        return job.with_evidence(evidence)._replace(reason=reason, remark=said(job.remark))
