"""Is a job's mail still where, and as, the job found it? If not, the user wins."""

from collections.abc import Mapping, Sequence

from envoy_daemon.core.batches import grouped
from envoy_daemon.core.errors import FolderMissing
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import Ref, Stub
from envoy_daemon.filing.pins import PINNED, pinned_among
from envoy_daemon.store import Store
from envoy_daemon.store.job import Job, State
from envoy_daemon.store.kinds import Kind, Trait
from envoy_daemon.store.transitions import Step

MOVED_AWAY = "You moved or deleted it first."
CANCELLED = "You cancelled it with `envoyd undo`."


def reason_to_skip(job: Job, stub: Stub | None) -> tuple[Step, str] | None:
    """The job's next step, if its mail is to be left alone."""
    # A restore can give a UID to another mail and yet keep the UIDVALIDITY.
    if stub is None or stub.deleted or stub.fingerprint != job.fingerprint:
        return Step.LOSE, MOVED_AWAY
    if job.cancelled:
        return Step.SKIP, CANCELLED
    if job.kind.has(Trait.ASKED_FOR) or job.kind.has(Trait.MOVES_NOTHING):
        return None
    if job.condition:
        is_unread = not stub.seen and (job.must_be_read or job.read_at is not None)
        holds = job.state is not State.QUEUED and (stub.flagged or is_unread)
        return (Step.WAIT, "") if holds else None
    if stub.flagged:
        return Step.SKIP, "You flagged it."
    if stub.seen and job.kind is Kind.NEW:
        return Step.SKIP, "You read it first."
    return None


def still_wanted(store: Store, jobs: Sequence[Job], stubs: Mapping[Ref, Stub]) -> list[Job]:
    """End the jobs whose mail the user has dealt with meanwhile, and return the others."""
    pinned = pinned_among(store, jobs)
    endings = grouped(
        jobs,
        lambda job: (
            (Step.SKIP, PINNED) if job in pinned else reason_to_skip(job, stubs.get(job.ref))
        ),
    )
    for ending, ended in endings.items():
        if ending:
            with store.transaction():
                taken = store.jobs.take(ending[0], ended, ending[1])
                store.waiting.note((job, stubs[job.ref]) for job in taken if ending[0] is Step.WAIT)
    return endings.get(None, [])


async def look_up(jobs: Sequence[Job], mailbox: Mailbox) -> dict[Ref, Stub]:
    """The mails of jobs with one source, as they are now."""
    try:
        stubs = await mailbox.stubs([job.ref for job in jobs]) if jobs else []
    except FolderMissing:
        return {}
    expected = {(job.ref, job.fingerprint) for job in jobs}
    return {stub.ref: stub for stub in stubs if (stub.ref, stub.fingerprint) in expected}


async def relocate(jobs: Sequence[Job], mailbox: Mailbox, store: Store) -> list[Job]:
    """Find the mails again after their folder was renumbered, and return the jobs that did."""
    source = jobs[0].source
    unread_only = all(
        job.kind is Kind.NEW and job.state is not State.MOVING and not job.condition for job in jobs
    )
    listing = await (mailbox.unread(source) if unread_only else mailbox.listing(source))
    free: dict[str, list[Stub]] = {}
    stubs = await mailbox.stubs(listing.refs(source))
    others = store.jobs.about(job.fingerprint for job in jobs)
    for stub in stubs:
        claims = others.get(stub.fingerprint)
        if claims and not any(
            claim.ref == stub.ref and claim.kind is jobs[0].kind for claim in claims
        ):
            free.setdefault(stub.fingerprint, []).append(stub)

    with store.transaction():
        for job in store.jobs.by_id(job.id for job in jobs):
            # The scan may have found it meanwhile.
            if job.uidvalidity != listing.uidvalidity and free.get(job.fingerprint):
                store.jobs.found_at(job, free[job.fingerprint].pop(0))
    now = store.jobs.by_id(job.id for job in jobs)
    return [job for job in now if job.uidvalidity == listing.uidvalidity]


async def relocate_or_lose(jobs: Sequence[Job], mailbox: Mailbox, store: Store) -> list[Job]:
    """Like `relocate`, and the jobs whose mail is not found end."""
    found = await relocate(jobs, mailbox, store)
    ids = {job.id for job in found}
    store.jobs.take(Step.LOSE, (job for job in jobs if job.id not in ids), MOVED_AWAY)
    return found
