"""Write the digest once a day, and have the one before it leave INBOX."""

import math
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial

import structlog

from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core.clock import local_day
from envoy_daemon.core.errors import CommandRefused, Throttled
from envoy_daemon.core.ports import Clock, Mailbox
from envoy_daemon.core.times_of_day import moment_on, parse_time_of_day, parse_weekday
from envoy_daemon.filing.chores import Chore
from envoy_daemon.filing.conversations import Conversations
from envoy_daemon.filing.folder_cursor import next_headers
from envoy_daemon.later.junk import search_junk
from envoy_daemon.lookup.read import read_mails
from envoy_daemon.outbox.deliver import find_in_inbox
from envoy_daemon.outbox.digest.contents import OnServer, gather, unread_among
from envoy_daemon.outbox.digest.mail import digest_mail
from envoy_daemon.precedent.consult import Precedents
from envoy_daemon.store import Store
from envoy_daemon.store.facts import Fact, Facts, Passed, passed_by_folder
from envoy_daemon.store.job import State
from envoy_daemon.store.kinds import Kind

log = structlog.get_logger()

_DAY = 86400
_JUNK_SECONDS = 7 * _DAY  # mail that was never told of is no news once it is older
_SENT_SECONDS = 600  # between looks at Sent, for whom the user has written to


class _Facts(Facts):
    chore = "digest"
    last = Fact[tuple[float, str] | None](None)  # when one was last due, and that local day
    message_ids = Fact[list[str]]([])  # of the outdated ones that may lie in INBOX, and the latest
    junk = Fact[dict[str, Passed]]({}, passed_by_folder)


@dataclass(eq=False)
class Digests(Chore):
    name = "digest"
    patience = 600.0  # so that it tells of the filing that is under way

    config: Config
    account: AccountConfig
    mailbox: Mailbox
    store: Store
    precedents: Precedents
    conversations: Conversations
    clock: Clock

    def __post_init__(self) -> None:
        self.is_on = bool(self.config.digest.at) and not self.config.filing.dry_run
        self._facts = self.store.facts(_Facts)
        if self.is_on:
            self.conversations.pauses.append(lambda: _SENT_SECONDS)

    def due_in(self) -> float:
        message_ids = self._facts.message_ids
        if len(message_ids) <= 1 and (left := self._next_in()):
            return left
        # Until the latest is in INBOX, no other is written or moved.
        is_undelivered = message_ids and self.store.outbox.get(message_ids[-1]).data
        return math.inf if is_undelivered else 0.0

    def _next_in(self) -> float:
        """A day that was missed is not made up for: the next digest covers it."""
        now = self.clock.now()
        day = max(local_day(now), self._last()[1] + timedelta(days=1))
        weekdays = set(map(parse_weekday, self.config.digest.days or ()))
        while weekdays and day.weekday() not in weekdays:
            day += timedelta(days=1)
        return max(0.0, moment_on(day, parse_time_of_day(self.config.digest.at or "")) - now)

    async def step(self) -> None:
        await (self._retire_outdated() if len(self._facts.message_ids) > 1 else self._write())

    async def _write(self) -> None:
        config, account, mailbox, store = self.config, self.account, self.mailbox, self.store
        now = self.clock.now()
        since = self._last()[0] or now - _DAY
        filed = store.journal.filed_since(since)
        oldest, read_next = min(since, now - _JUNK_SECONDS), partial(next_headers, mailbox, store)
        junk = await search_junk(account, mailbox, store, read_next, oldest, self._facts.junk)
        server = OnServer(await unread_among(filed, mailbox), junk.mails, junk.troubles)
        digest = gather(config, account.name, store, self.precedents, filed, server, since, now)
        with store.transaction():
            self._facts.last = now, local_day(now).isoformat()
            self._facts.junk |= junk.passed
            if digest.has_news:
                store.outbox.add(mail := digest_mail(digest, config, account))
                self._facts.message_ids += [mail.message_id]
        log.info("Wrote the digest" if digest.has_news else "The digest has nothing to say today")

    async def _retire_outdated(self) -> None:
        """The latest digest is in INBOX, so the older ones are moved."""
        store = self.store
        *outdated, latest = self._facts.message_ids
        try:
            found = [
                await find_in_inbox(store.outbox.get(message_id), self.mailbox)
                for message_id in outdated
            ]
            mails = await read_mails(self.mailbox, [stub.ref for stub in found if stub], limit=0)
        except Throttled:
            raise
        except CommandRefused as error:
            log.warning("An outdated digest stays in INBOX", cause=str(error))
            mails = []
        folder, reason = self.config.digest.folder, "The next digest has come."
        with store.transaction():
            for mail in mails:
                store.jobs.add_decided(
                    mail, Kind.DIGEST, State.DECIDED, folder=folder, reason=reason
                )
            self._facts.message_ids = [latest]

    def _last(self) -> tuple[float | None, date]:
        """The last digest's time, and its day in that time zone or this one, whichever is later."""
        moment, day = self._facts.last or (math.inf, "")
        if moment > self.clock.now() + _DAY:  # never, or by a clock that was far ahead
            return None, date.min
        return moment, max(date.fromisoformat(day), local_day(moment))
