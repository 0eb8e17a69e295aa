"""What the user's drags say of when mail may leave INBOX, as opposed to where it belongs.

In a stream of many conversations, such as a forge's, drags back from one conversation speak of
that one alone.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, lru_cache

import numpy as np

from envoy_daemon.core.values import INBOX, Example, Precedent
from envoy_daemon.precedent.learner import corrections, sketch
from envoy_daemon.precedent.learner.features import FIELD_SHIFT, Field
from envoy_daemon.precedent.learner.kinds import Profile
from envoy_daemon.precedent.learner.table import Table

_LATELY_MAILS = 20
_LATELY_SECONDS = 90 * 86_400
_OFTEN = 4  # of those mails; two corrections of one sender must not hold up the others
_MANY_CONVERSATIONS = 3  # among a sender's latest mails in the folder

Stayed = Callable[[str], list[Example]]  # a mail's kin in a folder


@dataclass(frozen=True, slots=True)
class _Thread:
    """What ties a mail to its conversation."""

    ids: frozenset[int]
    title: int | None
    is_reply: bool
    is_mechanical: bool

    def joins(self, other: "_Thread") -> bool:
        by_title = self.title == other.title and (self.is_reply or other.is_reply)
        return by_title or not self.ids.isdisjoint(other.ids)


@lru_cache(maxsize=256)
def _thread(blob: bytes) -> _Thread:
    ids = frozenset(key for key in sketch.kinship(blob) if key >> FIELD_SHIFT == Field.THREAD)
    mail = sketch.read(blob)
    profile = Profile.of(mail)
    return _Thread(ids, mail.key.get(Field.TITLE), profile.is_reply, profile.is_mechanical)


class DragsBack:
    """Mail that the user put back in INBOX. It is in no index, so it moves no probability."""

    def __init__(self, examples: Iterable[Example]) -> None:
        self._by_key: dict[int, list[Example]] = defaultdict(list)
        for example in examples:
            for key in sketch.kinship(example.features):
                self._by_key[key].append(example)

    def akin_to(self, blob: bytes) -> set[Example]:
        keys = sketch.kinship(blob) if self._by_key else ()
        return {drag for key in keys for drag in self._by_key.get(key, ())}


def with_drags(precedent: Precedent, blob: bytes, kin: set[Example], stayed: Stayed) -> Precedent:
    """With those drags back of the mail's kin that bear on it."""
    thread, stayed = _thread(blob), cache(stayed)
    in_stream = {drag for drag in kin if _is_in_stream(drag, thread, stayed)}
    general = _standing(blob, kin, stayed)
    if in_stream.issuperset(general) and len(_one_for_each_conversation(general)) == 1:
        general = []

    def in_conversation(mails: Iterable[Example]) -> list[Example]:
        return [mail for mail in mails if thread.joins(_thread(mail.features))]

    # The stream's other mail is still filed, and that is no change of mind about this one.
    own = _standing(
        blob, in_conversation(in_stream), lambda folder: in_conversation(stayed(folder))
    )
    drags = dict.fromkeys(general + own)
    return replace(
        precedent,
        put_back=len(drags),
        put_back_after_reading=sum(drag.left_read for drag in drags),
        put_back_in_conversation=bool(own) and not general,
        drags=(*precedent.drags, *drags),
    )


def _standing(blob: bytes, drags: Iterable[Example], stayed: Stayed) -> list[Example]:
    return [drag for found in corrections.standing(blob, drags, stayed).values() for drag in found]


def _is_in_stream(drag: Example, asked: _Thread, stayed: Stayed) -> bool:
    """Mail that was filed unread is no example, so a program's or a list's reply is sign enough."""
    if any(mail.is_reply and mail.is_mechanical for mail in (_thread(drag.features), asked)):
        return True
    filed = (_thread(mail.features) for mail in stayed(drag.corrected_from or INBOX))
    return len({mail.title for mail in filed if mail.is_reply}) >= _MANY_CONVERSATIONS


def _one_for_each_conversation(mails: list[Example]) -> list[Example]:
    threads = [_thread(mail.features) for mail in mails]
    return [mail for at, mail in enumerate(mails) if not any(map(threads[at].joins, threads[:at]))]


def often_corrected_until(table: Table) -> dict[str, float]:
    """The folders that the user took many of their latest mails out of, and when that lapses."""
    origins = table.records["origin"]
    went_to = np.where(origins > 0, origins, table.records["folder"])
    until = {}
    for origin in np.flatnonzero(np.bincount(origins) >= _OFTEN).tolist():
        if table.names[origin] in ("", INBOX):
            continue
        rows = np.flatnonzero(went_to == origin)
        mails = table.records[rows]
        latest = rows[np.lexsort((mails["id"], mails["arrived"]))[::-1][:_LATELY_MAILS]]
        moved = table.examples(latest[table.records["folder"][latest] != origin])
        # Many clients drag a whole conversation at once.
        put_back = _one_for_each_conversation([mail for mail in moved if mail.is_put_back])
        counted = [mail for mail in moved if mail in put_back or not mail.is_put_back]
        if len(counted) >= _OFTEN:
            until[table.names[origin]] = counted[_OFTEN - 1].arrived + _LATELY_SECONDS
    return until
