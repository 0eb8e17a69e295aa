"""Plan for the mail that already lies in INBOX, read or not."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from envoy_daemon.config import Config
from envoy_daemon.core.condition import NOW, Event, Observed
from envoy_daemon.core.errors import ConfigError
from envoy_daemon.core.folder_names import lies_in
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import INBOX, Mail, Ref, Stub
from envoy_daemon.filing.decide.decisions import LONG_WAIT_SECONDS
from envoy_daemon.filing.locate import MOVED_AWAY
from envoy_daemon.precedent.history import as_surveyed
from envoy_daemon.store import Store
from envoy_daemon.store.job import OPEN, Job, State, Timing, Wait
from envoy_daemon.store.kinds import FILINGS, Kind
from envoy_daemon.store.transitions import Step

BACKLOG = (Kind.BACKLOG,)


@dataclass(frozen=True, slots=True)
class PlanFilter:
    """The part of a plan that meets all of these."""

    arrived_before: float | None = None
    folders: Sequence[str] = ()  # each with those below it
    only_seen: bool = False

    def of(self, jobs: Sequence[Job], stubs: Mapping[Ref, Stub]) -> list[Job]:
        planned, wanted = {job.folder or INBOX for job in jobs}, set()
        for name in self.folders:
            below = {folder for folder in planned if lies_in(folder, name)}
            if planned and not below:
                raise ConfigError(f'The plan has no folder "{name}"; `envoyd backlog` shows it.')
            wanted |= below
        return [
            job
            for job in jobs
            if (not self.folders or job.folder in wanted)
            and (self.arrived_before is None or job.arrived < self.arrived_before)
            and (not self.only_seen or (job.ref in stubs and stubs[job.ref].seen))
        ]


async def in_inbox(mailbox: Mailbox) -> list[Stub]:
    return await mailbox.stubs((await mailbox.listing(INBOX)).refs(INBOX))


def unplanned(stubs: list[Stub], store: Store, *, afresh: bool = False) -> list[Stub]:
    """The mail that has yet to be planned, newest first. With `afresh`, planned mail counts too.

    Planned mail that is not among the `stubs` has left INBOX, and is taken off the plan.
    """
    own, histories = store.outbox.message_ids(), as_surveyed(store, {s.fingerprint for s in stubs})
    movable = [
        stub
        for stub in stubs
        if not (stub.flagged or stub.deleted or stub.message_id in own)
        and not histories[stub.fingerprint].was_put_back(stub.arrived)
    ]
    here = {stub.ref for stub in movable}
    waiting = here.intersection(job.ref for job in _waiting(store))
    left = (job for job in plan(store) if job.ref not in (waiting if job.forgotten else here))
    store.jobs.take(Step.LOSE, left, MOVED_AWAY)
    covered = {
        job.ref for history in histories.values() for job in history.jobs if _covers(job, afresh)
    }
    return sorted(
        (stub for stub in movable if stub.ref not in covered), key=lambda stub: -stub.arrived
    )


def _covers(job: Job, afresh: bool) -> bool:
    if job.kind is not Kind.BACKLOG:
        return job.state in OPEN
    if job.state in (State.QUEUED, State.PLANNED) or (job.state is State.KEPT and job.sure):
        return not afresh
    return job.state in OPEN


def offer_waiting(store: Store, stubs: Mapping[Ref, Stub], config: Config, now: float) -> None:
    """Plan to file the mail that has long waited for something other than its day.

    It goes on waiting until the plan is applied, so the offer is no part of its history till then.
    """
    offered = store.jobs.planned_places(Kind.BACKLOG)
    with store.transaction():
        if not offered:
            store.plan.planned_by = _planned_by(config, store)
        for job in _waiting(store):
            # Old mail that has woken, or that an earlier plan left waiting, starts afresh.
            is_fresh = job.kind is Kind.BACKLOG or job.decided_by == Kind.SNOOZE or not job.arrived
            is_overdue = now - (job.created if is_fresh else job.arrived) > LONG_WAIT_SECONDS
            stub, is_for_event = stubs.get(job.ref), isinstance(job.until(now), Event)
            if not (is_overdue and is_for_event and stub) or stub.flagged or job.ref in offered:
                continue
            if stub.seen or (job.sure and config.filing.when != "read"):
                store.jobs.add_decided(
                    Mail(stub, sender=job.sender, subject=job.subject),
                    Kind.BACKLOG,
                    State.PLANNED,
                    folder=job.folder,
                    decided_by=job.decided_by,
                    reason=f"It has waited for over 30 days. {job.reason}",
                    forgotten=True,
                    **Timing(NOW, Observed(0.0 if stub.seen else None)).as_columns(),
                )


def _waiting(store: Store) -> list[Job]:
    return store.jobs.in_state(State.WAITING, kinds=FILINGS)


def plan(store: Store) -> list[Job]:
    return store.jobs.in_state(State.PLANNED, kinds=BACKLOG)


def apply(store: Store, part: Iterable[Job], now: float) -> list[Job]:
    """Hand these jobs to the mover as they stand. Mail whose time has not come waits for it."""
    with store.transaction():
        stored = store.jobs.by_id(job.id for job in part)
        jobs = [job for job in stored if job.state is State.PLANNED]
        places = {job.ref for job in jobs}
        replaced = (job for job in _waiting(store) if job.ref in places)
        store.jobs.take(Step.CANCEL, replaced, "`envoyd backlog` has taken it over.")
        not_due = (job for job in jobs if job.until(now))
        waiting = store.jobs.take(Step.WAIT, not_due, forgotten=False)
        store.sightings.unsettle(job.fingerprint for job in waiting)
        store.jobs.take(Step.APPLY, jobs, forgotten=False)
        store.plan_mail.prune()
    return waiting + store.jobs.in_state(State.DECIDED, State.MOVING, kinds=BACKLOG)


def queue(store: Store, stubs: list[Stub], allowance: float | None, config: Config) -> None:
    """With no `allowance`, planning is paid for from the day's budget."""
    with store.transaction():
        if not store.jobs.count(State.PLANNED, kinds=BACKLOG):
            store.plan.planned_by = _planned_by(config, store)
        store.plan_mail.prune()
        for stub in stubs:
            store.jobs.add(stub, Kind.BACKLOG)
        store.plan.allowance = allowance
        store.jobs.stop_waiting(Wait.USER)


