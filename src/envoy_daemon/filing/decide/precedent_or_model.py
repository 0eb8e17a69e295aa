"""Decide one mail: by precedent where the mode allows it, and else by the model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from envoy_daemon.config import Config
from envoy_daemon.core import text
from envoy_daemon.core.errors import Refusal
from envoy_daemon.core.ports import Budget, Lookup
from envoy_daemon.core.secrets import masked
from envoy_daemon.core.values import INBOX, Advice, Candidate, Nature, Precedent
from envoy_daemon.core.when import When, can_wait, is_to_be_read_first, is_to_stay, time_for
from envoy_daemon.filing.conversations import Conversations
from envoy_daemon.filing.decide import expiry
from envoy_daemon.filing.decide.agreements import Agreements
from envoy_daemon.filing.decide.background import Background
from envoy_daemon.filing.decide.decider import Case, Decider
from envoy_daemon.filing.decide.decisions import Decisions
from envoy_daemon.filing.decide.policy import Policy, reviewer
from envoy_daemon.filing.decide.settling import Settling
from envoy_daemon.llm import Advisor
from envoy_daemon.precedent.note_changes import NoteChanges
from envoy_daemon.privacy.screen import Screen
from envoy_daemon.store import Store
from envoy_daemon.store.job import Decision, Wait
from envoy_daemon.store.kinds import Kind


@dataclass(eq=False)
class PrecedentOrModel(Decider):
    config: Config
    store: Store
    decisions: Decisions
    policy: Callable[[], Policy]
    screen: Screen
    lookup: Lookup
    advisor: Advisor
    background: Background
    conversations: Conversations
    settling: Settling

    def __post_init__(self) -> None:
        self._filing = self.config.filing
        notes = self.store.notes(self.config.notes_dir)
        self._notes = NoteChanges(notes, self.store)
        self._agreements = Agreements(notes, self.store)

    def decide(self, case: Case, policy: Policy) -> Decision | Wait:
        outcome = self._without_notes(case, policy)
        if isinstance(outcome, Wait):
            return outcome
        if self._needs_agreement(case, outcome):
            return Wait.MODEL
        return self._without_model(outcome, case)

    def _without_model(self, decision: Decision, case: Case) -> Decision:
        if decision.when == "now" and not (case.mail.invitation or case.mail.expires):
            return decision  # most mail, which need not be searched for a code
        settles = self.settling.by_invitation(case)
        return replace(decision, expires=expiry.without_model(case), settles=settles)

    def _needs_agreement(self, case: Case, decision: Decision) -> bool:
        return (
            self._filing.mode == "hybrid"
            and decision.decided_by == "precedent"
            and not self._agreements.allow(case, decision)
            and not self.screen.withholds(case.mail, case.precedent)
        )

    def _without_notes(self, case: Case, policy: Policy) -> Decision | Wait:
        mode = self._filing.mode
        private = self.screen.withholds(case.mail, case.precedent) and mode != "local"
        alone = mode == "local" or private
        if case.early:  # precedent knows too few folders to be trusted
            return Wait.SURVEY if alone else Wait.MODEL

        sure = policy.sure_of(case.precedent, self._filing.threshold)
        if case.job.early and not (sure and sure.folder != INBOX):
            # The model kept it before the first survey ended, and precedent does not disagree.
            job = case.job
            return Decision(INBOX, job.decided_by, job.reason, case.evidence, job.effort)
        if not alone and (mode == "llm" or not sure or self._needs_judgement(case, sure)):
            self.settling.note_need(case.job, needs_model=True)
            return Wait.MODEL
        if not alone and self.settling.is_worth_asking(case):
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

    async def ask_model(self, case: Case, budget: Budget) -> bool:
        notes, own = self._agreements.own_notes(), self._without_notes(case, self.policy())
        if isinstance(own, Decision) and not self._needs_agreement(case, own):
            return False  # the model has agreed on like mail while this one waited for a worker
        brief = self.screen.brief(
            case.mail, self.policy().targets(case.precedent), case.precedent, case.captions
        )
        if brief is None or self.settling.lets_earlier_mail_go_first(case):
            return False
        waiting = self.settling.to_show(case)
        brief = replace(
            brief,
            waiting=tuple(waiting.values()),
            can_wait=can_wait(self._filing.when),
            put_back=case.precedent.put_back,
            written_to=self.conversations.has_written_to(case.mail.sender),
        )
        advice = await self.advisor.advise(
            self.background.added_to(brief, case),
            review=self._reviewer(self.policy, case.precedent),
            lookup=self.lookup,
            budget=budget,
        )
        advice = replace(advice, reason=masked(advice.reason, about=case.mail))
        decision = self._corrected(advice, case)
        settles = tuple(key for key in waiting if waiting[key].stub.fingerprint in advice.settles)
        self.settling.note_need(case.job, needs_model=False)
        with self.store.transaction():
            self.store.plan_mail.note_answer(case.job, advice)
            self.decisions.record(case, replace(decision, settles=settles))
            if isinstance(own, Decision):
                self._agreements.record(notes, case, own, decision)
        return True

    def like_its_group(self, case: Case, advice: Advice) -> Decision | None:
        """The model's advice on like mail, unless it would be refused for this one."""
        try:
            folder = self._reviewer(self.policy, case.precedent)(advice.folder)
        except Refusal:
            return None
        decision = self._corrected(replace(advice, folder=folder), case)
        return self._without_model(replace(decision, decided_by="group"), case)

    def _corrected(self, advice: Advice, case: Case) -> Decision:
        """The model's advice gives way to the user's drags back to INBOX."""
        folder, when, reason = advice.folder, advice.when, advice.reason
        if folder != INBOX and self._must_stay(case.precedent, folder):
            folder, reason = INBOX, f"{reason} But you have twice put such mail back in INBOX."
        elif when == "now" and is_to_be_read_first(case.precedent, self._filing.when):
            when = "read"
        return Decision(
            *(folder, "llm", reason, case.evidence, advice.effort),
            sure=advice.sure or folder == INBOX,
            early=case.early and advice.folder == INBOX,
            when=when,
            expires=expiry.moment_of(advice.expires, case),
        )

    async def model_answers(self, budget: Budget) -> bool:
        """Whether it answers the request for a mail once the mail is taken out of it."""
        folders = self.screen.public(self.policy().targets())
        return await self.advisor.answers_without_mail(folders, budget)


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
