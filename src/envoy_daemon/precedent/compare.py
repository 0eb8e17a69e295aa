"""Compare one folder with what was seen of it: what has left, been read, or is yet to fetch."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import INBOX, FolderStatus, Listing, Ref
from envoy_daemon.precedent import departures
from envoy_daemon.store import Store
from envoy_daemon.store.sightings import Sighting

MAILS_PER_FOLDER = 2000  # the newest are learnt; as many older unread ones are only located
_SMALL = 100  # mails, whose flags are quicker to fetch than to search


@dataclass(slots=True, eq=False)
class Unsurveyed:
    """What the survey has yet to fetch of a folder, newest first."""

    folder: str
    status: FolderStatus
    to_learn: list[Ref]
    to_locate: list[Ref]  # it teaches nothing, but is to be known if it is dragged to INBOX
    located: set[int] = field(default_factory=set)  # UIDs
    fresh_from: float = math.inf  # the first UID that has come since the last survey
    left: list[str] = field(default_factory=list)  # the fingerprints of what is no longer there
    has_lost_unknown: bool = False
    put_off: bool = False  # some of `to_learn` has had to go to `to_locate`

    def __len__(self) -> int:
        return len(self.to_learn) + len(self.to_locate)


async def compare(
    mailbox: Mailbox,
    store: Store,
    folder: str,
    status: FolderStatus,
    before: FolderStatus | None,
    now: float,
) -> Unsurveyed:
    known, role = store.sightings.in_folder(folder), store.folders.known()[folder].role
    listing = await _newest(mailbox, folder, status, before, known)
    floor = min(listing.uids, default=0) if status.total > MAILS_PER_FOLDER else 0
    older: set[int] = set()
    if floor and status.unread > len(listing.unread) and not role.is_aside:
        unread = store.inbox.unread() if folder == INBOX else (await mailbox.unread(folder)).uids
        older = set(sorted(uid for uid in unread if uid < floor)[-MAILS_PER_FOLDER:])
    listed, unread = listing.uids | older, listing.unread | older

    numbered = [sighting for sighting in known if sighting.ref.uidvalidity == listing.uidvalidity]
    here = {sighting.ref.uid: sighting for sighting in numbered if sighting.ref.uid in listed}
    below = [
        sighting
        for sighting in numbered
        if sighting.ref.uid < floor and sighting.ref.uid not in here
    ]
    still_there = await mailbox.present([sighting.ref for sighting in below])
    left = [
        sighting
        for sighting in known
        if here.get(sighting.ref.uid) is not sighting and sighting.ref not in still_there
    ]
    gone = before and departures.count(before, status, known, listed, len(left))
    with store.transaction():
        if not role.silences:  # there, an old mail still counts
            store.sightings.drop(sighting for sighting in below if sighting.ref in still_there)
        store.sightings.leave(left, now)
        store.sightings.toggle_seen(
            sighting for uid, sighting in here.items() if sighting.seen == (uid in unread)
        )
        if gone and not role.is_aside:
            departures.save(store, departures.load(store) | {folder: gone})

    to_learn: set[int] = set()
    if role.takes_filing:
        to_learn = _to_learn(store, folder, listing.uids, unread, here)
    # The scan sees to unread mail in INBOX.
    to_locate = set() if folder == INBOX else listed - to_learn - here.keys()

    def newest_first(uids: Iterable[int]) -> list[Ref]:
        return [Ref(folder, listing.uidvalidity, uid) for uid in sorted(uids, reverse=True)]

    part = Unsurveyed(folder, status, newest_first(to_learn), newest_first(to_locate), set(here))
    if before and before.uidvalidity == status.uidvalidity:
        part.fresh_from = before.uidnext
    if role.is_followed:
        part.left, part.has_lost_unknown = [sighting.fingerprint for sighting in left], bool(gone)
    return part


async def _newest(
    mailbox: Mailbox,
    folder: str,
    status: FolderStatus,
    before: FolderStatus | None,
    known: list[Sighting],
) -> Listing:
    if status.exact and (status.total, status.uidnext) == (0, 1) and not known:
        return Listing(status.uidvalidity, frozenset(), frozenset())
    if before and (listing := await _by_changes(mailbox, folder, status, before, known)):
        return listing
    if status.total <= min(_SMALL, MAILS_PER_FOLDER):
        # The survey reads a folder that is new to it while that is still open.
        read_at_once = not (known or before or folder == INBOX)
        flags = await mailbox.flags(folder, range(1, status.uidnext), for_stubs=read_at_once)
        if flags and flags.total <= MAILS_PER_FOLDER:
            return flags.listing
    return await mailbox.listing(folder, newest=MAILS_PER_FOLDER)


async def _by_changes(
    mailbox: Mailbox, folder: str, status: FolderStatus, before: FolderStatus, known: list[Sighting]
) -> Listing | None:
    """CONDSTORE tells what has come or been flagged, but not what has left (RFC 7162)."""
    came = status.uidnext - before.uidnext
    if not (
        0 < before.modseq < status.modseq
        and before.uidvalidity == status.uidvalidity
        and before.total + came == status.total
        and came <= _SMALL
    ):
        return None
    seen = {
        sighting.ref.uid: sighting.seen
        for sighting in known
        if sighting.ref.uidvalidity == before.uidvalidity and sighting.ref.uid < before.uidnext
    }
    whole = status.total <= MAILS_PER_FOLDER
    first = 1 if whole else min(sorted(seen)[-MAILS_PER_FOLDER:], default=1)
    flags = await mailbox.flags(folder, range(first, status.uidnext), since=before.modseq)
    if not flags or flags.deleted or flags.listing.uidvalidity != before.uidvalidity:
        return None
    changed = flags.listing
    uids = frozenset(sorted({*seen, *changed.uids})[-MAILS_PER_FOLDER:])
    unread = uids & (
        changed.unread | {uid for uid in seen if not (seen[uid] or uid in changed.uids)}
    )
    adds_up = (
        flags.total == before.total + sum(uid >= before.uidnext for uid in changed.uids)
        and len(uids) == min(flags.total, MAILS_PER_FOLDER)
        and (len(unread) == status.unread or not whole)
    )
    return Listing(before.uidvalidity, uids, unread) if adds_up else None


def _to_learn(
    store: Store,
    folder: str,
    uids: frozenset[int],
    unread: frozenset[int],
    here: dict[int, Sighting],
) -> set[int]:
    """Until it is read, neither new mail nor Envoy's own filing teaches anything."""
    unfetched = {uid for uid in uids if not (uid in here and here[uid].fetched)}
    if folder != INBOX:
        return unfetched - (unread & here.keys())
    located = [here[uid] for uid in unfetched & here.keys()]
    pins = store.inbox.pins(sighting.fingerprint for sighting in located)
    put_back = {
        sighting.ref.uid for sighting in located if (sighting.fingerprint, sighting.arrived) in pins
    }
    return unfetched - unread | put_back
