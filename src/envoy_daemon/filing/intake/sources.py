"""Where a mail in INBOX has come from, if no drag out of a folder shows it.

"Move to Inbox" only adds a label, and so does a filter as it delivers a mail. But a delivery gives
all its labels at once, so a mail that was seen elsewhere before the last scan has been moved.
"""

from collections.abc import Mapping
from enum import Enum, auto

from envoy_daemon import message
from envoy_daemon.core.fingerprints import fields_in
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import INBOX, Ref, Role, Stub
from envoy_daemon.lookup.find import copies_in
from envoy_daemon.precedent.compare import MAILS_PER_FOLDER
from envoy_daemon.precedent.history import History
from envoy_daemon.store import Store
from envoy_daemon.store.job import State
from envoy_daemon.store.kinds import Kind
from envoy_daemon.store.sightings import Sighting

# Twins can be delivered within one second, and the first be filed before the second is seen.
_JUST_DELIVERED_SECONDS = 3
_TO_SELF_SECONDS = 3600  # for which such a mail may lie in Sent before it is delivered


class Source(Enum):
    LABEL = auto()  # or All Mail, and it may lie there still
    SNOOZED = auto()  # the provider's own folder


async def sources_of(
    stubs: list[Stub], histories: Mapping[str, History], mailbox: Mailbox, store: Store, now: float
) -> dict[Ref, Source]:
    """For those of the mails that have come since the last scan and are known to have one."""
    found = {
        stub.ref: Source.LABEL
        for stub in stubs
        if _was_seen_elsewhere(stub, histories[stub.fingerprint], store, now)
    }
    unknown = [stub for stub in stubs if not histories[stub.fingerprint].aside]
    found |= dict.fromkeys(await _older_than_the_survey(unknown, mailbox, store), Source.LABEL)

    away = [stub for stub in stubs if _was_waiting(stub, histories[stub.fingerprint])]
    has_passed = bool(away) and await _mail_has_passed_through_snoozed(mailbox, store)
    for stub in away:
        history = histories[stub.fingerprint]
        if stay_in_snoozed(history, store) or (has_passed and _went_nowhere_else(history)):
            found[stub.ref] = Source.SNOOZED
    return found


def is_just_delivered(stub: Stub, now: float) -> bool:
    return abs(now - stub.arrived) <= _JUST_DELIVERED_SECONDS


def is_to_self(stub: Stub) -> bool:
    sender = message.sender_and_subject(stub)[0].encode(errors="replace")
    fields = fields_in(stub.headers)
    return bool(sender) and any(name == b"to" and sender in value.lower() for name, value in fields)


def stay_in_snoozed(history: History, store: Store) -> list[Sighting]:
    """Its sightings in the provider's folder, unless the user has since had it somewhere else."""
    known = store.folders.known()
    envoys = {job.source for job in history.jobs if job.kind is Kind.SNOOZE}
    moved = max((one.id for one in history.left if one.ref.folder != INBOX), default=0)
    return [
        one
        for one in history.aside
        if known[one.ref.folder].role is Role.SNOOZED and one.ref.folder not in envoys
        if one.id > moved
    ]


def _was_seen_elsewhere(stub: Stub, history: History, store: Store, now: float) -> bool:
    """A second delivery has another arrival time, unless it came within the same second."""
    if not any(
        one.ref.folder != INBOX and one.arrived == stub.arrived and one.id <= store.scan.sighted
        for one in (*history.sightings, *history.aside)
    ):
        return False
    if is_just_delivered(stub, now) and not store.folders.are_labels:
        return False
    latest = max(store.scan.newest.arrived, store.scan.began(now))
    return not (stub.arrived > latest - _TO_SELF_SECONDS and not history.jobs and is_to_self(stub))


async def _older_than_the_survey(stubs: list[Stub], mailbox: Mailbox, store: Store) -> list[Ref]:
    """The survey knows only the newest part of All Mail, so the server is asked about the rest."""
    checked = store.scan.last_check or 0
    late = [stub for stub in stubs if stub.dated and stub.arrived < checked]
    found: list[Ref] = []
    for folder in store.folders.with_role(Role.ALL):
        if (then := folder.last_status) and then.total > MAILS_PER_FOLDER:
            copies = await copies_in(folder.name, late, mailbox)
            found += (
                ref
                for ref, copy in copies.items()
                if copy.uidvalidity == then.uidvalidity and copy.uid < then.uidnext
            )
    return found


def _was_waiting(stub: Stub, history: History) -> bool:
    """Whether Envoy had yet to file it when it left INBOX."""
    return any(
        job.kind is Kind.NEW
        and job.state in (State.WAITING, State.GONE)
        and job.arrived == stub.arrived
        for job in history.jobs[:1]
    )


def _went_nowhere_else(history: History) -> bool:
    return all(one.ref.folder == INBOX for one in history.left)


async def _mail_has_passed_through_snoozed(mailbox: Mailbox, store: Store) -> bool:
    """Between two surveys, as under cron. Only the folder's counts show that."""
    folders = store.folders.with_role(Role.SNOOZED)
    before = {folder.name: folder.last_status for folder in folders if folder.last_status}
    statuses = await mailbox.status(before) if before else {}
    return any(
        now.uidnext - before[name].uidnext > max(0, now.total - before[name].total)
        for name, now in statuses.items()
    )
