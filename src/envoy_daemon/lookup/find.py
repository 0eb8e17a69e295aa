"""Find the mail that a job or a Message-ID stands for, wherever it lies now."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from envoy_daemon.core.errors import FolderMissing, Renumbered
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import Folder, Mail, Query, Ref, Stub
from envoy_daemon.lookup.read import read_anywhere
from envoy_daemon.lookup.search import Sieve, search_mails
from envoy_daemon.store import Store
from envoy_daemon.store.job import Job

_MOST_NAMESAKES = 50  # mails with the same Message-ID


async def mails_of(jobs: Sequence[Job], mailbox: Mailbox, store: Store) -> dict[Job, Mail]:
    """Their headers, for the mails that are at one of the places that Envoy knows of."""
    prints = {job.fingerprint for job in jobs}
    others, sightings = store.jobs.about(prints), store.sightings.of(prints)
    aside = store.folders.aside()

    def places(job: Job) -> list[Ref]:
        by_jobs = (
            earlier.filed_at or earlier.ref for earlier in (job, *others.get(job.fingerprint, ()))
        )
        seen = (one.ref for one in sightings.get(job.fingerprint, ()) if one.present)
        return [*by_jobs, *sorted(seen, key=lambda ref: ref.folder in aside)]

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


async def copies_in(folder: str, stubs: Iterable[Stub], mailbox: Mailbox) -> dict[Ref, Ref]:
    """For each of these mails that has the folder as a label too, its place there."""
    by_day: dict[float, dict[tuple[str, float], Ref]] = {}
    for stub in stubs:
        by_day.setdefault(stub.arrived // 86400, {})[stub.fingerprint, stub.arrived] = stub.ref
    found: dict[Ref, Ref] = {}
    with suppress(FolderMissing, Renumbered):
        for wanted in by_day.values():
            times = {arrived for _, arrived in wanted}
            hits = await mailbox.search(Query(folder, since=min(times), before=max(times) + 1))
            for copy in await mailbox.stubs([ref for ref, arrived in hits if arrived in times]):
                if ref := wanted.get((copy.fingerprint, copy.arrived)):
                    found[ref] = copy.ref
    return found
