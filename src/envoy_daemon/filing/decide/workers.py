"""Hold the conversations with the model, several at a time, and take note of how each ends."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn

from envoy_daemon.core.backoff import backoff
from envoy_daemon.core.blame import Verdict
from envoy_daemon.core.errors import (
    BudgetSpent,
    CommandRefused,
    ConnectionLost,
    EnvoyError,
    MailFailed,
    MailRefused,
    ModelDown,
    ModelTimedOut,
    NoteMissing,
    PrecedentLost,
    PrivacyHold,
    StateError,
    explained,
)
from envoy_daemon.core.ports import Budget, Clock
from envoy_daemon.core.tasks import all_of
from envoy_daemon.filing.decide.budget import RetryBudget
from envoy_daemon.filing.decide.decider import Case, Decider
from envoy_daemon.filing.decide.model_access import ModelAccess
from envoy_daemon.filing.pause import paused_until
from envoy_daemon.filing.retries import hold_for, retry_alone
from envoy_daemon.store import Store
from envoy_daemon.store.job import Job, Wait
from envoy_daemon.store.kinds import Kind

# With the 45 s of a request that timed out, `--once` still ends within a minute.
_CONTROL_SECONDS = 5


@dataclass(eq=False)
class Workers:
    """Mail that keeps failing has one further worker to itself, so it holds up no other mail."""

    count: int
    model_answers: Callable[[Budget], Awaitable[bool]]
    access: ModelAccess
    store: Store
    clock: Clock
    on_end: Callable[[], None]

    def __post_init__(self) -> None:
        self._blame = self.store.blame("ask failures")
        self._cases: asyncio.Queue[tuple[Case, Decider]] = asyncio.Queue()
        self._suspects: asyncio.Queue[tuple[Case, Decider]] = asyncio.Queue()
        self._suspect: int | None = None
        self.is_closing = False
        self.in_hand: set[int] = set()  # the jobs' ids
        self.left_for_next_run: set[int] = set()  # those that the model failed to finish
        self.interruption: EnvoyError | None = None  # for the mailbox's owner to deal with

    async def run(self) -> None:
        await all_of(*map(self._work, [self._suspects, *[self._cases] * self.count]))

    async def close(self) -> None:
        """Begin no further conversation, and return once those in flight have ended."""
        self.is_closing = True
        await self._cases.join()
        await self._suspects.join()

    @property
    def room(self) -> int:
        """Each worker has one case in hand and one in waiting."""
        return 2 * self.count - len(self.in_hand - {self._suspect})

    @property
    def want_more(self) -> bool:
        """Refilling in batches saves round trips, and there is still work for every worker."""
        return self.room > self.count // 2

    def can_take(self, job: Job) -> bool:
        if self.is_closing or self.access.is_held(job):
            return False
        return self._suspect is None if self._blame.is_suspect(job.ref) else self.room > 0

    def take(self, case: Case, decider: Decider) -> None:
        self.in_hand.add(case.job.id)
        if self._blame.is_suspect(case.job.ref):
            self._suspect = case.job.id
            self._suspects.put_nowait((case, decider))
        else:
            self._cases.put_nowait((case, decider))

    async def _work(self, cases: asyncio.Queue[tuple[Case, Decider]]) -> NoReturn:
        while True:
            case, decider = await cases.get()
            await self._ask(case, decider)
            self.in_hand.remove(case.job.id)
            if self._suspect == case.job.id:
                self._suspect = None
            cases.task_done()
            self.on_end()

    async def _ask(self, case: Case, decider: Decider) -> None:
        """A job that ends here without a decision is still queued."""
        job, access, began = case.job, self.access, self.clock.now()
        fresh = access.is_fresh(job)
        if job.kind is Kind.NEW and paused_until(self.store, began):
            return
        if self.is_closing or not access.admits(job):
            return
        budget: Budget = access.budget_for(job.kind)
        if self._blame.record(job.ref).unfinished:
            budget = RetryBudget(budget)
        try:
            with self._blame.counted([job.ref]):
                if await decider.ask_model(case, budget):
                    self._answered(job)
        except StateError:
            raise
        except BudgetSpent:
            pass
        except PrivacyHold as error:
            self.store.troubles.report("privacy", error)
        except NoteMissing as error:
            self._answered(job)
            self.store.jobs.wait_for([job], Wait.NOTES)
            self.store.troubles.report("notes", error)
        except PrecedentLost as error:
            self.interruption = error
        except (ConnectionLost, CommandRefused) as error:
            self._lookup_failed(job, error)
        except Exception as error:
            await self._failed(job, explained(error), began, fresh=fresh)

    def _answered(self, job: Job) -> None:
        self._blame.succeeded([job.ref])
        self.access.outage.answered()
        if self.store.jobs.any_held_by("model"):
            self.store.jobs.release("model")

    def _lookup_failed(self, job: Job, error: EnvoyError) -> None:
        """The model asked for something that the IMAP server failed to give."""
        self.interruption = error
        if self._blame.failed([job.ref], error) is Verdict.MAIL:
            retry_alone(self.store, self._blame, job, error)
        else:
            hold_for(self.store, "model", [job], error, self._backoff(job))

    async def _failed(self, job: Job, error: EnvoyError, began: float, *, fresh: bool) -> None:
        verdict = self._blame.failed([job.ref], error)
        if isinstance(error, MailFailed) and not self.access.outage.probes:  # no daemon
            self.left_for_next_run.add(job.id)
        # Waiting for a second mail to time out would take too long, so a control is sent at once.
        timed_out = isinstance(error, ModelTimedOut)
        is_refused = isinstance(error, MailRefused)
        in_doubt = verdict is Verdict.UNCLEAR and (timed_out or not fresh)
        if in_doubt or (verdict is Verdict.SERVICE and is_refused):
            works = await self._control(job, _CONTROL_SECONDS if timed_out else None)
            verdict = self._blame.service_works(job.ref, error) if works else Verdict.SERVICE

        is_down = isinstance(error, ModelDown)
        if verdict is Verdict.MAIL or (verdict is Verdict.UNCLEAR and not is_down):
            retry_alone(self.store, self._blame, job, error)
            return
        if isinstance(error, MailFailed):
            remedy = (
                "look in your notes for what it objects to, or choose another llm.model"
                if is_refused
                else "check that llm.model can use tools and has room for the notes"
            )
            cause = str(error).rstrip(".")
            error = ModelDown(f"{cause}, and that happens whatever the mail; {remedy}.")
        self.access.outage.failed(
            (id(self), job.id),
            began,
            fresh=fresh,
            retry_after=error.retry_after if isinstance(error, ModelDown) else 0.0,
            for_all=timed_out,
        )
        hold_for(self.store, "model", [job], error, self._backoff(job))

    async def _control(self, job: Job, seconds: float | None) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                return await self.model_answers(self.access.budget_for(job.kind))
        return False

    def _backoff(self, job: Job) -> float:
        return backoff(self._blame.record(job.ref).failures, first=2)
