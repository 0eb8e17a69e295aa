"""The frozen values that travel between Envoy's parts. Times are seconds since the epoch."""

from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from enum import StrEnum
from typing import Literal

INBOX = "INBOX"
DIGEST_FOLDER = "Envoy digests"  # for outdated ones, unless the user names another
OWN_DOMAIN = "envoyd.invalid"  # of Envoy's own mail; no real mail comes from it (RFC 2606)
DIGEST_ID_START = "<envoy-digest."  # of its Message-ID
PRIVATE_ID_START = "<envoy-private."  # likewise, for other own mail that may name private mail
MIN_SUPPORT = 3  # precedent never acts alone for a folder with fewer mails
DOUBTFUL_BELOW = 0.9  # of precedent's best probability; the model then gets more evidence

Time = Literal["now", "read", "answered", "done"] | date  # when a mail leaves INBOX
Expiry = timedelta | date  # after its arrival, or from the start of that day


class Role(StrEnum):
    """What a folder is for."""

    INBOX = "inbox"
    ORDINARY = "ordinary"
    ARCHIVE = "archive"
    TRASH = "trash"
    JUNK = "junk"
    SENT = "sent"
    DRAFTS = "drafts"
    ALL = "all"  # All Mail, which is also the only place of what Gmail has archived
    LABEL = "label"  # one of Proton's, which shows mail that lies in some folder
    IMPORTANT = "important"
    STARRED = "starred"
    OUTBOX = "outbox"
    SNOOZED = "snoozed"
    MUTED = "muted"
    BLOCKED = "blocked"
    NOTES = "notes"
    GROUPWARE = "groupware"  # Exchange's calendar, contacts and the like, which hold no mail
    CONTAINER = "container"  # \Noselect: holds folders, never mail
    SHARED = "shared"  # in a shared or another user's namespace

    @property
    def takes_filing(self) -> bool:
        """Whether mail may be filed here, and so whether what lies here is precedent."""
        return self in (Role.INBOX, Role.ORDINARY, Role.ARCHIVE)

    @property
    def silences(self) -> bool:
        """Whether a mail that is dragged here takes others along."""
        return self in (Role.MUTED, Role.BLOCKED)

    @property
    def is_followed(self) -> bool:
        """Whether it matters where a mail goes that leaves this folder."""
        return self.takes_filing or self.silences

    @property
    def is_aside(self) -> bool:
        """Whether it says nothing of the user's filing that a mail comes here, or leaves."""
        return self in (Role.ALL, Role.SNOOZED, Role.DRAFTS, Role.OUTBOX, Role.NOTES)


@dataclass(frozen=True, slots=True)
class Folder:
    name: str  # Unicode, levels joined by "/", without the server's prefix
    role: Role = Role.ORDINARY


@dataclass(frozen=True, slots=True)
class FolderStatus:
    uidvalidity: int
    uidnext: int
    total: int
    unread: int
    modseq: int = 0  # 0 without CONDSTORE
    exact: bool = True  # False: `uidnext` only lies above the mail that is there, and can fall


@dataclass(frozen=True, slots=True)
class Listing:
    """The UIDs of some of a folder's mail. Mail flagged \\Deleted is never among them."""

    uidvalidity: int
    uids: frozenset[int]
    unread: frozenset[int]

    def refs(self, folder: str) -> list["Ref"]:
        return [Ref(folder, self.uidvalidity, uid) for uid in sorted(self.uids)]


@dataclass(frozen=True, slots=True)
class Flags:
    """Some of a folder's mail, by the flags that matter to the survey."""

    listing: Listing
    deleted: frozenset[int]
    total: int  # in the whole folder


@dataclass(frozen=True, slots=True)
class Ref:
    """Where a mail lies."""

    folder: str
    uidvalidity: int
    uid: int

    @staticmethod
    def whole(folder: str) -> "Ref":
        """Stands for the folder itself, where that is what fails."""
        return Ref(folder, 0, 0)


@dataclass(frozen=True, slots=True)
class Stub:
    """What can be known of a mail without its body."""

    ref: Ref
    fingerprint: str  # finds the mail again under another UID; identical mails share it
    message_id: str  # with its angle brackets, or ""
    arrived: float  # INTERNALDATE
    size: int  # may be an estimate, and 0 if unknown
    seen: bool = False
    flagged: bool = False
    deleted: bool = False
    flags: tuple[bytes, ...] = ()  # all that a user can set, in lower case
    saved: float | None = None  # when it came into this folder, if the server tells (RFC 8514)
    headers: bytes = b""  # those that the fingerprint is made of
    dated: bool = True  # False: INTERNALDATE is unreadable, so `arrived` is the Date header or 0

    @property
    def answered(self) -> bool:
        return b"\\answered" in self.flags

    @property
    def is_draft(self) -> bool:
        return b"\\draft" in self.flags

    @property
    def state(self) -> str:
        """Such as "unread" or "read, answered"."""
        return ("read" if self.seen else "unread") + ", answered" * self.answered


