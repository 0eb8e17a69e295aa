"""When a mail leaves its place: one value for waiting mail, snoozed mail and a plan."""

import json
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import lru_cache
from typing import Literal, NamedTuple


class Event(StrEnum):
    """What a mail can wait for. Of several, the one that stands first here is named."""

    DONE = "done"  # a later mail has settled it
    ANSWERED = "answered"  # by the user
    READ = "read"
    REPLIED = "replied"  # to, by someone else


class Observed(NamedTuple):
    """When Envoy saw each event. The fields are columns of the mail's job."""

    read_at: float | None = None  # None again once it is marked unread
    answered_at: float | None = None
    replied_at: float | None = None
    done_at: float | None = None
    flagged: bool = False

    def time_of(self, event: Event) -> float | None:
        moment: float | None = getattr(self, f"{event}_at")
        return moment


class Way(NamedTuple):
    """One way to leave: once this moment has come, and all these events have."""

    moment: float = 0.0
    events: frozenset[Event] = frozenset()


@dataclass(frozen=True, slots=True)
class Condition:
    """It is met by any of its ways. Combine conditions with `&` and `|`.

    The first way is what the mail waits for. In a further one, a moment is the mail's expiry.
    """

    ways: tuple[Way, ...] = (Way(),)
    grace: float = 0.0  # for which the mail stays after an event, other than being done

    @staticmethod
    def at(moment: float) -> "Condition":
        return Condition((Way(moment),))

    @staticmethod
    def once(event: Event) -> "Condition":
        return Condition((Way(events=frozenset([event])),))

    def __and__(self, other: "Condition") -> "Condition":
        ways = (
            Way(max(mine.moment, theirs.moment), mine.events | theirs.events)
            for mine in self.ways
            for theirs in other.ways
        )
        return Condition(tuple(ways), max(self.grace, other.grace))

    def __or__(self, other: "Condition") -> "Condition":
        return Condition(self.ways + other.ways, max(self.grace, other.grace))

    def with_grace(self, seconds: float) -> "Condition":
        return replace(self, grace=seconds)

    def needs(self, event: Event) -> bool:
        """Whether there is no way to leave without it."""
        return all(event in way.events for way in self.ways)

    @property
    def expires(self) -> float | None:
        return next((way.moment for way in self.ways[1:] if way.moment), None)

    def cause(self, observed: Observed) -> Literal["settled", "expired"] | None:
        """What makes the mail due, unless that is its own time."""
        if (due := self.due(observed)) is None:
            return None
        index = [self._due(way, observed) for way in self.ways].index(due)
        if Event.DONE in self.ways[index].events:
            return "settled"
        return "expired" if index and self.ways[index].moment else None

    def due(self, observed: Observed) -> float | None:
        """When the mail may leave. None for as long as that is up to somebody."""
        dues = (self._due(way, observed) for way in self.ways)
        return min((due for due in dues if due is not None), default=None)

    def date_met(self, observed: Observed, now: float) -> float:
        """The earliest moment that the clock must have reached, for the mail to be due `now`."""
        dues = {way: self._due(way, observed) for way in self.ways}
        met = (way for way, due in dues.items() if due is not None and due <= now)
        return min((way.moment for way in met), default=0.0)

    def is_met(self, observed: Observed, now: float, today: float) -> bool:
        """`today` is the time that the server bears out."""
        due = self.due(observed)
        return due is not None and due <= now and self.date_met(observed, now) <= today

    def describe(self, observed: Observed, now: float) -> Event | float:
        """What the mail waits for next, in its first way. A moment may have passed."""
        moment, events = self.ways[0]
        pending = [event for event in Event if event in events and observed.time_of(event) is None]
        if not pending:
            return self.due(observed) or moment
        return moment if moment > now and pending[0] is Event.READ else pending[0]

    def _due(self, way: Way, observed: Observed) -> float | None:
        times = {event: at for event in way.events if (at := observed.time_of(event)) is not None}
        if observed.flagged or len(times) < len(way.events):
            return None
        times.pop(Event.DONE, None)
        return max([way.moment, *(moment + self.grace for moment in times.values())])

    def as_text(self) -> str:
        return json.dumps([self.grace, *([way.moment, *sorted(way.events)] for way in self.ways)])

    @staticmethod
    @lru_cache(256)
    def of(text: str) -> "Condition":
        grace, *ways = json.loads(text)
        parsed = (
            Way(moment, frozenset(map(Event, filter(None, names)))) for moment, *names in ways
        )
        return Condition(tuple(parsed), grace)


NOW = Condition()
ONCE_READ = Condition.once(Event.READ)
ONCE_DONE = Condition.once(Event.DONE)
