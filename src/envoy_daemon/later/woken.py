"""What becomes of snoozed mail once it is back, even if snooze has been turned off since."""

from dataclasses import dataclass

from envoy_daemon.config import FilingConfig
from envoy_daemon.core.clock import local_day
from envoy_daemon.core.condition import NOW, ONCE_READ, Condition, Observed
from envoy_daemon.core.durations import parse_duration
from envoy_daemon.core.ports import Clock
from envoy_daemon.core.values import INBOX, Mail, Stub
from envoy_daemon.core.when import can_wait
from envoy_daemon.filing.conversations import Conversations
from envoy_daemon.filing.decide.decider import Case, Decider
from envoy_daemon.filing.decide.policy import Policy
from envoy_daemon.outbox.reminder import snooze_reminder
from envoy_daemon.store import Store
from envoy_daemon.store.job import OPEN, Decision, Job, State, Timing
from envoy_daemon.store.kinds import Kind
from envoy_daemon.store.transitions import Step


@dataclass(eq=False)
class WokenMail(Decider):
    config: FilingConfig
    store: Store
    conversations: Conversations
    clock: Clock

    def __post_init__(self) -> None:
        self.store.jobs.listeners.extend([self._send_on, self._stand_in_for_sent])

    def decide(self, case: Case, policy: Policy) -> Decision | None:
        """It is not decided a second time, so it stays if its folder will no longer do."""
        if case.job.decided_by != Kind.SNOOZE:
            return None
        reason = f'It can no longer go to "{case.job.folder}", where it belonged.'
        return Decision(INBOX, Kind.SNOOZE, reason, sure=False)

    def _send_on(self, step: Step, jobs: list[Job]) -> None:
        """Woken mail goes on once it is read, and once what it had waited for has come."""
        if step is not Step.FILE or not can_wait(self.config.when):
            return
        for job in jobs:
            if job.then_to and job.filed_at and not self._is_on_its_way(job):
                condition = (Condition.of(job.then_when) if job.then_when else NOW) & ONCE_READ
                condition = condition.with_grace(parse_duration(self.config.grace))
                is_answered = self.conversations.is_answered(job)
                observed = Observed(answered_at=self.clock.now() if is_answered else None)
                stub = Stub(job.filed_at, job.fingerprint, job.message_id, job.arrived, size=0)
                self.store.jobs.add_decided(
                    Mail(stub, sender=job.sender, subject=job.subject),
                    Kind.NEW,
                    State.WAITING,
                    folder=job.then_to,
                    decided_by=Kind.SNOOZE,
                    reason="It belonged there before you snoozed it.",
                    party=job.party,
                    **Timing(condition, observed).as_columns(),
                )

    def _is_on_its_way(self, woken: Job) -> bool:
        """As when the user gave it the snooze label, and yet left it in INBOX."""
        jobs = self.store.jobs.about([woken.fingerprint])[woken.fingerprint]
        return any(job.ref == woken.filed_at and job.state in OPEN for job in jobs)

    def _stand_in_for_sent(self, step: Step, jobs: list[Job]) -> None:
        """If a conversation holds only the user's own mail, nothing else would come back."""
        store, now = self.store, self.clock.now()
        for job in jobs if step is Step.FILE else ():
            if job.kind is not Kind.SNOOZE or job.folder == INBOX or job.replied_at:
                continue
            start = job.thread or job.message_id
            mails = store.mails.before([start]) + store.mails.replies_to([start])
            others = store.jobs.about(mail.fingerprint for mail in mails).values()
            comes_back = any(
                other.kind is Kind.SNOOZE
                and other.folder == INBOX
                and (other.state in OPEN or (other.filed_at and other.updated >= job.created))
                for history in others
                for other in history
            )
            occasion = f"snoozed {start or job.id} {local_day(now)}"
            if not (comes_back or store.outbox.has_told(occasion)):
                store.outbox.add(snooze_reminder(occasion, job.subject, now))
