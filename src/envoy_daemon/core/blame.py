"""Whose fault a failure is: a mail's, or the service's (the IMAP server or the model).

A mail is at fault only if it fails while others succeed, and the service only if different mails
fail. Each kind of work (scanning, surveying, reading, asking, moving) has a `Blame` of its own.
"""

import random
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from typing import Protocol, TypeVar

from envoy_daemon.core.errors import (
    CommandRefused,
    FolderMissing,
    Impossible,
    MailFailed,
    MailRefused,
    ModelBusy,
    PrecedentLost,
    Renumbered,
    StateError,
    Throttled,
    TryLater,
    explained,
)
from envoy_daemon.core.values import Ref

T = TypeVar("T")

SUSPECT_AFTER = 2  # failures or crashes, after which a mail is tried alone
MAX_FAILURES = 3  # of a mail alone
_MAX_CRASHES = 4
_PROOF = 6  # the evidence that it takes to give a mail up
_WEIGHT, _PASSING_WEIGHT = 3, 1  # of one failure; less if the server itself says that it will pass
_REFUSED_IN_A_ROW = 10
_REMEMBERED = 2000
_CRASHED = "Envoy stopped each time that it worked on this mail."


class Verdict(StrEnum):
    MAIL = "mail"
    SERVICE = "service"
    UNCLEAR = "unclear"


@dataclass(slots=True)
class Record:
    """A mail that is being worked on, or whose last try failed."""

    crashes: int = 0  # tries in a row that were begun and never ended
    failures: int = 0
    suspicion: int = 0  # the failures that may have been its own
    alone: int = 0  # the failures with no other mail in hand
    evidence: int = 0
    passed_by: bool = False  # another mail has succeeded since this one last failed
    singled_out: bool = False  # it has failed after that, so it says nothing about the service
    verdict: str = ""  # on its last failure
    cause: str = ""
    unfinished: bool = False  # the model was there, and gave no answer on it


class Ledger(Protocol):
    def load(self) -> dict[Ref, Record]: ...

    def save(self, records: dict[Ref, Record]) -> None: ...


