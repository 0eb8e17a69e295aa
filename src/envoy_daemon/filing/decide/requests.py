"""Answer the owner's request by mail, and file it."""

from collections.abc import Callable
from dataclasses import dataclass

from envoy_daemon.config import Config, RequestsConfig
from envoy_daemon.core.errors import Refusal
from envoy_daemon.core.ports import Budget, Clock, Lookup
from envoy_daemon.core.values import INBOX
from envoy_daemon.filing.decide.decider import Case, Decider
from envoy_daemon.filing.decide.decisions import Decisions
from envoy_daemon.filing.decide.policy import Policy
from envoy_daemon.llm import Advisor
from envoy_daemon.outbox import requests
from envoy_daemon.privacy.screen import Screen
from envoy_daemon.store import Store
from envoy_daemon.store.job import Decision, Wait
from envoy_daemon.store.kinds import Kind


def folder_of_requests(config: RequestsConfig, policy: Policy) -> str:
    try:
        return policy.review(config.folder)
    except Refusal:
        return INBOX


@dataclass(eq=False)
class Requests(Decider):
    config: Config
    addresses: list[str]
    store: Store
    decisions: Decisions
    policy: Callable[[], Policy]
    screen: Screen
    lookup: Lookup
    advisor: Advisor
    clock: Clock

    def decide(self, case: Case, policy: Policy) -> Wait | None:
        is_request = case.job.kind is Kind.NEW and requests.is_request(
            case.mail, self.config.requests
        )
        may_ask = is_request and self.config.filing.mode != "local" and not self._is_private(case)
        return Wait.MODEL if may_ask else None

    async def ask_model(self, case: Case, budget: Budget) -> bool:
        if is_public := not self._is_private(case):
            await self._answer(case, budget)
        return is_public

    def _is_private(self, case: Case) -> bool:
        return self.screen.withholds(case.mail, case.precedent)

    async def _answer(self, case: Case, budget: Budget) -> None:
        folder = folder_of_requests(self.config.requests, self.policy())
        if self.config.filing.dry_run or self.store.outbox.has_told(
            requests.occasion_of(case.mail)
        ):
            self.decisions.record(
                case, Decision(folder, "request", "A request, which is answered once.")
            )
            return
        question = requests.question_in(self.screen.masked_mail(case.mail), self.config.requests)
        answer = await self.advisor.answer(question, lookup=self.lookup, budget=budget)
        with self.store.transaction(durable=True):
            self.store.outbox.add(reply := requests.reply(case.mail, answer, self.clock.now()))
            if self.config.requests.send_command:
                stdin = requests.for_sendmail(reply, self.addresses)
                self.store.hook_events.add(requests.SEND, [stdin], in_bulk=False)
            reason = "A request; the answer is in INBOX."
            self.decisions.record(case, Decision(folder, "request", reason, effort=answer.effort))
