"""When much old mail looks new at once, or the state does not fit, leave it and tell the user."""

from collections.abc import Callable

import structlog

from envoy_daemon.config import FilingConfig
from envoy_daemon.core import text
from envoy_daemon.core.clock import local_time
from envoy_daemon.core.ports import Clock, Mailbox
from envoy_daemon.core.values import Stub
from envoy_daemon.filing.intake import first_run
from envoy_daemon.filing.intake.first_run import DAY, is_same_user
from envoy_daemon.filing.pause import was_paused_since
from envoy_daemon.outbox.notices import Notices
from envoy_daemon.store import Store
from envoy_daemon.store.bookmark import Login, Position
from envoy_daemon.store.facts import Newest
from envoy_daemon.store.job import Job
from envoy_daemon.store.transitions import Step

log = structlog.get_logger()

MANY = 20  # if more old mails than this look new at once, they are left alone
BURST_SECONDS = 3  # a client may mark a selection unread in several commands
_PAUSE_DAYS = 90  # by so much older a mail may be, and still new, if it comes in a pause

_ADVICE = "New mail is filed as usual. To have the old mail filed too, run `envoyd backlog`."


class Surprises:
    def __init__(
        self, config: FilingConfig, login: Login, store: Store, notices: Notices, clock: Clock
    ) -> None:
        self._config = config
        self._login = login
        self._store = store
        self._notices = notices
        self._clock = clock
        self._burst: list[Job] = []  # the jobs for mail that has just been marked unread
        self._burst_size = 0
        self._burst_began = self._burst_ended = 0.0

    async def check_mailbox(self, mailbox: Mailbox) -> None:
        """Raises `StateTakenOver` if the mailbox has had its state under another name."""
        if await first_run.is_another_mailbox(self._store, mailbox, self._login):
            with self._store.transaction():
                first_run.start_afresh(self._store)
                self._store.scan.login = self._login
                self._tell(
                    "Envoy has started afresh on this mailbox",
                    "This account's name now points at another mailbox than before, so Envoy "
                    "learns its folders anew, and leaves old mail in INBOX as at a first run.",
                )
        elif self._store.scan.login != self._login:
            self._store.scan.login = self._login
        await first_run.follow_former_name(self._store, mailbox, self._login)

    def cutoff(self) -> float:
        """Unread mail that arrived before this was there at the first run, and old by then."""
        now = self._clock.now() // 1  # INTERNALDATE has whole seconds
        stored = self._store.scan.cutoff
        # A first run by a clock that was far ahead must not shut out all mail until that day.
        if stored is not None and stored <= now:
            return stored
        return self._cutoff_at(now)

    def old_before(self) -> float:
        return max(self.cutoff(), self._horizon())

    def at_first_run(self, stubs: list[Stub]) -> list[Stub]:
        """The mail that is recent enough to be filed."""
        now = self._clock.now() // 1
        likely = first_run.likely_time(now, stubs)
        cutoff = self._cutoff_at(likely)
        self._store.scan.first_run = likely
        self._store.scan.cutoff = cutoff
        if spared := sum(self._cutoff_at(now) <= stub.arrived < cutoff for stub in stubs):
            self._left_alone(
                spared,
                f"This machine's clock says {local_time(now):%Y-%m-%d}, which seems to be slow, "
                "so Envoy has told old mail from new by the dates on the server.",
            )
        return [stub for stub in stubs if stub.arrived >= cutoff]

    def after_renumbering(self, stubs: list[Stub]) -> list[Stub]:
        """The recent mail. Old mail that Envoy does not recognise came with the restore."""
        cutoff, horizon = self.cutoff(), self._horizon()
        if spared := sum(cutoff <= stub.arrived < horizon for stub in stubs):
            self._left_alone(
                spared, "INBOX has been restored or replaced, and holds mail that is new to Envoy."
            )
        return [stub for stub in stubs if stub.arrived >= max(cutoff, horizon)]

    def among_new(self, stubs: list[Stub]) -> list[Stub]:
        horizon = self._horizon()
        if was_paused_since(self._store, self._store.scan.last_check or 0):
            horizon -= _PAUSE_DAYS * DAY
        if (old := sum(stub.arrived < horizon for stub in stubs)) <= MANY:
            return stubs
        self._left_alone(old, "Much old mail has come into INBOX at once, as by an import.")
        return [stub for stub in stubs if stub.arrived >= horizon]

    def among_undated(self, stubs: list[Stub]) -> list[Stub]:
        """The server's search calls these recent. If many have an old Date, it is not believed."""
        before = self.old_before()
        if (old := sum(stub.arrived < before for stub in stubs)) <= MANY:
            return stubs
        self._left_alone(old, "The server cannot tell when much of your unread mail arrived.")
        return [stub for stub in stubs if stub.arrived >= before]

    def among_marked_unread(
        self, stubs: list[Stub], queue: Callable[[list[Stub]], list[Job]]
    ) -> list[Job]:
        """Queue them, unless they are many. Returns their jobs."""
        if not stubs:
            return []
        now = self._clock.now()
        if abs(now - self._burst_ended) > BURST_SECONDS:
            self._burst, self._burst_size, self._burst_began = [], 0, now
        self._burst_size += len(stubs)
        self._burst_ended = now
        if self._burst_size <= MANY:
            jobs = queue(stubs)
            self._burst += jobs
            return jobs
        cause = "You marked many mails unread at once, so Envoy has left them where they are."
        self._store.jobs.take(Step.CANCEL, self._burst, cause)
        self._tell("Envoy has left old mail in INBOX", cause, occasion=self._burst_began)
        return []

    def forgotten(self, uidvalidity: int, stubs: list[Stub]) -> list[Stub]:
        """The mail that Envoy has met, though the state, being old or empty, does not say so."""
        mark = self._store.bookmark.read()
        if not mark or mark.uidvalidity != uidvalidity or not is_same_user(mark.login, self._login):
            return []
        stored = self._store.scan.scanned
        if stored and stored.uidvalidity == uidvalidity and stored.uid >= mark.uid:
            return []
        log.warning("The state is older than Envoy's last run; no mail is harmed")
        self._store.scan.set_back = self._clock.now() // 1
        met = [
            stub
            for stub in stubs
            if stub.ref.uid <= mark.uid
            or (stub.dated and stub.arrived < mark.arrived)
            or stub.fingerprint in mark.fingerprints
        ]
        if met:
            self._left_alone(
                len(met),
                "Envoy's state was lost, put back from a backup, or kept under another account's "
                "name, so it no longer knows which mail you wanted to stay in INBOX.",
            )
        return met

    def note_arrivals(self, stubs: list[Stub]) -> None:
        arrived, fingerprints = self._store.scan.newest
        sane = [
            stub
            for stub in stubs
            if stub.dated and arrived <= stub.arrived <= self._clock.now() + DAY
        ]
        if sane:
            latest = max(stub.arrived for stub in sane)
            kept = fingerprints if latest == arrived else []
            found = [stub.fingerprint for stub in sane if stub.arrived == latest]
            self._store.scan.newest = Newest(latest, [*kept, *found][-MANY:])

    def set_bookmark(self) -> None:
        scan = self._store.scan
        # Whoever deletes a dry run's state wants a first run.
        if not self._config.dry_run and (scanned := scan.scanned):
            self._store.check_in_place()
            self._store.bookmark.write(Position(self._login, *scanned, *scan.newest))

    def _cutoff_at(self, moment: float) -> float:
        return max(0.0, moment - self._config.first_run_days * DAY)

    def _horizon(self) -> float:
        """Mail that arrived before this is old. It goes by the earlier of the two clocks."""
        scan, first = self._store.scan, self._store.scan.first_run or 0
        by_server, by_clock = max(scan.newest.arrived, first), max(scan.last_check or 0, first)
        if first > self._clock.now() + DAY:
            by_clock = self._clock.now()
        return min(by_server, by_clock) - max(1, self._config.first_run_days) * DAY

    def _left_alone(self, mails: int, cause: str) -> None:
        subject = f"Envoy has left {text.count(mails, 'old mail')} in INBOX"
        self._tell(subject, f"{cause} {subject}.")

    def _tell(self, subject: str, message: str, occasion: float | None = None) -> None:
        occasion = occasion or self._clock.now()
        self._notices.tell(f"{subject} {occasion}", subject, f"{message} {_ADVICE}")
