"""Have the deciders decide each mail of a batch."""

from collections.abc import Callable, Collection, Sequence
from typing import Protocol

from envoy_daemon.filing.decide.decider import Case, Decider
from envoy_daemon.filing.decide.decisions import Decisions
from envoy_daemon.filing.decide.model_access import ModelAccess
from envoy_daemon.filing.decide.policy import Policy
from envoy_daemon.filing.decide.precedent_or_model import PrecedentOrModel
from envoy_daemon.filing.decide.queue import Batch
from envoy_daemon.filing.decide.workers import Workers
from envoy_daemon.filing.survey_schedule import SurveySchedule
from envoy_daemon.store import Store
from envoy_daemon.store.job import Decision, Wait
from envoy_daemon.store.kinds import Kind
from envoy_daemon.store.transitions import Step


class GroupPlanner(Protocol):
    """It has a backlog's mail decided by groups."""

    def review(self, case: Case, outcome: Decision | Wait) -> Decision | Wait: ...

    def advance(self) -> bool: ...


class Deciding:
    def __init__(
        self,
        kinds: Collection[Kind],
        store: Store,
        survey: SurveySchedule,
        access: ModelAccess,
        policy: Callable[[], Policy],
        first: Sequence[Decider],
        last: PrecedentOrModel,
        decisions: Decisions,
        planner: GroupPlanner,
        workers: Workers,
    ) -> None:
        self._kinds = kinds
        self._store = store
        self._survey = survey
        self._access = access
        self._policy = policy
        self._first = first
        self._last = last
        self._decisions = decisions
        self._planner = planner
        self._workers = workers

    async def take(self, batch: Batch) -> bool:
        """Returns whether there may be more to decide at once."""
        cases = batch.cases
        if cases and not await self._survey.has_overlooked(case.precedent for case in cases):
            await self._access.learn_what_is_private()
            policy, for_model = self._policy(), self._access.open_to(self._kinds)
            with self._store.transaction():
                outcomes = ((case, self._decide(case, policy, for_model)) for case in cases)
                self._decisions.record_all([(case, made) for case, made in outcomes if made])
        return (Kind.BACKLOG in self._kinds and self._planner.advance()) or bool(batch.size)

    def _decide(self, case: Case, policy: Policy, for_model: Collection[Kind]) -> Decision | None:
        """Returns the decision that is still to be stored, if there is one."""
        job = case.job
        if job.has_waited and not case.forgery and self._last.still_holds(case, policy):
            self._store.jobs.take(Step.DECIDE, [job])
            return None
        decider, outcome = self._first_answer(case, policy)
        if job.kind is Kind.BACKLOG:
            outcome = self._planner.review(case, outcome)
        if isinstance(outcome, Decision):
            return outcome
        self._store.jobs.wait_for([job], outcome)
        if outcome is Wait.MODEL and job.kind in for_model and self._workers.can_take(job):
            self._workers.take(case, decider)
        return None

    def _first_answer(self, case: Case, policy: Policy) -> tuple[Decider, Decision | Wait]:
        for decider in self._first:
            if (outcome := decider.decide(case, policy)) is not None:
                return decider, outcome
        return self._last, self._last.decide(case, policy)
