"""Add to a screened brief who the user and the sender are, and what tells like folders apart."""

from collections.abc import Iterable
from dataclasses import replace

from envoy_daemon.core.ports import Clock
from envoy_daemon.core.values import (
    DOUBTFUL_BELOW,
    INBOX,
    Brief,
    Contents,
    Evidence,
    FiledMail,
    Role,
)
from envoy_daemon.filing.decide.decider import Case
from envoy_daemon.privacy.screen import Screen
from envoy_daemon.store import Store
from envoy_daemon.store.sightings import Caption

_MAIN_SENDERS, _NEWEST = 3, 8
_RECENT_SECONDS = 30 * 86400


class Background:
    def __init__(self, addresses: list[str], store: Store, screen: Screen, clock: Clock) -> None:
        self._addresses = addresses
        self._store = store
        self._screen = screen
        self._clock = clock

    def added_to(self, brief: Brief, case: Case) -> Brief:
        # Precedent weighs the thread, so its folder is among the candidates.
        likely = {name for one in brief.evidence for name in (one.folder, *one.series)} - {INBOX}
        related = self._public(self._store.sightings.in_conversation(brief.mail, likely))
        is_doubtful = all(one.probability < DOUBTFUL_BELOW for one in brief.evidence)
        return replace(
            brief,
            conversation=tuple(sorted({mail.ref.folder for mail in related})),
            owner=brief.owner or tuple(map(self._with_name, self._addresses)),
            written_to=brief.written_to or self._written_to(case, in_sent=brief.written_to),
            is_sender_new=not case.early and self._store.senders.is_new(case.mail),
            thrown_away=tuple(self._store.mails.thrown_away(brief.mail)),
            evidence=tuple(self._with_use(one, is_doubtful) for one in brief.evidence),
            nearest=self._nearest(case, brief.folders),
        )

    def _public(self, ids: Iterable[int]) -> list[Caption]:
        """Those of these mails that may be shown, masked, and in the same order."""
        captions = self._store.sightings.captions(ids := list(ids))
        return [
            replace(caption, subject=self._screen.masked(caption.subject))
            for caption in filter(None, map(captions.get, ids))
            if not self._screen.withholds(caption)
        ]

    def _with_name(self, address: str) -> str:
        folders = self._store.folders.known().values()
        sent = (folder.name for folder in folders if folder.role is Role.SENT)
        if any(map(self._screen.is_private, sent)):
            return address
        name = self._store.senders.name_in_sent(address)
        return f"{self._screen.masked(name)} <{address}>" if name else address

    def _written_to(self, case: Case, *, in_sent: bool | None) -> bool | None:
        """Many keep their replies with the mail that they answer. None if it cannot be told."""
        mail, filed_mail = case.mail, self._store.senders.filed_mail
        own = self._addresses or (mail.to if len(mail.to) == 1 and not mail.list_id else ())
        if self._public(filed_mail(own, mail.sender)):
            return True
        # Any of the mail's recipients may be the user, under an address that Envoy was not told.
        is_in_doubt = case.early or filed_mail([*own, *mail.recipients], mail.sender)
        return None if is_in_doubt else in_sent

    def _nearest(self, case: Case, folders: tuple[str, ...]) -> tuple[FiledMail, ...]:
        others = (key for key in case.precedent.nearest if key not in case.captions)
        return tuple(
            FiledMail(mail.ref.folder, mail.sender, mail.subject, mail.arrived)
            for mail in self._public(others)
            if mail.ref.folder in folders
        )

    def _with_use(self, evidence: Evidence, is_doubtful: bool) -> Evidence:
        name, sightings = evidence.folder, self._store.sightings
        folder = self._store.folders.known().get(name)
        status = folder.last_status if folder else None
        contents = None
        if is_doubtful and name != INBOX:
            main = self._public(sightings.of_main_senders(name, _MAIN_SENDERS))
            newest = self._public(sightings.newest_in(name, _NEWEST))
            contents = Contents(
                sightings.count_since(name, self._clock.now() - _RECENT_SECONDS),
                tuple(mail.sender for mail in main),
                tuple(dict.fromkeys(mail.subject for mail in newest if mail.subject)),
            )
        return replace(
            evidence,
            total=status.total if status else None,
            last_used=sightings.last_arrival(name),
            contents=contents,
        )
