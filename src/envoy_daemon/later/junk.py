"""Find the mail in Junk that is from people whom the user has written to, for the digest."""

from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

from envoy_daemon.config import AccountConfig
from envoy_daemon.core.errors import CommandRefused, FolderMissing, Throttled
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import Mail, Ref, Role
from envoy_daemon.filing.mute_and_block import author_of
from envoy_daemon.store import Store
from envoy_daemon.store.facts import Passed

_NEWEST = 1000  # mails of a folder that are looked at

ReadNext = Callable[[list[Ref]], Awaitable[list[Mail]]]  # takes a batch off the list


class InJunk(NamedTuple):
    mails: list[Mail]  # the newest first
    passed: dict[str, Passed]
    troubles: list[str]


def junk_folders(store: Store) -> list[str]:
    return [folder.name for folder in store.folders.with_role(Role.JUNK)]


async def search_junk(
    account: AccountConfig,
    mailbox: Mailbox,
    store: Store,
    read_next: ReadNext,
    oldest: float,
    passed: Mapping[str, Passed],
) -> InJunk:
    """Among the unread mail that has arrived since `oldest`, and that no search has `passed`."""
    mails, ends, troubles = [], {}, []
    for folder in junk_folders(store):
        try:
            new, ends[folder] = await _new_in(
                folder, mailbox, read_next, oldest, passed.get(folder)
            )
            mails += new
        except FolderMissing:
            continue
        except Throttled:
            raise
        except CommandRefused as error:
            troubles.append(f"{folder} could not be searched. {error}")
    # Spam often claims the user's own address, to which each reply to Envoy goes.
    own = {*account.own_addresses(), *(sent.sender for sent in store.mails.latest(were_sent=True))}
    wanted = [mail for mail in mails if mail.sender not in own and _may_be_wanted(mail, store)]
    return InJunk(sorted(wanted, key=lambda mail: -mail.stub.arrived), ends, troubles)


async def _new_in(
    folder: str, mailbox: Mailbox, read_next: ReadNext, oldest: float, passed: Passed | None
) -> tuple[list[Mail], Passed]:
    listing = await mailbox.listing(folder, newest=_NEWEST)
    last = passed.uid if passed and passed.uidvalidity == listing.uidvalidity else 0
    wanted = [ref for ref in listing.refs(folder) if ref.uid > last and ref.uid in listing.unread]
    wanted.reverse()
    mails: list[Mail] = []
    while wanted:
        mails += (mail for mail in await read_next(wanted) if mail.stub.arrived >= oldest)
    return mails, Passed(listing.uidvalidity, max([last, *listing.uids]))


def _may_be_wanted(mail: Mail, store: Store) -> bool:
    """The address is one that the user knows, so only the server's check can show it forged."""
    if not store.mails.has_written_to(mail.sender) or mail.passed is False:
        return False
    key, junk = mail.stub.fingerprint, junk_folders(store)
    places = (sighting.ref.folder for sighting in store.sightings.of([key]).get(key, ()))
    was_dragged_there = store.jobs.about([key]) or set(places).difference(junk)
    return not (was_dragged_there or store.silenced.holds(Role.BLOCKED, author_of(mail)))
