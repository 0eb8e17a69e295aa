"""`envoyd backlog` for one account: have the plan made, edited and carried out."""

import asyncio
import time
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import NoReturn

from envoy_daemon import auth
from envoy_daemon.backlog import edit
from envoy_daemon.backlog import plan as plans
from envoy_daemon.backlog.overview import Group, groups_of
from envoy_daemon.backlog.plan import BACKLOG
from envoy_daemon.commands.handoff import ensure_survey, get_done, require_same_settings
from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core import text
from envoy_daemon.core.clock import SystemClock
from envoy_daemon.core.errors import EnvoyError
from envoy_daemon.core.tasks import running
from envoy_daemon.core.values import Ref, Stub
from envoy_daemon.filing.decide.budget import DailyBudget, backlog_budget
from envoy_daemon.filing.decide.policy import Policy
from envoy_daemon.filing.pause import paused_until
from envoy_daemon.precedent.survey import Progress
from envoy_daemon.runtime.connect import connected
from envoy_daemon.runtime.wiring import policy_of
from envoy_daemon.store import Store
from envoy_daemon.store.job import Job, State, Wait
from envoy_daemon.store.lock import account_file
from envoy_daemon.store.troubles import Scope

_PROGRESS_SECONDS = 0.2


class Backlog:
    def __init__(
        self, config: Config, account: AccountConfig, store: Store, *, afresh: bool = False
    ) -> None:
        """If `afresh`, the stored plan is dropped as the new one is begun, and no sooner."""
        self.config = config
        self.store = store
        self._account = account
        self._afresh = afresh
        self._unplanned: list[Stub] = []
        self._stubs: dict[Ref, Stub] = {}
        self._policy: Callable[[], Policy]  # set by `survey`
        # This file exists while an edit is under way, and stays if the edit has a mistake.
        self.draft = account_file(config.state_dir, account.name, ".plan.toml")
        self.budget = DailyBudget(config, account, store, SystemClock())

    async def survey(self, progress: Progress) -> None:
        """Bring the plan up to date, and find the mail that it lacks."""
        await ensure_survey(self.config, self._account, self.store, progress)
        async with connected(self.config, self._account, self.store) as mailbox:
            stubs = await plans.in_inbox(mailbox)
            self._policy = partial(policy_of, self.config, self.store, mailbox, dry_run=False)
        self._stubs = {stub.ref: stub for stub in stubs}
        self._unplanned = plans.unplanned(stubs, self.store, afresh=self._afresh)

    def has_edits(self) -> bool:
        jobs = self.store.jobs.in_state(State.PLANNED, State.KEPT, kinds=BACKLOG)
        return self.draft.exists() or any(job.is_users_choice for job in jobs)

    def to_plan(self) -> int:
        """How many mails `plan` would decide. Raises if it could not."""
        auth.require_model_access(self.config)
        require_same_settings(self.config, self.store, self._account)
        queued = 0 if self._afresh else self.store.jobs.count(State.QUEUED, kinds=BACKLOG)
        return len(self._unplanned) + queued

    async def plan(self, allowance: float | None, reading: Progress, planning: Progress) -> None:
        with self.store.transaction():
            if self._afresh:
                plans.drop(self.store)
            if not self.store.jobs.count(State.PLANNED, kinds=BACKLOG):
                self.draft.unlink(missing_ok=True)  # it was an edit of another plan
            plans.queue(self.store, self._unplanned, allowance, self.config)
        read = 0

        def progress(done: int, total: int) -> None:
            nonlocal read
            if read < total:  # a group's followers are read again
                read = max(read, total - self.store.jobs.count_waiting_for(Wait.NOTHING, *BACKLOG))
                reading(read, total)
            planning(done, total)

        budget = backlog_budget(self.budget, self.store)

        def can_pay() -> bool:
            return self.config.filing.mode == "local" or bool(budget.left())

        try:
            needs: list[Scope] = ["server", "model", "notes", "privacy"]
            await self._get_done([State.QUEUED], needs, can_pay, progress)
        finally:
            plans.stop_planning(self.store)
        if queued := self.store.jobs.in_state(State.QUEUED, kinds=BACKLOG):
            cause = next((job.remark for job in queued if job.remark), budget.used_up)
            raise EnvoyError(
                f"{text.count(len(queued))} could not be planned yet, so run `envoyd backlog` "
                f"again to go on. {cause}"
            )

    def offer_waiting(self) -> None:
        plans.offer_waiting(self.store, self._stubs, self.config, time.time())

    def groups(self, part: plans.PlanFilter, progress: Progress) -> list[Group]:
        jobs = part.of(plans.plan(self.store), self._stubs)
        return groups_of(jobs, self.store, progress)

    def edit(self, groups: list[Group], editor: Callable[[Path], object]) -> edit.Edited:
        choices, changes = edit.in_editor(groups, self.draft, editor, self._policy)
        held_back = edit.amend(changes, self.store, self._stubs, self.config.filing, time.time())
        self.draft.unlink()
        return edit.Edited(len(changes), len(groups) - len(choices), held_back)

    async def apply(self, groups: list[Group], progress: Progress) -> list[Job]:
        """Returns the jobs that were to move, as they then are."""
        store = self.store
        part = (job for group in groups for job in group.jobs)
        if ids := [job.id for job in plans.apply(store, part, time.time())]:
            await self._get_done(
                [State.DECIDED, State.MOVING],
                ["server"],
                lambda: not paused_until(store, time.time()),
                progress,
            )
        return store.jobs.by_id(ids)

    async def _get_done(
        self,
        states: Collection[State],
        needs: Collection[Scope],
        can_go_on: Callable[[], bool],
        progress: Progress,
    ) -> None:
        jobs = self.store.jobs
        total = jobs.count(*states, kinds=BACKLOG)

        async def report() -> NoReturn:
            while True:
                await asyncio.sleep(_PROGRESS_SECONDS)
                progress(total - jobs.count(*states, kinds=BACKLOG), total)

        async with running(report()):
            await get_done(
                self.config,
                self._account,
                self.store,
                BACKLOG,
                is_done=lambda: not (jobs.any_under_way(BACKLOG, states) and can_go_on()),
                needs=needs,
            )
