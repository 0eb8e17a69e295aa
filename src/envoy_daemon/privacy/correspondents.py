"""Whose mail is private: those who are listed, and those whose mail the user files in private."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from fnmatch import translate
from functools import cached_property

from envoy_daemon.config.privacy import address_key, globs_in
from envoy_daemon.privacy.folders import PrivateFolders
from envoy_daemon.store.known_mail import KnownMails
from envoy_daemon.store.marks import cause_for

PRIVATE_FROM = 0.2  # of a correspondent's mail, and of the probability that precedent gives a mail


class Correspondents:
    """It remembers its answers, so make a new one when more mail is known."""

    def __init__(self, folders: PrivateFolders, mails: KnownMails, addresses: list[str]) -> None:
        self._folders = folders
        self._mails = mails
        self._addresses = addresses
        entries = folders.config.senders
        self._globs = [re.compile(translate(glob)) for one in entries for glob in globs_in(one)]
        self._causes: dict[str, str | None] = {}

    def is_listed(self, address: str) -> bool:
        key = address_key(address)
        return any(glob.match(key) for glob in self._globs)

    def causes_among(self, addresses: Iterable[str]) -> Iterator[str]:
        for address in filter(None, addresses):
            if address not in self._causes:
                self._causes[address] = next(self._causes_of(address), None)
            if (cause := self._causes[address]) is not None:
                yield cause

    def _causes_of(self, address: str) -> Iterator[str]:
        behind = self._mails.authors_behind(address)
        if behind and address in self._own:
            behind = []
        for person in (address, *behind, *_spelt_out_in(address)):
            if self.is_listed(person):
                yield cause_for(person)
            homes = self._mails.homes_of(person)
            private = {h: n for h, n in homes.items() if h is not None and self._folders.holds(h)}
            share = sum(private.values()) / (sum(homes.values()) or 1)
            if share >= PRIVATE_FROM and person not in self._own:
                yield max(private, key=private.__getitem__)

    @cached_property
    def _own(self) -> set[str]:
        """`addresses`, the address that the most people write to, and the senders in Sent."""
        written_to = {
            (mail.sender, address)
            for mail in self._mails.latest(were_sent=False)
            for address in mail.addresses
            if mail.sender not in (address, *self._addresses)
        }
        writers = Counter(address for _, address in written_to)
        most = max([2, *writers.values()])
        own = {*self._addresses, *(address for address in writers if writers[address] == most)}
        # Sent may hold mail to the owner too, which someone has dragged there or forged.
        sent = self._mails.latest(were_sent=True)
        return own | {mail.sender for mail in sent if own.isdisjoint(mail.addresses)}


def _spelt_out_in(alias: str) -> Iterator[str]:
    """The addresses that a reply address of an alias service may stand for.

    addy.io writes "alias+dr=clinic.example@". DuckDuckGo writes "dr_at_clinic.example_alias@", and
    SimpleLogin and iCloud do likewise, with underscores for the dots.
    """
    local = alias.rpartition("@")[0][:128]
    if found := re.fullmatch(r"[^+]*\+(.+)=([^=]+)", local):
        yield f"{found[1]}@{found[2]}"
    elif found := re.fullmatch("(.+)_at_(.+)", local):
        labels = found[2].split("_")
        for name in {found[1], found[1].replace("_", ".")}:
            yield from (f"{name}@{'.'.join(labels[:end])}" for end in range(1, len(labels) + 1))
