"""Who has replied to what (RFC 5322, 3.6.4), for waiting, snooze, follow-ups and stages.

New mail is noted as it is read for its decision, since the user may soon delete it. Sent, and any
other folder that is asked for, is read by one cursor.
"""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from envoy_daemon.core.clock import time_left
from envoy_daemon.core.ports import Clock, Mailbox
from envoy_daemon.core.values import Mail, Ref, Role
from envoy_daemon.filing.chores import Chore
from envoy_daemon.filing.folder_cursor import FolderCursor, fetch_next
from envoy_daemon.filing.forgery import Forgeries
from envoy_daemon.lookup.read import read_anywhere
from envoy_daemon.store import Store
from envoy_daemon.store.job import Job
from envoy_daemon.store.known_mail import KnownMail

_SKEW_SECONDS = 86400  # an answer's time may come from the user's own clock
_WITH_REPLIES = (
    *(Role.INBOX, Role.ORDINARY, Role.ARCHIVE, Role.ALL),
    *(Role.SNOOZED, Role.MUTED, Role.BLOCKED, Role.TRASH, Role.JUNK),
)


@dataclass(eq=False)
class Conversations(Chore):
    name = "conversations"
    patience = 3.0

    mailbox: Mailbox
    store: Store
    forgeries: Forgeries
    is_private: Callable[[str], bool]
    clock: Clock

    def __post_init__(self) -> None:
        self.cursor = FolderCursor(self.mailbox, self.store, self.note)
        self._listed: list[str] = []  # Sent folders that the survey may not know yet
        self._looked = -math.inf  # at Sent
        self._changed = self.clock.now()  # when sent mail was last found
        self.pauses: list[Callable[[], float]] = []  # between looks at Sent; the shortest holds
        # Each is told within the transaction that stores the mail.
        self.on_sent: list[Callable[[list[Mail]], None]] = []
        self.on_replies: list[Callable[[list[KnownMail]], None]] = []

    # Reading

    def due_in(self) -> float:
        return 0.0 if self.cursor.to_read else self._sent_due_in()

    async def step(self) -> None:
        if not await self.catch_up():
            for folder in list(self.cursor.to_read)[:1]:
                await self.cursor.read_some(folder)

    async def catch_up(self) -> bool:
        """Read some of Sent, if that is due. Returns whether it was."""
        sent = self.sent_folders()
        if sent.isdisjoint(self.cursor.to_read):
            if self._sent_due_in():
                return False
            if not sent:  # a client makes it when the user first sends mail
                await self.folders_with_replies()
                sent = self.sent_folders()
            await self.cursor.find(sorted(sent))
        for folder in sorted(sent.intersection(self.cursor.to_read))[:1]:
            await self.cursor.read_some(folder)
        self._looked = self.clock.now()
        return True

    def look_soon(self) -> None:
        self._looked = -math.inf

    async def folders_with_replies(self) -> list[str]:
        folders = await self.mailbox.folders()
        listed = [folder.name for folder in folders if folder.role is Role.SENT]
        if not self.sent_folders().issuperset(listed):
            self._looked = -math.inf
        self._listed = listed
        return [folder.name for folder in folders if folder.role in _WITH_REPLIES]

    def sent_folders(self) -> set[str]:
        return {one.name for one in self.store.folders.with_role(Role.SENT)}.union(self._listed)

    @property
    def quiet_for(self) -> float:
        """For how long Sent had had no new mail when it was last read."""
        return self._looked - self._changed

    async def read_next(self, wanted: list[Ref]) -> None:
        """Take a batch off `wanted`, and note its mail."""
        read = partial(read_anywhere, self.mailbox, limit=0)
        self.note(await fetch_next(self.mailbox, self.store, wanted, read))

    def note(self, mails: list[Mail]) -> None:
        """The mails of one batch lie all in Sent, or none does."""
        if not mails:
            return
        known, were_sent = self.store.mails, mails[0].stub.ref.folder in self.sent_folders()
        with self.store.transaction():
            known.note(mails, were_sent=were_sent)
            if were_sent:
                self._changed = self.clock.now()
                known.note_replies(_replies_in(mails))
                known.note_recipients(mails)
                for tell_of_sent in self.on_sent:
                    tell_of_sent(mails)
            else:
                self.note_received(_replies_in(mails))

    def note_received(self, mails: list[Mail]) -> list[str]:
        """Returns for each mail why it looks forged, or ""."""
        with self.store.transaction():
            reasons = self.forgeries.judge(mails)
            if replies := _replies_in(mails):
                self.store.mails.note_replies(replies)
                for tell_of_replies in self.on_replies:
                    tell_of_replies(self.replies_among(mail.stub.fingerprint for mail in replies))
        return reasons

    def _sent_due_in(self) -> float:
        pause = min((pause() for pause in self.pauses), default=math.inf)
        return pause if pause == math.inf else time_left(pause, self._looked, self.clock.now())

    # Questions

    def has_written_to(self, address: str) -> bool | None:
        """None if Sent has not been read yet, or if it is private."""
        sent = self.sent_folders()
        if any(map(self.is_private, sent)):
            return None
        is_read = not sent.isdisjoint(self.cursor.has_read())
        return self.store.mails.has_written_to(address) or (False if is_read else None)

    def replies_among(self, fingerprints: Iterable[str]) -> list[KnownMail]:
        return list(filter(_is_reply, self.store.mails.known(fingerprints)))

    def replies_to(self, message_ids: Collection[str]) -> list[KnownMail]:
        return list(filter(_is_reply, self.store.mails.replies_to(message_ids)))

    def start_of(self, mail: Mail) -> str:
        """The Message-ID that names the one conversation of a mail that has been noted."""
        known = self.store.mails
        line = [*known.known([mail.stub.fingerprint]), *known.before(mail.references)]
        found = in_conversations([((one.arrived, 0), one) for one in line])
        return next((start for start, indexes in found.items() if 0 in indexes), "")

    def is_answered(self, job: Job) -> bool:
        """Whether the user has answered the job's mail, or a later one that follows from it."""
        known = self.store.mails
        own_id = next((mail.message_id for mail in known.known([job.fingerprint])), job.message_id)
        return any(
            mail.was_sent
            and mail.arrived >= job.arrived - _SKEW_SECONDS
            and (job.sender in mail.recipients or own_id.lower() in self._answered_by(mail))
            for mail in known.replies_to([own_id])
        )

    def _answered_by(self, sent: KnownMail) -> set[str]:
        """All that it refers to, back to where the user forwarded the conversation, if they did."""
        earlier = {mail.message_id: mail for mail in self.store.mails.before(sent.references)}
        answered: set[str] = set()
        if not _is_forward(sent, earlier):
            for key in reversed(sent.references):
                if (mail := earlier.get(key)) and mail.was_sent and _is_forward(mail, earlier):
                    break
                answered.add(key.lower())
        return answered


