"""Listing folders, and searching and reading mail: the same for the model and for an MCP client."""

from collections.abc import Sequence
from datetime import date

from envoy_daemon.core import text
from envoy_daemon.core.errors import Refusal
from envoy_daemon.core.ports import Lookup
from envoy_daemon.core.values import INBOX, Mail, Query
from envoy_daemon.llm import limits
from envoy_daemon.llm.schemas import EmailSearch
from envoy_daemon.llm.shown_mail import ShownMail, body_of, field, summary_line

CUT_SHORT = "Older mail may match too; narrow the search."
_FRAME_BYTES = 500  # the lines around a list


class MailTools:
    def __init__(self, lookup: Lookup, shown: ShownMail, room: int = limits.RESULT_BYTES) -> None:
        self.lookup = lookup
        self._room = room
        self.shown = shown
        self.read: dict[str, Mail] = {}  # by handle

    async def list_folders(self, offset: int | None = None) -> str:
        """With an `offset`, the caller can ask for further pages, and is told how."""
        lines = [
            f"{field(folder.name)}: {text.count(status.total)}, {status.unread:,} unread"
            + ("" if folder.role.takes_filing else f" ({folder.role}; takes no filing)")
            for folder, status in await self.lookup.folders()
        ][offset:]
        shown = limits.first_lines(lines, self._room - _FRAME_BYTES)
        if left_out := len(lines) - len(shown):
            shown.append(f"{left_out:,} more left out." + _next_page(offset, len(shown)))
        return "\n".join(shown) or "There are no folders to show."

    async def search_emails(
        self, searches: Sequence[EmailSearch], offset: int | None = None
    ) -> str:
        check_count(searches)
        room = self._room // len(searches) - _FRAME_BYTES
        parts, failed = [], 0
        for number, search in enumerate(searches, 1):
            try:
                parts.append(f"Search {number}: {await self._search(search, room, offset)}")
            except Refusal as refusal:
                parts.append(f"Search {number} failed: {field(str(refusal), room)}")
                failed += 1
        if failed == len(searches):
            raise Refusal("\n".join(parts))
        return "\n\n".join(parts)

    async def _search(self, search: EmailSearch, room: int, offset: int | None) -> str:
        hits = await self.lookup.search(
            query_of(search), limit=(offset or 0) + limits.HITS_PER_SEARCH
        )
        mails = hits.mails[offset:]
        # Measured before a handle is given, so that only mail that is shown has one.
        fitting = limits.first_lines((f"m00000 | {summary_line(mail)}" for mail in mails), room)
        lines = [self.shown.line(mail) for mail in mails[: len(fitting)]]
        left_out = hits.left_out + len(mails) - len(lines)
        if not (lines or left_out or hits.cut_short):
            return "no mail matches."
        found = f"{text.count(len(lines))}, newest first."
        if left_out:
            remedy = ", or use summarize_emails" * (offset is None)
            found += f" {left_out:,} more left out; narrow the search{remedy}."
        elif hits.cut_short:
            found += f" {CUT_SHORT}"
        if left_out or (hits.cut_short and len(mails) == limits.HITS_PER_SEARCH):
            found += _next_page(offset, len(lines))
        return f"{found}\n" + self.shown.fenced("\n".join(lines))

    async def read_email(self, message_id: str, page: int) -> str:
        handle = self.shown.find(message_id)
        if handle not in self.read:
            stub = self.shown.mails[handle].stub
            found = await self.lookup.read([stub.ref], limit=limits.READ_BYTES)
            if not found:
                raise Refusal(f"{handle} is no longer there.")
            self.read[handle] = found[0]
        mail = self.read[handle]
        pages = _pages(body_of(mail))
        if not 1 <= page <= len(pages):
            raise Refusal(f"{handle} has no page {page}; its pages are 1 to {len(pages)}.")
        title = (
            f"{handle} in {field(mail.stub.ref.folder)}, {mail.stub.size:,} bytes, "
            f"page {page} of {len(pages)}."
        )
        if not mail.complete:
            title += " It is too large to fetch whole, so the end of its text is left out."
        return f"{title}\n{self.shown.in_full(mail, pages[page - 1])}"


def _next_page(offset: int | None, shown: int) -> str:
    return f" The next page has offset={offset + shown}." if offset is not None and shown else ""


def check_count(searches: Sequence[EmailSearch]) -> None:
    if len(searches) > limits.SEARCHES_PER_CALL:
        raise Refusal(f"One call takes at most {limits.SEARCHES_PER_CALL} searches.")


def query_of(search: EmailSearch) -> Query:
    if max(len(search.sender), len(search.subject_contains), len(search.text)) > 500:
        raise Refusal("A filter takes at most 500 characters.")
    return Query(
        folder=search.folder if search.folder.strip() else INBOX,
        sender=text.line(search.sender).strip(),
        subject_contains=text.line(search.subject_contains).strip(),
        since=_day("since", search.since),
        before=_day("before", search.before),
        text=text.line(search.text).strip(),
    )


def _day(name: str, written: str) -> date | None:
    if not written.strip():
        return None
    try:
        day = date.fromisoformat(written.strip())
    except ValueError:
        raise Refusal(f'{name} is "{field(written, 40)}", not a date; write YYYY-MM-DD.') from None
    # Models write 0001-01-01 and 9999-12-31 for "no limit", and date arithmetic overflows there.
    return min(max(day, date(1900, 1, 1)), date(9000, 1, 1))


def _pages(body: str) -> list[str]:
    pages = []
    while body:
        pages.append(limits.clipped(body[: limits.PAGE_BYTES], limits.PAGE_BYTES))
        body = body[len(pages[-1]) :]
    return pages or [""]
