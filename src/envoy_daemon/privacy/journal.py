"""The journal as an assistant may see it: without private mail, or a private folder's name."""

import json
from collections.abc import Sequence

from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import INBOX
from envoy_daemon.lookup.find import mails_of
from envoy_daemon.privacy.lookup import ScreenedLookup
from envoy_daemon.privacy.screen import PRIVATE_FROM, Screen
from envoy_daemon.store import Store
from envoy_daemon.store.job import Job, Kind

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
        if not self._screen.is_in_use:
            return jobs
        # A job knows neither recipients nor references, so only the mail itself can tell.
        mails = await mails_of([*filter(self._is_clear, jobs)], self._mailbox, self._store)
        public = {it.stub.ref for it in await self._lookup.public([*mails.values()])}
        return [self._redacted(job) for job, mail in mails.items() if mail.stub.ref in public]

    def _is_clear(self, job: Job) -> bool:
        is_private = self._screen.is_private
        places = (job.source, job.folder, job.corrected_to, job.then_to)
        chance = sum(it.probability for it in job.evidence if is_private(it.folder))
        return chance < PRIVATE_FROM and not any(is_private(it) for it in places if it)

    def _redacted(self, job: Job) -> Job:
        """A folder that is gone may be a private one under its old name."""
        known = self._store.folders.known()
        shown = {INBOX, job.folder, *self._screen.public(it for it in known if known[it].exists)}
        hidden = [it.folder for it in job.evidence if it.folder not in shown]

        def said(words: str) -> str:
            names = self._screen.names_private_folder(words) or any(it in words for it in hidden)
            return _WITHHELD if names else words

        # The similar mails are stored by sender and subject, and may have become private since.
        grounds = json.loads(job.grounds)
        grounds["evidence"] = [
            (it.folder, it.probability, it.from_sender, ())
            for it in job.evidence
            if it.folder in shown
        ]
        reason, remark = said(job.reason), said(job.remark)
        if job.kind is Kind.STAGES:  # its reason quotes a later mail, which may be private
            reason = "It follows a later mail of its conversation."
        return job._replace(reason=reason, remark=remark, grounds=json.dumps(grounds))
