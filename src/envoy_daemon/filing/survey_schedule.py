"""When the folders are surveyed, and what follows from a pass that ends."""

import math
from collections.abc import Awaitable, Callable, Collection, Iterable
from dataclasses import KW_ONLY, dataclass

import structlog

from envoy_daemon.core.backoff import backoff
from envoy_daemon.core.errors import CommandRefused, ConnectionLost
from envoy_daemon.core.ports import Clock
from envoy_daemon.core.values import Precedent
from envoy_daemon.filing.decide.model_access import ModelAccess
from envoy_daemon.filing.decide.note_watch import NoteWatch
from envoy_daemon.filing.intake.origin import settle_origins
from envoy_daemon.precedent.likely import Occasion
from envoy_daemon.precedent.note_changes import NoteChanges
from envoy_daemon.precedent.survey import Incomplete, Progress, Survey
from envoy_daemon.store import Store
from envoy_daemon.store.job import State, Wait
from envoy_daemon.store.kinds import Kind
from envoy_daemon.store.transitions import Step

log = structlog.get_logger()

CHECK_SECONDS = 120.0  # IDLE shows only INBOX, and servers drop notifications
_QUIET_SECONDS = 2.0  # the user's changes come in bursts, and need no survey each
_SLICE_SECONDS = 1.0
_HEAD_START_SECONDS = 3.0  # enough for a small mailbox's whole survey
_PATIENCE_SECONDS = 10.0  # the longest that new mail waits for the survey to learn a drag
_CANDIDATES = 3
_INSIST = 2  # incomplete passes, after which mail is decided without the missing folder


@dataclass(eq=False)
class SurveySchedule:
    """Only while `watching` does a long pass take turns with new mail."""

    survey: Survey
    access: ModelAccess
    store: Store
    clock: Clock
    progress: Progress
    notes: NoteChanges
    note_watch: NoteWatch
    _: KW_ONLY
    watching: bool

    def __post_init__(self) -> None:
        self.after_pass: list[Callable[[], Awaitable[None]]] = []  # before any mail is decided
        self.on_check: list[Callable[[], None]] = []  # polls that thus need no wake of their own
        self._due = 0.0
        self._checked = -math.inf
        self._setbacks = 0  # passes in a row that were incomplete, or left privacy in doubt
        self._seconds = _HEAD_START_SECONDS if self.watching else math.inf

    def seconds_left(self) -> float:
        left = self._due - self.clock.now()
        return left if 0 < left <= CHECK_SECONDS else 0.0  # more means that the clock was set back

    @property
    def is_current(self) -> bool:
        return self.store.survey.surveyed and bool(self.seconds_left())

    def now(self) -> None:
        self.survey.wanted |= Occasion.EVERYTHING
        self._due = 0.0

    def soon(self) -> None:
        self.survey.wanted |= Occasion.INBOX_CHANGE
        self._due = min(self._due, self.clock.now() + _QUIET_SECONDS)

    async def soon_if_the_user_has_acted(self) -> None:
        """A wake alone proves nothing, since Envoy's own moves and every poll cause one too."""
        if self.seconds_left() and await self.survey.user_has_changed_inbox():
            self.soon()

    def before_new_mail(self) -> None:
        survey = self.survey
        survey.mail_has_come()
        if self.store.survey.surveyed and Occasion.NEW_MAIL not in survey.under_way:
            survey.start_over()
            self._seconds = max(self._seconds, _PATIENCE_SECONDS)
        self._due = 0.0

    async def has_overlooked(self, precedents: Iterable[Precedent]) -> bool:
        """Whether a folder that precedent speaks for has changed, so that the survey is due."""
        folders = {
            candidate.folder for found in precedents for candidate in found.candidates[:_CANDIDATES]
        }
        if self._setbacks or not self.seconds_left():
            return False
        if overlooked := await self.survey.has_overlooked(folders):
            self.survey.wanted |= Occasion.NEW_MAIL
            self._due, self._seconds = 0.0, max(self._seconds, _PATIENCE_SECONDS)
        return overlooked

    def look_at(self, folders: Collection[str]) -> None:
        """Have the next pass visit these folders, and begin it now. Call it between passes."""
        self.survey.include(folders)
        self.soon()
        self._due = 0.0

    def anew(self) -> None:
        """Survey now, from the start, since a pass under way may have missed the change."""
        self.survey.start_over()
        self.now()

    async def advance(self) -> None:
        """Go on with the survey for a while. If the pass does not end, it is still due."""
        troubles, survey = self.store.troubles, self.survey
        if not survey.under_way:
            since = abs(self.clock.now() - self._checked)
            if since >= CHECK_SECONDS - 1 or not survey.wanted:
                survey.wanted |= Occasion.CHECK
                for poll in self.on_check:
                    poll()
            if survey.wanted & (Occasion.CHECK | Occasion.EVERYTHING):
                self._checked = self.clock.now()
        for_mail = (survey.under_way or survey.wanted) == Occasion.NEW_MAIL
        try:
            is_over = await self.survey.advance(self._seconds, self.progress)
            for follow in self.after_pass if is_over else ():
                await follow()
        except (CommandRefused, ConnectionLost) as error:
            troubles.report("survey", error)
            if not isinstance(error, Incomplete):
                raise
            self._setbacks += 1
            if self._setbacks <= _INSIST:
                raise
            self._due = self.clock.now() + self._backoff()
            return
        if self.watching:
            self._seconds = _SLICE_SECONDS
        if is_over:
            troubles.clear("survey")
            self.notes.look()
            self.note_watch.look()
            if survey.was_complete:
                self._release_jobs()
            # New mail has the private folders checked anyway.
            if self.access.privacy_fails or not for_mail:
                await self.access.learn_what_is_private()
            self._setbacks = self._setbacks + 1 if self.access.privacy_fails else 0
            self._due = self._next_due()
            # A clock that is ahead must erase nothing.
            confirmed = self.store.scan.newest.arrived
            self.store.prune_daily(min(self.clock.now(), confirmed))

    def retry_privacy(self) -> None:
        """If the private folders could not be read, ask for a pass, which tries them again."""
        if self.access.privacy_fails and not self._setbacks:
            self.soon()

    def _next_due(self) -> float:
        now = self.clock.now()
        if self.survey.wanted & ~Occasion.INBOX_CHANGE:  # asked for during the last pass
            return 0.0
        if self._setbacks:
            return now + self._backoff()
        # After a long pass the next check is not due at once.
        self._checked = min(now, max(self._checked, now - CHECK_SECONDS * 0.9))
        return self._checked + CHECK_SECONDS

    def _backoff(self) -> float:
        return backoff(self._setbacks, first=2, longest=CHECK_SECONDS)

    def _release_jobs(self) -> None:
        store, jobs = self.store, self.store.jobs
        if not store.survey.surveyed:
            unread = store.inbox.unread()
            with store.transaction():
                store.survey.surveyed = True
                jobs.take(
                    Step.DECIDE_AGAIN, (job for job in jobs.kept_early() if job.uid in unread)
                )
                jobs.put_strangers_last(jobs.in_state(State.QUEUED, kinds=[Kind.NEW]))
            log.info("Surveyed the folders")
        settle_origins(store, self.clock.now())
        jobs.stop_waiting(Wait.SURVEY)
