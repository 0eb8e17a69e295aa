"""The journal as an assistant may see it: masked, without private mail or folders."""

import json
from collections.abc import Sequence
from functools import partial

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


class ScreenedJournal:
    def __init__(
        self, screen: Screen, lookup: ScreenedLookup, mailbox: Mailbox, store: Store
    ) -> None:
        self._screen = screen
        self._lookup = lookup
        self._mailbox = mailbox
        self._store = store

    async def first(self, jobs: Sequence[Job], limit: int) -> list[Job]:
        """The first `limit` of the jobs that may be shown."""
        found: list[Job] = []
        for start in range(0, len(jobs), _CHUNK):
            found += await self._public(jobs[start : start + _CHUNK])
            if len(found) >= limit:
                break
        return found[:limit]

    async def _public(self, jobs: Sequence[Job]) -> list[Job]:
        jobs = [job for job in jobs if not self._store.outbox.has(job.message_id)]
        # A job knows neither recipients nor references nor text, so only the mail itself can tell.
        mails = await mails_of(jobs, self._mailbox, self._store)
        public = {mail.stub.ref: mail for mail in await self._lookup.public([*mails.values()])}
        found = {
            job: public[mail.stub.ref] for job, mail in mails.items() if mail.stub.ref in public
        }
        if self._screen.is_in_use:
            return [self._masked(self._redacted(job), mail) for job, mail in found.items()]
        return [self._masked(job, found.get(job)) for job in jobs]

    def _masked(self, job: Job, mail: Mail | None) -> Job:
        masked = partial(self._screen.masked, about=mail)
        grounds = json.loads(job.grounds)
        grounds["evidence"] = [
            (
                *(one.folder, one.probability, one.from_sender),
                [(sender, masked(subject)) for sender, subject in one.similar],
            )
            for one in job.evidence
        ]
        return job._replace(
            subject=masked(job.subject),
            reason=masked(job.reason),
            remark=masked(job.remark),
            grounds=json.dumps(grounds),
        )

    def _redacted(self, job: Job) -> Job:
        """A folder that is gone may be a private one under its old name."""
        known = self._store.folders.known()
        shown = {
            INBOX,
            job.folder,
            *self._screen.public(name for name in known if known[name].exists),
        }
        hidden = [candidate.folder for candidate in job.evidence if candidate.folder not in shown]

        def said(words: str) -> str:
            names = self._screen.names_private_folder(words) or any(
                folder in words for folder in hidden
            )
            return _WITHHELD if names else words

        # The similar mails are stored by sender and subject, and may have become private since.
        grounds = json.loads(job.grounds)
        grounds["evidence"] = [
            (candidate.folder, candidate.probability, candidate.from_sender, ())
            for candidate in job.evidence
            if candidate.folder in shown
        ]
        reason, remark = said(job.reason), said(job.remark)
        if job.kind is Kind.STAGES:  # its reason quotes a later mail, which may be private
            reason = "It follows a later mail of its conversation."
        return job._replace(reason=reason, remark=remark, grounds=json.dumps(grounds))
