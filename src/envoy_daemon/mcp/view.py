"""One account as an assistant sees it, for the length of one call."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from envoy_daemon.commands.handoff import ensure_survey
from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core.clock import SystemClock
from envoy_daemon.core.errors import Refusal
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import Mail
from envoy_daemon.llm.shown_mail import ShownMail, field
from envoy_daemon.lookup.read import DECISION_BYTES
from envoy_daemon.precedent.consult import Precedents
from envoy_daemon.privacy.journal import ScreenedJournal
from envoy_daemon.privacy.lookup import ScreenedLookup
from envoy_daemon.runtime.connect import connected
from envoy_daemon.runtime.screening import screen_for
from envoy_daemon.runtime.wiring import policy_of
from envoy_daemon.store import Store
from envoy_daemon.store.job import Job
from envoy_daemon.store.kinds import LISTED


class View:
    def __init__(
        self,
        config: Config,
        account: AccountConfig,
        store: Store,
        mailbox: Mailbox,
        shown: ShownMail,
    ) -> None:
        self.config = config
        self.account = account
        self.store = store
        self.mailbox = mailbox
        self.shown = shown
        self.precedents = Precedents(store, SystemClock())
        self.screen = screen_for(config, account, store, self.precedents)
        self.lookup = ScreenedLookup(self.screen, mailbox)
        self.journal = ScreenedJournal(self.screen, self.lookup, mailbox, store)
        self.policy = policy_of(config, store, mailbox, dry_run=False)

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


@asynccontextmanager
async def viewing(
    config: Config, account: AccountConfig, shown: ShownMail, *, with_precedent: bool = False
) -> AsyncIterator[View]:
    """It holds no lock, and between calls no connection, so the daemon can run beside it."""
    with Store.open(config.state_dir, account.name) as store:
        privacy = config.privacy_of(account)
        if with_precedent or privacy.folders or privacy.senders:  # the survey tells what is private
            await ensure_survey(config, account, store)
        async with connected(config, account, store) as mailbox:
            yield View(config, account, store, mailbox, shown)