@dataclass(frozen=True, slots=True)
class RawMail:
    """A bounded part of a mail, as a message that a MIME parser can read."""

    stub: Stub
    data: bytes
    attachments: tuple[str, ...] = ()  # names of those that `data` leaves out
    complete: bool = True  # False if some of the text was cut off


@dataclass(frozen=True, slots=True)
class Invitation:
    """The event in a mail's calendar part (RFC 5546)."""

    event: str  # its UID and RECURRENCE-ID, or "" if it has no UID
    sequence: int  # higher for each later version
    start: datetime | date  # in local time
    last_day: date | None  # None for a series whose end is not known
    place: str = ""
    is_cancelled: bool = False


@dataclass(frozen=True, slots=True)
class Mail:
    """A mail, decoded. Addresses are bare and in lower case."""

    stub: Stub
    sender: str = ""
    sender_name: str = ""
    to: tuple[str, ...] = ()
    cc: tuple[str, ...] = ()
    bcc: tuple[str, ...] = ()  # they are among `others` too
    others: tuple[str, ...] = ()  # further From, Sender, Reply-To, Bcc, Delivered-To, Resent-*
    subject: str = ""
    date: str = ""  # the Date header as written; a mail's age is `stub.arrived`
    list_id: str = ""
    references: tuple[str, ...] = ()  # References and In-Reply-To, oldest first
    automatic: bool = False  # sent by a program or a list (RFC 3834)
    text: str = ""
    plain_text: str = ""  # `text` without what its HTML adds to the plain version, if anything
    attachments: tuple[str, ...] = ()
    complete: bool = True
    unsubscribe: str = ""  # the List-Unsubscribe header (RFC 2369)
    high_priority: bool = False  # by the sender's own claim
    generated: bool = False  # `automatic`, but not merely because a list has passed it on
    own_id: str = ""  # its Message-ID as others refer to it, however it is written
    original_id: str = ""  # the one that its client gave it, if the server has replaced that
    is_called_forward: bool = False  # by its subject
    true_sender: str = ""  # if an alias service has rewritten From; it is among `others` too
    quoted: tuple[str, ...] = ()  # the senders of the mail that its text forwards or quotes
    passed: bool | None = None  # the server's check of its sender; None if there is no verdict
    via: str = ""  # the list or forwarder that it claims to have come through
    reply_to: tuple[str, ...] = ()  # if that is not its sender
    is_spam: bool = False  # by the server's mark
    forge_reason: str = ""  # why GitHub or the like has sent it, such as "review_requested"
    invitation: Invitation | None = None
    expires: float | None = None  # by the sender's own claim, in the Expires header

    @property
    def by_program(self) -> bool:
        """`generated`, or sent in bulk. Mail of a list may be a person's."""
        return self.generated or bool(self.unsubscribe and not self.list_id)

    @property
    def message_id(self) -> str:
        return self.own_id or self.stub.message_id

    @property
    def recipients(self) -> tuple[str, ...]:
        return (*self.to, *self.cc) or self.others

    @property
    def addresses(self) -> tuple[str, ...]:
        return (self.sender, *self.to, *self.cc, *self.others, *self.quoted)


@dataclass(frozen=True, slots=True)
class Query:
    """A search. Text matches in any letter case, and "" is no filter."""

    folder: str = INBOX  # "*" is every folder, and "Clients/*" that one and those below it
    sender: str = ""
    subject_contains: str = ""
    since: date | float | None = None  # arrived at or after this moment, or this day's start
    before: date | float | None = None
    text: str = ""  # words that must all occur in the subject or the text
    message_id: str = ""


@dataclass(frozen=True, slots=True)
class Hits:
    mails: tuple[Mail, ...]  # newest first; headers only
    left_out: int = 0
    cut_short: bool = False  # older mail may match too, and has not been counted


@dataclass(frozen=True, slots=True)
class Example:
    """One mail that the learner may learn from."""

    id: int
    folder: str  # INBOX for mail that was left there or archived
    arrived: float
    features: bytes
    corrected_from: str | None = None  # where Envoy had put it before the user moved it
    left_read: bool = False  # Envoy had moved it only after it was read
    corrected_at: float = 0.0  # when Envoy noticed the correction

    @property
    def is_put_back(self) -> bool:
        """Whether the user dragged it back to INBOX, which says "not yet" and nothing of where."""
        return self.folder == INBOX and self.corrected_from not in (None, INBOX)


