"""The tools of `--allow-moves`. Each stores jobs for the one mover, under the model's policy."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from envoy_daemon.actions.move import store_moves, target_named
from envoy_daemon.actions.undo import UndoResult, can_be_undone, store_undo, with_their_steps
from envoy_daemon.core import text
from envoy_daemon.core.clock import local_day
from envoy_daemon.core.errors import EnvoyError, Refusal
from envoy_daemon.core.values import Mail
from envoy_daemon.filing.decide.policy import reviewer
from envoy_daemon.filing.move.targets import created_today
from envoy_daemon.llm import limits
from envoy_daemon.llm.shown_mail import ShownMail, field
from envoy_daemon.precedent.note_changes import NoteChanges
from envoy_daemon.store.job import OPEN, Job, State
from envoy_daemon.tools.schemas import Move
from envoy_daemon.tools.view import View


class NotMoved(EnvoyError):
    """Unlike a `Refusal`, it may name a private folder."""


async def move_emails(view: View, moves: Sequence[Move], reason: str = "") -> str:
    """If one move is refused, none is made."""
    store, shown = view.store, view.shown
    reason = f"{view.reason} {field(reason, limits.REASON_BYTES)}".strip()
    mails = [await view.mail(move.message_id) for move in moves]
    if len({mail.stub.ref for mail in mails}) < len(mails):
        raise Refusal("A mail is named twice; give one folder for each.")
    targets: list[str] = []
    for mail, move in zip(mails, moves, strict=True):
        targets.append(_target(view, mail, move.folder, targets))
    await _check_new_folders(view, targets)

    with store.transaction(durable=True):
        ids = {
            job_id: mail
            for mail, target in zip(mails, targets, strict=True)
            for job_id in store_moves(store, [mail], target, by=view.decided_by, reason=reason)
        }
        view.note_moves(list(ids))
    jobs = await view.see_done(list(ids))
    lines = [_outcome(job, ids[job.id], shown) for job in jobs]
    if there := len(mails) - len(jobs):
        lines.append(f"{text.count(there)} lay there already.")
    if any(job.state is not State.FILED for job in jobs):
        raise NotMoved(" ".join(lines))
    return "\n".join(lines)


async def snooze_email(view: View, message_id: str, until: str) -> str:
    if not (root := view.config.snooze.folder):
        raise Refusal("Snooze is off; the owner can set `folder` under [snooze] in the config.")
    return await move_emails(view, [Move(message_id=message_id, folder=f"{root}/{until.strip()}")])


async def undo(view: View, ids: Sequence[int]) -> str:
    store = view.store
    for job in [await view.job(job_id) for job_id in ids]:
        if not can_be_undone(job):
            raise Refusal(f"Decision {job.id} is {job.state}, so there is nothing to undo.")
    whole = list(set(with_their_steps(store, ids)))  # some of a conversation may be private
    if len(await view.journal.first(whole, len(whole))) < len(whole):
        raise Refusal("That would move other mail too; the owner can run `envoyd undo`.")
    with store.transaction(durable=True):
        undoing = store_undo(store, ids)
        view.note_moves(undoing.ids, undoing.cancelled)
    outcome = UndoResult.of(await view.see_done(undoing.ids), undoing)
    lines = [
        f"Decision {job.undoes or job.id}: back in {field(job.folder or '')}."
        for job in outcome.back
    ]
    lines += (
        f"Decision {job.undoes or job.id}: left alone, since the mail has been moved or deleted."
        for job in outcome.left_alone
    )
    if outcome.cancelled:
        lines.append(f"Cancelled the filing of {text.count(outcome.cancelled)}.")
    if stuck := outcome.stuck:
        lines.append(f"{text.count(len(stuck))} could not be put back yet: {stuck[0].remark}")
        raise NotMoved(" ".join(lines))
    return "\n".join(lines)


def _target(view: View, mail: Mail, name: str, chosen: list[str]) -> str:
    config, policy = view.config, view.policy()
    policy = replace(policy, intended={*policy.intended, *chosen})
    forbidden = Refusal(f'Mail cannot be moved into "{field(name)}"; choose another folder.')
    if view.screen.is_private(name):
        raise forbidden
    target = target_named(name, policy, config.snooze, local_day(view.clock.now()))
    if view.screen.is_private(target):
        raise forbidden
    if policy.snoozes(target):
        return target
    (precedent,) = view.precedents.consult([mail])
    notes = NoteChanges(view.store.notes(config.notes_dir), view.store)
    return reviewer(lambda: policy, precedent.ruled_out, partial(notes.allow, precedent))(target)


async def _check_new_folders(view: View, targets: list[str]) -> None:
    """Refuse folders beyond the day's limit, or the mail would move unexpectedly tomorrow."""
    there = {folder.name for folder in await view.mailbox.folders()}
    new = {
        target for target in targets if target not in there and not view.policy().snoozes(target)
    }
    most = view.config.filing.max_new_folders_per_day
    if new and len(new) + created_today(view.store.folders, view.clock.now()) > most:
        raise Refusal(f"At most {most} folders are created in a day; choose one that exists.")


def _outcome(job: Job, mail: Mail, shown: ShownMail) -> str:
    handle = shown.handle(mail)
    if not job.filed_at:
        return f"{handle} is not moved{' yet' * (job.state in OPEN)}: {field(job.remark)}"
    moved = shown.handle(replace(mail, stub=replace(mail.stub, ref=job.filed_at), text=""))
    return (
        f"Moved {handle} to {field(job.filed_at.folder)}, where it is {moved}. Its id is {job.id}."
    )
