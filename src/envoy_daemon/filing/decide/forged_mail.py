"""Keep mail that looks forged in INBOX, whatever precedent or the model would say of it."""

from envoy_daemon.core.values import INBOX
from envoy_daemon.filing.decide.cases import Case
from envoy_daemon.filing.decide.decider import Decider
from envoy_daemon.filing.decide.policy import Policy
from envoy_daemon.store.job import Decision, Wait


class ForgedMail(Decider):
    def decide(self, case: Case, policy: Policy) -> Decision | Wait | None:
        if case.forgery:
            return Decision(INBOX, "precedent", case.forgery)
        # Only the survey can tell whether its sender's mail used to pass.
        return Wait.SURVEY if case.early and case.mail.passed is False else None
