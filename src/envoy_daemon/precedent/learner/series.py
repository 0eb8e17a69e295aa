"""Folders by year or month are learnt as one folder, and the mail's date then picks among them."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import date
from math import inf

import numpy as np

from envoy_daemon.core.dated_names import DatedName, Pattern, readings
from envoy_daemon.core.values import Candidate, Precedent
from envoy_daemon.precedent.learner.arrays import Bools, Floats, Ints
from envoy_daemon.precedent.learner.table import Table

_SLACK = 2 * 86_400


@dataclass(frozen=True, slots=True)
class _Member:
    name: str
    reading: DatedName
    arrived: Floats  # for each of its examples
    origin: Ints

    @property
    def usual_arrival(self) -> float:
        return float(np.sort(self.arrived)[(len(self.arrived) - 1) // 2])

    @property
    def in_their_time(self) -> Bools:
        start, end = self.reading.start - _SLACK, self.reading.end + _SLACK
        return (start <= self.arrived) & (self.arrived < end)

    @property
    def goes_by_date(self) -> bool:
        return 3 * int(self.in_their_time.sum()) >= 2 * len(self.arrived)


class Series:
    """The series among the folders of these examples. Each is learnt as its newest folder."""

    def __init__(self, table: Table) -> None:
        families: dict[Pattern, list[_Member]] = defaultdict(list)
        for number, name in sorted(enumerate(table.names), key=lambda pair: pair[1]):
            for reading in readings(name):
                if len(its := table.records[table.records["folder"] == number]):
                    member = _Member(name, reading, its["arrived"], its["origin"])
                    families[reading.pattern].append(member)
        self._members: dict[Pattern, tuple[str, ...]] = {}  # newest first
        self._pattern_of: dict[str, Pattern] = {}
        for pattern, family in sorted(families.items(), key=lambda pair: -len(pair[1])):
            members = [member for member in family if member.name not in self._pattern_of]
            if members and _is_series(members) and not _is_overruled(pattern, members, table):
                members.sort(key=lambda one: -one.reading.start)
                self._members[pattern] = tuple(member.name for member in members)
                self._pattern_of |= dict.fromkeys(self._members[pattern], pattern)

    def __bool__(self) -> bool:
        return bool(self._members)

    def dated(self, precedent: Precedent, day: date | None) -> Precedent:
        """With each series named by its folder for that day, which need not exist."""

        def name(folder: str) -> str:
            pattern = self._pattern_of.get(folder)
            return pattern.name_for(day) if pattern and day else folder

        def candidate(original: Candidate) -> Candidate:
            pattern = self._pattern_of.get(original.folder)
            members = self._members[pattern] if pattern else ()
            return replace(original, folder=name(original.folder), series=members)

        return replace(
            precedent,
            candidates=tuple(map(candidate, precedent.candidates)),
            ruled_out=tuple(map(name, precedent.ruled_out)),
            drags=tuple(
                replace(drag, corrected_from=name(drag.corrected_from or ""))
                for drag in precedent.drags
            ),
        )

    def learnt_as(self, folder: str) -> str:
        """The newest folder of its series, even if corrections have emptied it; or else itself."""
        if not self._members:
            return folder
        patterns = (
            self._pattern_of.get(folder),
            *(reading.pattern for reading in readings(folder)),
        )
        return next(
            (self._members[pattern][0] for pattern in patterns if pattern in self._members), folder
        )


def _is_series(members: list[_Member]) -> bool:
    """Taxes/2024 holds the mail of 2025, so a mail's date does not say where it belongs."""
    if len(members) == 1:
        return members[0].reading.is_plain and members[0].goes_by_date
    arrivals = [member.usual_arrival for member in members]
    # An import gives the mail of several folders one arrival time, which then tells nothing.
    against = sum(
        not member.goes_by_date and sum(abs(usual - other) < _SLACK for other in arrivals) == 1
        for member, usual in zip(members, arrivals, strict=True)
    )
    return 2 * against < len(members)


def _is_overruled(pattern: Pattern, members: list[_Member], table: Table) -> bool:
    """Whether the user has moved two mails within the series since one was last filed by date."""
    by_date = (member.arrived[member.in_their_time & (member.origin == 0)] for member in members)
    latest = max(times.max(initial=-inf) for times in by_date)
    moved = sum(
        any(reading.pattern == pattern for reading in readings(table.names[origin]))
        for member in members
        for origin in member.origin[(member.origin > 0) & (member.arrived >= latest)].tolist()
    )
    return moved >= 2
