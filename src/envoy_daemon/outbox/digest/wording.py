"""A digest in words, for the mail's two parts and for the terminal alike."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from envoy_daemon.core import text
from envoy_daemon.core.clock import local_time, start_of
from envoy_daemon.core.secrets import masked, masked_subject
from envoy_daemon.core.values import Evidence, Mail
from envoy_daemon.outbox.digest.contents import MOST_LISTED, Digest, Learnt, Some, arrival_of
from envoy_daemon.outbox.reminder import listed
from envoy_daemon.store.follow_ups import FollowUp
from envoy_daemon.store.job import Job, State

T = TypeVar("T")

_MOST_ROWS = 36  # headings and entries, as far as shorter lists can bring that about
_CUTS = ((5, 3), (5, 2), (5, 1), (3, 1), (3, 0), (2, 0))  # entries for a list, and for a folder


@dataclass(frozen=True, slots=True)
class Line:
    """Its words may be anyone's, but hold no control character and are short."""

    words: str
    detail: str = ""
    job_id: int | None = None


@dataclass(frozen=True, slots=True)
class LineGroup:
    lines: tuple[Line, ...] = ()
    remark: str = ""  # such as how many are left out
    title: str = ""
    count: str = ""

    @property
    def rows(self) -> int:
        return len(self.lines) + bool(self.remark) + bool(self.title)


@dataclass(frozen=True, slots=True)
class DigestSection:
    title: str
    groups: tuple[LineGroup, ...]


def summary(digest: Digest) -> list[str]:
    counts = {
        "to answer": digest.to_answer.count,
        "to do": digest.to_do.count,
        "without a reply": digest.unanswered.count,
        "to check": digest.forged.count + digest.in_junk.count + digest.doubtful.count,
        "unread": digest.to_read.count + digest.unread_mails,
        "to fix": digest.troubles.count,
    }
    parts = [f"{number:,} {what}" for what, number in counts.items() if number]
    return parts or ["nothing needs you"]


def sections(digest: Digest, *, with_read: bool = False) -> list[DigestSection]:
    """The more there is to tell, the fewer entries each list gets."""
    for in_list, in_folder in _CUTS:
        found = _Wording(digest, in_list, in_folder).sections(with_read=with_read)
        if sum(1 + sum(group.rows for group in section.groups) for section in found) <= _MOST_ROWS:
            break
    return found


def as_text(section: DigestSection) -> str:
    """Without its title."""
    rows = []
    for group in section.groups:
        indent = "  " * (1 + bool(group.title))
        rows += [f"  {group.title}: {group.count}"] * bool(group.title)
        for line in group.lines:
            number = f"[{line.job_id}] " if line.job_id else ""
            rows.append(f"{indent}- {number}{line.words}" + f" ({line.detail})" * bool(line.detail))
        rows += [indent + group.remark] * bool(group.remark)
    return "\n".join(rows)


def day(moment: float) -> str:
    when = local_time(max(0, moment))
    return f"{when:%a} {when.day} {when:%b}"


