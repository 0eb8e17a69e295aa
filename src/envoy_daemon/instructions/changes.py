"""What one instruction changes. Each change is stored with its record, so no crash parts them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from math import inf

from envoy_daemon.actions.undo import can_be_undone, store_undo
from envoy_daemon.core import text
from envoy_daemon.core.errors import ConfigError, Refusal
from envoy_daemon.filing import pause
from envoy_daemon.llm import limits
from envoy_daemon.llm.mail_tools import MailTools
from envoy_daemon.llm.schemas import Tool
from envoy_daemon.notes.wording import digests_in
from envoy_daemon.store.facts import Fact, Facts
from envoy_daemon.store.job import OPEN, UNDER_WAY, Job, State
from envoy_daemon.store.kinds import LISTED, Kind
from envoy_daemon.tools.calls import run_tool
from envoy_daemon.tools.moves import NotMoved
from envoy_daemon.tools.schemas import MOST_MOVES, Input, Pause, RemoveWish, Resume, SaveWish
from envoy_daemon.tools.view import View

_MOVE_SECONDS = 20  # for which an answer waits for a move


class _Facts(Facts):
    chore = "instructions"
    # Of each that is not answered yet: the ids of its moves, and its other changes in words.
    changes = Fact[dict[str, list[int | str]]]({})


@dataclass
class Changes(View):
    wake: Callable[[], None]  # the mover
    occasion: str  # of the answer
    words: str  # the owner's own

    decided_by = "user"
    reason = "You asked for it by mail."

    # Making them

    async def run(self, asked: Tool, reading: MailTools) -> str:
        if not isinstance(asked, Input):
            return self._set(asked)
        try:
            return await run_tool(self, reading, asked, limits.RESULT_BYTES)
        except NotMoved:
            raise Refusal("Not all of that mail has moved; the owner is told why.") from None
        except ConfigError as error:
            raise Refusal(str(error)) from None

    def obey(self, command: re.Match[str]) -> str:
        """Returns why it was refused, if it was."""
        if self._recorded():  # it was obeyed before a crash
            return ""
        try:
            if command["ids"]:
                self._undo(list(map(int, re.findall(r"\d+", command["ids"]))))
            else:
                self._set(Resume() if command["resume"] else Pause(until=command["until"] or ""))
        except Refusal as refusal:
            return str(refusal)
        return ""

    def _undo(self, ids: list[int]) -> None:
        """The owner has typed the numbers, so unlike the model's tool this takes private mail."""
        with self.store.transaction(durable=True):
            jobs = {job.id: job for job in self.store.jobs.by_id(ids) if job.kind in LISTED}
            for number in ids:
                if number not in jobs:
                    raise Refusal(f"No mail has the number {number}.")
                if not can_be_undone(job := jobs[number]):
                    raise Refusal(f"Mail {number} is {job.state}, so there is nothing to undo.")
            undoing = store_undo(self.store, ids)
            self.note_moves(undoing.ids, undoing.cancelled)

    def _set(self, asked: Tool) -> str:
        store, now = self.store, self.clock.now()
        with store.transaction(durable=True):
            match asked:
                case SaveWish():
                    wish = store.wishes.save(asked.text, self.words, now)
                    store.corrections.renew_wordings(digests_in(wish))
                    change = f'Saved your wish "{wish}".'
                case RemoveWish():
                    change = f'Removed your wish "{store.wishes.remove(asked.text)}".'
                case Pause(until=until):
                    end = pause.end_of_pause(until, self.config.snooze, now) if until else inf
                    pause.pause(store, end)
                    change = f"Filing is {pause.pause_in_words(end)}."
                case _ if pause.paused_until(store, now):
                    pause.resume(store, now)
                    change = "Filing is resumed."
                case _:
                    return "Filing was not paused."
            self._record(change)
        self.wake()
        return change

    def note_moves(self, ids: list[int], cancelled: int = 0) -> None:
        if len({*self._move_ids(), *ids}) > MOST_MOVES:
            raise Refusal(f"One instruction moves at most {MOST_MOVES} mails.")
        self._record(*ids)
        if cancelled:
            self._record(f"Cancelled the filing of {text.count(cancelled)}.")

    async def see_done(self, ids: list[int]) -> list[Job]:
        self.wake()
        began = self.clock.now()
        while True:
            jobs = self.store.jobs.by_id(ids)
            is_due = any(job.state in UNDER_WAY and not job.not_before for job in jobs)
            if not is_due or abs(self.clock.now() - began) > _MOVE_SECONDS:
                return jobs
            await self.clock.sleep(0.1)

    # Their record

    def _recorded(self) -> list[int | str]:
        return self.store.facts(_Facts).changes.get(self.occasion, [])

    def _record(self, *changes: int | str) -> None:
        self.store.facts(_Facts).changes |= {self.occasion: [*self._recorded(), *changes]}

    def _move_ids(self) -> list[int]:
        return [change for change in self._recorded() if isinstance(change, int)]

    def forget(self) -> None:
        facts = self.store.facts(_Facts)
        facts.changes = {key: made for key, made in facts.changes.items() if key != self.occasion}

    async def in_words(self, *, for_model: bool = False) -> list[str]:
        """Once the moves are made, or are late."""
        jobs = await self.see_done(self._move_ids())
        moves = map(_move_by_number if for_model else _move_in_words, jobs)
        others = (change for change in self._recorded() if isinstance(change, str))
        return [text.line(line) for line in (*moves, *dict.fromkeys(others))]


def _move_by_number(job: Job) -> str:
    if job.undoes or job.kind is Kind.SNOOZE:
        return f"Undid decision {job.undoes or job.id}."
    return f"Moved a mail, as decision {job.id}."


def _move_in_words(job: Job) -> str:
    mail = f'"{job.masked().subject[:90]}"'
    if job.state is not State.FILED:
        return f"{mail} is not moved{' yet' * (job.state in OPEN)}. {job.remark}".strip()
    if job.kind is Kind.HAND:
        return f'Moved {mail} from {job.source} to {job.folder}; "undo {job.id}" takes it back.'
    return f"Put {mail} back in {job.folder}."
