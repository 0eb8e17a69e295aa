"""One account as the tools see it, for the length of one call or one instruction."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core.errors import Refusal
from envoy_daemon.core.ports import Clock, Mailbox
from envoy_daemon.core.values import Mail
from envoy_daemon.filing.decide.policy import Policy
from envoy_daemon.llm.shown_mail import ShownMail, field
from envoy_daemon.lookup.read import DECISION_BYTES
from envoy_daemon.precedent.consult import Precedents
from envoy_daemon.privacy.journal import ScreenedJournal
from envoy_daemon.privacy.lookup import ScreenedLookup
from envoy_daemon.privacy.screen import Screen
from envoy_daemon.store import Store
from envoy_daemon.store.job import Job
from envoy_daemon.store.kinds import LISTED


@dataclass
class View(ABC):
    config: Config
    account: AccountConfig
    store: Store
    mailbox: Mailbox
    precedents: Precedents
    screen: Screen
    policy: Callable[[], Policy]
    shown: ShownMail
    clock: Clock

    decided_by: ClassVar[str]  # this and the next are what the journal says of its moves
    reason: ClassVar[str]

    def __post_init__(self) -> None:
        self.lookup = ScreenedLookup(self.screen, self.mailbox)
        self.journal = ScreenedJournal(self.screen, self.lookup, self.mailbox, self.store)

    def note_moves(self, ids: list[int], cancelled: int = 0) -> None:  # noqa: B027
        """It is called within the transaction that stores them, which a `Refusal` takes back."""

    @abstractmethod
    async def see_done(self, ids: list[int]) -> list[Job]:
        """Have the stored moves made, and return their jobs as they then are."""

    async def handle_of(self, message_id: str) -> str:
        """A Message-ID is looked for afresh, since its mail may have been moved."""
        if as_handle(message_id):
            return self.shown.find(message_id)
        mails = await self.lookup.with_message_id(message_id)
        if len(mails) != 1:
            how_many = "Several mails have" if mails else "No mail has"
            raise Refusal(f'{how_many} the Message-ID "{field(message_id)}"; use search_emails.')
        return self.shown.handle(mails[0])

    async def mail(self, message_id: str) -> Mail:
        stub = self.shown.mails[await self.handle_of(message_id)].stub
        return (await self.lookup.read([stub.ref], limit=DECISION_BYTES))[0]

    async def job(self, job_id: int) -> Job:
        """A private one is refused in the same words as one that does not exist."""
        jobs = [job for job in self.store.jobs.by_id([job_id]) if job.kind in LISTED]
        if not (jobs := await self.journal.first(jobs, 1)):
            raise Refusal(f"There is no decision with the id {job_id}; use list_decisions.")
        return jobs[0]


def as_handle(message_id: str) -> str | None:
    written = message_id.strip().strip("[]").lower()
    return written if written[:1] == "m" and written[1:].isdecimal() else None
