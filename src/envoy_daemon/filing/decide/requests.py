"""Answer the owner's request by mail, and file it."""

from collections.abc import Callable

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


class Requests(Decider):
    def __init__(
        self,
        config: Config,
        addresses: list[str],
        store: Store,
        decisions: Decisions,
        policy: Callable[[], Policy],
        screen: Screen,
        lookup: Lookup,
        advisor: Advisor,
        clock: Clock,
    ) -> None:
        self._filing = config.filing
        self._requests = config.requests
        self._addresses = addresses
        self._store = store
        self._decisions = decisions
        self._policy = policy
        self._screen = screen
        self._lookup = lookup
        self._advisor = advisor
        self._clock = clock

    def decide(self, case: Case, policy: Policy) -> Wait | None:
        is_request = case.job.kind is Kind.NEW and requests.is_request(case.mail, self._requests)
        may_ask = is_request and self._filing.mode != "local" and not self._is_private(case)
        return Wait.MODEL if may_ask else None

    async def ask_model(self, case: Case, budget: Budget) -> bool:
        if is_public := not self._is_private(case):
            await self._answer(case, budget)
        return is_public

    def _is_private(self, case: Case) -> bool:
        return self._screen.withholds(case.mail, case.precedent)

    async def _answer(self, case: Case, budget: Budget) -> None:
        folder = folder_of_requests(self._requests, self._policy())
        if self._filing.dry_run or self._store.outbox.has_told(requests.occasion_of(case.mail)):
            self._decisions.record(
                case, Decision(folder, "request", "A request, which is answered once.")
            )
            return
        question = requests.question_in(self._screen.masked_mail(case.mail), self._requests)
        answer = await self._advisor.answer(question, lookup=self._lookup, budget=budget)
        with self._store.transaction(durable=True):
            self._store.outbox.add(reply := requests.reply(case.mail, answer, self._clock.now()))
            if self._requests.send_command:
                stdin = requests.for_sendmail(reply, self._addresses)
                self._store.hook_events.add(requests.SEND, [stdin], in_bulk=False)
            reason = "A request; the answer is in INBOX."
            self._decisions.record(case, Decision(folder, "request", reason, effort=answer.effort))
