"""Claude, or any model behind either API, as Envoy's advisor."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from envoy_daemon.core.errors import BudgetSpent, MailFailed, ModelDown, PrivacyHold
from envoy_daemon.core.ports import Budget, Clock, Lookup
from envoy_daemon.core.values import Advice, Answer, Brief, Expectation, Mail
from envoy_daemon.llm import answering, filing, follow_up, limits
from envoy_daemon.llm.gateway import Check, Gateway, Meter
from envoy_daemon.llm.prompts import system_prompt
from envoy_daemon.llm.schemas import FILING_TOOLS, READING_TOOLS, Tool
from envoy_daemon.llm.shown_mail import ShownMail
from envoy_daemon.llm.tools import RunTool, Toolbox
from envoy_daemon.llm.wire import Prompt, Request, Stop
from envoy_daemon.notes import START, Notes

_SMALL_TALK = (Prompt("Reply with OK."),)


@dataclass
class Advisor:
    """The model as one account asks it. Calls raise `ModelDown`, `BudgetSpent` or `MailFailed`."""

    gateway: Gateway
    notes: Notes
    clock: Clock
    last_check: Check

    async def advise(
        self, brief: Brief, *, review: Callable[[str], str], lookup: Lookup, budget: Budget
    ) -> Advice:
        """Choose a folder. `review` returns a folder's proper name, or raises `Refusal`."""
        toolbox = self._toolbox(lookup, ShownMail(), budget, limits.SUMMARIZED_PER_MAIL)
        return await filing.advise(brief, toolbox, review, self.clock)

    async def judge_reply(self, sent: Mail, *, lookup: Lookup, budget: Budget) -> Expectation:
        return await follow_up.judge(sent, self._toolbox(lookup, ShownMail(), budget, 0))

    async def answers_without_mail(self, folders: Sequence[str], budget: Budget) -> bool:
        """Whether the model answers the request for a mail once the mail is taken out of it."""
        try:
            system = system_prompt("filing", self.notes, folders)
            reply = await self._new_meter(budget).send(Request(system, _SMALL_TALK, FILING_TOOLS))
        except (ModelDown, MailFailed, BudgetSpent, PrivacyHold):
            return False
        return reply.stop is not Stop.REFUSED

    async def answer(self, question: str, *, lookup: Lookup, budget: Budget) -> Answer:
        toolbox = self._toolbox(lookup, ShownMail(), budget, limits.SUMMARIZED_PER_QUESTION)
        opening = answering.opening(question, self.clock.now())
        return await answering.answer("answering", opening, READING_TOOLS, toolbox)

    async def follow(
        self,
        words: str,
        done: Sequence[str],
        *,
        tools: Sequence[type[Tool]],
        run: RunTool,
        shown: ShownMail,
        lookup: Lookup,
        budget: Budget,
    ) -> Answer:
        """Follow an instruction. `done` is what an interrupted try has changed."""
        toolbox = self._toolbox(lookup, shown, budget, limits.SUMMARIZED_PER_QUESTION)
        opening = answering.opening(words, self.clock.now(), done)
        return await answering.answer("instruction", opening, toolbox.borrow(tools, run), toolbox)

    def _toolbox(
        self, lookup: Lookup, shown: ShownMail, budget: Budget, may_summarize: int
    ) -> Toolbox:
        return Toolbox(lookup, shown, self.notes, self._new_meter(budget), may_summarize)

    def _new_meter(self, budget: Budget) -> Meter:
        budget.check()  # with nothing to spend, the SDK need not even be loaded
        meter = Meter(self.gateway, budget, self.last_check)
        meter.used_note(START)
        return meter
