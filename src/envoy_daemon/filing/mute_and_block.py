"""A mail in the folder for muting takes its conversation there, and one for blocking its author.

Both follow from what the survey sees in those folders, so they outlast a lost state. They end when
one of the mails is dragged out, or when the last is deleted.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass

from envoy_daemon.config import Config
from envoy_daemon.core import text
from envoy_daemon.core.condition import NOW
from envoy_daemon.core.errors import ConfigError
from envoy_daemon.core.folder_names import find_folder
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.values import OWN_DOMAIN, Folder, Mail, Ref, Role
from envoy_daemon.filing.chores import Chore
from envoy_daemon.filing.conversations import Conversations
from envoy_daemon.filing.decide.decider import Case, Decider
from envoy_daemon.filing.decide.policy import Policy
from envoy_daemon.filing.folder_cursor import next_headers
from envoy_daemon.filing.move.targets import Targets
from envoy_daemon.filing.survey_schedule import SurveySchedule
from envoy_daemon.lookup.read import read_anywhere
from envoy_daemon.outbox.notices import Notices
from envoy_daemon.outbox.requests import is_request
from envoy_daemon.privacy.screen import Screen
from envoy_daemon.store import Store
from envoy_daemon.store.job import SILENCERS, Decision, State, Wait
from envoy_daemon.store.kinds import Kind
from envoy_daemon.store.transitions import Step

_REASONS = {Role.BLOCKED: "You blocked its sender.", Role.MUTED: "You muted its conversation."}


@dataclass(eq=False)
class MuteAndBlock(Decider, Chore):
    """As a chore it only sees to the folders. Their mail is read before new mail is decided."""

    name = "mute and block"

    config: Config
    own_addresses: Collection[str]
    mailbox: Mailbox
    store: Store
    survey: SurveySchedule
    conversations: Conversations
    screen: Screen
    targets: Targets
    notices: Notices

    def __post_init__(self) -> None:
        self._names = {
            role: name for role, name in self.config.own_folders.items() if role.silences
        }
        self._dry_run = self.config.filing.dry_run
        self.is_on = bool(self._names) and not self._dry_run
        self._owner = {
            address.lower() for address in (*self.own_addresses, *self.config.requests.owners)
        }
        self._read: dict[Role, object] = {}  # the statuses of its folders when they were last read
        self._last_sighting = 0  # by then
        self._missed: set[Role] = set()  # those whose folder the user has been told to be gone
        self.survey.after_pass.append(self._follow_the_user)

    # New mail

    def decide(self, case: Case, policy: Policy) -> Decision | Wait | None:
        if case.job.kind is not Kind.NEW or is_request(case.mail, self.config.requests):
            return None
        known = self.store.folders.known()
        statuses = (known[name].last_status for name in self._folders().values())
        if case.early and any(not status or status.total for status in statuses):
            return Wait.SURVEY
        if not (found := self._silenced_as(case.mail, case.forgery)):
            return None
        role, key = found
        self.screen.withholds(case.mail, case.precedent)  # which marks it, if it is private
        self.store.silenced.add(role, key, case.job.fingerprint)
        return Decision(self._folders()[role], SILENCERS[role], _REASONS[role])

    def _silenced_as(self, mail: Mail, forgery: str) -> tuple[Role, str] | None:
        for role in self._folders():
            for key in {self._key(role, mail), self._key(role, mail, forgery)} - {""}:
                if self.store.silenced.holds(role, key):
                    return role, key
        return None

    def _key(self, role: Role, mail: Mail, forgery: str = "") -> str:
        """A forgery stands only for others like it, and not for the sender that it names."""
        if role is Role.MUTED:
            key = self.conversations.start_of(mail)
        else:
            is_own = mail.sender in self._owner or mail.sender.endswith(f"@{OWN_DOMAIN}")
            key = "" if is_own else author_of(mail)
        return f"forged {key}" if key and forgery else key

    # What the user drags

    async def _follow_the_user(self) -> None:
        store = self.store
        for role in self._folders():
            statuses = [one.surveyed for one in store.folders.known().values() if one.role is role]
            has_changed = statuses != self._read.get(role)
            if has_changed and (unknown := store.silenced.unknown(role)):
                await self._take_in(role, unknown)
            store.silenced.end_those_dragged_out(role, 0 if has_changed else self._last_sighting)
            if has_changed:
                store.silenced.prune(role)
            self._read[role] = statuses
        self._last_sighting = store.sightings.last_id()

    async def _take_in(self, role: Role, refs: list[Ref]) -> None:
        """Waiting mail that they stand for is decided afresh, and so goes along."""
        store, mails = self.store, []
        for folder in {ref.folder for ref in refs}:
            wanted = [ref for ref in refs if ref.folder == folder]
            while wanted:
                mails += await next_headers(self.mailbox, store, wanted)
        jobs = store.jobs.in_state(State.WAITING, State.DECIDED, kinds=[Kind.NEW])
        waiting = {job.ref: job for job in jobs if job.decided_by not in SILENCERS.values()}
        wanted = [*waiting] if mails and not self._dry_run else []
        others = await read_anywhere(self.mailbox, wanted, limit=0)
        with store.transaction():
            self.conversations.note(others)
            for mail, forgery in zip(mails, self.conversations.note_received(mails), strict=True):
                store.silenced.add(role, self._key(role, mail, forgery), mail.stub.fingerprint)
            pairs = ((mail, waiting[mail.stub.ref]) for mail in others)
            along = [job for mail, job in pairs if self._silenced_as(mail, job.forgery)]
            store.jobs.take(Step.CHECK_AGAIN, along, folder=None, condition=NOW.as_text())
            store.jobs.take(Step.DECIDE_AGAIN, along, folder=None)

    # The folders

    def _folders(self) -> dict[Role, str]:
        """Those that exist, spelt as the server has them."""
        with_role = self.store.folders.with_role
        return {
            role: found
            for role, name in self._names.items()
            if (found := find_folder(name, (folder.name for folder in with_role(role))))
        }

    def _missing(self) -> set[Role]:
        missing = self._names.keys() - self._folders()
        self._missed &= missing
        return missing - self._missed

    def due_in(self) -> float:
        return 0.0 if self._missing() and self.survey.is_current else math.inf

    async def step(self) -> None:
        """Each is created once, so that the user can delete it."""
        known = self.store.folders.known()
        for role in self._missing():
            name = self._names[role]
            if former := find_folder(name, (one.name for one in known.values() if one.appeared)):
                self._tell_of_loss(role, text.line(name), known[former].vanished)
                continue
            if problem := self.mailbox.name_problem(name):
                raise ConfigError(
                    f'The folder "{name}" cannot be created: {problem}; choose another name under '
                    f"[{SILENCERS[role]}]."
                )
            await self.targets.create(Folder(name, role), agreed=True)
            await self.targets.open(name)
            self.survey.look_at([name])

    def _tell_of_loss(self, role: Role, name: str, vanished: float | None) -> None:
        self._missed.add(role)
        self.notices.tell(
            f"{role} folder {name} {vanished}",
            f'Envoy cannot find your folder "{name}"',
            f'The folder "{name}" has been renamed or deleted, so no mail is {role} any longer. '
            f"To go on, give it its old name again, or set `folder` under [{SILENCERS[role]}] to "
            "the new one.",
        )


def author_of(mail: Mail) -> str:
    """Where many share an address, as when a list rewrites From, the name tells them apart."""
    is_lists = mail.sender in mail.recipients or mail.sender.replace("@", ".") == mail.list_id
    is_shared = " via " in mail.sender_name or (mail.list_id and is_lists)
    name = mail.true_sender or (mail.sender_name.casefold() if is_shared else "")
    return mail.sender and f"{mail.sender} {name}".strip()
