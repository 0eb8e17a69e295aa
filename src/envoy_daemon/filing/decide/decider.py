"""What a decider is given, and what it answers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from envoy_daemon.core.ports import Budget
from envoy_daemon.core.values import Evidence, Mail, Precedent
from envoy_daemon.filing.decide.policy import Policy
from envoy_daemon.privacy.screen import evidence
from envoy_daemon.store.job import Decision, Job, Wait
from envoy_daemon.store.sightings import Caption


@dataclass(frozen=True, slots=True)
class Case:
    """A job with all that is needed to decide it."""

    job: Job
    mail: Mail
    precedent: Precedent
    captions: dict[int, Caption]
    early: bool  # the first survey was not complete

    @property
    def forgery(self) -> str:
        """Why the mail looks forged, or "". Such mail must have no effect on any other."""
        return self.job.forgery

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        return evidence(self.precedent, self.captions)


class Decider(ABC):
    """Each is asked in turn, and the first that has an answer wins."""

    @abstractmethod
    def decide(self, case: Case, policy: Policy) -> Decision | Wait | None:
        """The decision or what it has to wait for, or None to leave the mail to the next."""

    async def ask_model(self, case: Case, budget: Budget) -> bool:
        """After `Wait.MODEL`. Stores the decision, or says False to have the mail read again."""
        raise NotImplementedError