def _replies_in(mails: list[Mail]) -> list[Mail]:
    """All Mail holds drafts too."""
    return [
        mail for mail in mails if mail.references and not (mail.generated or mail.stub.is_draft)
    ]


def _is_reply(mail: KnownMail) -> bool:
    """Whether another person has written it, in answer to something."""
    return mail.by_person and bool(mail.references) and not (mail.was_sent or mail.looks_forged)


def _is_forward(sent: KnownMail, earlier: dict[str, KnownMail]) -> bool:
    """A forward refers to its mail as an answer does, but goes to someone who took no part."""
    received = [earlier[key] for key in sent.references if key in earlier]
    received = [mail for mail in received if not mail.was_sent]
    recipients = set(sent.recipients) - {sent.sender}
    if sent.is_called_forward:
        return recipients.isdisjoint(mail.sender for mail in received)
    # If the mail that it answers is not known, neither are all who took part.
    knows_parent = bool(received and sent.references[-1] in earlier)
    return knows_parent and all(recipients.isdisjoint(mail.addresses) for mail in received)


def in_conversations(mails: Sequence[tuple[tuple[float, int], KnownMail]]) -> dict[str, list[int]]:
    """Of mails that each come with their place in time, the indexes by their start, oldest first.

    A mail has one parent at most, and only an earlier one, so whichever ids it takes and names, it
    belongs to one conversation and joins no two.
    """
    order = sorted(range(len(mails)), key=lambda index: mails[index][0])
    # If two mails have the same Message-ID, the replies belong to the earlier one.
    by_id = {mails[index][1].message_id.lower(): index for index in reversed(order)}

    def parent_of(index: int) -> int | None:
        time, mail = mails[index]
        named = (by_id.get(key.lower(), index) for key in reversed(mail.references))
        return next((other for other in named if other != index and mails[other][0] <= time), None)

    parents = {index: parent_of(index) for index in order}
    found: dict[str, list[tuple[float, int, int]]] = {}
    for index in order:
        line = [index]
        while (parent := parents[line[-1]]) is not None and parent not in line:
            line.append(parent)
        top = mails[line[-1]][1]
        start = [*top.references, top.message_id or top.fingerprint][0]  # it may lie elsewhere
        (arrived, _), mail = mails[index]
        depth = max(len(line), len(mail.references) + 1)
        found.setdefault(start.lower(), []).append((arrived, depth, index))
    return {
        start: [one[2] for one in sorted(group, key=lambda one: one[:2])]
        for start, group in found.items()
    }
