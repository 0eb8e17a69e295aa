"""`envoyd digest`."""

import time
from typing import Annotated, Any

import typer

from envoy_daemon.cli import output
from envoy_daemon.cli.accounts import for_each_account, heading
from envoy_daemon.cli.options import SINCE, Json, config_of
from envoy_daemon.commands.handoff import ensure_survey
from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core import text
from envoy_daemon.core.clock import SystemClock, utc
from envoy_daemon.core.durations import parse_moment, since_in_words
from envoy_daemon.core.errors import AccountRefused, ConnectionLost
from envoy_daemon.core.secrets import masked, masked_subject
from envoy_daemon.core.values import Mail, Ref
from envoy_daemon.filing.folder_cursor import BATCH
from envoy_daemon.later.junk import junk_folders, search_junk
from envoy_daemon.lookup.read import read_mails
from envoy_daemon.outbox.digest.contents import Digest, OnServer, Some, gather, unread_among
from envoy_daemon.outbox.digest.wording import as_text, sections
from envoy_daemon.precedent.consult import Precedents
from envoy_daemon.runtime.connect import connected
from envoy_daemon.store import Store
from envoy_daemon.store.job import Job


def digest(
    context: typer.Context,
    since: Annotated[str, SINCE] = "1d",
    json: Json = False,
) -> None:
    """Show what needs you, and what was filed where."""
    now = time.time()
    moment = parse_moment(since, now)

    async def show(config: Config, account: AccountConfig) -> None:
        with Store.open(config.state_dir, account.name) as store:
            contents = await _gather(config, account, store, moment, now)
        if json:
            output.emit(_as_json(account.name, contents))
            return
        heading(config, account)
        period = since_in_words(since)
        output.say(
            f"Filed {text.count(contents.filed)} {period}; {contents.unread_mails:,} unread."
        )
        for section in sections(contents, with_read=True):
            output.say(f"\n{section.title}", "bold")
            output.say(as_text(section))

    for_each_account(config_of(context), show)


async def _gather(
    config: Config, account: AccountConfig, store: Store, since: float, now: float
) -> Digest:
    if store.journal.filed_since(since):
        await ensure_survey(config, account, store)  # for the user's drags and renames
    filed, server = store.journal.filed_since(since), OnServer()
    try:
        if filed or junk_folders(store):
            server = await _ask_server(config, account, store, filed, since)
    except (AccountRefused, ConnectionLost) as error:
        if filed:
            raise
        server = OnServer(troubles=[f"Junk could not be searched. {error}"])
    precedents = Precedents(store, SystemClock())
    return gather(config, account.name, store, precedents, filed, server, since, now)


async def _ask_server(
    config: Config, account: AccountConfig, store: Store, filed: list[Job], since: float
) -> OnServer:
    async with connected(config, account, store) as mailbox:

        async def read_next(wanted: list[Ref]) -> list[Mail]:
            batch, wanted[:] = wanted[:BATCH], wanted[BATCH:]
            return await read_mails(mailbox, batch, limit=0)

        junk = await search_junk(account, mailbox, store, read_next, since, {})
        return OnServer(await unread_among(filed, mailbox), junk.mails, junk.troubles)


def _as_json(account: str, digest: Digest) -> dict[str, Any]:
    unanswered = [
        {
            "message_id": sent.message_id,
            "recipients": sent.recipients,
            "subject": sent.subject,
            "sent": utc(sent.sent),
        }
        for sent in digest.unanswered.shown
    ]
    doubtful = [
        _mail(job)
        | {"or_folder": rival and rival.folder, "probability": rival and rival.probability}
        for job, rival in digest.doubtful.shown
    ]
    in_junk = [
        {
            "message_id": mail.stub.message_id,
            "sender": mail.sender,
            "subject": masked_subject(mail),
            "folder": mail.stub.ref.folder,
        }
        for mail in digest.in_junk.shown
    ]
    stale = [_mail(job) | {"cause": job.cause(digest.now)} for job in digest.stale.shown]
    lessons = [
        {"sender": drag.sender, "subject": masked(drag.subject), "lesson": lesson}
        for drag, lesson in digest.learnt.shown
    ]
    folders = [{"folder": name} | _mails(jobs) for name, jobs in digest.unread.shown]
    return {
        "account": account,
        "since": utc(max(0, digest.since)),
        "filed": digest.filed,
        "to_answer": _mails(digest.to_answer),
        "to_do": _mails(digest.to_do),
        "to_read": _mails(digest.to_read),
        "forged": _mails(digest.forged),
        "in_junk": {"count": digest.in_junk.count, "mails": in_junk},
        "stale": {"count": digest.stale.count, "mails": stale},
        "learnt": {"count": digest.learnt.count, "lessons": lessons},
        "unanswered": {"count": digest.unanswered.count, "mails": unanswered},
        "unread": {"count": digest.unread_mails, "folders": folders},
        "doubtful": {"count": digest.doubtful.count, "mails": doubtful},
        "new_folders": {"count": digest.new_folders.count, "names": digest.new_folders.shown},
        "troubles": {"count": digest.troubles.count, "messages": digest.troubles.shown},
        "spend_usd": digest.spend_usd,
    }


def _mails(jobs: Some[Job]) -> dict[str, Any]:
    return {"count": jobs.count, "mails": list(map(_mail, jobs.shown))}


def _mail(job: Job) -> dict[str, Any]:
    keys = "id", "message_id", "sender", "subject", "folder", "reason"
    return {key: getattr(job, key) for key in keys}
