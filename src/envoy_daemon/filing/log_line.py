"""What became of a mail, and what it waits for, as scripts and as people are told."""

import time

import structlog

from envoy_daemon.core.clock import local_time, start_of, utc
from envoy_daemon.core.values import INBOX
from envoy_daemon.store.job import Job, State
from envoy_daemon.store.kinds import Kind, Trait
from envoy_daemon.store.transitions import Change, Step

log = structlog.get_logger()

_DECISIONS = (Step.WAIT, Step.KEEP, Step.PLAN)


def until_as_json(job: Job) -> str | None:
    until = job.until(time.time())
    return until if until is None or isinstance(until, str) else utc(until)


def until_in_words(job: Job) -> str:
    """Such as "until read". Empty if it waits for nothing."""
    until = job.until(time.time())
    if until is None:
        waits = job.flagged and job.state in (State.WAITING, State.PLANNED)
        return "until unflagged" if waits else ""
    if isinstance(until, str):
        return f"until {until}"
    moment = local_time(until)
    is_day = until == start_of(moment.date()) and job.kind is not Kind.SNOOZE
    return f"until {moment:%Y-%m-%d}" if is_day else f"until {moment:%b %d %H:%M}"


def expiry_in_words(job: Job) -> str:
    """Such as "Jan 04 09:30". Empty unless that would end its wait."""
    if until_in_words(job) and job.expires and job.expires > time.time() and not job.must_be_read:
        return f"{local_time(job.expires):%b %d %H:%M}"
    return ""


def wait_in_words(job: Job) -> str:
    """Such as "until read, or until it expires on Jan 04 09:30"."""
    words, expiry = until_in_words(job), expiry_in_words(job)
    return f"{words}, or until it expires on {expiry}" if expiry else words


def reason_in_words(job: Job) -> str:
    """It names a later mail only by its job, since that mail may be private."""
    match job.cause(time.time()):
        case "settled":
            return f"A later mail settled it (ID {job.settled_by}). {job.reason}"
        case "expired":
            return f"It expired on {local_time(job.expires or 0):%b %d %H:%M}. {job.reason}"
    return job.reason or job.remark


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
        "expires": job.expires and utc(job.expires),
        "cause": job.cause(time.time()),
        "settled_by": job.settled_by,
        "decided_by": job.decided_by or None,
        "reason": reason_in_words(job),
        "candidates": [
            {"folder": candidate.folder, "probability": candidate.probability}
            for candidate in job.evidence
        ],
        "cost_usd": job.effort.cost_usd,
        "remark": job.remark,
        "corrected_to": job.corrected_to,
    }


def announce(change: Change) -> None:
    step = change.step
    for job in change.jobs:
        if step is Step.PARK and job.kind.has(Trait.MOVES_NOTHING):
            log.warning("A sent mail is left alone", subject=job.subject, cause=job.remark)
        elif step is Step.PARK:
            log.warning(
                "A mail is parked and stays where it is; mark it read, then unread, to try again",
                id=job.id,
                cause=job.remark,
            )
        elif step is Step.FILE and job.kind is Kind.SNOOZE:
            log.info("Woke", id=job.id, subject=job.subject, reason=job.reason)
        elif job.kind.has(Trait.QUIET):
            continue
        elif step is Step.FILE or (step in _DECISIONS and job.kind is Kind.NEW):
            event = "Put back" if job.undoes else job.state.capitalize()
            log.info(
                event,
                headline=f"{event} {wait_in_words(job)}".strip(),
                id=job.undoes or job.id,
                subject=job.subject,
                folder=job.folder,
                reason=job.reason,
                **({"cause": cause} if (cause := job.cause(job.updated)) else {}),
            )
