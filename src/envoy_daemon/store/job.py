"""A job: one mail to be decided or moved, from the queue to the journal."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from operator import attrgetter
from typing import Literal, NamedTuple

from envoy_daemon.core.condition import Condition, Event, Observed
from envoy_daemon.core.secrets import masked
from envoy_daemon.core.values import INBOX, Effort, Evidence, Ref, Role, Stub, Time
from envoy_daemon.store.database import Database
from envoy_daemon.store.kinds import Kind


class State(StrEnum):
    QUEUED = "queued"
    WAITING = "waiting"  # decided, and left where it is until its time has come
    DECIDED = "decided"
    MOVING = "moving"  # the intent is stored, and the command may have been sent
    FILED = "filed"
    KEPT = "kept"
    PLANNED = "planned"  # by a dry run, or by `backlog` before `--apply`
    SKIPPED = "skipped"  # the user got there first
    GONE = "gone"
    PARKED = "parked"
    UNDONE = "undone"


UNDER_WAY = (State.QUEUED, State.DECIDED, State.MOVING)
OPEN = (*UNDER_WAY, State.WAITING)
SILENCERS = {Role.MUTED: "mute", Role.BLOCKED: "block"}  # as `decided_by` names them


class Wait(StrEnum):
    """What an open job is waiting for."""

    NOTHING = ""
    MODEL = "model"
    SURVEY = "survey"
    ORIGIN = "origin"  # the survey to tell whether the user dragged the mail into INBOX
    GROUP = "group"  # the model to decide on like mail in the backlog
    NOTES = "notes"  # to change, since the model asked for one that it could not get
    PAUSE = "pause"  # to end
    USER = "user"  # to run `backlog` again


class Timing(NamedTuple):
    """What a mail waits for, and how far that has come."""

    condition: Condition | None = None  # None: it cannot wait, so reading or flagging ends the job
    observed: Observed = Observed()

    def as_columns(self) -> dict[str, object]:
        condition = self.condition
        return self.observed._asdict() | {
            "condition": condition and condition.as_text(),
            "due": condition and condition.due(self.observed),
        }


@dataclass(frozen=True, slots=True)
class Decision:
    folder: str  # INBOX to keep the mail
    decided_by: str  # "llm", "group", "precedent", "request" or "user"
    reason: str
    evidence: tuple[Evidence, ...] = ()
    effort: Effort = field(default_factory=Effort)
    sure: bool = True  # False: kept only because precedent was lacking, or the model is in doubt
    early: bool = False  # made before the first survey was complete
    when: Time = "now"
    expires: float | None = None
    settles: tuple[int, ...] = ()  # the jobs of earlier mail

    def as_columns(self) -> dict[str, object]:
        grounds = {"evidence": _as_rows(self.evidence), "effort": _effort_as_row(self.effort)}
        return {
            "folder": self.folder,
            "decided_by": self.decided_by,
            "reason": self.reason,
            "sure": self.sure,
            "early": self.early,
            "grounds": _as_json(grounds),
        }


_effort_as_row = attrgetter("cost_usd", "input_tokens", "output_tokens", "notes", "tools")
_as_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Job(NamedTuple):
    """A row of the table `jobs`. A frozen dataclass this wide takes ten times as long to make."""

    id: int
    kind: Kind
    state: State
    condition: Condition | None
    updated: float
    source: str
    uidvalidity: int
    uid: int
    fingerprint: str
    message_id: str
    arrived: float
    sender: str
    subject: str
    created: float
    entered: float  # mail that came late into INBOX did so no earlier than this
    stranger: bool  # its sender has no precedent, so it comes after the others
    not_before: float  # the end of a failure's back-off
    goes_last: bool  # it has had a turn, so it comes after the jobs that have not
    waits_for: Wait
    held_by: str  # the scope of the trouble that put it off
    cancelled: bool  # the user has taken it back while it was moving
    remark: str  # why it waits, or why it ended as it did
    decided: float | None
    folder: str | None
    decided_by: str
    reason: str
    sure: bool
    early: bool
    grounds: str  # the evidence and the effort, as JSON
    target_uidvalidity: int | None
    target_uidnext: int | None
    target_uid: int | None
    corrected_to: str | None
    undoes: int | None
    voids_up_to: int | None  # set if an undo starts afresh: earlier sightings teach nothing
    read_at: float | None  # this and the next four are what has been observed
    answered_at: float | None
    replied_at: float | None
    done_at: float | None
    flagged: bool
    due: float | None  # when the mail may leave; None for as long as that is up to the user
    wake_day: str | None  # the day that its snooze folder names
    thread: str | None  # the first Message-ID of a snoozed mail's conversation
    then_to: str | None  # where a snoozed mail goes on to
    then_when: str | None  # and the condition that it had for that, as text
    follows: int | None  # the job whose mail this one follows into a stage
    forgotten: bool  # no part of its mail's history: by `envoyd forget`, or as a mere offer
    settled_by: int | None  # the job of the later mail
    party: str | None  # who may settle its mail: a firm's domain, or an address
    event: str | None  # these two are those of its mail's invitation
    event_sequence: int | None
    forgery: str  # why its mail looks forged, or ""

    def masked(self) -> "Job":
        """For showing. A job is stored masked only once its mail is read, and old ones are not."""
        return self._replace(subject=masked(self.subject), reason=masked(self.reason))

    def __hash__(self) -> int:
        return self.id

    @property
    def time(self) -> float:
        """Its place in the journal."""
        return self.decided or self.updated

    @property
    def ref(self) -> Ref:
        """Where the job found the mail."""
        return Ref(self.source, self.uidvalidity, self.uid)

    @property
    def stub(self) -> Stub:
        """The mail where the job found it, as far as the job knows it."""
        seen = self.read_at is not None
        return Stub(self.ref, self.fingerprint, self.message_id, self.arrived, size=0, seen=seen)

    @property
    def filed_at(self) -> Ref | None:
        """Where Envoy put the mail."""
        if self.folder and self.target_uidvalidity and self.target_uid:
            return Ref(self.folder, self.target_uidvalidity, self.target_uid)
        return None

    @property
    def is_users_choice(self) -> bool:
        """Whether the user named its folder, in `move` or in a plan. That teaches at once."""
        return self.kind is Kind.HAND or (self.kind is Kind.BACKLOG and self.decided_by == "user")

    @property
    def has_waited(self) -> bool:
        """Whether a queued job has its decision already, which is to be checked again."""
        return self.condition is not None and self.folder not in (None, INBOX)

    @property
    def observed(self) -> Observed:
        return Observed(
            self.read_at, self.answered_at, self.replied_at, self.done_at, bool(self.flagged)
        )

    @property
    def must_be_read(self) -> bool:
        return self.condition is not None and self.condition.needs(Event.READ)

    def until(self, now: float) -> Event | float | None:
        """What a waiting or planned mail waits for first, other than to be unflagged."""
        if self.state not in (State.WAITING, State.PLANNED) or self.condition is None:
            return None
        is_due = self.due is not None and self.due <= now
        until = (self.due or 0.0) if is_due else self.condition.describe(self.observed, now)
        is_shown = isinstance(until, Event) or until > now
        return until if is_shown or (self.due and self.state is State.WAITING) else None

    @property
    def is_in_doubt(self) -> bool:
        """Whether the model was not sure of its folder."""
        return self.decided_by == "llm" and not self.sure and self.folder != INBOX

    @property
    def expires(self) -> float | None:
        return self.condition.expires if self.condition else None

    def cause(self, now: float) -> Literal["settled", "expired"] | None:
        """Why its mail has left INBOX before its own time, or by a plan would."""
        leaves = self.state in (State.DECIDED, State.MOVING, State.FILED, State.UNDONE)
        leaves |= self.state is State.PLANNED and not self.until(now)
        return self.condition.cause(self.observed) if leaves and self.condition else None

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        return tuple(
            Evidence(folder, probability, from_sender, tuple(map(tuple, similar)))
            for folder, probability, from_sender, similar in json.loads(self.grounds).get(
                "evidence", ()
            )
        )

    def with_evidence(self, evidence: Iterable[Evidence]) -> "Job":
        grounds = json.loads(self.grounds) | {"evidence": _as_rows(evidence)}
        return self._replace(grounds=json.dumps(grounds))

    @property
    def effort(self) -> Effort:
        cost, tokens_in, tokens_out, notes, tools = json.loads(self.grounds).get(
            "effort", (0.0, 0, 0, (), ())
        )
        return Effort(cost, tokens_in, tokens_out, tuple(notes), tuple(tools))


_COLUMNS = ", ".join(Job._fields)
_KINDS, _STATES = {kind: kind for kind in Kind}, {state: state for state in State}


def _as_rows(evidence: Iterable[Evidence]) -> list[tuple[object, ...]]:
    return [
        (one.folder, round(one.probability, 6), one.from_sender, one.similar) for one in evidence
    ]


def select(db: Database, condition: str, *parameters: object) -> list[Job]:
    rows = db.rows(f"SELECT {_COLUMNS} FROM jobs WHERE {condition}", *parameters)
    return [
        Job._make((job_id, _KINDS[kind], _STATES[state], when and Condition.of(when), *rest))
        for job_id, kind, state, when, *rest in rows
    ]
