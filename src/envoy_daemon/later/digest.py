"""Write the digest once a day, and have the one before it leave INBOX."""

import math
from datetime import date, timedelta

import structlog

from envoy_daemon.config import Config
from envoy_daemon.core.clock import local_day
from envoy_daemon.core.errors import CommandRefused, Throttled
from envoy_daemon.core.ports import Clock, Mailbox
from envoy_daemon.core.times_of_day import moment_on, parse_time_of_day, parse_weekday
from envoy_daemon.lookup.read import read_mails
from envoy_daemon.outbox.deliver import find_in_inbox
from envoy_daemon.outbox.digest.contents import gather, unread_among
from envoy_daemon.outbox.digest.mail import digest_mail
from envoy_daemon.store import Store
from envoy_daemon.store.job import Kind, State

log = structlog.get_logger()

_DAY = 86400
_PATIENCE_SECONDS = 600  # for which the digest waits for filing that does not end


class Digests:
    def __init__(
        self, config: Config, account: str, mailbox: Mailbox, store: Store, clock: Clock
    ) -> None:
        self._config = config.digest
        self._at = None if config.filing.dry_run else config.digest.at
        self._account = account
        self._mailbox = mailbox
        self._store = store
        self._clock = clock
        self._due_since: float | None = None

    def seconds_until_due(self) -> float:
        """A day that was missed is not made up for: the next digest covers it."""
        if not self._at or self._is_undelivered():
            return math.inf
        now = self._clock.now()
        day = max(local_day(now), self._last()[1] + timedelta(days=1))
        weekdays = set(map(parse_weekday, self._config.days or ()))
        while weekdays and day.weekday() not in weekdays:
            day += timedelta(days=1)
        return max(0.0, moment_on(day, parse_time_of_day(self._at)) - now)

    async def write(self, *, is_filing: bool) -> None:
        store, now = self._store, self._clock.now()
        if self.seconds_until_due():
            self._due_since = None
            return
        self._due_since = self._due_since or now
        if is_filing and abs(now - self._due_since) < _PATIENCE_SECONDS:
            return
        since = self._last()[0] or now - _DAY
        filed = store.journal.filed_since(since)
        unread = await unread_among(filed, self._mailbox)
        digest = gather(store, self._account, filed, unread, since, now)
        with store.transaction():
            store.facts.set("last_digest", (now, local_day(now).isoformat()))
            if digest.has_news:
                store.outbox.add(mail := digest_mail(digest, self._account))
                store.facts.set("digests", [*store.facts.get("digests", []), mail.message_id])
        log.info("Wrote the digest" if digest.has_news else "The digest has nothing to say today")

    async def retire_outdated(self) -> bool:
        """Once a digest is in INBOX, have the older ones moved. Returns whether there are any."""
        store = self._store
        *outdated, latest = store.facts.get("digests") or [""]
        if not (self._at and outdated) or self._is_undelivered():
            return False
        try:
            found = [await find_in_inbox(store.outbox.get(it), self._mailbox) for it in outdated]
            mails = await read_mails(self._mailbox, [it.ref for it in found if it], limit=0)
        except Throttled:
            raise
        except CommandRefused as error:
            log.warning("An outdated digest stays in INBOX", cause=str(error))
            mails = []
        folder, reason = self._config.folder, "The next digest has come."
        with store.transaction():
            for mail in mails:
                store.jobs.add_decided(
                    mail, Kind.DIGEST, State.DECIDED, folder=folder, reason=reason
                )
            store.facts.set("digests", [latest])
        return bool(mails)

    def _is_undelivered(self) -> bool:
        """Whether the latest digest is not yet in INBOX. Until it is, no other is written."""
        latest = self._store.facts.get("digests", [])[-1:]
        return any(self._store.outbox.get(it).data for it in latest)

    def _last(self) -> tuple[float | None, date]:
        """The last digest's time, and its day in that time zone or this one, whichever is later."""
        moment, day = self._store.facts.get("last_digest", (None, None))
        if moment is None or moment > self._clock.now() + _DAY:  # the clock was far ahead then
            return None, date.min
        return moment, max(date.fromisoformat(day), local_day(moment))
