"""`envoyd move`: find the mail, store its moves, and wait for them."""

import time
from collections.abc import Sequence

from envoy_daemon.actions.move import store_moves, target_named
from envoy_daemon.commands.handoff import ensure_survey, require_moving, see_done
from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core.clock import local_day
from envoy_daemon.core.errors import ConfigError, Refusal
from envoy_daemon.core.folder_names import find_folder
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import Mail
from envoy_daemon.lookup.find import mails_of, with_message_id
from envoy_daemon.runtime.connect import connected
from envoy_daemon.runtime.wiring import policy_of
from envoy_daemon.store import Store
from envoy_daemon.store.job import Job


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
                found = find_folder(target, (listed.name for listed in await mailbox.folders()))
                if not (found or create or policy.snoozes(target)):
                    raise Refusal(f'There is no folder "{folder}"; --create makes it.')
                target = found or target
                mails = [await _find(named, mailbox, store, source) for named in wanted]
            reason = "You moved it with `envoyd move`."
            ids = store_moves(store, mails, target, by="user", reason=reason)
        except Refusal as refusal:
            raise ConfigError(str(refusal)) from None
        jobs = await see_done(config, account, store, ids, "move")
    return jobs, [mail for mail in mails if mail.stub.ref.folder == target]


async def _find(wanted: Job | str, mailbox: Mailbox, store: Store, source: str) -> Mail:
    if isinstance(wanted, str):
        mails = await with_message_id(wanted, mailbox, await mailbox.folders(), source)
        if not mails:
            raise Refusal(f"No mail has the Message-ID {wanted}; `envoyd search --json` gives it.")
        if len(mails) > 1:
            folders = ", ".join(sorted({mail.stub.ref.folder for mail in mails}))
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
