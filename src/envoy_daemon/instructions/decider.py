"""Find the instructions in Sent, carry out and answer each once, and file its copy in INBOX."""

import asyncio
import math
from collections.abc import Callable
from dataclasses import dataclass

import structlog

from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core.errors import BudgetSpent, MailFailed, ModelDown, PrivacyHold
from envoy_daemon.core.ports import Budget, Clock
from envoy_daemon.core.values import INBOX, Answer, Mail
from envoy_daemon.filing.conversations import Conversations
from envoy_daemon.filing.decide.decider import Case, Decider
from envoy_daemon.filing.decide.decisions import Decisions
from envoy_daemon.filing.decide.model_access import ModelAccess
from envoy_daemon.filing.decide.policy import Policy
from envoy_daemon.filing.decide.requests import folder_of_requests
from envoy_daemon.instructions.changes import Changes
from envoy_daemon.instructions.own_words import COMMAND, own_words, without_signature
from envoy_daemon.llm import Advisor
from envoy_daemon.outbox.compose import compose, reply_subject
from envoy_daemon.outbox.requests import MAX_QUESTION_LENGTH, with_sources
from envoy_daemon.store import Store
from envoy_daemon.store.job import Decision, State, Wait
from envoy_daemon.store.kinds import Kind
from envoy_daemon.store.transitions import Step
from envoy_daemon.tools.schemas import FOR_INSTRUCTIONS

log = structlog.get_logger()

_SENT_SECONDS = 40  # between looks at Sent, so that a reply is answered within a minute
_EAGER_SECONDS = 2  # likewise, for a minute after a copy has come into INBOX
_OLDEST_SECONDS = 7 * 86400

_NO_WORDS = "Envoy found no words of yours in this reply; write them above the quoted mail."
_NO_MODEL = """\
This needs the model, and Envoy has no answer from it. {cause}

A reply of "pause", "resume", or "undo" with a mail's number still works."""
_NOT_IN_SENT = "A reply to Envoy. It counts once its copy lies in Sent."


