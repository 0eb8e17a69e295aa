"""Which earlier mail a mail may settle, and so send to its folder.

That is mail of its own party, and mail in its conversation that was also addressed to its sender.
An earlier mail need not be decided yet: it is then settled already when its decision comes.
"""

from collections.abc import Iterator
from functools import partial
from heapq import nlargest

from envoy_daemon.config import FilingConfig
from envoy_daemon.core.condition import Event
from envoy_daemon.core.domains import party_of
from envoy_daemon.core.values import Mail
from envoy_daemon.core.when import can_wait
from envoy_daemon.filing.decide.decider import Case
from envoy_daemon.filing.decide.decisions import LONG_WAIT_SECONDS
from envoy_daemon.filing.decide.expiry import may_be_bill_or_alert
from envoy_daemon.filing.decide.model_access import ModelAccess
from envoy_daemon.precedent.learner import cues
from envoy_daemon.precedent.learner.cues import CueKind
from envoy_daemon.precedent.learner.words import tokens
from envoy_daemon.privacy.screen import Screen
from envoy_daemon.store import Store
from envoy_daemon.store.job import Job, State, Wait
from envoy_daemon.store.kinds import Kind
from envoy_daemon.store.known_mail import KnownMail

_SHOWN = 10


class Settling:
    def __init__(
        self, filing: FilingConfig, store: Store, screen: Screen, access: ModelAccess
    ) -> None:
        self._filing = filing
        self._store = store
        self._screen = screen
        self._access = access
        self._needing_model: set[int] = set()  # the queued jobs that precedent cannot decide

    def to_show(self, case: Case) -> dict[int, Mail]:
        """The likeliest that the model may see, by their jobs, oldest first."""
        # Queued mail has not been screened until it is bound for the model.
        screened = {
            job: known
            for job, known in self._earlier(case)
            if job.state is not State.QUEUED or job.waits_for in (Wait.MODEL, Wait.GROUP)
        }
        likeliest = nlargest(_SHOWN, screened, key=partial(_likeness, case.mail))
        likeliest.sort(key=lambda job: (job.arrived, job.uid))
        shown = {job.id: self._screen.waiting_mail(job, screened[job]) for job in likeliest}
        return {job_id: mail for job_id, mail in shown.items() if mail}

    def note_need(self, job: Job, *, needs_model: bool) -> None:
        if needs_model and job.kind is Kind.NEW:
            self._needing_model.add(job.id)
        else:
            self._needing_model.discard(job.id)

    def is_worth_asking(self, case: Case) -> bool:
        """Whether a mail that precedent could file may settle one that needed the model.

        It settles no login code or alert. A mail that is never read must not make all its sender's
        mail cost money for ever, nor must any wait for a model that is down or has no budget.
        """
        earlier = self._earlier(case, for_model=True) if case.job.kind is Kind.NEW else ()
        return any(
            (job.decided_by or _may_need_model(job, case.job) or job.id in self._needing_model)
            and (case.job.arrived - job.arrived < LONG_WAIT_SECONDS or _is_to_do(job))
            and {CueKind.ACCESS, CueKind.CODE}.isdisjoint(cues.kinds(tokens(job.subject)))
            for job, _ in earlier
        ) and bool(self._access.open_to([Kind.NEW]))

    def lets_earlier_mail_go_first(self, case: Case) -> bool:
        """Strangers' mail is read last, but the model has to be shown it with this one."""
        party = self._party(case)
        return bool(party and self._store.waiting.bring_forward(case.job, case.mail, party))

    def by_invitation(self, case: Case) -> tuple[int, ...]:
        """The jobs of its event's earlier versions (RFC 5546, 2.1.5)."""
        if not (invitation := case.mail.invitation) or not invitation.event:
            return ()
        return tuple(
            job.id
            for job, _ in self._earlier(case)
            if job.event == invitation.event
            and (job.event_sequence or 0) <= invitation.sequence
            and not may_be_bill_or_alert(Mail(job.stub, subject=job.subject))
        )

    def _party(self, case: Case) -> str | None:
        return party_of(case.mail) if can_wait(self._filing.when) else None

    def _earlier(self, case: Case, *, for_model: bool = False) -> Iterator[tuple[Job, KnownMail]]:
        if not (party := self._party(case)):
            return
        jobs = self._store.waiting.before(case.job, case.mail, party, for_model=for_model)
        jobs = [job for job in jobs if self._reaches(case.job, job)]
        mails = self._store.mails.known(job.fingerprint for job in jobs) if jobs else []
        by_fingerprint = {mail.fingerprint: mail for mail in mails}
        for job in jobs:
            if known := by_fingerprint.get(job.fingerprint):
                took_part = case.mail.sender in known.recipients and not case.mail.generated
                if job.party == party or job.sender == case.mail.sender or took_part:
                    yield job, known

    def _reaches(self, later: Job, earlier: Job) -> bool:
        """A plan moves nothing, so it settles only within itself. Nothing else alters a plan."""
        if later.kind is Kind.BACKLOG or self._filing.dry_run:
            return earlier.kind is later.kind and earlier.state is not State.WAITING
        is_new = earlier.kind is Kind.NEW and earlier.state is State.QUEUED
        return is_new or earlier.state is State.WAITING


def _may_need_model(earlier: Job, later: Job) -> bool:
    """Strangers' mail is read last, so it may not have had its turn yet."""
    return earlier.stranger and bool(earlier.waits_for or not later.stranger)


def _likeness(mail: Mail, job: Job) -> tuple[bool, int, float]:
    shared = set(mail.subject.casefold().split()).intersection(job.subject.casefold().split())
    return job.message_id in mail.references, len(shared) + _is_to_do(job), job.arrived


def _is_to_do(job: Job) -> bool:
    return job.condition is not None and Event.DONE in job.condition.ways[0].events
