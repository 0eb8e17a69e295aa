"""Carry out decisions: one mover per account, which batches by folder whatever is waiting."""

from collections.abc import Callable, Collection
from dataclasses import KW_ONLY, dataclass

import structlog

from envoy_daemon.core.backoff import backoff
from envoy_daemon.core.blame import Verdict, one_by_one
from envoy_daemon.core.clock import next_midnight, time_left
from envoy_daemon.core.errors import (
    CommandRefused,
    ConnectionLost,
    FolderMissing,
    Refusal,
    Renumbered,
    Throttled,
    TryLater,
)
from envoy_daemon.core.folder_roles import own_role, role_of
from envoy_daemon.core.ports import Clock, Mailbox
from envoy_daemon.core.values import Folder
from envoy_daemon.filing.decide.policy import Policy
from envoy_daemon.filing.move.targets import FolderInDoubt, Targets, TooManyNewFolders
from envoy_daemon.filing.move.transfer import Transfer
from envoy_daemon.filing.pause import hold_moves
from envoy_daemon.filing.retries import hold_for, retry_alone
from envoy_daemon.store import Store
from envoy_daemon.store.job import SILENCERS, Job, Wait
from envoy_daemon.store.kinds import Kind, Trait
from envoy_daemon.store.transitions import Step

log = structlog.get_logger()

_BATCH = 1000
_TRIES = 3  # for a target that is missing or renumbered
_TRY_LATER_SECONDS = 60
# In a flood of mail, decided mail waits this long, so that each folder is opened less often.
_GATHER_SECONDS = 2.0


@dataclass(eq=False)
class Mover:
    mailbox: Mailbox
    store: Store
    targets: Targets
    policy: Callable[[], Policy]
    clock: Clock
    _: KW_ONLY
    kinds: Collection[Kind]
    mark_seen: bool
    ask_for_survey: Callable[[], None]

    def __post_init__(self) -> None:
        self._transfer = Transfer(self.mailbox, self.store, self.targets, self.mark_seen)
        self._gathering_since: float | None = None
        self._blame = self.store.blame("move failures")

    async def move_due(self, *, is_busy: bool = False, in_flood: bool = False) -> bool:
        """Make the next batch of moves that are due. Returns whether there were any."""
        now = self.clock.now()
        since, self._gathering_since = self._gathering_since or now, None
        if in_flood and time_left(_GATHER_SECONDS, since, now):
            self._gathering_since = since
            return False
        kinds = [kind for kind in self.kinds if not (is_busy and kind.has(Trait.QUIET))]
        groups: dict[object, list[Job]] = {}
        for job in self.store.next_jobs.to_move(kinds, _BATCH):
            alone = self._blame.is_suspect(job.ref) and job.id
            key = job.kind, job.source, job.uidvalidity, job.folder, alone
            groups.setdefault(key, []).append(job)
        # A move that keeps ending the connection goes last, or those after it would never be made.
        for jobs in sorted(
            groups.values(), key=lambda group: self._blame.record(group[0].ref).failures
        ):
            self.store.check_in_place()
            try:
                if jobs := hold_moves(self.store, jobs, self.clock.now()):
                    await self._carry_out(jobs)
            except CommandRefused as error:
                await self._refused(self._open(jobs), error)
        return bool(groups)

    async def _carry_out(self, jobs: list[Job]) -> None:
        """Afterwards none of the jobs is due, unless this raises."""
        try:
            await self._move(jobs)
        except TooManyNewFolders as error:
            now = self.clock.now()
            if not all(job.goes_last for job in jobs):
                log.warning("Mail waits in INBOX", mails=len(jobs), cause=str(error))
            self.store.jobs.put_off(jobs, next_midnight(now) - now, str(error))
        except FolderInDoubt:
            self.store.jobs.wait_for(jobs, Wait.SURVEY)
            self.ask_for_survey()
        except ConnectionLost as error:
            self._blame.failed([job.ref for job in jobs], error)
            # Never parked, since a copy may have been made.
            if len(jobs) == 1 and self._blame.is_suspect(jobs[0].ref):
                hold_for(self.store, "moving", self._open(jobs), error, self._backoff(jobs[0]))
            raise
        else:
            self._blame.succeeded(job.ref for job in jobs)

    async def _move(self, jobs: list[Job]) -> None:
        target = jobs[0].folder or ""
        known = self.store.folders.known().get(target)
        if known and known.vanished is not None and not known.traced:
            raise FolderInDoubt(target)
        try:
            # The folders may have changed since. An undo goes back even where no mail is filed,
            # and so does the user's own mail from a snooze.
            if jobs[0].kind is Kind.HAND or jobs[0].decided_by in SILENCERS.values():
                target = self.policy().review_by_hand(target)
            elif not (jobs[0].kind in (Kind.UNDO, Kind.SNOOZE) and known and known.exists):
                target = self.policy().review(target)
        except Refusal as refusal:
            self._give_back(await self._transfer.look(jobs, target), str(refusal))
            return
        for tries in range(1, _TRIES + 1):
            try:
                if tries > 1:
                    role = own_role(target, self.policy().own_folders) or role_of(target)
                    agreed = jobs[0].kind is not Kind.NEW
                    await self.targets.create(Folder(target, role), agreed=agreed)
                await self._transfer.look_then_move(jobs, target)
                break
            except (FolderMissing, Renumbered):
                if tries == _TRIES:
                    raise
        if jobs[0].kind is Kind.HAND:
            self.ask_for_survey()  # which finds the mail as it would after a drag

    def _give_back(self, jobs: list[Job], cause: str) -> None:
        """New mail is decided again. A plan that the user agreed to is not altered."""
        self.store.jobs.take(Step.DECIDE_AGAIN, (job for job in jobs if job.kind is Kind.NEW))
        self.store.jobs.take(Step.SKIP, (job for job in jobs if job.kind is not Kind.NEW), cause)
        self.ask_for_survey()

    async def _refused(self, jobs: list[Job], error: CommandRefused) -> None:
        """Some mails, too large for the quota perhaps, must not hold up the others."""
        if isinstance(error, Throttled):
            hold_for(self.store, "moving", jobs, error, 0)
            raise error
        refused: dict[Job, CommandRefused] = dict.fromkeys(jobs, error)
        untried: list[Job] = []
        with self._blame.counted([job.ref for job in jobs]):
            if len(jobs) > 1:
                refused, untried = await one_by_one(jobs, lambda job: self._carry_out([job]))
        for job, refusal in refused.items():
            if isinstance(refusal, TryLater):  # never parked: the cause passes, or a copy was made
                hold_for(self.store, "moving", [job], refusal, _TRY_LATER_SECONDS)
            elif self._blame.failed([job.ref], refusal) is Verdict.MAIL:
                retry_alone(self.store, self._blame, job, refusal)
            else:
                hold_for(self.store, "moving", [job], refusal, self._backoff(job))
        if untried:
            seconds = max(map(self._backoff, refused))
            wait = _TRY_LATER_SECONDS if isinstance(error, TryLater) else seconds
            hold_for(self.store, "moving", untried, error, wait)

    def _backoff(self, job: Job) -> float:
        return backoff(self._blame.record(job.ref).failures, first=2)

    def _open(self, jobs: list[Job]) -> list[Job]:
        return self.store.next_jobs.still_to_move(jobs)
