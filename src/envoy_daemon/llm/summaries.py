"""Summarise more mail than one request holds: in batches, then the summaries, until one is left."""

from collections.abc import Sequence
from dataclasses import dataclass

from envoy_daemon.core import text
from envoy_daemon.core.errors import EnvoyError, MailFailed, Refusal
from envoy_daemon.core.ports import Lookup
from envoy_daemon.core.tasks import all_of
from envoy_daemon.core.values import Mail
from envoy_daemon.llm import limits
from envoy_daemon.llm.conversation import Conversation, DeadEnd
from envoy_daemon.llm.gateway import Meter
from envoy_daemon.llm.prompts import prompt
from envoy_daemon.llm.shown_mail import ShownMail, body_of

_READ_AT_ONCE = 50
_REQUESTS_AT_ONCE = 4


@dataclass(frozen=True, slots=True)
class _Piece:
    text: str
    mails: int = 1  # how many it stands for


class Summarizer:
    def __init__(self, lookup: Lookup, meter: Meter, shown: ShownMail, focus: str) -> None:
        self._lookup = lookup
        self._meter = meter
        self._shown = shown
        self._focus = focus or "whatever matters most"

    async def summarize(self, mails: Sequence[Mail]) -> str:
        pieces: list[_Piece] = []
        for start in range(0, len(mails), _READ_AT_ONCE):
            pieces += map(self._excerpt, await self._read(mails[start : start + _READ_AT_ONCE]))
        pieces = await self._condense(pieces, "Mails")
        while len(pieces) > 1:
            pieces = await self._condense(pieces, "Summaries")
        if not pieces:
            raise Refusal("These mails could not be summarised; search and read them instead.")
        [summary] = pieces
        title = f"Summary of {text.count(summary.mails)}, from the start of each."
        if missed := len(mails) - summary.mails:
            title += f" {missed:,} more could not be summarised."
        return f"{title}\n{self._shown.fenced(summary.text)}"

    async def _read(self, mails: Sequence[Mail]) -> list[Mail]:
        refs = [mail.stub.ref for mail in mails]
        try:
            return await self._lookup.read(refs, limit=limits.SUMMARY_READ_BYTES)
        except Refusal:
            # One mail that has vanished must not take the others with it.
            if len(mails) == 1:
                return []
            half = len(mails) // 2
            return await self._read(mails[:half]) + await self._read(mails[half:])

    def _excerpt(self, mail: Mail) -> _Piece:
        # On one line, so that a mail's text cannot pose as the next mail.
        opening = " ".join(body_of(mail).split())[: limits.SUMMARY_OPENING_CHARS]
        return _Piece(f"{self._shown.line(mail)}\n  {opening}")

    async def _condense(self, pieces: Sequence[_Piece], kind: str) -> list[_Piece]:
        batches = _batches(pieces)
        summaries = []
        for start in range(0, len(batches), _REQUESTS_AT_ONCE):
            some = batches[start : start + _REQUESTS_AT_ONCE]
            for outcome in await all_of(*(self._outcome(batch, kind) for batch in some)):
                if isinstance(outcome, _Piece):
                    summaries.append(outcome)
                elif not isinstance(outcome, DeadEnd | MailFailed):
                    raise outcome
        return summaries

    async def _outcome(self, batch: Sequence[_Piece], kind: str) -> _Piece | Exception:
        """An error is returned, so that the other requests finish and their cost is counted."""
        try:
            return await self._ask(batch, kind)
        except (DeadEnd, EnvoyError) as error:
            return error

    async def _ask(self, batch: Sequence[_Piece], kind: str) -> _Piece:
        material = self._shown.fenced("\n\n".join(piece.text for piece in batch))
        opening = f"{kind}, newest first:\n{material}\n\nFocus: {self._focus}"
        reply = await Conversation(self._meter, prompt("summarizing"), opening).reply()
        if not reply.text:
            raise DeadEnd("the model wrote no summary")
        summary = limits.clipped(text.block(reply.text), limits.SUMMARY_BYTES)
        return _Piece(summary, sum(piece.mails for piece in batch))


def _batches(pieces: Sequence[_Piece]) -> list[list[_Piece]]:
    batches: list[list[_Piece]] = []
    room = 0
    for piece in pieces:
        needed = limits.size(piece.text) + 2
        if needed > room:
            batches.append([])
            room = limits.BATCH_BYTES
        batches[-1].append(piece)
        room -= needed
    return batches
