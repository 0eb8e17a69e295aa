"""What a pass has done in an account, for the person who ran it."""

from collections import Counter
from dataclasses import dataclass

from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core.values import INBOX, OWN_DOMAIN, Query
from envoy_daemon.runtime.connect import connected
from envoy_daemon.store import Store
from envoy_daemon.store.job import OPEN, UNDER_WAY, Job, State
from envoy_daemon.store.kinds import FILINGS, Kind


@dataclass(frozen=True, slots=True)
class Summary:
    """Of a dry run, it counts what would have been done."""

    filed: int
    waiting: int  # also from earlier passes
    kept: int
    held_up: int  # by a trouble, the budget or a limit, or parked
    cost_usd: float


def summarize(store: Store, since: float, now: float) -> Summary:
    paid_for = store.journal.decided_since(since)
    decided = [job for job in paid_for if job.kind in FILINGS]
    states = Counter(_outcome(job, now) for job in decided if job.state is State.PLANNED)
    return Summary(
        filed=len(store.journal.filed_since(since)) + states[State.FILED],
        waiting=store.jobs.count(State.WAITING, kinds=FILINGS) + states[State.WAITING],
        kept=sum(job.state is State.KEPT for job in decided) + states[State.KEPT],
        held_up=store.jobs.count(*UNDER_WAY, kinds=[Kind.NEW]) + len(store.journal.parked()),
        cost_usd=sum(job.effort.cost_usd for job in paid_for),
    )


def _outcome(planned: Job, now: float) -> State:
    if planned.folder == INBOX:
        return State.KEPT
    return State.WAITING if planned.until(now) or planned.flagged else State.FILED


async def count_older_mail(config: Config, account: AccountConfig, store: Store) -> int:
    """The mail in INBOX that only `backlog` would decide. Three searches, however much there is."""
    async with connected(config, account) as mailbox:
        listing = await mailbox.listing(INBOX)
        last = max(listing.uids, default=0)
        unflagged = await mailbox.may_be(INBOX, 1, last, "UNFLAGGED") if last else set()
        own = await mailbox.search(Query(INBOX, sender=OWN_DOMAIN))
    jobs = store.jobs.in_state(*OPEN)
    jobs += store.jobs.in_state(State.KEPT, State.PLANNED, State.PARKED, kinds=[Kind.NEW])
    jobs += (job for job in store.jobs.in_state(State.KEPT, kinds=[Kind.BACKLOG]) if job.sure)
    pinned = store.sightings.captions(store.inbox.pinned()).values()
    taken = {*(job.ref for job in jobs), *(caption.ref for caption in pinned), *dict(own)}
    return sum(ref.uid in unflagged and ref not in taken for ref in listing.refs(INBOX))
