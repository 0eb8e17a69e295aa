"""From when on mail counts as new: the first run, and which mailbox a state is about."""

import os
from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace

import structlog

from envoy_daemon.core.errors import FolderMissing, Renumbered, StateError
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import INBOX, Ref, Stub
from envoy_daemon.store import Store
from envoy_daemon.store.bookmark import Login, Position
from envoy_daemon.store.job import OPEN, State
from envoy_daemon.store.transitions import Step

log = structlog.get_logger()

DAY = 86400
_SAMPLE = 20
_NEWEST = 200  # of INBOX, where the mail is that the user has dragged back
_SLOWEST = 5 * 365 * DAY  # a mail that is further ahead of the clock has a wild date


class StateTakenOver(Exception):
    """All that was built on the account's empty state must be built again."""


def likely_time(now: float, stubs: Sequence[Stub]) -> float:
    """The clock's time, unless this program or the mail is from a later day.

    A machine with no clock of its own starts in the past. One mail alone may have a wild date.
    """
    witnesses = [_installed()]
    latest = max(now, *witnesses) + _SLOWEST
    arrivals = sorted(stub.arrived for stub in stubs if stub.dated and stub.arrived < latest)
    if len(arrivals) > 1 and arrivals[-2] > now + DAY:
        witnesses.append(arrivals[-1])
    return max([now, *(witness for witness in witnesses if witness > now + DAY)])


def _installed() -> float:
    return os.stat(__file__).st_mtime


async def is_another_mailbox(store: Store, mailbox: Mailbox, login: Login) -> bool:
    """Whether the config now names another mailbox than the one that the state is about."""
    before = store.scan.login
    if before in (None, login):
        return False
    known = _known_places(store)
    if any(known[stub.ref] == stub.fingerprint for stub in await _stubs_at(mailbox, known)):
        return False
    inbox = (await mailbox.status([INBOX])).get(INBOX)
    scanned = store.scan.scanned
    renumbered = inbox and scanned and inbox.uidvalidity != scanned.uidvalidity
    return bool(renumbered or (before and not is_same_user(before, login)))


def start_afresh(store: Store) -> None:
    """Forget all places. The journal and the pins stay, since they know mail by its content."""
    jobs = store.jobs.in_state(*OPEN, State.PLANNED)
    store.jobs.take(Step.LOSE, jobs, "The account now names another mailbox.")
    store.bookmark.set_aside()
    store.sightings.forget_all()
    store.folders.forget_all()
    store.marks.forget_progress()
    store.mails.forget_recipients()
    store.follow_ups.forget_all()
    store.inbox.update_unread(add=(), drop=store.inbox.unread())
    store.scan.forget()
    store.survey.forget()
    store.forget_chores()
    store.forget_failures()


def is_same_user(login: Login, other: Login) -> bool:
    """Many servers take "ann" for "ann@example.com"."""
    one, two = str(login[-1]), str(other[-1])
    return one in (two, two.partition("@")[0]) or two == one.partition("@")[0]


async def follow_former_name(store: Store, mailbox: Mailbox, login: Login) -> None:
    """A state is named after its account, so this mailbox may have one under another name.

    An unused state becomes a copy of that, and `StateTakenOver` is raised. Any other gets only
    its bookmark, so that the mail which was met under the other name is left alone. Nothing is
    taken away, since another config may still use that name.
    """
    scanned = store.scan.scanned
    for path, theirs in sorted(store.bookmark.others(), key=lambda other: -other[1].uid):
        is_behind = scanned and (
            theirs.uidvalidity != scanned.uidvalidity or theirs.uid <= scanned.uid
        )
        if is_behind or not is_same_user(theirs.login, login):
            continue
        if theirs.login != login:
            inbox = (await mailbox.status([INBOX])).get(INBOX)
            if not inbox or inbox.uidvalidity != theirs.uidvalidity:
                continue
        with ExitStack() as stack:
            former = None
            with suppress(StateError):  # its bookmark is still of use
                former = stack.enter_context(Store.at(path)) if path.exists() else None
            if theirs.login != login and not await _has_met(former, theirs, mailbox):
                continue
            own = store.bookmark.read()
            if not own or own.uidvalidity != theirs.uidvalidity or own.uid < theirs.uid:
                store.bookmark.write(replace(theirs, login=login))
            is_unused = not scanned and not store.jobs.last_id()
            if is_unused and former and _is_in_step(former, theirs):
                store.replace_with(former)
                store.scan.login = login
                log.warning(f"This mailbox had another name, and goes on with a copy of {path}")
                raise StateTakenOver
            return


def _is_in_step(former: Store, theirs: Position) -> bool:
    """Its database may have been emptied since, or have gone to another mailbox."""
    login = former.scan.login
    return bool(former.scan.scanned and login and is_same_user(login, theirs.login))


async def _has_met(former: Store | None, theirs: Position, mailbox: Mailbox) -> bool:
    """Two mailboxes can agree in their user's name and UIDVALIDITY, so the mail must agree too."""
    places = _known_places(former) if former else {}
    inbox = await mailbox.listing(INBOX, newest=_NEWEST)
    stubs = await _stubs_at(mailbox, places) + await mailbox.stubs(inbox.refs(INBOX))
    if agree := [places[stub.ref] == stub.fingerprint for stub in stubs if stub.ref in places]:
        return all(agree)
    known = {(fingerprint, theirs.arrived) for fingerprint in theirs.fingerprints}
    if former:
        histories = former.jobs.about(stub.fingerprint for stub in stubs)
        known |= {(job.fingerprint, job.arrived) for jobs in histories.values() for job in jobs}
    return any((stub.fingerprint, stub.arrived) in known for stub in stubs)


def _known_places(store: Store) -> dict[Ref, str]:
    """Where it has last met some mail, and that mail's fingerprint."""
    jobs = store.jobs.in_state(*OPEN, State.KEPT)[-_SAMPLE:]
    known = {seen.ref: seen.fingerprint for seen in store.sightings.newest(_SAMPLE)}
    return known | {job.ref: job.fingerprint for job in jobs}


async def _stubs_at(mailbox: Mailbox, refs: Collection[Ref]) -> list[Stub]:
    stubs = []
    for ref in refs:
        with suppress(FolderMissing, Renumbered):
            stubs += await mailbox.stubs([ref])
    return stubs
