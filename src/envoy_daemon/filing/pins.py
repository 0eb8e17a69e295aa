"""The one record of "the user put it here". Only a move that they ask for takes such mail out."""

from collections.abc import Collection

from envoy_daemon.core.values import INBOX, Stub
from envoy_daemon.store import Store
from envoy_daemon.store.job import Job
from envoy_daemon.store.kinds import Trait

PINNED = "You put it there yourself."


def pin(store: Store, stub: Stub) -> None:
    store.inbox.pin(stub.fingerprint, stub.arrived, stub.ref.folder)
    if stub.ref.folder == INBOX:  # the survey learns from it
        store.sightings.locate([stub])
        store.folders.mark_surveyed(INBOX, None)


def is_pinned_by_undo(job: Job) -> bool:
    """Mail that is put back into a stage is not, since a later mail may move it on again."""
    return job.source == INBOX or job.kind.has(Trait.BY_RULE)


def pinned_among(store: Store, jobs: Collection[Job]) -> set[Job]:
    """The jobs that would take their mail from where the user put it."""
    unasked = [job for job in jobs if not job.kind.has(Trait.ASKED_FOR)]
    pins = {
        (folder, *pin)
        for folder in {job.source for job in unasked}
        for pin in store.inbox.pins((job.fingerprint for job in unasked), folder)
    }
    return {job for job in unasked if (job.source, job.fingerprint, job.arrived) in pins}
