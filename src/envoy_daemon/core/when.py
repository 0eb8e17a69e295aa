"""What the setting `filing.when` means.

"arrival" is for a mailbox that nobody watches, so nothing waits there: mail leaves at once or
never, and mail that has been read or flagged is left alone. No other module knows that word.
"""

from typing import Literal

from envoy_daemon.core.values import Candidate, Nature, Precedent

When = Literal["arrival", "judged", "read"]
WHENS: tuple[When, ...] = ("arrival", "judged", "read")


def can_wait(when: When) -> bool:
    return when != "arrival"


def is_to_stay(precedent: Precedent, when: When) -> bool:
    """Whether drags back say "stay". Where mail can wait, one of unread mail says "not yet"."""
    return (precedent.put_back_after_reading if can_wait(when) else precedent.put_back) >= 2


def is_to_be_read_first(precedent: Precedent, when: When) -> bool:
    """Whether drags back say "not yet". Where nothing waits, that is too much for one drag."""
    return bool(precedent.put_back) and can_wait(when)


def time_for(
    precedent: Precedent, candidate: Candidate, when: When
) -> Literal["now", "read"] | None:
    """For the candidate on which precedent is sure. None means that the mail stays in INBOX."""
    if is_to_stay(precedent, when):
        return None
    must_be_seen = precedent.nature is Nature.URGENT or candidate.often_corrected
    if not can_wait(when):
        return None if must_be_seen else "now"
    must_be_seen |= precedent.nature is Nature.PERSONAL or is_to_be_read_first(precedent, when)
    return "read" if must_be_seen or when == "read" else "now"
