"""Notice folders that come and go, and tell a rename from a deletion.

IMAP reports neither. A folder was renamed if most of its mail now lies in one that is new.
"""

from collections import Counter
from collections.abc import Sequence

import structlog

from envoy_daemon.core.values import INBOX, Folder, Stub
from envoy_daemon.store import Store
from envoy_daemon.store.job import OPEN, State
from envoy_daemon.store.kinds import Kind

log = structlog.get_logger()


def note_folders(store: Store, folders: list[Folder], now: float) -> bool:
    """Store which folders the server lists. Returns whether any has come or gone."""
    before, listed = store.folders.known(), {folder.name: folder for folder in folders}
    new = [
        folder
        for name, folder in listed.items()
        if name not in before or not before[name].exists or before[name].role != folder.role
    ]
    gone = [name for name, folder in before.items() if folder.exists and name not in listed]
    if new or gone:
        with store.transaction():
            store.folders.appear(new, now)
            for name in gone:
                store.folders.vanish(name, now)
            for name in gone + [folder.name for folder in new if not folder.role.takes_filing]:
                store.sightings.leave(store.sightings.in_folder(name), now)
    return bool(new or gone)


def trace_renames(store: Store) -> None:
    for folder in store.folders.known().values():
        if folder.vanished is None or folder.traced:
            continue
        new_name = _successor(store, folder.name, folder.vanished)
        with store.transaction():
            store.folders.trace(folder.name, new_name)
            if new_name:
                store.jobs.follow_rename(folder.name, new_name)
                store.inbox.follow_rename(folder.name, new_name)
                store.sightings.follow_rename(folder.name, new_name)
        if new_name:
            log.info("You renamed a folder", old=folder.name, new=new_name)
        else:
            log.info("You deleted a folder, so it is not created again", folder=folder.name)


def still_as_filed(store: Store, stubs: Sequence[Stub]) -> list[Stub]:
    """The unread mail that lies where Envoy chose to put it, perhaps under a new name or UID."""
    known = store.folders.known()

    def is_home(filed_into: str | None, folder: str) -> bool:
        old = known.get(filed_into or "")
        if old and old.vanished is not None and not old.traced:
            return (known[folder].appeared or 0) >= old.vanished
        return filed_into == folder != INBOX

    jobs = store.jobs.about(stub.fingerprint for stub in stubs if not stub.seen)
    return [
        stub
        for stub in stubs
        if not stub.seen
        and any(
            job.filed_at and not job.is_users_choice and is_home(job.folder, stub.ref.folder)
            for job in jobs.get(stub.fingerprint, ())
        )
    ]


def _successor(store: Store, name: str, vanished: float) -> str | None:
    new = {
        folder.name
        for folder in store.folders.known().values()
        if folder.exists
        and folder.created is None
        and (folder.appeared or 0) >= vanished
        # Many clients delete a folder by moving it below Trash.
        and folder.role.takes_filing
    }
    fingerprints = {sighting.fingerprint for sighting in store.sightings.last_in(name, vanished)}
    fingerprints |= {job.fingerprint for job in store.jobs.of_mail_in(name, Kind.SNOOZE, *OPEN)}
    # These may or may not have got there, so they can only speak for a rename.
    bound = {job.fingerprint for job in store.jobs.in_state(State.MOVING) if job.folder == name}
    homes = Counter(
        folder
        for found in store.sightings.of(fingerprints | bound).values()
        for folder in {sighting.ref.folder for sighting in found if sighting.present} & new
    )
    return next(
        (home for home, mails in homes.most_common(1) if 2 * mails >= len(fingerprints)), None
    )
