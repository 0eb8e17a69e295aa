"""When a mail is filed into a stage, have the earlier mail of its conversation follow it."""

import math
from collections.abc import Callable
from functools import partial

from envoy_daemon.config import FilingConfig
from envoy_daemon.core.clock import time_left
from envoy_daemon.core.errors import CommandRefused
from envoy_daemon.core.folder_names import find_folder
from envoy_daemon.core.ports import Clock, Mailbox
from envoy_daemon.core.values import Mail, Ref
from envoy_daemon.filing.chores import fetch_next
from envoy_daemon.filing.conversations import conversations
from envoy_daemon.filing.survey_schedule import SurveySchedule
from envoy_daemon.lookup.read import read_anywhere
from envoy_daemon.store import Store
from envoy_daemon.store.job import FILINGS, OPEN, UNDER_WAY, Job, Kind, State
from envoy_daemon.store.sightings import Caption
from envoy_daemon.store.transitions import Step
from envoy_daemon.store.troubles import Scope

_RETRY_SECONDS = 60


class Stages:
    """A leader is a job that has filed a mail into a stage. Its conversation has yet to follow."""

    scope: Scope = "stages"

    def __init__(
        self,
        config: FilingConfig,
        mailbox: Mailbox,
        store: Store,
        survey: SurveySchedule,
        is_private: Callable[[str], bool],
        clock: Clock,
    ) -> None:
        self._stages = config.stages
        self._dry_run = config.dry_run
        self._mailbox = mailbox
        self._store = store
        self._survey = survey
        self._is_private = is_private
        self._clock = clock
        self._read = partial(read_anywhere, mailbox, limit=0)
        self._has_news = True
        self._refused: float | None = None
        self._leaders: list[int] = []  # those that the survey has been asked for
        self._to_read: list[Ref] | None = None  # mail whose references are yet to be fetched
        store.jobs.listeners.append(self._note_leaders)

    def follow_settings(self) -> None:
        """If the stages have changed, their mail is learnt again, since lessons depend on them."""
        store = self._store
        if (before := store.facts.get("stages", [])) != self._stages:
            with store.transaction():
                store.facts.set("stages", self._stages)
                for folder in store.folders.all_meant_by([*before, *self._stages]):
                    mails = store.sightings.in_folder(folder)
                    store.sightings.unsettle(it.fingerprint for it in mails)

    def seconds_until_due(self) -> float:
        if not (self._has_news or self._leaders):
            return math.inf
        # Where the mail lies must be known, also after the last moves between stages.
        is_surveyed = self._store.facts.get("surveyed") and self._survey.seconds_left()
        if not is_surveyed or self._store.jobs.any_under_way([Kind.STAGES], UNDER_WAY):
            return math.inf
        return time_left(_RETRY_SECONDS, self._refused, self._clock.now()) if self._refused else 0.0

    async def find(self) -> None:
        self._refused = None
        try:
            await self._step(self._store.folders.all_meant_by(self._stages))
        except CommandRefused:
            self._refused = self._clock.now()
            raise

    async def _step(self, stages: list[str]) -> None:
        store = self._store
        if not self._leaders:
            pending = store.jobs.by_id(store.facts.get("stage_leaders", []))
            # A dry run leaves the leaders of a real run to the next real run.
            mine = (it for it in pending if it.state is State.PLANNED or not self._dry_run)
            self._leaders, self._has_news, self._to_read = [it.id for it in mine], False, None
            if self._leaders:
                self._survey.look_at(stages)
            return
        if self._to_read is None:
            self._to_read = store.sightings.without_thread(stages)
        if self._to_read:
            read = await fetch_next(self._mailbox, store, self._to_read, self._read)
            store.sightings.add_threads(read)
        if not self._to_read:
            moves = await self._moves(stages)
            mails = await self._read(list(moves))
            with store.transaction():
                self._store_jobs(moves, mails)
                left = set(store.facts.get("stage_leaders", [])).difference(self._leaders)
                store.facts.set("stage_leaders", sorted(left))
            self._leaders = []

    def _note_leaders(self, step: Step, jobs: list[Job]) -> None:
        if not self._stages or step is not (Step.PLAN if self._dry_run else Step.FILE):
            return
        facts = self._store.facts
        stages = [*self._stages, *self._store.folders.all_meant_by(self._stages)]
        staged = (it for it in jobs if it.kind in FILINGS and find_folder(it.folder or "", stages))
        if ids := [job.id for job in staged]:
            facts.set("stage_leaders", [*facts.get("stage_leaders", []), *ids])
            self._has_news = True

    async def _moves(self, stages: list[str]) -> dict[Ref, Job]:
        """The places of the mail that is to follow, each with the job that it follows."""
        store, sightings = self._store, self._store.sightings
        state = State.PLANNED if self._dry_run else State.FILED
        jobs = (it for it in store.jobs.by_id(self._leaders) if it.state is state)
        leaders = {job.filed_at or job.ref: job for job in jobs}
        present = (it.id for folder in stages for it in sightings.in_folder(folder))
        mails = list(sightings.captions(present).values())
        if self._dry_run:
            mails += map(Caption.of, await self._read(list(leaders)))

        # Of mails that arrived in the same second, the one filed last counts as the latest.
        mails.sort(key=lambda it: leaders[it.ref].id if it.ref in leaders else 0)
        moves: dict[Ref, Job] = {}
        for conversation in conversations(mails):
            if any(it.ref in leaders for it in conversation):
                moves |= self._moves_in(conversation, leaders)
        return moves

    def _moves_in(self, conversation: list[Caption], leaders: dict[Ref, Job]) -> dict[Ref, Job]:
        """The newest mail that Envoy filed sets the stage, whichever was decided first."""
        about = self._store.jobs.about(it.fingerprint for it in conversation)
        jobs = [job for found in about.values() for job in found]
        filed = {it.filed_at: it for it in jobs if it.kind in FILINGS and it.state is State.FILED}
        places = [it.ref for it in conversation]
        last = max(n for n, ref in enumerate(places) if ref in leaders or ref in filed)
        head = leaders.get(places[last]) or filed[places[last]]
        stage = head.folder or ""
        taken = {
            it.ref for it in jobs if it.state in OPEN or (self._dry_run and it.follows == head.id)
        }
        return {
            ref: head
            for ref in places[:last]
            # If the newest mail was filed earlier, only the leaders move. The user may have
            # moved the others since.
            if places[last] in leaders or ref in leaders
            if ref.folder != stage and ref not in taken and not (self._dry_run and ref in leaders)
            if self._is_private(stage) or not self._is_private(ref.folder)
        }

    def _store_jobs(self, moves: dict[Ref, Job], mails: list[Mail]) -> None:
        jobs = self._store.jobs
        heads = jobs.by_id({it.id for it in moves.values()})
        # `undo` may have come meanwhile.
        undoing = {it.undoes for it in jobs.in_state(*OPEN, kinds=[Kind.UNDO])}
        standing = {it.id for it in heads if it.state is not State.UNDONE} - undoing
        for mail in mails:
            head = moves[mail.stub.ref]
            if head.id in standing and not (mail.stub.flagged or mail.stub.deleted):
                jobs.add_decided(
                    mail,
                    Kind.STAGES,
                    State.PLANNED if self._dry_run else State.DECIDED,
                    folder=head.folder,
                    reason=f'It follows "{head.subject}", a later mail of its conversation.',
                    follows=head.id,
                )
