"""The one verdict on what the model and MCP clients may see.

They learn of the mailbox only through a `Brief`, a `Lookup` and the journal, and all pass here.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace

from envoy_daemon.core.folder_names import find_folder
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.secrets import masked, masked_mail
from envoy_daemon.core.values import (
    DIGEST_ID_START,
    INBOX,
    PRIVATE_ID_START,
    Brief,
    Candidate,
    Evidence,
    Mail,
    Precedent,
    Role,
)
from envoy_daemon.precedent.consult import Precedents
from envoy_daemon.privacy.correspondents import PRIVATE_FROM, Correspondents
from envoy_daemon.privacy.folders import PrivateFolders, names_private_folder
from envoy_daemon.store import Store
from envoy_daemon.store.job import Job
from envoy_daemon.store.kinds import Trait
from envoy_daemon.store.known_mail import KnownMail
from envoy_daemon.store.marks import address_in, marks_of
from envoy_daemon.store.sightings import Caption


@dataclass(eq=False)
class Screen:
    folders: PrivateFolders
    store: Store
    precedents: Precedents
    addresses: list[str]
    aged_into: Collection[str]

    def __post_init__(self) -> None:
        self.is_private = self.folders.is_private
        self._config = self.folders.config
        self._people = Correspondents(self.folders, self.store.mails, self.addresses)

    @property
    def is_in_use(self) -> bool:
        return bool(self._config.folders or self._config.senders or self.folders.has_marks)

    @property
    def is_ready(self) -> bool:
        """Whether precedent knows the private folders, and so can spot their new mail."""
        return not self._config.folders or all(
            folder.surveyed
            for folder in self.store.folders.known().values()
            if folder.exists and folder.role.takes_filing and self.is_private(folder.name)
        )

    async def refresh(self, mailbox: Mailbox) -> None:
        """Learn what is private now, or raise `PrivacyHold`."""
        if self.is_in_use:
            try:
                await self.folders.refresh(mailbox)
            finally:
                self._people = Correspondents(self.folders, self.store.mails, self.addresses)

    # The verdict

    def withholds(self, mail: Mail | Caption, precedent: Precedent | None = None) -> bool:
        """Whether this mail is private. If so it is marked, and stays so wherever it goes."""
        store = self.store
        caption = Caption.of(mail) if isinstance(mail, Mail) else mail
        if any(map(store.outbox.has, caption.thread[:1])):
            return True
        if not self.is_in_use:
            return False
        if self.is_private(caption.ref.folder):
            return True
        if isinstance(mail, Mail):
            store.mails.note([mail])
        # A reply quotes, so it is as private as any mail before it.
        itself = store.mails.known([caption.fingerprint])
        mails = itself + store.mails.before(caption.thread)
        marks = {caption.fingerprint, *caption.thread}
        marks.update(mark for known in mails for mark in (*marks_of(known), *known.references))
        jobs = store.jobs.about(known.fingerprint for known in mails)
        if self._quotes_envoy(marks, jobs):
            return True

        if precedent is None and isinstance(mail, Mail) and self._is_unfiled(caption, jobs):
            precedent = self.precedents.consult_again([mail])[0]
        cause = next(self._causes(caption, precedent, mails, marks, jobs), None)
        # During the first survey, private folders seem to hold too large a share of the mail.
        if cause is not None and store.survey.surveyed:
            store.marks.add(cause, marks_of(itself[0]) if itself else [caption.fingerprint])
        return cause is not None

    def _causes(
        self,
        caption: Caption,
        precedent: Precedent | None,
        mails: list[KnownMail],
        marks: set[str],
        jobs: dict[str, list[Job]],
    ) -> Iterator[str]:
        """What makes any of these mails private. The cheap questions come first."""
        store = self.store
        yield from filter(self._holds, store.marks.causes_of(marks))
        for job in (job for history in jobs.values() for job in history):
            places = (job.source, job.folder, job.corrected_to, job.then_to)
            yield from filter(self.is_private, filter(None, places))
        for addresses in (caption.addresses, *(known.addresses for known in mails)):
            yield from self._people.causes_among(addresses)
        if not self._config.folders:
            return

        if precedent:
            yield from self._likely_homes(precedent, caption)
        unjudged = {known.fingerprint for known in mails}
        unjudged -= {caption.fingerprint} if precedent else set()
        sightings = store.sightings.of(unjudged).values()
        latest = (next((s for s in seen if s.learnable), None) for seen in sightings)
        stored = store.sightings.captions(sighting.id for sighting in latest if sighting)
        unfiled = {key: one.arrived for key, one in stored.items() if self._is_unfiled(one, jobs)}
        for key, found in self.precedents.consult_sightings(unfiled).items():
            yield from self._likely_homes(found, stored[key])

    def _holds(self, cause: str) -> bool:
        if (address := address_in(cause)) is not None:
            return self._people.is_listed(address)
        return self.folders.holds(cause)

    def _quotes_envoy(self, marks: set[str], jobs: dict[str, list[Job]]) -> bool:
        """Its digests and notices may name private mail, but its answers to requests never do."""
        # They are recognised by their ids, as the state may be lost.
        if any(mark.startswith((DIGEST_ID_START, PRIVATE_ID_START)) for mark in marks):
            return True
        is_request = any(job.decided_by == "request" for some in jobs.values() for job in some)
        return not is_request and any(map(self.store.outbox.has, marks))

    def _is_unfiled(self, mail: Caption, jobs: dict[str, list[Job]]) -> bool:
        """Whether nobody has chosen its folder, so that it may yet belong in a private one."""
        folder = self.store.folders.known().get(mail.ref.folder)
        return bool(self._config.folders) and (
            not (folder and folder.role in (Role.ORDINARY, Role.SENT))
            or find_folder(mail.ref.folder, self.aged_into) is not None
            or any(job.kind.has(Trait.BY_RULE) for job in jobs.get(mail.fingerprint, ()))
        )

    def _likely_homes(self, precedent: Precedent, mail: Caption) -> list[str]:
        # Unfiled mail is an example for INBOX. If its sender has no other, it vouches for itself.
        lone = (one for one in precedent.candidates if one.folder == INBOX and one.from_sender == 1)
        for one in lone:
            for key, example in self.store.sightings.captions(one.similar).items():
                if example.fingerprint == mail.fingerprint:
                    precedent = self.precedents.consult_filed(key, mail.arrived)
        homes = [(self._private_in(one), one.probability) for one in precedent.candidates]
        is_likely = sum(chance for home, chance in homes if home) >= PRIVATE_FROM
        return [home for home, _ in homes if home and is_likely]

    def _private_in(self, candidate: Candidate) -> str | None:
        """One private folder makes its whole series private, or each new year would leak."""
        return next(filter(self.is_private, (candidate.folder, *candidate.series)), None)

    # What is shown of the rest

    def masked_mail(self, mail: Mail) -> Mail:
        return mail if self._config.show_secrets else masked_mail(mail)

    def masked(self, words: str, about: Mail | None = None) -> str:
        return words if self._config.show_secrets else masked(words, about)

    def names_private_folder(self, sentence: str) -> bool:
        return names_private_folder(self._config, sentence)

    def public(self, folders: Iterable[str]) -> tuple[str, ...]:
        return tuple(name for name in folders if not self.is_private(name))

    def waiting_mail(self, job: Job, known: KnownMail) -> Mail | None:
        """Its sender and subject, unless it is private, or its precedent had made that likely."""
        thread = [known.message_id, *known.references]
        caption = Caption(
            job.ref, job.fingerprint, job.sender, job.subject, known.addresses, thread, job.arrived
        )
        then = Precedent(tuple(Candidate(one.folder, one.probability) for one in job.evidence))
        if self.withholds(caption) or self.withholds(caption, then):
            return None
        return Mail(job.stub, job.sender, subject=self.masked(job.subject))

    def brief(
        self,
        mail: Mail,
        folders: Iterable[str],
        precedent: Precedent,
        captions: dict[int, Caption],
        *,
        is_past: bool = False,
    ) -> Brief | None:
        """What the model is told about one mail: nothing, if it is private.

        A precedent that `is_past`, as in a backtest, is shown but has no say in the verdict.
        """
        if self.withholds(mail, None if is_past else precedent):
            return None
        similar = {key for candidate in precedent.candidates for key in candidate.similar}
        public = {
            key: replace(caption, subject=self.masked(caption.subject))
            for key, caption in captions.items()
            if key in similar and not self.withholds(caption)
        }
        # Mail that was filed and then archived speaks for its folder, whatever that is now.
        hidden = {one.folder for one in precedent.candidates if self._private_in(one)}
        offered = tuple(name for name in self.public(folders) if name not in hidden)
        return Brief(
            self.masked_mail(mail),
            offered,
            tuple(one for one in evidence(precedent, public) if one.folder in (INBOX, *offered)),
            tuple(name for name in precedent.ruled_out if name in (INBOX, *offered)),
        )


def evidence(precedent: Precedent, captions: dict[int, Caption]) -> tuple[Evidence, ...]:
    """The candidates, each with those of its similar mails that `captions` holds."""
    found = []
    for one in precedent.candidates:
        similar = [captions[key] for key in one.similar if key in captions]
        named = tuple((mail.sender, mail.subject) for mail in similar)
        arrivals = tuple(mail.arrived for mail in similar)
        found.append(
            Evidence(
                one.folder, one.probability, one.from_sender, named, arrivals, series=one.series
            )
        )
    return tuple(found)
