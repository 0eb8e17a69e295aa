"""Summarise more mail than one request holds: in batches, then the summaries, until one is left."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from envoy_daemon.core import text
from envoy_daemon.core.batches import chunks
from envoy_daemon.core.errors import MailFailed, Refusal
from envoy_daemon.core.ports import Lookup
from envoy_daemon.core.values import Mail, Ref
from envoy_daemon.llm import limits
from envoy_daemon.llm.conversation import Conversation
from envoy_daemon.llm.gateway import Meter
from envoy_daemon.llm.mail_tools import CUT_SHORT, check_count, query_of
from envoy_daemon.llm.prompts import prompt
from envoy_daemon.llm.schemas import EmailSearch
from envoy_daemon.llm.shown_mail import ShownMail, body_of, field

_READ_AT_ONCE = 50
_REQUESTS_AT_ONCE = 4


class _Piece(NamedTuple):
    text: str
    mails: int = 1  # how many it stands for


class Summarizer:
    def __init__(self, lookup: Lookup, shown: ShownMail, meter: Meter, may_summarize: int) -> None:
        self._lookup = lookup
        self._shown = shown
        self._meter = meter
        self._may_summarize = may_summarize

    async def summarize(self, searches: Sequence[EmailSearch], focus: str) -> str:
        check_count(searches)
        if not self._may_summarize:
            raise Refusal("No more mail can be summarised in this conversation.")
        found: dict[Ref, Mail] = {}
        remarks, left_out, cut_short = [], 0, False
        for number, search in enumerate(searches, 1):
            try:
                hits = await self._lookup.search(query_of(search), limit=self._may_summarize)
            except Refusal as refusal:
                remarks.append(f"Search {number} failed: {field(str(refusal))}")
                continue
            found.update((mail.stub.ref, mail) for mail in hits.mails)
            left_out += hits.left_out
            cut_short |= hits.cut_short
        if len(remarks) == len(searches):
            raise Refusal("\n".join(remarks))
        mails = sorted(found.values(), key=lambda mail: -mail.stub.arrived)[: self._may_summarize]
        self._may_summarize -= len(mails)
        if left_out := left_out + len(found) - len(mails):
            remarks.append(f"{left_out:,} older ones are left out.")
        if cut_short:
            remarks.append(CUT_SHORT)
        focus = field(focus, 1_000) or "whatever matters most"
        summary = await self._summary_of(mails, focus) if mails else "No mail matches."
        return "\n".join([summary, *remarks])

    async def _summary_of(self, mails: Sequence[Mail], focus: str) -> str:
        pieces: list[_Piece] = []
        for some in chunks(mails, _READ_AT_ONCE):
            pieces += map(self._excerpt, await self._read(some))
        pieces = await self._condense(pieces, "Mails", focus)
        while len(pieces) > 1:
            pieces = await self._condense(pieces, "Summaries", focus)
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

    async def _condense(self, pieces: Sequence[_Piece], kind: str, focus: str) -> list[_Piece]:
        batches = _batches(pieces)
        summaries = []
        for some in chunks(batches, _REQUESTS_AT_ONCE):
            asked = (self._ask(batch, kind, focus) for batch in some)
            # If one fails, the others still finish, so that their cost is counted.
            for outcome in await asyncio.gather(*asked, return_exceptions=True):
                if isinstance(outcome, _Piece):
                    summaries.append(outcome)
                elif not isinstance(outcome, MailFailed):
                    raise outcome
        return summaries

    async def _ask(self, batch: Sequence[_Piece], kind: str, focus: str) -> _Piece:
        material = self._shown.fenced("\n\n".join(piece.text for piece in batch))
        opening = f"{kind}, newest first:\n{material}\n\nFocus: {focus}"
        failure = "There is no summary because {}."
        reply = await Conversation(self._meter, prompt("summarizing"), opening, (), failure).reply()
        if not reply.text:
            raise MailFailed(failure.format("the model said nothing"))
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