def stop_planning(store: Store) -> None:
    """Planning costs money, so it does not go on without the command that asked for it."""
    store.jobs.wait_for(store.jobs.in_state(State.QUEUED, kinds=BACKLOG), Wait.USER)


def is_complete(store: Store) -> bool:
    """Whether there is a plan, or one half applied, with no mail still to be decided."""
    decided = store.jobs.count(State.PLANNED, State.DECIDED, State.MOVING, kinds=BACKLOG)
    return bool(decided) and not store.jobs.count(State.QUEUED, kinds=BACKLOG)


def drop(store: Store) -> None:
    """Take the plan's decisions out of the journal, including those that kept mail."""
    jobs = store.jobs.in_state(State.QUEUED, State.PLANNED, State.KEPT, kinds=BACKLOG)
    store.jobs.take(Step.DROP, jobs, "You dropped the plan.", decided=None)


def changes_since_planning(store: Store, config: Config) -> list[str]:
    """Why the plan is stale; nothing if it is not."""
    mode, notes = now = _planned_by(config, store)
    old_mode, old_notes = store.plan.planned_by or now
    changes = [f'the mode has changed from "{old_mode}" to "{mode}"'] if mode != old_mode else []
    return changes + ["the notes have changed"] * (notes != old_notes)


def _planned_by(config: Config, store: Store) -> tuple[str, str]:
    return config.filing.mode, store.notes(config.notes_dir).digest()