class Blame:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._records = ledger.load()
        self.findings = 0  # grows whenever a mail succeeds or is found at fault

    # What is known of a mail

    def record(self, ref: Ref) -> Record:
        return self._records.get(ref) or Record()

    def is_suspect(self, ref: Ref) -> bool:
        record = self._records.get(ref)
        return bool(
            record and (record.evidence or record.crashes + record.suspicion >= SUSPECT_AFTER)
        )

    def reason_to_give_up(self, ref: Ref) -> str | None:
        record = self._records.get(ref)
        if record and record.crashes >= _MAX_CRASHES:
            return _CRASHED
        return (
            record.cause
            if record and record.evidence >= _PROOF and record.alone >= MAX_FAILURES
            else None
        )

    def batches(self, refs: Iterable[Ref]) -> list[list[Ref]]:
        """How to try them: the others together, and then each suspect alone."""
        left = [ref for ref in refs if not self.reason_to_give_up(ref)]
        others = [ref for ref in left if not self.is_suspect(ref)]
        suspects = sorted(
            filter(self.is_suspect, left),
            key=lambda ref: self._records[ref].crashes + self._records[ref].failures,
        )
        return [batch for batch in (others, *([ref] for ref in suspects)) if batch]

    # Trying

    async def attempt(
        self,
        refs: Sequence[Ref],
        work: Callable[[], Awaitable[T]],
        control: Callable[[Ref], Awaitable[bool]],
    ) -> T:
        """Do `work` on these mails, and take note of how it ends. Its errors pass on.

        `control` does the same work on any mail but the given one. It runs before a suspect's
        turn, since the connection may not survive that.
        """
        needs_control = self.is_suspect(refs[0]) and not self.record(refs[0]).passed_by
        service_works = len(refs) == 1 and needs_control and await control(refs[0])
        try:
            with self.counted(refs):
                result = await work()
                self.succeeded(refs)
        except (StateError, PrecedentLost, FolderMissing, Renumbered):
            raise
        except Exception as error:
            if self.failed(refs, error) is Verdict.UNCLEAR and service_works:
                self.service_works(refs[0], error)
            raise
        return result

    async def attempt_next(
        self,
        wanted: list[Ref],
        most: int,
        work: Callable[[list[Ref]], Awaitable[T]],
        control: Callable[[Ref], Awaitable[bool]],
    ) -> T | None:
        """Attempt the next batch of `wanted`, and take it off that list if it succeeds.

        Mail that has been given up is taken off untried. The result is None if there was no other.
        """
        chunk, result = wanted[:most], None
        ended = set(filter(self.reason_to_give_up, chunk))
        for refs in self.batches(chunk)[:1]:
            result = await self.attempt(refs, partial(work, refs), control)
            ended.update(refs)
        wanted[:most] = [ref for ref in chunk if ref not in ended]
        return result

    @contextmanager
    def counted(self, refs: Collection[Ref]) -> Iterator[None]:
        """Store the try before it is made, so that a mail which kills the process is found."""
        begun = [self._records.setdefault(ref, Record()) for ref in refs]
        for record in begun:
            record.crashes += 1
            record.passed_by &= bool(record.failures)
        self._save()
        try:
            yield
        finally:
            for record in begun:
                record.crashes = 0
            self._save()

    def succeeded(self, refs: Iterable[Ref]) -> None:
        self.findings += 1
        done = set(refs)
        self._records = {
            ref: record
            for ref, record in self._records.items()
            if ref not in done and (record.crashes or record.failures)
        }
        for record in self._records.values():
            record.passed_by = True
        self._save()

    def failed(self, refs: Sequence[Ref], error: Exception) -> Verdict:
        verdict = self._verdict(refs, error)
        for ref in refs:
            record = self._records.setdefault(ref, Record())
            record.failures += 1
            record.suspicion += verdict is not Verdict.SERVICE
            record.alone += len(refs) == 1
            record.unfinished |= isinstance(error, MailFailed)
            record.singled_out |= verdict is Verdict.MAIL and record.passed_by
            record.passed_by, record.verdict, record.cause = False, verdict, str(explained(error))
            if verdict is Verdict.MAIL:
                self._hold_against(record, error)
        self._save()
        return verdict

    def service_works(self, ref: Ref, error: Exception) -> Verdict:
        """A control has succeeded, after a failure that was unclear, or a refusal."""
        # A run of spam can be refused mail by mail, and says nothing about the service.
        if self._others_fail(ref) and not isinstance(error, MailRefused):
            return Verdict.SERVICE
        self._hold_against(self._records.setdefault(ref, Record()), error)
        self._save()
        return Verdict.MAIL

    def start_afresh(self, refs: Iterable[Ref]) -> None:
        """These are no longer tried. Until a mail succeeds, they still count as having failed."""
        if known := [(ref, self._records.pop(ref)) for ref in refs if ref in self._records]:
            self._records |= {
                ref: Record(verdict=record.verdict)
                for ref, record in known
                if _accuses_service(record)
            }
            self._save()

    def forget_all(self) -> None:
        self._records = {}
        self._save()

    def _verdict(self, refs: Sequence[Ref], error: Exception) -> Verdict:
        if isinstance(error, Throttled | ModelBusy):
            return Verdict.SERVICE
        if len(refs) > 1:
            # A refusal gets here only after `one_by_one`, so it was a refusal of each.
            return Verdict.SERVICE if isinstance(error, CommandRefused) else Verdict.UNCLEAR
        if self.record(refs[0]).passed_by:
            return Verdict.MAIL
        if self._others_fail(refs[0]):
            return Verdict.SERVICE
        return Verdict.MAIL if isinstance(error, Impossible) else Verdict.UNCLEAR

    def _others_fail(self, ref: Ref) -> bool:
        return any(
            other != ref and _accuses_service(record) for other, record in self._records.items()
        )

    def _hold_against(self, record: Record, error: Exception) -> None:
        record.evidence += _PASSING_WEIGHT if isinstance(error, TryLater) else _WEIGHT
        record.verdict = Verdict.MAIL
        self.findings += not isinstance(error, TryLater)

    def _save(self) -> None:
        for ref in list(self._records)[:-_REMEMBERED]:
            del self._records[ref]
        self._ledger.save(
            {
                ref: record
                for ref, record in self._records.items()
                if record.crashes or record.verdict
            }
        )


def _accuses_service(record: Record) -> bool:
    """Whether it has failed alone since any mail last succeeded, and never while others did."""
    return bool(record.verdict and (record.alone or not record.failures)) and not (
        record.passed_by or record.singled_out
    )


async def one_by_one(
    items: Iterable[T], work: Callable[[T], Awaitable[object]]
) -> tuple[dict[T, CommandRefused], list[T]]:
    """After a batch was refused, try each of it alone, until many in a row are refused.

    Returns the refusals, and the items that were not tried.
    """
    untried = list(items)
    random.shuffle(untried)  # or the same few would end each round
    refused: dict[T, CommandRefused] = {}
    in_a_row = 0
    while untried and in_a_row < _REFUSED_IN_A_ROW:
        item = untried.pop()
        try:
            await work(item)
            in_a_row = 0
        except Throttled:
            raise
        except CommandRefused as error:
            refused[item] = error
            in_a_row += 1
    return refused, untried
