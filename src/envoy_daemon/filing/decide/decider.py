"""Decide one mail: by precedent where the mode allows it, and else by the model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from envoy_daemon.config import Config
from envoy_daemon.core import text
from envoy_daemon.core.errors import Refusal
from envoy_daemon.core.ports import Advisor, Budget, Clock, Lookup
from envoy_daemon.core.secrets import holds_login_code, masked
from envoy_daemon.core.values import INBOX, Advice, Candidate, Mail, Nature, Precedent
from envoy_daemon.core.when import When, can_wait, is_to_be_read_first, is_to_stay, time_for
from envoy_daemon.filing.decide.background import with_background
from envoy_daemon.filing.decide.cases import Case
from envoy_daemon.filing.decide.policy import Policy, reviewer
from envoy_daemon.filing.decide.timing import must_wait, with_timing
from envoy_daemon.filing.server_time import ServerTime
from envoy_daemon.notes import Notes
from envoy_daemon.outbox import requests
from envoy_daemon.precedent.note_changes import NoteChanges
from envoy_daemon.privacy.screen import Screen
from envoy_daemon.store import Store
from envoy_daemon.store.job import Decision, Kind, Timing, Wait
from envoy_daemon.store.transitions import Step

_CODE_SECONDS = 86400  # for which a login code may still be wanted


class Decider:
    def __init__(
        self,
        config: Config,
        store: Store,
        policy: Callable[[], Policy],
        screen: Screen,
        lookup: Lookup,
        advisor: Advisor,
        clock: Clock,
        login: str,
        has_written_to: Callable[[str], bool | None],
    ) -> None:
        self._filing = config.filing
        self._requests = config.requests
        self._notes = NoteChanges(Notes(config.notes_dir), store)
        self._store = store
        self._policy = policy
        self._screen = screen
        self._lookup = lookup
        self._advisor = advisor
        self._clock = clock
        self._server_time = ServerTime(store.facts, clock)
        self._login = login
        self._has_written_to = has_written_to

    def without_model(self, case: Case, policy: Policy) -> Decision | Wait:
        """The decision, or what it has to wait for."""
        if case.job.kind is Kind.SENT:
            return self._if_private(case) or Wait.MODEL
        mode = self._filing.mode
        private = self._screen.withholds(case.mail, case.precedent) and mode != "local"
        alone = mode == "local" or private
        if case.early:  # precedent knows too few folders to be trusted
            return Wait.SURVEY if alone else Wait.MODEL
        if not alone and self._is_request(case):
            return Wait.MODEL

        sure = policy.sure_of(case.precedent, self._filing.threshold)
        if case.job.early and not (sure and sure.folder != INBOX):
            # The model kept it before the first survey ended, and precedent does not disagree.
            job = case.job
            return Decision(INBOX, job.decided_by, job.reason, case.evidence, job.effort)
        if not alone and (mode == "llm" or not sure or self._needs_judgement(case, sure)):
            return Wait.MODEL
        reason = ("Private, so the model was not asked. " if private else "") + _precedent_says(
            case.precedent, sure=bool(sure)
        )
        if not sure or sure.folder == INBOX:
            return Decision(INBOX, "precedent", reason, case.evidence, sure=bool(sure))
        when = time_for(case.precedent, sure, self._setting_for(case))
        if when is None or (when == "read" and not case.mail.stub.seen):
            reason = f"{reason} {_why_not_now(case.precedent, sure)}".strip()
        if when is None:
            return Decision(INBOX, "precedent", reason, case.evidence, sure=False)
        return Decision(sure.folder, "precedent", reason, case.evidence, when=when)

    def still_holds(self, case: Case, policy: Policy) -> bool:
        """Whether a decision that has waited for its time can be carried out as it is."""
        folder = case.job.folder or INBOX
        try:
            self._reviewer(lambda: policy, case.precedent)(folder)
        except Refusal:
            return False
        return not self._must_stay(case.precedent, folder)

    def _reviewer(self, policy: Callable[[], Policy], precedent: Precedent) -> Callable[[str], str]:
        return reviewer(policy, precedent.ruled_out, partial(self._notes.allow, precedent))

    def _setting_for(self, case: Case) -> When:
        """Old mail that has been read is always judged: filing it hides nothing from the user."""
        is_old = case.job.kind is Kind.BACKLOG and case.mail.stub.seen
        return "judged" if is_old else self._filing.when

    def _needs_judgement(self, case: Case, sure: Candidate) -> bool:
        if sure.folder == INBOX:  # the user has never filed such mail, but may want it filed
            return True
        if self._setting_for(case) != self._filing.when:
            return False
        precedent, when = case.precedent, self._filing.when
        is_kept = not (can_wait(when) or time_for(precedent, sure, when))
        return is_kept or precedent.nature is Nature.URGENT

    def _must_stay(self, precedent: Precedent, folder: str) -> bool:
        """Mail stays if the user has twice put such mail back, unless a newer note allows it."""
        stays = is_to_stay(precedent, self._filing.when)
        return stays and not self._notes.release(precedent, folder)

    async def with_model(self, case: Case, budget: Budget) -> bool:
        """Ask the model and record the decision, unless the mail has just turned out private."""
        if case.job.kind is Kind.SENT:
            return await self._judge_reply(case, budget)
        brief = self._screen.brief(
            case.mail, self._policy().targets(case.precedent), case.precedent, case.captions
        )
        if brief is None:
            return False
        if self._is_request(case):
            await self._answer(case, budget)
            return True
        brief = replace(
            brief,
            can_wait=can_wait(self._filing.when),
            put_back=case.precedent.put_back,
            written_to=self._has_written_to(case.mail.sender),
        )
        advice = await self._advisor.advise(
            with_background(brief, self._login, self._store, self._screen),
            review=self._reviewer(self._policy, case.precedent),
            lookup=self._lookup,
            budget=budget,
        )
        advice = replace(advice, reason=masked(advice.reason, about=case.mail))
        with self._store.transaction():
            self._store.plan_mail.note_verdict(case.job, advice)
            self.record(case, self._corrected(advice, case))
        return True

    def like_its_group(self, case: Case, advice: Advice) -> Decision | None:
        """The model's advice on like mail, unless it would be refused for this one."""
        try:
            folder = self._reviewer(self._policy, case.precedent)(advice.folder)
        except Refusal:
            return None
        return replace(self._corrected(replace(advice, folder=folder), case), decided_by="group")

    def _corrected(self, advice: Advice, case: Case) -> Decision:
        """The model's advice gives way to the user's drags back to INBOX."""
        folder, when, reason = advice.folder, advice.when, advice.reason
        if folder != INBOX and self._must_stay(case.precedent, folder):
            folder, reason = INBOX, f"{reason} But you have twice put such mail back in INBOX."
        elif when == "now" and is_to_be_read_first(case.precedent, self._filing.when):
            when = "read"
        early = case.early and advice.folder == INBOX
        return Decision(folder, "llm", reason, case.evidence, advice.effort, early=early, when=when)

    async def model_answers(self, budget: Budget) -> bool:
        """Whether it answers the request for a mail once the mail is taken out of it."""
        folders = self._screen.public(self._policy().targets())
        return await self._advisor.answers_without_mail(folders, budget)

    def record(self, case: Case, decision: Decision) -> None:
        """A decision is stored before it is acted on, so that a crash never pays for it twice."""
        if case.job.kind is Kind.SENT:
            self._store.jobs.decide(case.job, decision, Timing(), Step.KEEP)
            return
        answered = self._store.sent.answers(case.job)
        now, stub = self._clock.now(), case.mail.stub
        today = self._server_time.now()
        decision, timing = with_timing(
            decision,
            case.job,
            stub,
            self._filing,
            now,
            answered=answered,
            today=today,
            must_be_read=decision.decided_by != "request" and _has_fresh_code(case.mail, today),
        )
        if case.job.kind is Kind.BACKLOG or self._filing.dry_run:
            step = Step.PLAN
        elif decision.folder == INBOX and (stub.seen or not self._filing.mark_seen):
            step = Step.KEEP
        else:
            step = Step.WAIT if must_wait(timing) else Step.DECIDE
        self._store.jobs.decide(case.job, decision, timing, step)

    def _if_private(self, sent: Case) -> Decision | None:
        answers_envoy = any(map(self._store.outbox.has, sent.mail.references))
        if answers_envoy or self._screen.withholds(sent.mail):
            return Decision(sent.job.source, "precedent", "Private, so it is not followed up.")
        return None

    async def _judge_reply(self, sent: Case, budget: Budget) -> bool:
        if self._if_private(sent):
            return False
        shown = self._screen.masked_mail(sent.mail)
        it = await self._advisor.judge_reply(shown, lookup=self._lookup, budget=budget)
        it = replace(it, reason=masked(it.reason, about=sent.mail))
        with self._store.transaction():
            self.record(sent, Decision(sent.job.source, "llm", it.reason, effort=it.effort))
            if it.expected:
                self._store.follow_ups.expect_reply(sent.job.message_id, it.reason)
        return True

    def _is_request(self, case: Case) -> bool:
        return case.job.kind is Kind.NEW and requests.is_request(case.mail, self._requests)

    async def _answer(self, case: Case, budget: Budget) -> None:
        try:
            folder = self._policy().review(self._requests.folder)
        except Refusal:
            folder = INBOX
        if self._filing.dry_run or self._store.outbox.has(requests.answer_id(case.mail)):
            self.record(case, Decision(folder, "request", "A request, which is answered once."))
            return
        question = requests.question_in(self._screen.masked_mail(case.mail), self._requests)
        answer = await self._advisor.answer(question, lookup=self._lookup, budget=budget)
        with self._store.transaction(durable=True):
            self._store.outbox.add(requests.reply(case.mail, answer, self._clock.now()))
            reason = "A request; the answer is in INBOX."
            self.record(case, Decision(folder, "request", reason, effort=answer.effort))


def _has_fresh_code(mail: Mail, now: float) -> bool:
    is_fresh = not mail.stub.dated or now - mail.stub.arrived < _CODE_SECONDS
    return is_fresh and not mail.stub.seen and holds_login_code(mail)


def _precedent_says(precedent: Precedent, *, sure: bool) -> str:
    if not precedent.candidates:
        return "There is no precedent yet."
    best = precedent.candidates[0]
    odds = f"{text.percent(best.probability)}%"
    if not sure:
        return f"Precedent is not sure; its best guess is {best.folder} ({odds})."
    habit = "have left such mail unfiled so far" if best.folder == INBOX else "file such mail there"
    habit += ", by its date" if best.series else ""
    history = f"; {best.from_sender} from this sender" if best.from_sender else ""
    return f"You {habit} ({odds}{history})."


def _why_not_now(precedent: Precedent, sure: Candidate) -> str:
    if precedent.nature is Nature.URGENT and precedent.put_back < 2:
        return "But this one may be urgent."
    if precedent.put_back:
        return "But you have put such mail back in INBOX."
    if sure.often_corrected:
        return "But you often move mail out of that folder."
    return "But a person seems to have written it." if precedent.nature is Nature.PERSONAL else ""