@dataclass(frozen=True, slots=True)
class _Wording:
    digest: Digest
    in_list: int
    in_folder: int

    def sections(self, *, with_read: bool) -> list[DigestSection]:
        digest = self.digest
        groups = {
            "Waiting for your answer, or still to do": [self._open_matters()],
            "No reply yet": [self._list(digest.unanswered, self._unanswered)],
            "May be forged": [self._list(digest.forged, _forged)],
            "In Junk, from people you write to": [self._list(digest.in_junk, _in_junk)],
            "Unread": [_to_read(digest.to_read.count), *self._by_folder()],
            "Read or moved on": [self._list(digest.read, self._with_folder)] * with_read,
            "Expired or settled": [self._list(digest.stale, self._stale)],
            "Doubtful decisions": [self._list(digest.doubtful, self._doubtful)],
            "Learnt from your drags": [self._list(digest.learnt, self._learnt)],
            "New folders": [_in_a_row(digest.new_folders)],
            "Troubles": [self._list(digest.troubles, lambda message: Line(_short(message, 300)))],
            "Spend": [_spend(digest)],
        }
        found = (
            DigestSection(title, tuple(group for group in among if group.rows))
            for title, among in groups.items()
        )
        return [section for section in found if section.groups]

    def _list(self, items: Some[T], line: Callable[[T], Line]) -> LineGroup:
        lines = tuple(map(line, items.shown[: self.in_list]))
        return LineGroup(lines, _more(items.count - len(lines)))

    def _open_matters(self) -> LineGroup:
        """Old bills do not crowd out the oldest question, nor the reverse."""
        to_answer, to_do = self.digest.to_answer, self.digest.to_do
        oldest = sorted([*to_answer.shown, *to_do.shown], key=lambda job: (arrival_of(job), job.id))
        jobs = dict.fromkeys([*oldest[:MOST_LISTED], *to_answer.shown[:1], *to_do.shown[:1]])
        lines = tuple(
            self._mail(job, f"to {'do' if job in to_do.shown else 'answer'} since {self._day(job)}")
            for job in jobs
        )
        return LineGroup(lines, _more(to_answer.count + to_do.count - len(lines)))

    def _day(self, job: Job) -> str:
        is_old = self.digest.now - (arrived := arrival_of(job)) > 300 * 86400
        return day(arrived) + f" {local_time(max(0, arrived)).year}" * is_old

    def _by_folder(self) -> Iterator[LineGroup]:
        folders = self.digest.unread
        for name, jobs in folders.shown:
            lines = tuple(map(self._mail, jobs.shown[: self.in_folder]))
            more = _more(jobs.count - len(lines)) if len(lines) > 1 else ""  # the title counts too
            yield LineGroup(lines, more, _short(name), f"{jobs.count:,} unread")
        if others := folders.count - len(folders.shown):
            mails = self.digest.unread_mails - sum(jobs.count for _, jobs in folders.shown)
            yield LineGroup((), f"and {text.count(mails)} in {text.count(others, 'other folder')}")

    def _mail(self, job: Job, detail: str = "") -> Line:
        sender = self._name(job.sender, job.fingerprint)
        return Line(_subject(job.subject), ", ".join(filter(None, [sender, detail])), job.id)

    def _name(self, address: str, key: str) -> str:
        return _person(self.digest.names.get(key, ""), address)

    def _with_folder(self, job: Job) -> Line:
        return self._mail(job, f"in {_folder(job)}")

    def _stale(self, job: Job) -> Line:
        cause = "expired" if job.cause(self.digest.now) == "expired" else "settled by a later mail"
        return self._mail(job, f"{cause}, now in {_folder(job)}")

    def _doubtful(self, doubt: tuple[Job, Evidence | None]) -> Line:
        job, rival = doubt
        place = f"{'will go to' if job.state is State.WAITING else 'in'} {_folder(job)}"
        habit = f", though you have put such mail in {_short(rival.folder)}" if rival else ""
        return self._mail(job, f"{place}{habit}. {_short(job.reason, 140)}".strip())

    def _unanswered(self, sent: FollowUp) -> Line:
        names = [self._name(address, address) for address in sent.recipients]
        return Line(_subject(sent.subject), f"to {_short(listed(names))}, {day(sent.sent)}")

    def _learnt(self, learnt: Learnt) -> Line:
        drag, lesson = learnt
        sender = self._name(drag.sender, drag.fingerprint)
        return Line(_subject(masked(drag.subject)), f"{sender}. {_short(lesson, 200)}".lstrip(". "))


def _forged(job: Job) -> Line:
    """The reason gives the true address. The name is the forger's claim, and is left out."""
    return Line(_subject(job.subject), _short(job.forgery, 300), job.id)


def _in_junk(mail: Mail) -> Line:
    detail = f"{_person(mail.sender_name, mail.sender)}, {day(mail.stub.arrived)}"
    return Line(_subject(masked_subject(mail)), detail)


def _to_read(count: int) -> LineGroup:
    return LineGroup(title="INBOX" * bool(count), count=f"{count:,} to be filed once read")


def _in_a_row(names: Some[str]) -> LineGroup:
    row = f"{', '.join(map(_short, names.shown))} {_more(names.count - len(names.shown))}"
    return LineGroup((Line(row.strip()),) if names else ())


def _spend(digest: Digest) -> LineGroup:
    if not (spend := digest.near_budget):
        return LineGroup()
    cost = f"On {day(start_of(spend.day))} the model cost {text.usd(spend.usd)}"
    return LineGroup((Line(f"{cost} of its daily budget of {text.usd(spend.budget_usd)}."),))


def _person(name: str, address: str) -> str:
    """A name that looks like an address could pass for the sender's own."""
    is_name = any(map(str.isalpha, name)) and "@" not in text.folded(name)
    return _short(masked(name) if is_name else address, 50)


def _more(count: int) -> str:
    return f"and {count:,} more" if count else ""


def _folder(job: Job) -> str:
    return _short(job.corrected_to or job.folder or "")


def _subject(subject: str) -> str:
    return _short(subject) or "(no subject)"


def _short(words: str, most: int = 90) -> str:
    whole = " ".join(text.line(words).split())
    return whole if len(whole) <= most else f"{whole[: most - 1]}…"
