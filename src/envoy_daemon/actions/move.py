"""A move that the user asks for. It is a job like any other, and teaches what a drag would."""

from collections.abc import Iterable
from datetime import date

from envoy_daemon.config import SnoozeConfig
from envoy_daemon.core.errors import Refusal
from envoy_daemon.core.values import INBOX, Mail
from envoy_daemon.filing.decide.policy import Policy
from envoy_daemon.filing.named_times import time_named
from envoy_daemon.filing.pins import PINNED, pin
from envoy_daemon.store import Store
from envoy_daemon.store.job import OPEN, Job, State
from envoy_daemon.store.kinds import Kind
from envoy_daemon.store.transitions import Step


def target_named(name: str, policy: Policy, snooze: SnoozeConfig, today: date) -> str:
    """The folder's proper name, or a `Refusal`. A snooze folder must name a time to wake."""
    if snooze.folder and policy.snoozes(name):
        levels = name.strip().split("/", snooze.folder.count("/") + 1)
        if time_named(levels[-1], snooze, today) is None:
            raise Refusal(
                f'"{levels[-1]}" names no time; write it like Tomorrow, Friday, "3 days" or '
                "2027-01-04."
            )
        name = f"{snooze.folder}/{levels[-1]}"
    return policy.review_by_hand(name)


def store_moves(
    store: Store, mails: Iterable[Mail], target: str, *, by: str, reason: str
) -> list[int]:
    """Returns the jobs' ids. Mail that lies there already gets none, and stays there."""
    ids = []
    with store.transaction(durable=True):
        for ref, mail in {mail.stub.ref: mail for mail in mails}.items():
            jobs = store.jobs.about([mail.stub.fingerprint]).get(mail.stub.fingerprint, [])
            under_way = [job for job in jobs if job.ref == ref and job.state in OPEN]
            if any(job.state is State.MOVING for job in under_way):
                raise Refusal("The mail is being moved just now; try again in a moment.")
            if ref.folder == target:
                _leave_there(store, mail, under_way)
                continue
            # A filing or a snooze ends as after a drag, when its mail has left.
            asked = (job for job in under_way if job.kind in (Kind.HAND, Kind.UNDO))
            store.jobs.take(Step.CANCEL, asked, "A later move by hand took its place.")
            columns = {"folder": target, "decided_by": by, "reason": reason}
            ids.append(store.jobs.add_decided(mail, Kind.HAND, State.DECIDED, **columns))
    return ids


def _leave_there(store: Store, mail: Mail, under_way: list[Job]) -> None:
    store.jobs.take(Step.CANCEL, (job for job in under_way if job.kind is not Kind.SNOOZE), PINNED)
    if mail.stub.ref.folder == INBOX:
        pin(store, mail.stub)
