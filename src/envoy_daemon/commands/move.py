"""A move that the user asks for. It is a job like any other, and teaches what a drag would."""

import time
from collections.abc import Iterable, Sequence
from datetime import date

from envoy_daemon.commands.handoff import ensure_survey, require_moving, see_done
from envoy_daemon.config import AccountConfig, Config, SnoozeConfig
from envoy_daemon.core.clock import local_day
from envoy_daemon.core.errors import ConfigError, Refusal
from envoy_daemon.core.folder_names import find_folder
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import INBOX, Mail
from envoy_daemon.filing.decide.policy import Policy
from envoy_daemon.filing.named_times import time_named
from envoy_daemon.filing.pins import PINNED, pin
from envoy_daemon.lookup.find import mails_of, with_message_id
from envoy_daemon.runtime.connect import connected
from envoy_daemon.runtime.wiring import policy_of
from envoy_daemon.store import Store
from envoy_daemon.store.job import OPEN, Job, State
from envoy_daemon.store.kinds import Kind
from envoy_daemon.store.transitions import Step


def target_named(name: str, policy: Policy, snooze: SnoozeConfig, today: date) -> str:
    """The folder's proper name, or a `Refusal`. A snooze folder must name a time to wake."""
    if snooze.folder and policy.snoozes(name):
        levels = name.strip().split("/", snooze.folder.count("/") + 1)
        if time_named(levels[-1], snooze, today) is None:
            raise Refusal(
                f'"{levels[-1]}" names no time; write it like Tomorrow, Friday, "3 days" or '
                "2027-01-04."
            )
        name = f"{snooze.folder}/{levels[-1]}"
    return policy.review_by_hand(name)


def store_moves(
    store: Store, mails: Iterable[Mail], target: str, *, by: str, reason: str
) -> list[int]:
    """Returns the jobs' ids. Mail that lies there already gets none, and stays there."""
    ids = []
    with store.transaction(durable=True):
        for ref, mail in {it.stub.ref: it for it in mails}.items():
            jobs = store.jobs.about([mail.stub.fingerprint]).get(mail.stub.fingerprint, [])
            under_way = [job for job in jobs if job.ref == ref and job.state in OPEN]
            if any(job.state is State.MOVING for job in under_way):
                raise Refusal("The mail is being moved just now; try again in a moment.")
            if ref.folder == target:
                _leave_there(store, mail, under_way)
                continue
            # A filing or a snooze ends as after a drag, when its mail has left.
            asked = (job for job in under_way if job.kind in (Kind.HAND, Kind.UNDO))
            store.jobs.take(Step.CANCEL, asked, "A later move by hand took its place.")
            columns = {"folder": target, "decided_by": by, "reason": reason}
            ids.append(store.jobs.add_decided(mail, Kind.HAND, State.DECIDED, **columns))
    return ids


def _leave_there(store: Store, mail: Mail, under_way: list[Job]) -> None:
    store.jobs.take(Step.CANCEL, (job for job in under_way if job.kind is not Kind.SNOOZE), PINNED)
    if mail.stub.ref.folder == INBOX:
        pin(store, mail.stub)


async def move_by_hand(
    config: Config,
    account: AccountConfig,
    wanted: Sequence[Job | str],
    folder: str,
    *,
    source: str,
    create: bool,
) -> tuple[list[Job], list[Mail]]:
    """Of decisions or Message-IDs. Returns the jobs, and the mail that was there already."""
    with Store.open(config.state_dir, account.name) as store:
        require_moving(config, store, account)
        await ensure_survey(config, account, store)  # the policy goes by the surveyed folders
        try:
            async with connected(config, account, store) as mailbox:
                policy = policy_of(config, store, mailbox, dry_run=False)
                target = target_named(folder, policy, config.snooze, local_day(time.time()))
                found = find_folder(target, (it.name for it in await mailbox.folders()))
                if not (found or create or policy.snoozes(target)):
                    raise Refusal(f'There is no folder "{folder}"; --create makes it.')
                target = found or target
                mails = [await _find(it, mailbox, store, source) for it in wanted]
            reason = "You moved it with `envoyd move`."
            ids = store_moves(store, mails, target, by="user", reason=reason)
        except Refusal as refusal:
            raise ConfigError(str(refusal)) from None
        jobs = await see_done(config, account, store, ids, "move")
    return jobs, [it for it in mails if it.stub.ref.folder == target]


async def _find(wanted: Job | str, mailbox: Mailbox, store: Store, source: str) -> Mail:
    if isinstance(wanted, str):
        mails = await with_message_id(wanted, mailbox, await mailbox.folders(), source)
        if not mails:
            raise Refusal(f"No mail has the Message-ID {wanted}; `envoyd search --json` gives it.")
        if len(mails) > 1:
            folders = ", ".join(sorted({it.stub.ref.folder for it in mails}))
            raise Refusal(
                f"{len(mails)} mails have the Message-ID {wanted}, in {folders}; name one folder "
                "with --from, or use an id from `envoyd log`."
            )
        return mails[0]
    if mail := (await mails_of([wanted], mailbox, store)).get(wanted):
        return mail
    for mail in await with_message_id(wanted.message_id, mailbox, await mailbox.folders(), source):
        if mail.stub.fingerprint == wanted.fingerprint:
            return mail
    raise Refusal(f"Mail {wanted.id} is no longer in the mailbox, so nothing was moved.")
