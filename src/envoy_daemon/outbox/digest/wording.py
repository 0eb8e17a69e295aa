"""A digest in words, for the mail's two parts and for the terminal alike."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from envoy_daemon.core import text
from envoy_daemon.core.clock import local_time
from envoy_daemon.core.values import Evidence
from envoy_daemon.outbox.digest.contents import Digest, Some
from envoy_daemon.outbox.reminder import recipients_of
from envoy_daemon.store.follow_ups import FollowUp
from envoy_daemon.store.job import Job

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Line:
    """Its words may be anyone's, but hold no control character and are short."""

    words: str
    detail: str = ""
    job_id: int | None = None


@dataclass(frozen=True, slots=True)
class LineGroup:
    lines: tuple[Line, ...]
    left_out: str = ""
    title: str = ""
    count: str = ""


@dataclass(frozen=True, slots=True)
class DigestSection:
    title: str
    groups: tuple[LineGroup, ...]


def summary(digest: Digest) -> list[str]:
    counts = {
        "to answer": digest.to_answer.count,
        "without a reply": digest.unanswered.count,
        "unread": digest.unread_mails,
        "doubtful": digest.doubtful.count,
        "to fix": digest.troubles.count,
    }
    parts = [f"{number:,} {what}" for what, number in counts.items() if number]
    return parts or [f"{digest.filed:,} filed"]


def sections(digest: Digest, *, with_read: bool = False) -> list[DigestSection]:
    spend = f"The model has cost {text.usd(digest.spend_usd)} from {day(digest.since)} until now."
    groups = {
        "Waiting for your answer": [_group(digest.to_answer, _dated)],
        "No reply yet": [_group(digest.unanswered, _unanswered)],
        "Filed and unread": list(_by_folder(digest)),
        "Read or moved on": [_group(digest.read, _with_folder)] * with_read,
        "Doubtful decisions": [_group(digest.doubtful, lambda it: _doubtful(*it))],
        "New folders": [_group(digest.new_folders, lambda it: Line(_short(it)))],
        "Troubles": [_group(digest.troubles, lambda it: Line(_short(it, 300)))],
        "Spend": [LineGroup((Line(spend),))] * bool(digest.spend_usd),
    }
    found = (
        DigestSection(title, tuple(it for it in among if it.lines or it.left_out))
        for title, among in groups.items()
    )
    return [it for it in found if it.groups]


def as_text(section: DigestSection, *, with_ids: bool = False) -> str:
    """Without its title."""
    rows = []
    for group in section.groups:
        indent = "  " * (1 + bool(group.title))
        rows += [f"  {group.title}: {group.count}"] * bool(group.title)
        for it in group.lines:
            number = f"[{it.job_id}] " if with_ids and it.job_id else ""
            rows.append(f"{indent}- {number}{it.words}" + f" ({it.detail})" * bool(it.detail))
        rows += [indent + group.left_out] * bool(group.left_out)
    return "\n".join(rows)


def day(moment: float) -> str:
    when = local_time(max(0, moment))
    return f"{when:%a} {when.day} {when:%b}"


def _group(items: Some[T], line: Callable[[T], Line], title: str = "") -> LineGroup:
    more = items.count - len(items.shown)
    left_out = f"and {more:,} more" if more else ""
    return LineGroup(tuple(map(line, items.shown)), left_out, title, f"{items.count:,} unread")


def _by_folder(digest: Digest) -> Iterator[LineGroup]:
    folders = digest.unread
    for name, jobs in folders.shown:
        yield _group(jobs, _mail, _short(name))
    if more := folders.count - len(folders.shown):
        mails = digest.unread_mails - sum(jobs.count for _, jobs in folders.shown)
        yield LineGroup((), f"and {text.count(mails)} in {text.count(more, 'other folder')}")


def _mail(job: Job, *details: str) -> Line:
    detail = ", ".join(filter(None, [_short(job.sender, 50), *details]))
    return Line(_short(job.subject) or "(no subject)", detail, job.id)


def _dated(job: Job) -> Line:
    return _mail(job, day(min(job.arrived or job.created, job.created)))


def _with_folder(job: Job) -> Line:
    return _mail(job, f"in {_short(job.corrected_to or job.folder or '')}")


def _doubtful(job: Job, rival: Evidence | None) -> Line:
    if job.is_in_doubt or rival is None:
        return _mail(job, f"the model is not sure of {_short(job.folder or '')}")
    other = f"precedent gave {_short(rival.folder)} {text.percent(rival.probability)}%"
    return _mail(job, f"in {_short(job.folder or '')}; {other}")


def _unanswered(it: FollowUp) -> Line:
    detail = f"to {_short(recipients_of(it))}, {day(it.sent)}"
    return Line(_short(it.subject) or "(no subject)", detail)


def _short(words: str, most: int = 90) -> str:
    whole = " ".join(text.line(words).split())
    return whole if len(whole) <= most else f"{whole[: most - 1]}…"
