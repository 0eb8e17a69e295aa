"""The kinds of job, and how each behaves."""

from enum import Flag, StrEnum, auto
from typing import Self


class Trait(Flag):
    NONE = 0
    TEACHES = auto()  # it says where a mail belongs
    ASKED_FOR = auto()  # by the user, so neither a pin nor a flag stops it
    ONWARD = auto()  # it takes filed mail further, and is undone with the filing
    BY_RULE = auto()  # a rule would move the mail again, so undo pins it; it teaches as before
    IN_BULK = auto()  # its events give way to others in a hook's queue
    QUIET = auto()  # it gives way to mail that is being decided, and is logged by the batch
    IN_BACKGROUND = IN_BULK | QUIET
    MOVES_NOTHING = auto()
    ANSWERED = auto()  # a worker takes it even when the model cannot be asked
    UNLISTED = auto()  # it is no part of the journal


class Kind(StrEnum):
    """Jobs take their turns in this order. The words say who has decided, for `envoyd why`."""

    UNDO = "undo", Trait.ASKED_FOR | Trait.UNLISTED
    HAND = "hand", Trait.ASKED_FOR  # the survey learns from it as from a drag
    INSTRUCTION = (
        "instruction",
        Trait.ASKED_FOR | Trait.ANSWERED | Trait.MOVES_NOTHING | Trait.UNLISTED,
    )
    NEW = "new", Trait.TEACHES
    SNOOZE = "snooze", Trait.ASKED_FOR, "your snooze"
    STAGES = "stages", Trait.ONWARD, "its conversation's stage"
    DIGEST = "digest", Trait.NONE, "the digest settings"
    SENT = "sent", Trait.MOVES_NOTHING | Trait.UNLISTED  # judged for a follow-up
    BACKLOG = "backlog", Trait.TEACHES | Trait.IN_BULK
    AGEING = "ageing", Trait.ONWARD | Trait.BY_RULE | Trait.IN_BACKGROUND, "an ageing rule"

    traits: Trait
    decider: str

    def __new__(cls, value: str, traits: Trait = Trait.NONE, decider: str = "") -> Self:
        kind = str.__new__(cls, value)
        kind._value_, kind.traits, kind.decider = value, traits, decider
        return kind

    def has(self, trait: Trait) -> bool:
        return trait in self.traits


def kinds_with(trait: Trait) -> tuple[Kind, ...]:
    return tuple(kind for kind in Kind if kind.has(trait))


EVERY_KIND = frozenset(Kind)
FILINGS = kinds_with(Trait.TEACHES)
ONWARD = kinds_with(Trait.ONWARD)
IN_SENT = kinds_with(Trait.MOVES_NOTHING)
LISTED = EVERY_KIND.difference(kinds_with(Trait.UNLISTED))
