"""Whether a mail that Envoy has never seen was dragged into INBOX, or only fetched in late.

Either comes some time after its arrival. But a dragged one has also left a folder, so such mail
waits until the survey has counted what left the folders unseen.
"""

from envoy_daemon.core.condition import ONCE_READ
from envoy_daemon.core.values import INBOX, Stub
from envoy_daemon.filing.pins import pin
from envoy_daemon.precedent import departures
from envoy_daemon.precedent.departures import Departures
from envoy_daemon.store import Store
from envoy_daemon.store.job import Decision, Job, Timing, Wait
from envoy_daemon.store.kinds import Kind
from envoy_daemon.store.transitions import Step

LATE_SECONDS = 3
_CLOCKS_DIFFER_SECONDS = 3600


def settle_origins(store: Store, now: float) -> None:
    """After a complete survey: keep the mail that a departure explains, and release the rest."""
    late = store.jobs.waiting_for(Wait.ORIGIN, Kind.NEW)
    counted = store.survey.all_counted
    if not late and abs(now - counted) < _CLOCKS_DIFFER_SECONDS / 2:
        return
    with store.transaction():
        unread = store.inbox.unread() if late else set()
        for folder, gone in departures.load(store).items() if late else ():
            for job in _dragged_from(store, folder, gone, late):
                late.remove(job)
                # What has passed through a folder unseen has mostly been delivered to it since.
                is_recent = job.arrived >= counted - _CLOCKS_DIFFER_SECONDS
                is_read = job.uid not in unread  # a fetcher brings unread mail
                sure = is_recent or is_read or _is_at_home(store, job, folder)
                _keep(store, job, folder, sure=sure)
        store.survey.all_counted = now
        departures.save(store, {})
        store.jobs.stop_waiting(Wait.ORIGIN)


def is_late(stub: Stub, now: float) -> bool:
    return (stub.saved or now) - stub.arrived >= LATE_SECONDS


def has_departures(store: Store) -> bool:
    """If mail has left a folder unseen, scan at once, or later mail would be taken for it."""
    return bool(departures.load(store))


def forget_departures(store: Store) -> None:
    """After a scan that found no late mail: what has left the folders has not come to INBOX."""
    if has_departures(store) and not store.jobs.waiting_for(Wait.ORIGIN, Kind.NEW, 1):
        departures.save(store, {})


def _keep(store: Store, job: Job, folder: str, *, sure: bool) -> None:
    """If not `sure`, the mail is only kept: nothing is learnt, and it can be decided again."""
    if sure:
        store.jobs.take(Step.SKIP, [job], f'You moved it here from "{folder}".')
        pin(store, job.stub)
        return
    reason = f'It came late just as a mail left "{folder}", so you may have moved it here.'
    kept = Decision(INBOX, "precedent", reason, sure=False)
    store.jobs.decide(Step.KEEP, [(job, kept, Timing(ONCE_READ))])


def _is_at_home(store: Store, job: Job, folder: str) -> bool:
    return folder in store.sightings.folders_of_sender(job.sender)


def _dragged_from(store: Store, folder: str, gone: Departures, late: list[Job]) -> list[Job]:
    at_home = {job for job in late if _is_at_home(store, job, folder)}
    # Under cron, only SAVEDATE tells that a mail was late. Without it, its sender must fit.
    likely = [job for job in late if job in at_home or job.entered - job.arrived >= LATE_SECONDS]
    likely.sort(key=lambda job: (job not in at_home, -job.arrived))
    older = [job for job in likely if job.arrived <= gone.older_than][: gone.older]
    return older + [job for job in likely if job not in older][: gone.passed_through]
