"""Claude, or any model behind either API, as Envoy's advisor."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Self

from envoy_daemon.config import LlmConfig
from envoy_daemon.core.errors import BudgetSpent, MailFailed, ModelDown, PrivacyHold
from envoy_daemon.core.ports import Budget, Clock, Lookup
from envoy_daemon.core.values import Advice, Answer, Brief, Expectation, Mail
from envoy_daemon.llm import answering, briefing, context_window, filing, follow_up, limits
from envoy_daemon.llm.conversation import Conversation, DeadEnd
from envoy_daemon.llm.gateway import Gateway, Meter
from envoy_daemon.llm.prompts import system_prompt
from envoy_daemon.llm.schemas import FILING_TOOLS, FOLLOW_UP_TOOLS, READING_TOOLS, MoveEmails, Tool
from envoy_daemon.llm.shown_mail import ShownMail
from envoy_daemon.llm.tools import RunTool, Toolbox
from envoy_daemon.llm.wire import Prompt, Request, Stop
from envoy_daemon.notes import START, Notes

_SMALL_TALK = (Prompt("Reply with OK."),)


class Advisor:
    """Calls raise `ModelDown`, `BudgetSpent` or `MailFailed`.

    `api_key` is called at the first request, and again after the server refuses the key.
    """

    def __init__(
        self,
        config: LlmConfig,
        api_key: Callable[[], Awaitable[str | None]],
        notes: Notes,
        clock: Clock,
        state_dir: Path | None = None,
    ) -> None:
        self._gateway = Gateway(config, api_key, clock, state_dir)
        self._notes = notes
        self._clock = clock
        self._last_check: Callable[[], None] | None = None

    def for_account(self, notes: Notes, last_check: Callable[[], None]) -> Self:
        """An advisor that shares this one's client. `last_check` may raise to stop a request."""
        other = copy(self)
        other._notes, other._last_check = notes, last_check
        return other

    async def advise(
        self,
        brief: Brief,
        *,
        review: Callable[[str], str],
        lookup: Lookup,
        budget: Budget,
    ) -> Advice:
        """Choose a folder. `review` returns a folder's proper name, or raises `Refusal`."""
        meter = self._new_meter(budget)
        toolbox = Toolbox(lookup, self._notes, meter, may_summarize=limits.SUMMARIZED_PER_MAIL)
        conversation = Conversation(
            meter,
            system_prompt("filing", self._notes, brief.folders),
            briefing.opening(brief, toolbox.shown, self._clock.now()),
            FILING_TOOLS,
        )
        try:
            advice = await filing.choose(conversation, toolbox, review, brief.waiting, self._clock)
        except DeadEnd as cause:
            raise MailFailed(f"There is no decision because {cause}.") from None
        meter.used_tool(MoveEmails.tool_name)
        return replace(advice, effort=meter.effort)

    async def judge_reply(self, sent: Mail, *, lookup: Lookup, budget: Budget) -> Expectation:
        meter = self._new_meter(budget)
        toolbox = Toolbox(lookup, self._notes, meter, may_summarize=0)
        conversation = Conversation(
            meter,
            system_prompt("follow-up", self._notes, None),
            follow_up.opening(sent, toolbox.shown),
            FOLLOW_UP_TOOLS,
        )
        try:
            return Expectation(*await follow_up.judge(conversation, toolbox), meter.effort)
        except DeadEnd as cause:
            raise MailFailed(f"A sent mail was not judged because {cause}.") from None

    async def answers_without_mail(self, folders: Sequence[str], budget: Budget) -> bool:
        """Whether the model answers the request for a mail once the mail is taken out of it."""
        try:
            system = system_prompt("filing", self._notes, folders)
            reply = await self._new_meter(budget).send(Request(system, _SMALL_TALK, FILING_TOOLS))
        except (ModelDown, MailFailed, BudgetSpent, PrivacyHold):
            return False
        return reply.stop is not Stop.REFUSED

    async def answer(self, question: str, *, lookup: Lookup, budget: Budget) -> Answer:
        meter = self._new_meter(budget)
        toolbox = Toolbox(lookup, self._notes, meter, may_summarize=limits.SUMMARIZED_PER_QUESTION)
        opening = answering.opening(question, self._clock.now())
        return await self._answer("answering", opening, READING_TOOLS, toolbox, meter, lookup)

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
        meter, most = self._new_meter(budget), limits.SUMMARIZED_PER_QUESTION
        toolbox = Toolbox(lookup, self._notes, meter, may_summarize=most, shown=shown)
        opening = answering.opening(words, self._clock.now(), done)
        offered = toolbox.borrow(tools, run)
        return await self._answer("instruction", opening, offered, toolbox, meter, lookup)

    async def _answer(
        self,
        task: str,
        opening: str,
        tools: tuple[type[Tool], ...],
        toolbox: Toolbox,
        meter: Meter,
        lookup: Lookup,
    ) -> Answer:
        folders = [folder.name for folder, _ in await lookup.folders()]
        conversation = Conversation(
            meter, system_prompt(task, self._notes, folders), opening, tools
        )
        try:
            written = await answering.converse(conversation, toolbox)
        except DeadEnd as cause:
            raise MailFailed(f"There is no answer because {cause}; ask more narrowly.") from None
        return Answer(*answering.with_sources(written, toolbox), meter.effort)

    async def warm_up(self) -> None:
        """Load the SDK ahead of the first mail. Any trouble is left for that mail to report."""
        with suppress(ModelDown):
            await self._gateway.load()

    async def ping(self) -> None:
        """Make one small request with the real tools, outside the budget. Raises `ModelDown`."""
        try:
            await self._gateway.send(
                Request("This is a connection test.", _SMALL_TALK, FILING_TOOLS)
            )
        except MailFailed as rejection:
            cause = str(rejection).rstrip(".")
            raise ModelDown(f"{cause}; check llm.model, and that it can use tools.") from None

    async def context_shortfall(self) -> str | None:
        """Make one long request, outside the budget, and say if the server does not read it all."""
        return await context_window.shortfall(self._gateway)

    async def close(self) -> None:
        await self._gateway.close()

    def _new_meter(self, budget: Budget) -> Meter:
        budget.check()  # with nothing to spend, the SDK need not even be loaded
        meter = Meter(self._gateway, budget, self._last_check)
        meter.used_note(START)
        return meter
