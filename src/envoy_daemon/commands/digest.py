"""What `envoyd digest` says."""

from typing import Any

from envoy_daemon.commands.handoff import ensure_survey
from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core.clock import utc
from envoy_daemon.core.values import Ref
from envoy_daemon.outbox.digest.contents import Digest, Some, gather, unread_among
from envoy_daemon.runtime.connect import connected
from envoy_daemon.store import Store
from envoy_daemon.store.job import Job


async def digest_of(config: Config, account: AccountConfig, since: float, now: float) -> Digest:
    unread: set[Ref] = set()
    with Store.open(config.state_dir, account.name) as store:
        if store.journal.filed_since(since):
            await ensure_survey(config, account, store)  # for the user's drags and renames
        if filed := store.journal.filed_since(since):
            async with connected(config, account) as mailbox:
                unread = await unread_among(filed, mailbox)
        return gather(store, account.name, filed, unread, since, now)


def as_json(account: str, digest: Digest) -> dict[str, Any]:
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
    folders = [{"folder": name} | _mails(jobs) for name, jobs in digest.unread.shown]
    return {
        "account": account,
        "since": utc(max(0, digest.since)),
        "filed": digest.filed,
        "to_answer": _mails(digest.to_answer),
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
    return {key: getattr(job, key) for key in ("id", "message_id", "sender", "subject", "folder")}
