"""Change the plan as the user has chosen."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from envoy_daemon.backlog import plan_file
from envoy_daemon.backlog.overview import Group
from envoy_daemon.backlog.plan_file import Choice, Mistake
from envoy_daemon.config import FilingConfig
from envoy_daemon.config.files import read_text
from envoy_daemon.core import charsets, text
from envoy_daemon.core.errors import ConfigError, Refusal
from envoy_daemon.core.folder_names import folder_key
from envoy_daemon.core.values import INBOX, Nature, Ref, Stub
from envoy_daemon.filing.decide.policy import Policy
from envoy_daemon.filing.decide.timing import with_timing
from envoy_daemon.precedent.learner.kinds import is_plain_bulk_mail
from envoy_daemon.store import Store
from envoy_daemon.store.database import open_private
from envoy_daemon.store.job import Decision, Job
from envoy_daemon.store.plan_mail import Sorted
from envoy_daemon.store.transitions import Step

_REASON = "You chose this in the plan."
_RECENT_SECONDS = 30 * 86400  # mail that has lain unread for longer is urgent no more


@dataclass(frozen=True, slots=True)
class Edited:
    changed: int  # groups
    left_out: int  # groups that the file lacks, which stay as planned
    held_back: int  # unread mails that may be urgent


def checked(choices: Sequence[Choice], policy: Policy) -> list[tuple[Group, str]]:
    """The groups whose folder has changed, each with its proper name; or a `Mistake`."""
    changed = [choice for choice in choices if choice.folder != text.line(choice.group.folder)]
    intended = {
        choice.group.folder for choice in choices if choice.folder == text.line(choice.group.folder)
    }
    policy = replace(policy, intended=intended)  # a folder that the edit gives up no longer counts
    found = []
    for choice in changed:
        if not choice.folder.strip():
            raise Mistake(
                f'line {choice.line}: name a folder, or "INBOX" to leave the group alone.'
            )
        # With a stray full stop, "INBOX." would become a new folder and take the group's mail.
        means_inbox = folder_key(choice.folder).strip(". ") == folder_key(INBOX)
        try:
            folder = INBOX if means_inbox else policy.review(choice.folder)
        except Refusal as refusal:
            raise Mistake(f"line {choice.line}: {refusal}") from None
        intended.add(folder)
        if folder != choice.group.folder:
            found.append((choice.group, folder))
    return found


def amend(
    changes: Sequence[tuple[Group, str]],
    store: Store,
    stubs: Mapping[Ref, Stub],
    filing: FilingConfig,
    now: float,
) -> int:
    """Returns how many mails may be urgent, and so do not leave INBOX unread."""
    known, held_back = store.plan_mail.sorted(), 0
    with store.transaction():
        for group, folder in changes:
            if INBOX not in (group.folder, folder):  # each mail keeps its time
                columns = {"folder": folder, "decided_by": "user", "reason": _REASON}
                store.jobs.take(Step.AMEND, group.jobs, "", **columns)
                continue
            for job in (job for job in group.jobs if job.ref in stubs):
                stub = stubs[job.ref]
                hides = folder != INBOX and not stub.seen
                waits = hides and _may_be_urgent(job, known.get(job.id), store, now)
                held_back += waits
                chosen = Decision(folder, "user", _REASON, when="read" if waits else "now")
                _retime(job, stub, chosen, store, filing, now)
    return held_back


def _may_be_urgent(job: Job, mail: Sorted | None, store: Store, now: float) -> bool:
    """The user has named the group's folder, so an odd headline is not enough to overrule them."""
    if now - job.arrived > _RECENT_SECONDS:
        return False
    if mail is None:
        return True
    in_doubt = mail.nature is Nature.URGENT or bool(mail.answer and mail.answer.time != "now")
    features = store.plan_mail.features([job.id] if in_doubt else []).values()
    return not all(map(is_plain_bulk_mail, features))


def _retime(
    job: Job, stub: Stub, chosen: Decision, store: Store, filing: FilingConfig, now: float
) -> None:
    decision, timing = with_timing(chosen, job, stub, filing, now, answered=False, today=now)
    store.jobs.take(
        Step.AMEND,
        [job],
        "",
        folder=decision.folder,
        decided_by=decision.decided_by,
        reason=decision.reason,
        sure=decision.sure,
        **timing.as_columns(),
    )


def in_editor(
    groups: list[Group], draft: Path, editor: Callable[[Path], None], policy: Callable[[], Policy]
) -> tuple[list[Choice], list[tuple[Group, str]]]:
    """An edit that cannot be stored stays in its file, and the next one goes on from there."""
    unedited = plan_file.written(groups).encode()
    if not draft.exists():
        with os.fdopen(open_private(draft), "wb") as file:
            file.write(unedited)
    try:
        editor(draft)
        choices = plan_file.choices_in(read_text(draft, decode=charsets.decode), groups)
        return choices, checked(choices, policy())
    except (Mistake, ConfigError) as error:
        cause = str(error) if isinstance(error, ConfigError) else f"{draft}, {error}"
        if not draft.exists() or draft.read_bytes() == unedited:
            draft.unlink(missing_ok=True)
            raise ConfigError(f"{cause} The plan is unchanged.") from None
        raise ConfigError(
            f"{cause} The plan is unchanged, and your edit is kept: `envoyd backlog --edit` "
            "opens it again."
        ) from None
