"""Find the mail that a job or a Message-ID stands for, wherever it lies now."""

from collections.abc import Sequence

from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import Folder, Mail, Query, Ref
from envoy_daemon.lookup.read import read_anywhere
from envoy_daemon.lookup.search import Sieve, search_mails
from envoy_daemon.store import Store
from envoy_daemon.store.job import Job

_MOST_NAMESAKES = 50  # mails with the same Message-ID


async def mails_of(jobs: Sequence[Job], mailbox: Mailbox, store: Store) -> dict[Job, Mail]:
    """Their headers, for the mails that are at one of the places that Envoy knows of."""
    prints = {job.fingerprint for job in jobs}
    others, sightings = store.jobs.about(prints), store.sightings.of(prints)

    def places(job: Job) -> list[Ref]:
        by_jobs = (
            earlier.filed_at or earlier.ref for earlier in (job, *others.get(job.fingerprint, ()))
        )
        return [
            *by_jobs,
            *(sighting.ref for sighting in sightings.get(job.fingerprint, ()) if sighting.present),
        ]

    refs = list({ref for job in jobs for ref in places(job)})
    there = {
        (mail.stub.ref, mail.stub.fingerprint): mail
        for mail in await read_anywhere(mailbox, refs, limit=0)
        if not mail.stub.deleted
    }
    found: dict[Job, Mail] = {}
    for job in jobs:
        for ref in places(job):
            if mail := there.get((ref, job.fingerprint)):
                found.setdefault(job, mail)
    return found


async def with_message_id(
    message_id: str,
    mailbox: Mailbox,
    folders: Sequence[Folder],
    folder: str = "*",
    *,
    sieve: Sieve | None = None,
) -> list[Mail]:
    """Anyone can write any Message-ID, so there may be several."""
    if not (bare := message_id.strip().strip("<>").strip()):
        return []
    query = Query(folder, message_id=bare)
    hits = await search_mails(mailbox, folders, query, limit=_MOST_NAMESAKES, sieve=sieve)
    return [mail for mail in hits.mails if mail.stub.message_id == f"<{bare}>"]
