"""A job as `log --json` prints it, and as `on_filed` gets it."""

from envoy_daemon.core.clock import utc
from envoy_daemon.core.values import INBOX
from envoy_daemon.runtime.waits import until_as_json
from envoy_daemon.store.job import Job


def log_line(account: str, job: Job) -> dict[str, object]:
    job = job.masked()
    return {
        "id": job.id,
        "time": utc(job.time),
        "account": account,
        "message_id": job.message_id,
        "sender": job.sender,
        "subject": job.subject,
        "source": job.source,
        "folder": job.folder or INBOX,
        "state": job.state,
        "until": until_as_json(job),
        "decided_by": job.decided_by or None,
        "reason": job.reason or job.remark,
        "candidates": [{"folder": it.folder, "probability": it.probability} for it in job.evidence],
        "cost_usd": job.effort.cost_usd,
        "remark": job.remark,
        "corrected_to": job.corrected_to,
    }
