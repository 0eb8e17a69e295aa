"""When a mail is filed into a stage, have the earlier mail of its conversation follow it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from envoy_daemon.config import FilingConfig
from envoy_daemon.core.folder_names import find_folder
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import Mail, Ref
from envoy_daemon.filing.chores import Chore
from envoy_daemon.filing.conversations import Conversations, in_conversations
from envoy_daemon.filing.survey_schedule import SurveySchedule
from envoy_daemon.lookup.read import read_anywhere
from envoy_daemon.precedent.history import History, as_surveyed
from envoy_daemon.store import Store
from envoy_daemon.store.facts import Fact, Facts
from envoy_daemon.store.job import OPEN, Job, State
from envoy_daemon.store.kinds import FILINGS, Kind, Trait
from envoy_daemon.store.transitions import Step


class _Facts(Facts):
    chore = "stages"
    leaders = Fact[list[int]]([])


@dataclass(eq=False)
class Stages(Chore):
    """A leader is a job that has filed a mail into a stage. Its conversation has yet to follow."""

    name = "stages"

    config: FilingConfig
    mailbox: Mailbox
    store: Store
    survey: SurveySchedule
    conversations: Conversations
    is_private: Callable[[str], bool]

    def __post_init__(self) -> None:
        self.is_on = bool(self.config.stages)
        self.settings = self.config.stages
        self._facts = self.store.facts(_Facts)
        self._has_news = True
        self._leaders: list[int] = []  # those that the survey has been asked for
        self._to_read: list[Ref] | None = None  # mail whose references are yet to be fetched
        if self.is_on:
            self.store.jobs.listeners.append(self._note_leaders)

    async def reset(self) -> None:
        """Lessons depend on the stages, so their mail is learnt again."""
        store = self.store
        with store.transaction():
            for folder in store.folders.all_meant_by([*store.survey.stages, *self.config.stages]):
                mails = store.sightings.in_folder(folder)
                store.sightings.unsettle(mail.fingerprint for mail in mails)
            store.survey.stages = self.config.stages
            if not self.is_on:
                self._facts.forget()

    def due_in(self) -> float:
        # Where the mail lies must be known, also after the last moves between stages.
        is_due = (self._has_news or self._leaders) and self.survey.is_current
        return 0.0 if is_due and not self.store.jobs.any_under_way([Kind.STAGES]) else math.inf

    async def step(self) -> None:
        store, stages = self.store, self.store.folders.all_meant_by(self.config.stages)
        if not self._leaders:
            pending = store.jobs.by_id(self._facts.leaders)
            # A dry run leaves the leaders of a real run to the next real run.
            mine = (job for job in pending if job.state is State.PLANNED or not self.config.dry_run)
            self._leaders, self._has_news, self._to_read = [job.id for job in mine], False, None
            if self._leaders:
                self.survey.look_at(stages)
            return
        if self._to_read is None:
            self._to_read = store.mails.unknown_in(stages)
        if self._to_read:
            await self.conversations.read_next(self._to_read)
        if not self._to_read:
            moves = self._moves(stages)
            mails = await read_anywhere(self.mailbox, list(moves), limit=0)
            with store.transaction():
                self._store_jobs(moves, mails)
                self._facts.leaders = sorted(set(self._facts.leaders).difference(self._leaders))
            self._leaders = []

    def _note_leaders(self, step: Step, jobs: list[Job]) -> None:
        if step is not (Step.PLAN if self.config.dry_run else Step.FILE):
            return
        stages = [*self.config.stages, *self.store.folders.all_meant_by(self.config.stages)]
        filings = (job for job in jobs if job.kind in FILINGS)
        if ids := [job.id for job in filings if find_folder(job.folder or "", stages)]:
            self._facts.leaders += ids
            self._has_news = True

    def _moves(self, stages: list[str]) -> dict[Ref, Job]:
        """The places of the mail that is to follow, each with the job that it follows."""
        store, state = self.store, State.PLANNED if self.config.dry_run else State.FILED
        jobs = (job for job in store.jobs.by_id(self._leaders) if job.state is state)
        leaders = {job.filed_at or job.ref: job for job in jobs}
        present = [mail for folder in stages for mail in store.sightings.in_folder(folder)]
        places = {mail.ref: (mail.fingerprint, mail.arrived) for mail in present}
        places |= {
            job.ref: (job.fingerprint, job.arrived)
            for job in leaders.values()
            if self.config.dry_run
        }
        fingerprints = {fingerprint for fingerprint, _ in places.values()}
        known = {mail.fingerprint: mail for mail in store.mails.known(fingerprints)}
        about = store.jobs.about(known)
        # Of mails that arrived in the same second, the one that got its job last is the latest.
        mails = {
            ref: ((arrived, about[key][-1].id if key in about else 0), known[key])
            for ref, (key, arrived) in places.items()
            if key in known
        }
        refs = list(mails)
        moves: dict[Ref, Job] = {}
        for indexes in in_conversations(list(mails.values())).values():
            conversation = [refs[index] for index in indexes]
            if not leaders.keys().isdisjoint(conversation):
                its_jobs = [job for ref in conversation for job in about.get(places[ref][0], ())]
                moves |= self._moves_in(conversation, its_jobs, leaders)
        return moves

    def _moves_in(
        self, places: list[Ref], jobs: list[Job], leaders: dict[Ref, Job]
    ) -> dict[Ref, Job]:
        """The newest mail that Envoy filed sets the stage, whichever was decided first."""
        filings = (job for job in jobs if job.kind in FILINGS and job.state is State.FILED)
        filed = {job.filed_at: job for job in filings}
        last = max(n for n, ref in enumerate(places) if ref in leaders or ref in filed)
        head = leaders.get(places[last]) or filed[places[last]]
        stage = head.folder or ""
        taken = {
            job.ref
            for job in jobs
            if job.state in OPEN or (self.config.dry_run and job.follows == head.id)
        }
        return {
            ref: head
            for ref in places[:last]
            # If the newest mail was filed earlier, only the leaders move. The user may have
            # moved the others since.
            if places[last] in leaders or ref in leaders
            if ref.folder != stage
            and ref not in taken
            and not (self.config.dry_run and ref in leaders)
            if self.is_private(stage) or not self.is_private(ref.folder)
        }

    def _store_jobs(self, moves: dict[Ref, Job], mails: list[Mail]) -> None:
        jobs = self.store.jobs
        heads = jobs.by_id({head.id for head in moves.values()})
        # `undo` may have come meanwhile.
        undoing = {job.undoes for job in jobs.in_state(*OPEN, kinds=[Kind.UNDO])}
        standing = {head.id for head in heads if head.state is not State.UNDONE} - undoing
        fingerprints = {mail.stub.fingerprint for mail in mails}
        histories = as_surveyed(self.store, fingerprints | {head.fingerprint for head in heads})
        for mail in mails:
            stub, head = mail.stub, moves[mail.stub.ref]
            is_held = _was_dragged_after(mail, head, histories) or stub.flagged or stub.deleted
            if head.id in standing and not is_held:
                jobs.add_decided(
                    mail,
                    Kind.STAGES,
                    State.PLANNED if self.config.dry_run else State.DECIDED,
                    folder=head.folder,
                    reason=f'It follows "{head.subject}", a later mail of its conversation.',
                    follows=head.id,
                )


def _was_dragged_after(mail: Mail, head: Job, histories: dict[str, History]) -> bool:
    """Whether the user put the mail into its stage when the head's mail had come already."""
    stub, history = mail.stub, histories[mail.stub.fingerprint]
    moves_here = [job for job in history.jobs if job.filed_at == stub.ref]
    if not all(job.kind.has(Trait.ASKED_FOR) for job in moves_here):
        return False
    noticed = [place.left_at for place in history.sightings]
    noticed += (job.updated for job in history.jobs if job.state is State.GONE or job in moves_here)
    # The survey catches up before each decision, and a snooze decides nothing anew.
    decided = min(job.time for job in [head, *histories[head.fingerprint].jobs])
    return max(noticed, default=0) > decided or (stub.saved or 0) > head.arrived
