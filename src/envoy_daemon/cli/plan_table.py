"""A backlog's plan as a table of folders and their groups."""

from collections import Counter
from collections.abc import Collection, Iterator

from envoy_daemon.backlog.overview import Group
from envoy_daemon.cli import output
from envoy_daemon.core import text
from envoy_daemon.core.values import INBOX
from envoy_daemon.filing.log_line import until_in_words

_GROUPS = 30  # of each folder
_SUBJECTS = 2  # of each group
_WAITS = 3


def show(groups: list[Group], existing: Collection[str]) -> None:
    folders: dict[str, list[Group]] = {}
    for group in groups:
        folders.setdefault(group.folder, []).append(group)
    in_order = sorted(folders, key=lambda folder: (folder == INBOX, -_mails(folders[folder])))
    output.say()
    output.table(
        ["Folder and group", "Mails", "Such as"],
        (
            row
            for folder in in_order
            for row in _rows(folder, folders[folder], is_new=folder not in existing)
        ),
    )
    jobs = [job for group in groups for job in group.jobs]
    if followers := sum(job.decided_by == "group" for job in jobs):
        cost = text.usd(sum(job.effort.cost_usd for job in jobs))
        output.say(f"\n{followers:,} of {text.count(len(jobs))} follow their group. Cost: {cost}.")


def _rows(folder: str, groups: list[Group], *, is_new: bool) -> Iterator[tuple[str, str, str]]:
    note = " (stays)" if folder == INBOX else " (new)" if is_new else ""
    waits = Counter(filter(None, (until_in_words(job) for group in groups for job in group.jobs)))
    waiting = ", ".join(f"waits {until}: {mails:,}" for until, mails in waits.most_common(_WAITS))
    more = ", …" * (len(waits) > _WAITS)
    yield folder + note, f"{_mails(groups):,}", waiting and f"({waiting}{more})"
    for group in groups[:_GROUPS]:
        yield f"  {group.name}", f"{len(group.jobs):,}", " | ".join(group.subjects(_SUBJECTS))
    if rest := groups[_GROUPS:]:
        yield f"  {text.count(len(rest), 'more group')}", f"{_mails(rest):,}", "(see --edit)"


def _mails(groups: list[Group]) -> int:
    return sum(len(group.jobs) for group in groups)
