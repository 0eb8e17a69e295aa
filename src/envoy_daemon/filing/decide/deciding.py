"""Have the deciders decide each mail of a batch."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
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


@dataclass(eq=False)
class Deciding:
    kinds: Collection[Kind]
    store: Store
    survey: SurveySchedule
    access: ModelAccess
    policy: Callable[[], Policy]
    first: Sequence[Decider]
    last: PrecedentOrModel
    decisions: Decisions
    planner: GroupPlanner
    workers: Workers

    async def take(self, batch: Batch) -> bool:
        """Returns whether there may be more to decide at once."""
        cases = batch.cases
        if cases and not await self.survey.has_overlooked(case.precedent for case in cases):
            await self.access.learn_what_is_private()
            policy, for_model = self.policy(), self.access.open_to(self.kinds)
            with self.store.transaction():
                outcomes = ((case, self._decide(case, policy, for_model)) for case in cases)
                self.decisions.record_all([(case, made) for case, made in outcomes if made])
        return (Kind.BACKLOG in self.kinds and self.planner.advance()) or bool(batch.size)

    def _decide(self, case: Case, policy: Policy, for_model: Collection[Kind]) -> Decision | None:
        """Returns the decision that is still to be stored, if there is one."""
        job = case.job
        if job.has_waited and not case.forgery and self.last.still_holds(case, policy):
            self.store.jobs.take(Step.DECIDE, [job])
            return None
        decider, outcome = self._first_answer(case, policy)
        if job.kind is Kind.BACKLOG:
            outcome = self.planner.review(case, outcome)
        if isinstance(outcome, Decision):
            return outcome
        self.store.jobs.wait_for([job], outcome)
        if outcome is Wait.MODEL and job.kind in for_model and self.workers.can_take(job):
            self.workers.take(case, decider)
        return None

    def _first_answer(self, case: Case, policy: Policy) -> tuple[Decider, Decision | Wait]:
        for decider in self.first:
            if (outcome := decider.decide(case, policy)) is not None:
                return decider, outcome
        return self.last, self.last.decide(case, policy)
