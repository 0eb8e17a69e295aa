"""An account's state: one SQLite file. It holds no mail's text but that of Envoy's own."""

from pathlib import Path
from typing import Self, TypeVar, get_args

from envoy_daemon.core.blame import Blame
from envoy_daemon.core.clock import SystemClock
from envoy_daemon.core.ports import Clock
from envoy_daemon.notes import Notes
from envoy_daemon.store.agreements import StoredAgreements
from envoy_daemon.store.bookmark import Bookmark
from envoy_daemon.store.corrections import CorrectionTimes
from envoy_daemon.store.database import Database
from envoy_daemon.store.examples import Examples
from envoy_daemon.store.facts import Fact, Facts, PlanFacts, ScanFacts, SurveyFacts
from envoy_daemon.store.failures import FailureLedger, Failures
from envoy_daemon.store.folders import KnownFolders
from envoy_daemon.store.follow_ups import StoredFollowUps
from envoy_daemon.store.hook_events import HookEvents
from envoy_daemon.store.inbox import Inbox
from envoy_daemon.store.jobs import Jobs
from envoy_daemon.store.journal import Journal
from envoy_daemon.store.known_mail import KnownMails
from envoy_daemon.store.known_senders import KnownSenders
from envoy_daemon.store.lock import account_file
from envoy_daemon.store.marks import Marks
from envoy_daemon.store.next_jobs import NextJobs
from envoy_daemon.store.old_fingerprints import OldFingerprints
from envoy_daemon.store.outbox import Outbox
from envoy_daemon.store.plan_mail import PlanMail
from envoy_daemon.store.sightings import Sightings
from envoy_daemon.store.silenced import Silenced
from envoy_daemon.store.spend import Spend
from envoy_daemon.store.troubles import Troubles
from envoy_daemon.store.waiting import WaitingJobs
from envoy_daemon.store.wishes import Wishes

F = TypeVar("F", bound=Facts)


class _Pruning(Facts):
    tidied = Fact(0.0)


class Store:
    def __init__(self, db: Database, bookmark: Bookmark, spend: Spend, clock: Clock) -> None:
        self.transaction = db.transaction
        self.check_in_place = db.check_in_place
        self.changes = db.changes
        self._db = db
        self.spend = spend
        self.agreements = StoredAgreements(db, clock)
        self.corrections = CorrectionTimes(db, clock)
        self.examples = Examples(db, clock)
        self.folders = KnownFolders(db)
        self.follow_ups = StoredFollowUps(db, clock)
        self.hook_events = HookEvents(db)
        self.inbox = Inbox(db, clock)
        self.jobs = Jobs(db, clock)
        self.journal = Journal(db, clock)
        self.mails = KnownMails(db, clock)
        self.marks = Marks(db, clock)
        self.next_jobs = NextJobs(db, clock)
        self.old_fingerprints = OldFingerprints(db, clock)
        self.outbox = Outbox(db, clock)
        self.plan_mail = PlanMail(db, clock)
        self.waiting = WaitingJobs(db, clock)
        self.senders = KnownSenders(db, clock)
        self.sightings = Sightings(db)
        self.silenced = Silenced(db, clock)
        self.troubles = Troubles(db, clock)
        self.wishes = Wishes(db, clock)
        self.scan = ScanFacts(db)
        self.survey = SurveyFacts(db)
        self.plan = PlanFacts(db)
        self.bookmark = bookmark
        self._blames: dict[Failures, Blame] = {}

    def facts(self, declared: type[F]) -> F:
        return declared(self._db)

    def notes(self, notes_dir: Path) -> Notes:
        """The account's notes: those files, and the owner's wishes."""
        return Notes(notes_dir, self.wishes.all)

    def forget_chores(self) -> None:
        self._db.run("DELETE FROM facts WHERE instr(key, '.')")

    def blame(self, key: Failures) -> Blame:
        """Only the lock's holder may use it."""
        if key not in self._blames:
            self._blames[key] = Blame(FailureLedger(self._db, key))
        return self._blames[key]

    def forget_failures(self) -> None:
        for key in get_args(Failures):
            self.blame(key).forget_all()

    @property
    def findings(self) -> int:
        """Grows as long as the work gets anywhere."""
        return sum(blame.findings for blame in self._blames.values())

    def prune_daily(self, now: float) -> None:
        if abs(now - (before := self.facts(_Pruning).tidied)) > 86400:
            with self.transaction():
                # By the earlier of two days' times, so that one jump of the clock prunes nothing.
                self.journal.prune(min(now, before))
                self.sightings.prune(min(now, before))
                self.follow_ups.prune(min(now, before))
                self.outbox.prune(min(now, before))
                self.mails.prune()
                self.old_fingerprints.prune()
                self.plan_mail.prune()
                self.facts(_Pruning).tidied = now

    @classmethod
    def open(cls, state_dir: Path, account: str, clock: Clock | None = None) -> Self:
        return cls.at(account_file(state_dir, account, ".db"), clock)

    @classmethod
    def at(cls, path: Path, clock: Clock | None = None) -> Self:
        db = Database(path, "account")
        db.depends_on(path.with_suffix(".lock"))
        bookmark = Bookmark(path.with_suffix(".bookmark"))
        return cls(db, bookmark, Spend(path.parent), clock or SystemClock())

    def replace_with(self, other: "Store") -> None:
        """What has been built on this store must be built again afterwards."""
        self._db.replace_with(other._db)

    def close(self) -> None:
        self.spend.close()
        self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