class Nature(StrEnum):
    """What kind of mail it is, as far as precedent can tell."""

    ROUTINE = "routine"
    PERSONAL = "personal"  # a person wrote it, and it shows no sign of urgency
    URGENT = "urgent"  # it may be urgent


@dataclass(frozen=True, slots=True)
class Candidate:
    """A folder that precedent speaks for."""

    folder: str
    probability: float
    support: int = 0  # examples in this folder
    from_sender: int = 0  # those of them that this mail's sender wrote
    similar: tuple[int, ...] = ()  # ids of its two most similar examples
    often_corrected: bool = False  # the user has lately moved much of its mail out again
    series: tuple[str, ...] = ()  # the folders by date that it stands for; it may itself be new


@dataclass(frozen=True, slots=True)
class Precedent:
    candidates: tuple[Candidate, ...] = ()  # the top five, best first
    ruled_out: tuple[str, ...] = ()  # folders that the user has twice taken such mail out of
    nature: Nature = Nature.URGENT  # without precedent, any mail may be
    put_back: int = 0  # the drags back to INBOX of like mail that still stand
    put_back_after_reading: int = 0  # those of them whose mail had left after it was read
    put_back_in_conversation: bool = False  # they speak only of this mail's conversation
    nearest: tuple[int, ...] = ()  # for a doubtful mail, the ids of the most similar filed ones
    # The corrections behind `ruled_out` and `put_back`.
    drags: tuple[Example, ...] = field(default=(), compare=False, repr=False)

    def sure_of(self, threshold: float) -> Candidate | None:
        """The candidate on which precedent may act alone."""
        best = next(iter(self.candidates), None)
        if best is None or best.folder in self.ruled_out:
            return None
        return best if best.probability >= threshold and best.support >= MIN_SUPPORT else None


@dataclass(frozen=True, slots=True)
class Evidence:
    """A candidate as it is shown, with the sender and subject of its similar mails."""

    folder: str
    probability: float
    from_sender: int = 0
    similar: tuple[tuple[str, str], ...] = ()
    arrivals: tuple[float, ...] = ()  # of the similar mails. This and the rest are not stored
    total: int | None = None  # mails in the folder
    last_used: float | None = None  # when its latest mail arrived
    series: tuple[str, ...] = ()  # as in `Candidate`
    contents: "Contents | None" = None  # only for a doubtful mail


@dataclass(frozen=True, slots=True)
class Contents:
    """What a folder holds."""

    recent: int  # mails of the last 30 days
    senders: tuple[str, ...]  # the main ones
    subjects: tuple[str, ...]  # the newest


@dataclass(frozen=True, slots=True)
class FiledMail:
    folder: str
    sender: str
    subject: str
    arrived: float


@dataclass(frozen=True, slots=True)
class Brief:
    """All that the model is told about one mail."""

    mail: Mail
    folders: tuple[str, ...]  # those that it may file into
    evidence: tuple[Evidence, ...] = ()
    ruled_out: tuple[str, ...] = ()
    written_to: bool | None = None  # by the user, to this sender; None if unknown or not to be told
    put_back: int = 0  # how often the user dragged like mail back to INBOX, which means "not yet"
    thrown_away: tuple[str | None, ...] = ()  # of the sender's last mails: "junk", "trash" or None
    can_wait: bool = True  # False: mail whose time is not now is kept in INBOX for good
    owner: tuple[str, ...] = ()  # the user's addresses, each with or without a name
    is_sender_new: bool = False
    nearest: tuple[FiledMail, ...] = ()  # similar mails that `evidence` does not show
    conversation: tuple[str, ...] = ()  # folders that hold other mail of its conversation
    waiting: tuple[Mail, ...] = ()  # the earlier mail that it may settle, without its text


@dataclass(frozen=True, slots=True)
class Effort:
    """What a conversation with the model took."""

    cost_usd: float = 0.0
    input_tokens: int = 0  # cached ones included
    output_tokens: int = 0
    notes: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Advice:
    folder: str  # INBOX to keep the mail
    reason: str
    effort: Effort = Effort()
    when: Time = "now"
    expires: Expiry | None = None
    settles: tuple[str, ...] = ()  # the fingerprints of some of `Brief.waiting`
    sure: bool = True  # of the folder


@dataclass(frozen=True, slots=True)
class Expectation:
    """Whether the user awaits a reply to a mail that they sent."""

    expected: bool
    reason: str
    effort: Effort = Effort()


@dataclass(frozen=True, slots=True)
class Answer:
    text: str
    sources: tuple[Mail, ...] = ()
    effort: Effort = Effort()


@dataclass(frozen=True, slots=True)
class Login:
    user: str
    secret: str = field(repr=False)
    oauth: bool = False  # the secret is an access token, for XOAUTH2
