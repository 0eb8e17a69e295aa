"""Find the mail in INBOX that wants a decision.

Every wake, reconnect and timer runs this same scan, and running it twice does no harm.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial

from envoy_daemon import message
from envoy_daemon.config import FilingConfig
from envoy_daemon.core.batches import chunks
from envoy_daemon.core.condition import NOW
from envoy_daemon.core.errors import TryLater
from envoy_daemon.core.ports import Clock, Mailbox
from envoy_daemon.core.values import INBOX, FolderStatus, Listing, Ref, Stub
from envoy_daemon.core.when import can_wait
from envoy_daemon.filing.intake.origin import forget_departures, is_late
from envoy_daemon.filing.intake.recognise import Recognition, recognise
from envoy_daemon.filing.intake.sources import Source, sources_of, stay_in_snoozed
from envoy_daemon.filing.intake.surprises import BURST_SECONDS, Surprises
from envoy_daemon.filing.pins import pin
from envoy_daemon.filing.retries import park_hopeless
from envoy_daemon.filing.server_time import ServerTime
from envoy_daemon.lookup.read import delivers_other_mail
from envoy_daemon.precedent.compare import MAILS_PER_FOLDER
from envoy_daemon.precedent.history import History, as_of_now
from envoy_daemon.store import Store
from envoy_daemon.store.facts import Passed
from envoy_daemon.store.job import OPEN, Job, State, Wait
from envoy_daemon.store.kinds import FILINGS, Kind
from envoy_daemon.store.transitions import Step

_CHUNK = 1000
_NOW = NOW.as_text()


@dataclass(eq=False)
class Scanner:
    """While `watching`, a scan follows each change of INBOX at once."""

    config: FilingConfig
    mailbox: Mailbox
    store: Store
    surprises: Surprises
    clock: Clock
    _: KW_ONLY
    watching: bool

    def __post_init__(self) -> None:
        self._server_time = ServerTime(self.store, self.clock)
        self._timed = can_wait(self.config.when)
        self._blame = self.store.blame("scan failures")
        self._has_replanned = self.config.dry_run
        self.listeners: list[Callable[[list[Stub]], None]] = []  # told of mail that has newly come
        self._in_step = False  # no time has passed unwatched since the last scan

    def lost_sight(self) -> None:
        self._in_step = False

    async def scan(self) -> bool:
        """Store a job for each such mail. Returns whether there was any."""
        store = self.store
        store.check_in_place()
        sighted = store.sightings.last_id()
        status = (await self.mailbox.status([INBOX])).get(INBOX)
        unread = await self.mailbox.unread(INBOX, status=status)
        if status is None or status.uidvalidity != unread.uidvalidity:
            raise TryLater("The server cannot open INBOX just now; Envoy will try again.")

        known = store.inbox.unread()
        uidvalidity, passed = store.scan.scanned or (None, 0)
        set_back = status.exact and max(status.uidnext - 1, 0, *unread.uids) < passed
        if renumbered := uidvalidity != unread.uidvalidity or set_back:
            added, dropped, passed = unread.uids, known, 0
            wanted = await self._worth_knowing(unread)
        else:
            added, dropped = unread.uids - known, known - unread.uids
            # Yahoo shows only the newest mail, and older mail slides into view as that leaves.
            lowest = store.scan.lowest or 0
            wanted = frozenset(uid for uid in added if uid > passed or uid >= lowest)
            if fresh := await self._fresh_if_some_is_read(status, unread, passed):
                added, wanted = added | fresh.unread, wanted | fresh.uids

        refs = [Ref(INBOX, unread.uidvalidity, uid) for uid in sorted(wanted)]
        stubs, hopeless = await self._describe(refs)
        # One that the server would not describe is met again by the next scan.
        withheld = wanted - {stub.ref.uid for stub in stubs} - {ref.uid for ref in hopeless}
        highest = min(withheld) - 1 if withheld else max([status.uidnext - 1, *added, *wanted])
        histories = await as_of_now(store, self.mailbox, stubs)
        come = [] if renumbered else [stub for stub in stubs if stub.ref.uid > passed]
        sources = await sources_of(come, histories, self.mailbox, store, self.clock.now())
        recent = await self._recent_by_server(stubs)
        if renumbered or dropped or added != wanted or store.scan.lowest is None:
            lowest = await self._lowest_in_view(unread, renumbered=renumbered)
        with store.transaction():
            if stubs or renumbered or highest > passed:
                uidvalidity = unread.uidvalidity
                self._take_in(
                    stubs, histories, sources, recent, uidvalidity, passed, renumbered=renumbered
                )
                self._park(hopeless, readable=stubs)
            store.inbox.update_unread(add=added - withheld, drop=dropped)
            if advanced := renumbered or highest > passed:
                store.scan.scanned = Passed(unread.uidvalidity, highest)
            store.scan.lowest = lowest
            if not withheld:
                store.scan.sighted = sighted
            store.scan.takes_read_mail = self._timed
            if not self._has_replanned:
                store.jobs.replan(timed=self._timed)
            forget_departures(store)
            store.scan.last_check = self.clock.now()
        if advanced:
            self.surprises.set_bookmark()
        self._has_replanned, self._in_step = True, self.watching
        return bool(stubs)

    async def _fresh_if_some_is_read(
        self, status: FolderStatus, unread: Listing, passed: int
    ) -> Listing | None:
        """All that has come since the last scan."""
        come = [uid for uid in unread.uids if uid > passed]
        if status.uidnext and max([status.uidnext - 1, *come]) - passed <= len(come):
            return None
        fresh = await self.mailbox.listing(INBOX, first=passed + 1)
        return fresh if fresh.uidvalidity == unread.uidvalidity else None

    async def _worth_knowing(self, unread: Listing) -> frozenset[int]:
        """The recent mail and the newest of the old, to be recognised after a restore."""
        if len(unread.uids) <= MAILS_PER_FOLDER:
            return unread.uids
        recent = await self.mailbox.unread(INBOX, since=self.surprises.cutoff())
        return (unread.uids & recent.uids).union(sorted(unread.uids)[-MAILS_PER_FOLDER:])

    async def _lowest_in_view(self, unread: Listing, *, renumbered: bool) -> int:
        """The lowest UID shown. It is lowered only once all the unread mail in view is known."""
        before = 0 if renumbered else self.store.scan.lowest or 0
        lowest = await self.mailbox.lowest_uid(INBOX)
        if lowest < before and await self.mailbox.unread(INBOX) != unread:
            return before
        return lowest

    async def _recent_by_server(self, stubs: list[Stub]) -> frozenset[int]:
        """If some INTERNALDATE is unreadable, the server may still find recent mail by SEARCH."""
        if all(stub.dated for stub in stubs):
            return frozenset()
        return (await self.mailbox.unread(INBOX, since=self.surprises.old_before())).uids

    async def _describe(self, refs: list[Ref]) -> tuple[list[Stub], list[Ref]]:
        """Their stubs, and the mails that have proved to be unreadable."""
        control = partial(delivers_other_mail, self.mailbox, self.store)
        hopeless = list(filter(self._blame.reason_to_give_up, refs))
        stubs: list[Stub] = []
        for batch in self._blame.batches(refs):
            for some in chunks(batch, _CHUNK):
                stubs += await self._blame.attempt(some, partial(self.mailbox.stubs, some), control)
        return sorted(stubs, key=lambda stub: stub.ref.uid), hopeless

    def _take_in(
        self,
        stubs: list[Stub],
        histories: dict[str, History],
        sources: dict[Ref, Source],
        recent: frozenset[int],
        uidvalidity: int,
        passed: int,
        *,
        renumbered: bool,
    ) -> None:
        store, surprises = self.store, self.surprises
        stubs = [stub for stub in stubs if not store.outbox.has(stub.message_id)]
        if store.folders.are_labels:  # the survey may have met it in All Mail alone
            store.sightings.unsettle(stub.fingerprint for stub in stubs)
        forgotten = set(surprises.forgotten(uidvalidity, stubs))
        unknown, marked_unread, reminders, retried = [], [], [], []
        on_its_way: list[Job] = []
        for stub in stubs:
            history, is_marked = histories[stub.fingerprint], stub.ref.uid <= passed
            finding, job = recognise(
                stub, history, sources.get(stub.ref), marked_unread=is_marked, now=self.clock.now()
            )
            if finding is Recognition.PUT_BACK:
                pin(store, stub)
            elif stub in forgotten or finding is Recognition.LEFT_ALONE:
                store.sightings.locate([stub])
            elif job:
                self._follow(job, stub)
                if finding is Recognition.WOKEN:
                    self._wait_again(job, history)
            elif finding is Recognition.KNOWN:
                if is_marked:
                    on_its_way += (known for known in history.jobs if known.ref == stub.ref)
            elif not is_marked:
                unknown.append(stub)
            elif not self.config.refile_when_marked_unread:
                reminders.append(store.jobs.add(stub, Kind.NEW))
            elif history.jobs and history.jobs[0].state is State.PARKED:
                retried.append(stub)
            else:
                marked_unread.append(stub)
        store.waiting.note_marked_unread(skipped := store.jobs.by_id(reminders))
        store.jobs.take(Step.SKIP, skipped, "You marked it unread as a reminder.")

        undated = [stub for stub in unknown if not stub.dated and stub.ref.uid in recent]
        dated = [stub for stub in unknown if stub.dated or stub.ref.uid not in recent]
        if store.scan.cutoff is None:
            new = surprises.at_first_run(dated) + surprises.among_undated(undated)
        elif renumbered:
            new = surprises.after_renumbering(dated) + surprises.among_undated(undated)
        else:
            new = surprises.among_new(dated) + undated
        store.sightings.locate(set(unknown).difference(new))
        has_come = not renumbered and store.survey.surveyed
        jobs = self._queue_new(new, may_be_dragged=has_come)
        for listener in self.listeners if new else ():
            listener(new)
        if has_come:  # their jobs say when they came, for ageing
            spared = store.jobs.by_id(map(self._add_late, set(unknown).difference(new)))
            store.jobs.take(Step.SKIP, spared, "It came with much other old mail.")
        asked_for = surprises.among_marked_unread(marked_unread, self._queue)
        if self.watching:
            store.jobs.put_off(asked_for, BURST_SECONDS, "")
        asked_for += self._queue(retried)
        on_its_way = [job for job in on_its_way if job.kind in FILINGS and job.state in OPEN]
        store.waiting.note_marked_unread(job for job in (*asked_for, *on_its_way) if job.condition)
        store.jobs.put_strangers_last([*jobs, *asked_for])
        surprises.note_arrivals(stubs)
        if not renumbered:
            self._server_time.note_new_mail(unknown)

    def _queue_new(self, stubs: list[Stub], *, may_be_dragged: bool) -> list[Job]:
        """Late mail gets a job even if it is not to be filed, so that a drag is found out."""
        # The last scan too must have been made under this setting.
        takes_read = self._timed and self.store.scan.takes_read_mail
        now, ids = self.clock.now(), []
        for stub in stubs:
            is_wanted = bool(takes_read or not stub.seen)
            if may_be_dragged and is_late(stub, now):
                ids.append(self._add_late(stub, timed=self._timed and is_wanted))
            elif is_wanted:
                ids.append(self._add(stub, timed=self._timed))
        return self.store.jobs.by_id(ids)

    def _queue(self, stubs: list[Stub]) -> list[Job]:
        return self.store.jobs.by_id(self._add(stub, timed=self._timed) for stub in stubs)

    def _add_late(self, stub: Stub, *, timed: bool = False) -> int:
        in_sight = self.clock.now() if self._in_step else self.store.scan.last_check
        entered = stub.saved or in_sight or 0
        return self._add(stub, timed=timed, entered=entered, wait=Wait.ORIGIN)

    def _add(
        self, stub: Stub, *, timed: bool, entered: float = 0, wait: Wait = Wait.NOTHING
    ) -> int:
        sender, subject = message.sender_and_subject(stub)
        return self.store.jobs.add(
            stub,
            Kind.NEW,
            sender=sender,
            subject=subject,
            entered=entered,
            waits_for=wait,
            condition=_NOW if timed else None,
        )

    def _follow(self, job: Job, stub: Stub) -> None:
        self.store.jobs.found_at(job, stub)
        # It was missed while the mailbox was being restored. A plan is not revived unasked.
        if job.kind is Kind.NEW:
            decided = Step.FIND_WAITING if job.condition else Step.FIND_DECIDED
            self.store.jobs.take(decided if job.folder else Step.FIND_UNDECIDED, [job])

    def _wait_again(self, job: Job, history: History) -> None:
        """The user wants to see it now, so if its time has come, it waits to be read once more."""
        store = self.store
        store.sightings.drop(stay_in_snoozed(history, store))  # which explains no further return
        if job.read_at is not None or (job.due is not None and job.due <= self.clock.now()):
            store.waiting.note_marked_unread([job])

    def _park(self, refs: list[Ref], *, readable: list[Stub]) -> None:
        """Nothing is known of these mails but their place, so their jobs have no fingerprint."""
        jobs, places = self.store.jobs, {stub.ref for stub in readable}
        over = (job for job in jobs.about([""]).get("", []) if job.ref in places)
        jobs.take(Step.CANCEL, over, "It could be read at last.")
        added = jobs.by_id(jobs.add(Stub(ref, "", "", 0, 0), Kind.NEW) for ref in refs)
        park_hopeless(self.store, self._blame, added)
