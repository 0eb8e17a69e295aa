"""What the user's drags have ruled out or pinned."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from envoy_daemon.config import Config
from envoy_daemon.core.errors import PrecedentLost
from envoy_daemon.core.values import INBOX, Example, Precedent
from envoy_daemon.core.when import can_wait, is_to_stay
from envoy_daemon.precedent.consult import MAX_EXAMPLES
from envoy_daemon.precedent.learner.features import DamagedFeatures
from envoy_daemon.precedent.note_changes import NoteChanges
from envoy_daemon.store import Store
from envoy_daemon.store.sightings import Caption

RuleKind = Literal["ruled_out", "stays", "waits", "put_back_once", "pinned"]


@dataclass(frozen=True, slots=True)
class Rule:
    id: str
    kind: RuleKind
    folder: str  # that the mail was taken out of; "" for a pin
    mails: tuple[Caption, ...]  # that the user dragged, newest first
    lifted: bool = False  # for the model, by a newer note
    in_conversation: bool = False  # it holds only for the conversation of those mails

    @property
    def senders(self) -> list[str]:
        return list(dict.fromkeys(mail.sender for mail in self.mails))


def rules_of(config: Config, store: Store, now: float) -> list[Rule]:
    """The rules for like mail that hold now, and then the single mails that are pinned."""
    pinned = store.sightings.captions(store.inbox.pinned())
    pins = (Rule(f"p{key}", "pinned", "", (caption,)) for key, caption in sorted(pinned.items()))
    return [*_from_drags(config, store, now), *pins]


def _from_drags(config: Config, store: Store, now: float) -> Iterator[Rule]:
    notes, when = NoteChanges(store.notes(config.notes_dir), store), config.filing.when
    for drags, precedent in _alike(store, now):
        newest = max(drags, key=lambda drag: drag.arrived)
        folder = newest.corrected_from or INBOX
        kind: RuleKind
        if not newest.is_put_back:
            kind, lifted = "ruled_out", notes.allow(precedent, folder)
        elif is_to_stay(precedent, when):
            kind, lifted = "stays", notes.release(precedent, folder)
        else:
            kind, lifted = "waits" if can_wait(when) else "put_back_once", False
        captions = store.sightings.captions(drag.id for drag in drags).values()
        mails = tuple(sorted(captions, key=lambda mail: -mail.arrived))
        lifted = lifted and config.filing.mode != "local"
        in_conversation = newest.is_put_back and precedent.put_back_in_conversation
        yield Rule(
            f"r{min(drag.id for drag in drags)}", kind, folder, mails, lifted, in_conversation
        )


def _alike(store: Store, now: float) -> list[tuple[list[Example], Precedent]]:
    """The drags that hold together, with what the learner says of one more mail like them."""
    from envoy_daemon.precedent.learner.learner import Learner  # and with it numpy

    ids = set(store.examples.ids(now, MAX_EXAMPLES)) - store.examples.forgotten()
    examples = {example.id: example for example in store.examples.whole(ids, now)}
    dragged = [
        example for example in examples.values() if example.corrected_from not in (None, INBOX)
    ]
    dragged.sort(key=lambda example: (example.arrived, example.id))
    learner = Learner()
    try:
        learner.learn(examples.values())
    except DamagedFeatures:
        raise PrecedentLost(
            "What Envoy had learnt is damaged or outdated; try again after the next new mail, "
            "which has it rebuilt."
        ) from None
    groups: list[tuple[set[int], Precedent]] = []
    precedents = learner.consult([(example.features, example.arrived) for example in dragged])
    for drag, precedent in zip(dragged, precedents, strict=True):
        if like := {other.id for other in precedent.drags if _same_way(other, drag)}:
            joined = like.union([drag.id], *(key for key, _ in groups if key & like))
            groups = [*(group for group in groups if not group[0] & joined), (joined, precedent)]
    return [([examples[key] for key in group], precedent) for group, precedent in groups]


def _same_way(one: Example, other: Example) -> bool:
    if one.is_put_back or other.is_put_back:
        return one.is_put_back == other.is_put_back
    return one.corrected_from == other.corrected_from
