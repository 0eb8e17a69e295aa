"""When INBOX is scanned, and what each scan asks of the survey and the chores."""

import math

from envoy_daemon.core.clock import time_left
from envoy_daemon.core.ports import Clock
from envoy_daemon.filing.chores import Chores
from envoy_daemon.filing.intake.origin import has_departures
from envoy_daemon.filing.intake.scan import Scanner
from envoy_daemon.filing.survey_schedule import SurveySchedule
from envoy_daemon.store import Store
from envoy_daemon.store.job import Wait
from envoy_daemon.store.kinds import Kind

# If the server has not reported Envoy's own move by then, it may be holding back new mail too,
# so Envoy scans without being told.
_ECHO_SECONDS = 2.0


class Intake:
    def __init__(
        self,
        scanner: Scanner | None,
        survey: SurveySchedule,
        chores: Chores,
        store: Store,
        clock: Clock,
    ) -> None:
        """A command's pass has no scanner."""
        self._scanner = scanner
        self._survey = survey
        self._chores = chores
        self._store = store
        self._clock = clock
        self._has_changed = True
        self._unreported_move: float | None = None

    def start_over(self) -> None:
        if self._scanner:
            self._scanner.lost_sight()
        self._survey.anew()

    def inbox_changed(self) -> None:
        self._has_changed = True

    def mail_was_moved(self) -> None:
        self._unreported_move = self._unreported_move or self._clock.now()

    def due_in(self) -> float:
        moved = self._unreported_move
        echo = time_left(_ECHO_SECONDS, moved, self._clock.now()) if moved else math.inf
        return 0.0 if self._has_changed else min(self._survey.seconds_left(), echo)

    async def scan(self) -> None:
        if self.due_in():
            return
        self._has_changed, self._unreported_move = False, None
        if not self._scanner:
            return
        self._chores.inbox_changed()
        if not await self._scanner.scan():
            await self._survey.soon_if_the_user_has_acted()
        elif self._store.jobs.waiting_for(Wait.ORIGIN, Kind.NEW, 1):
            self._survey.anew()
        else:
            self._survey.before_new_mail()

    async def survey(self) -> None:
        if not self._survey.seconds_left():
            await self._survey.advance()
            # Only a scan shows that the mail which was found was not also in INBOX.
            has_found = self._store.sightings.last_id() > self._store.scan.sighted
            self._has_changed |= has_departures(self._store) or (
                has_found and self._survey.is_current
            )
