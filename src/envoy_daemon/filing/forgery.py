"""Tell mail that poses as a sender whom the user knows: by its name, its domain or its address."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple

from envoy_daemon.core.domains import organisation
from envoy_daemon.core.errors import CommandRefused, Throttled
from envoy_daemon.core.lookalikes import brand, is_named_after, name_key, skeleton
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import INBOX, Mail
from envoy_daemon.filing.decide.decider import Case, Decider
from envoy_daemon.filing.decide.policy import Policy
from envoy_daemon.filing.folder_cursor import BATCH, fetch_next
from envoy_daemon.lookup.read import read_anywhere
from envoy_daemon.store import Store
from envoy_daemon.store.job import Decision, Wait
from envoy_daemon.store.known_senders import KnownSender

_KNOWN_FROM = 2  # filed mails
_SHORTEST_DOMAIN = 5  # letters; shorter ones are alike by chance
_COPY = 0.6  # of the words in two subjects
_LURE = re.compile(r"secur|verif|log-?[io]n|sign-?in|confirm|unlock")
# Firms have a domain in each country. Two of those pass for ".com".
_COUNTRY = re.compile(r"[^.]+\.(com|(com?\.)?(?!c[om]$)[a-z]{2})")


class Forgery(NamedTuple):
    imitates: str  # an address
    reason: str


class Forgeries:
    def __init__(self, store: Store, owners: Collection[str] = ()) -> None:
        """Mail from the `owners` can ask for things, so it is expected to pass from the start."""
        self._store = store
        self._owners = {owner.lower() for owner in owners}

    def judge(self, mails: Sequence[Mail]) -> list[str]:
        """For each mail, why it looks forged, or "". Conversations and privacy go by it too."""
        store = self._store
        with store.transaction():
            store.mails.note(mails)
            found = list(map(_Comparison(store, self._owners).forgery_in, mails))
            store.senders.note_imitations(
                {
                    mail.stub.fingerprint: forgery.imitates if forgery else ""
                    for mail, forgery in zip(mails, found, strict=True)
                }
            )
        return [f"It looks forged: {forgery.reason}." if forgery else "" for forgery in found]

    async def catch_up(self, mailbox: Mailbox) -> bool:
        """After an upgrade, read some headers of the known senders. Returns whether it did."""
        store = self._store
        places = store.senders.to_read_again(BATCH)
        wanted, read = list(filter(None, places.values())), partial(read_anywhere, mailbox, limit=0)
        try:
            while wanted:
                store.mails.note(await fetch_next(mailbox, store, wanted, read))
        except CommandRefused as error:  # a folder that cannot be read must not hold up new mail
            if isinstance(error, Throttled):
                raise
        if places:
            store.senders.do_without(places)
        return bool(places)


class ForgedMail(Decider):
    """It stays in INBOX, whatever precedent or the model would say of it."""

    def decide(self, case: Case, policy: Policy) -> Decision | Wait | None:
        if case.forgery:
            return Decision(INBOX, "precedent", case.forgery)
        # Only the survey can tell whether its sender's mail used to pass.
        return Wait.SURVEY if case.early and case.mail.passed is False else None


class _Comparison:
    """Of one batch of mail with the known senders. It asks the store nothing twice."""

    def __init__(self, store: Store, owners: set[str]) -> None:
        self._senders = senders = store.senders
        self._owners = owners
        self._has_written_to = store.mails.has_written_to
        self._knows, self._knows_domain = cache(senders.knows), cache(senders.knows_domain)
        self._named, self._at = cache(senders.named), cache(senders.at)
        self._checks, self._subjects = cache(senders.latest_checks), cache(senders.subjects_of)

    def forgery_in(self, mail: Mail) -> Forgery | None:
        domain, key = organisation(mail.sender), name_key(mail.sender_name)
        if mail.passed is False and self._should_have_passed(mail, domain):
            reason = f"your server could not confirm that it is from {mail.sender}"
            return Forgery(mail.sender, f"{reason}, whose mail normally passes that check")
        if self._knows(domain, key):
            return None
        if not (self._knows_domain(domain) or self._has_written_to(mail.sender)):
            for known in self._with_like_domain(mail, domain, key):
                reason = f"it is from {mail.sender}, whose domain only resembles {known.domain}"
                return Forgery(known.address, reason)
        for known in self._with_same_name(mail, domain, key):
            reason = f"it bears the name of {known.address}, but is from {mail.sender}"
            return Forgery(known.address, reason)
        return None

    def _should_have_passed(self, mail: Mail, domain: str) -> bool:
        checks = self._checks(domain, mail.sender) or self._checks(domain)
        passes = sum(check.passed for check in checks)
        if 2 * passes + (mail.sender in self._owners) <= len(checks):
            return False
        if not mail.via:
            return True
        # Lists and forwarders break the check. But a forger can claim one, and firms use few.
        is_firm = 2 * sum(check.is_firm for check in checks) > len(checks)
        return is_firm and not self._senders.knows_route(mail.via, domain)

    def _with_like_domain(self, mail: Mail, domain: str, key: str) -> Iterator[KnownSender]:
        host, own = mail.sender.rpartition("@")[2], brand(domain)
        parts = [own, *map(skeleton, re.split(r"[.-]", host)[:-1])]
        near = {other for form in (*parts, *_less_a_letter(own)) for other in self._near(form)}
        for known in (sender for other in sorted(near) for sender in self._known_at(other)):
            theirs = brand(known.domain)
            if known.domain.partition(".")[0] == domain.partition(".")[0]:
                is_forged = self._copies_firm(mail, known)
            elif theirs == own:
                is_forged = True
            elif theirs in parts:
                has_lure = known.is_firm and bool(_LURE.search(domain))
                is_forged = has_lure or self._copies_firm(mail, known)
            else:
                is_misspelt = len(theirs) > _SHORTEST_DOMAIN and bool(
                    {own, *_less_a_letter(own)} & {theirs, *_less_a_letter(theirs)}
                )
                has_name = bool(key) and key in (known.name_key, theirs)
                is_forged = is_misspelt and (has_name or self._copies(mail, known))
            if is_forged:
                yield known

    def _with_same_name(self, mail: Mail, domain: str, key: str) -> Iterator[KnownSender]:
        """A person's name is never enough, since people get new addresses."""
        branded = (other for other in self._near(key) if brand(other) == key)
        namesakes = [sender for sender in self._named(key) if sender.mails >= _KNOWN_FROM]
        is_common = len({brand(sender.domain) for sender in namesakes}) > 1
        namesakes += (sender for other in branded for sender in self._known_at(other))
        if any(sender.domain == domain for sender in namesakes):
            return
        for known in namesakes:
            if not known.is_firm or self._has_written_to(mail.sender):
                continue
            if not is_named_after(key, known.domain):
                is_forged = not is_common and self._copies_firm(mail, known)
            elif brand(known.domain) in skeleton(mail.sender):  # as at a mail service
                is_forged = bool(_LURE.search(domain)) or self._copies_firm(mail, known)
            else:
                is_stranger = not self._senders.knows_address(mail.sender)
                is_forged = is_stranger or self._copies_firm(mail, known)
            if is_forged:
                yield known

    def _copies_firm(self, mail: Mail, known: KnownSender) -> bool:
        """A firm's own second domain is told from a forger's only by what it is used for."""
        domain = organisation(mail.sender)
        is_abroad = brand(domain) == brand(known.domain) and _COUNTRY.fullmatch(domain)
        return known.is_firm and not is_abroad and self._copies(mail, known)

    def _copies(self, mail: Mail, known: KnownSender) -> bool:
        words = _words(mail.subject)
        return any(
            len(words & theirs) >= _COPY * max(len(words), len(theirs), 1)
            for theirs in map(_words, self._subjects(known.address))
        )

    def _known_at(self, domain: str) -> list[KnownSender]:
        senders = self._at(domain)
        return senders if sum(sender.mails for sender in senders) >= _KNOWN_FROM else []

    def _near(self, form: str) -> list[str]:
        return self._domains.get(form, []) if len(form) >= _SHORTEST_DOMAIN else []

    @cached_property
    def _domains(self) -> dict[str, list[str]]:
        """By their brand, whole and less each letter. Two that differ by a slip share a form."""
        by_form: dict[str, list[str]] = {}
        for domain in self._senders.domains():
            for form in (brand(domain), *_less_a_letter(brand(domain))):
                by_form.setdefault(form, []).append(domain)
        return by_form


def _less_a_letter(word: str) -> list[str]:
    return [word[:at] + word[at + 1 :] for at in range(min(len(word), 63))]


def _words(subject: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+|\d", re.sub(r"\d+", "0", subject.casefold())))
