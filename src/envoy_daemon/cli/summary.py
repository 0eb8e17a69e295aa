"""The end of `envoyd --once` at a terminal."""

import asyncio
import shlex
import time
from collections import Counter
from collections.abc import Collection
from contextlib import suppress

import typer

from envoy_daemon.cli import output
from envoy_daemon.cli.accounts import heading
from envoy_daemon.cli.options import globals_of, program
from envoy_daemon.config import AccountConfig, Config, load_config
from envoy_daemon.core import text
from envoy_daemon.core.errors import EnvoyError
from envoy_daemon.core.values import INBOX, OWN_DOMAIN, Query
from envoy_daemon.runtime.connect import connected
from envoy_daemon.store import Store
from envoy_daemon.store.job import OPEN, UNDER_WAY, Job, State
from envoy_daemon.store.kinds import FILINGS, Kind
from envoy_daemon.store.lock import Lock


def sum_up(context: typer.Context, config: Config, since: float, failed: Collection[str]) -> None:
    envoyd = program(context)
    output.say()
    for account in config.accounts:
        heading(config, account)
        with suppress(EnvoyError):  # the pass has told of any trouble, and set the exit code
            _account(config.of(account), account, since, envoyd, has_failed=account.name in failed)
    dry = [account.name for account in config.accounts if config.of(account).filing.dry_run]
    if not dry or failed:
        return
    what = "This was" if len(dry) == len(config.accounts) else f"For {', '.join(dry)} this was"
    output.say(f"\n{what} a dry run, so nothing was moved. `{envoyd} log` shows each decision.")
    written = load_config(globals_of(context).config_path)
    own = [
        account.name for account in written.only(dry).accounts if written.of(account).filing.dry_run
    ]
    if own:
        which = "".join(
            f" --account {shlex.quote(name)}" for name in own if not written.filing.dry_run
        )
        print(f"When you like what you see, run `{envoyd}{which} go-live`.")


def _account(
    config: Config, account: AccountConfig, since: float, envoyd: str, *, has_failed: bool
) -> None:
    with Store.open(config.state_dir, account.name) as store:
        if Lock(config.state_dir, account.name).is_held():
            output.say("Another envoyd is at work on this account, so this one did nothing.")
            return
        output.say("Planned: " * config.filing.dry_run + _counts(store, since), "bold")
        held_up = store.jobs.count(*UNDER_WAY, kinds=[Kind.NEW]) + len(store.journal.parked())
        if held_up:
            output.say(f"Held up: {text.count(held_up)}; `{envoyd} status` says why.", "yellow")
        if not has_failed and (older := asyncio.run(_count_older_mail(config, account, store))):
            print(f"`{envoyd} backlog` could take {text.count(older, 'older mail')} in INBOX.")


def _counts(store: Store, since: float) -> str:
    """Of a dry run, what would have been done. Waiting mail counts from earlier passes too."""
    paid_for = store.journal.decided_since(since)
    decided = [job for job in paid_for if job.kind in FILINGS]
    planned = Counter(_outcome(job) for job in decided if job.state is State.PLANNED)
    filed = len(store.journal.filed_since(since)) + planned[State.FILED]
    waiting = store.jobs.count(State.WAITING, kinds=FILINGS) + planned[State.WAITING]
    kept = sum(job.state is State.KEPT for job in decided) + planned[State.KEPT]
    cost = text.usd(sum(job.effort.cost_usd for job in paid_for))
    return f"{filed:,} filed, {waiting:,} waiting, {kept:,} kept. Cost: {cost}."


def _outcome(planned: Job) -> State:
    if planned.folder == INBOX:
        return State.KEPT
    return State.WAITING if planned.until(time.time()) or planned.flagged else State.FILED


async def _count_older_mail(config: Config, account: AccountConfig, store: Store) -> int:
    """The mail in INBOX that only `backlog` would decide. Three searches, however much there is."""
    async with connected(config, account) as mailbox:
        listing = await mailbox.listing(INBOX)
        last = max(listing.uids, default=0)
        unflagged = await mailbox.may_be(INBOX, 1, last, "UNFLAGGED") if last else set()
        own = await mailbox.search(Query(INBOX, sender=OWN_DOMAIN))
    jobs = store.jobs.in_state(*OPEN)
    jobs += store.jobs.in_state(State.KEPT, State.PLANNED, State.PARKED, kinds=[Kind.NEW])
    jobs += (job for job in store.jobs.in_state(State.KEPT, kinds=[Kind.BACKLOG]) if job.sure)
    pinned = store.sightings.captions(store.inbox.pinned()).values()
    taken = {*(job.ref for job in jobs), *(caption.ref for caption in pinned), *dict(own)}
    return sum(ref.uid in unflagged and ref not in taken for ref in listing.refs(INBOX))