@dataclass(eq=False)
class Instructions(Decider):
    config: Config
    account: AccountConfig
    store: Store
    conversations: Conversations
    decisions: Decisions
    access: ModelAccess
    advisor: Advisor
    changes_for: Callable[[str, str], Changes]  # an instruction's occasion, and the owner's words
    clock: Clock

    def __post_init__(self) -> None:
        self._addresses = set(self.account.own_addresses())
        self._in_turn = asyncio.Lock()  # "resume" follows "pause", and Sent may hold two copies
        self._copy_came = -math.inf
        if self._addresses:
            self.conversations.on_sent.append(self._queue)
            self.conversations.pauses.append(self._pause_for_sent)

    # Finding them

    def _queue(self, sent_mail: list[Mail]) -> None:
        for mail in reversed(sent_mail):  # oldest first
            if self._answers_envoy(mail) and not self.store.outbox.has_told(_occasion_of(mail)):
                self.store.jobs.add(mail.stub, Kind.INSTRUCTION)

    def _pause_for_sent(self) -> float:
        if abs(self.clock.now() - self._copy_came) < 60:
            return _EAGER_SECONDS
        return _SENT_SECONDS if self.store.outbox.has_words() else math.inf

    def _answers_envoy(self, mail: Mail) -> bool:
        """Whether it is an instruction, provided that it lies in Sent."""
        recipients = {*mail.to, *mail.cc, *mail.bcc}
        return (
            bool(recipients and recipients <= self._addresses and mail.references)
            and not (mail.generated or mail.is_called_forward)
            and self.store.outbox.words_of(mail.references[-1]) is not None
        )

    def decide(self, case: Case, policy: Policy) -> Decision | Wait | None:
        if case.job.kind is Kind.INSTRUCTION:
            return Wait.MODEL
        if case.job.kind is not Kind.NEW or not self._answers_envoy(mail := case.mail):
            return None
        requests = self.config.requests
        if self.store.outbox.has_told(_occasion_of(mail)):
            return Decision(folder_of_requests(requests, policy), "request", "A reply to Envoy.")
        if mail.sender in {owner.lower() for owner in requests.owners} - self._addresses:
            return None  # they have had an answer by `send_command`
        self._copy_came = self.clock.now()
        return Decision(INBOX, "request", _NOT_IN_SENT)

    # Carrying them out

    async def ask_model(self, case: Case, budget: Budget) -> bool:
        store, mail, occasion = self.store, case.mail, _occasion_of(case.mail)
        async with self._in_turn:
            written = "\f".join(filter(None, map(store.outbox.words_of, mail.references)))
            if store.outbox.has_told(occasion) or not written or self._is_suspect(case):
                self.decisions.record(case, Decision(case.job.source, "request", "Left alone."))
                return False
            reply = mail.plain_text or mail.text  # only the plain version marks what it quotes
            words = own_words(reply, written)[:MAX_QUESTION_LENGTH]
            changes = self.changes_for(occasion, words)
            answer = await self._carry_out(changes, case, budget)
            made = [f"- {line}" for line in await changes.in_words()]
            heading = "What Envoy has changed:" if made else "Envoy has changed nothing."
            body = "\n".join([with_sources(answer), "", heading, *made]).strip()
            subject, now = reply_subject(mail.subject), self.clock.now()
            with store.transaction(durable=True):
                store.outbox.add(
                    compose(occasion, subject, body, now, answering=mail, suggesting=answer.text)
                )
                changes.forget()
                decision = Decision(case.job.source, "request", "Answered.", effort=answer.effort)
                self.decisions.record(case, decision)
                self._decide_copies_again(mail)
        log.info("Answered an instruction", changes=len(made))
        return bool(answer.effort.input_tokens)  # only the model's answer ends an outage

    def _is_suspect(self, case: Case) -> bool:
        """Forged mail can land in Sent. A restored state does not know what has been done since."""
        scan = self.store.scan
        # Not by the clock, which may be ahead.
        oldest = max(scan.newest.arrived, scan.began(self.clock.now())) - _OLDEST_SECONDS
        if case.mail.passed is False:
            cause = "it looks forged"
        elif case.mail.stub.arrived < max(oldest, scan.set_back):
            cause = "it is old"
        else:
            return False
        log.warning("A reply to Envoy is not carried out", cause=cause)
        return True

    async def _carry_out(self, changes: Changes, case: Case, budget: Budget) -> Answer:
        if not (words := changes.words):
            return Answer(_NO_WORDS)
        if command := COMMAND.fullmatch(without_signature(words)):
            # A time in other words is left to the model.
            refusal = changes.obey(command)
            if not (refusal and command["until"] and not self.access.obstacle()):
                return Answer(refusal)
        cause = self.access.obstacle()
        if not cause and changes.screen.is_private(case.job.source):
            cause = "Your Sent folder is private."
        if not cause:
            try:
                return await self.advisor.follow(
                    changes.screen.masked(words),
                    await changes.in_words(for_model=True),
                    tools=FOR_INSTRUCTIONS,
                    run=changes.run,
                    shown=changes.shown,
                    lookup=changes.lookup,
                    budget=budget,
                )
            except (BudgetSpent, MailFailed, ModelDown, PrivacyHold) as error:
                cause = str(error)
        # A greeting or an unknown signature must not keep a command from working.
        command = next(filter(None, map(COMMAND.fullmatch, words.splitlines())), None)
        refusal = changes.obey(command) if command else ""
        return Answer(f"{refusal}\n\n{_NO_MODEL.format(cause=cause)}")

    def _decide_copies_again(self, sent: Mail) -> None:
        replies = self.store.mails.replies_to(sent.references[-1:])
        histories = self.store.jobs.about(reply.fingerprint for reply in replies).values()
        kept = (job for job, *_ in histories if job.state in (State.KEPT, State.DECIDED))
        self.store.jobs.take(Step.DECIDE_AGAIN, (job for job in kept if job.reason == _NOT_IN_SENT))


def _occasion_of(mail: Mail) -> str:
    """It is the same for each copy, even if the server has replaced the Message-ID of one."""
    return f"instruction {mail.original_id or mail.message_id or mail.stub.fingerprint}"
