"""Hold a backlog's mail back from the model until its group has been asked about.

Mail is read once to be grouped. A sample is then decided like any mail, and so is a follower,
with the samples' answer in place of the model's. All that is kept in memory here follows from
the store, so planning that was interrupted pays for no answer twice.
"""

from collections import deque
from collections.abc import Iterator

from envoy_daemon.backlog.grouping import SMALLEST, Member, Sampling, groups_among, sort_source
from envoy_daemon.core import text
from envoy_daemon.core.clock import start_of
from envoy_daemon.core.dated_names import own_day, readings
from envoy_daemon.core.values import Advice, Nature, Time
from envoy_daemon.filing.decide.decider import Case
from envoy_daemon.filing.decide.precedent_or_model import PrecedentOrModel
from envoy_daemon.precedent.learner.features import extract
from envoy_daemon.precedent.learner.kinds import is_plain_bulk_mail
from envoy_daemon.store import Store
from envoy_daemon.store.job import Decision, Job, State, Wait
from envoy_daemon.store.kinds import Kind
from envoy_daemon.store.plan_mail import SampleAnswer, Source

# "answered" or a day holds only for the one mail.
_FOR_A_GROUP: dict[str, Time] = {"now": "now", "read": "read", "done": "done"}


class Planner:
    def __init__(self, store: Store, decider: PrecedentOrModel, workers: int) -> None:
        self._store = store
        self._decider = decider
        self._workers = workers
        self._followers: dict[int, tuple[Member, list[Member], SampleAnswer]] = {}
        self._spans: Iterator[list[Sampling]] | None = None  # None: to be worked out anew
        self._next: deque[Sampling] = deque()
        self._asking: dict[int, Sampling] = {}  # by the sample that the model has now
        self._has_an_answer = False

    def review(self, case: Case, outcome: Decision | Wait) -> Decision | Wait:
        """What becomes of a backlog's mail, given what would become of it alone."""
        job, following = case.job, self._followers.pop(case.job.id, None)
        if following:
            advice = _advice_for(case, *following) if outcome is Wait.MODEL else None
            return (advice and self._decider.like_its_group(case, advice)) or outcome
        if job.waits_for == Wait.MODEL:
            return outcome
        self._store.plan_mail.add(job, Source.of(case.mail), extract(case.mail))
        if outcome is not Wait.MODEL:
            return outcome
        self._spans = None
        return Wait.GROUP

    def advance(self) -> bool:
        """Let the next samples or followers go on. Returns whether there is more to do at once."""
        jobs = self._store.jobs
        if not jobs.waiting_for(Wait.GROUP, Kind.BACKLOG, 1):
            self._start_over(None)
            return False
        # Followers go first, so that the mail in memory is that of a few groups.
        if self._store.next_jobs.to_decide([Wait.NOTHING], [Kind.BACKLOG], 1):
            return False
        if self._spans is None:
            self._followers.clear()
            self._start_over(self._largest_first())
        with_model = {job.id for job in jobs.by_id(self._asking) if _is_with_the_model(job)}
        if ended := [job_id for job_id in self._asking if job_id not in with_model]:
            self._has_an_answer = True
            self._next.extendleft(self._asking.pop(job_id) for job_id in reversed(ended))
        # The first answer may name a folder, which all the other groups are then offered.
        if len(self._asking) >= (self._workers if self._has_an_answer else 1):
            return False
        if self._next:
            self._pursue(self._next.popleft())
        elif self._spans and (groups := next(self._spans, None)) is not None:
            self._next.extend(groups)
        elif self._asking:
            return False
        else:
            jobs.wait_for(jobs.waiting_for(Wait.GROUP, Kind.BACKLOG), Wait.MODEL)
        return True

    def _start_over(self, spans: Iterator[list[Sampling]] | None) -> None:
        self._spans, self._has_an_answer = spans, False
        self._next.clear()
        self._asking.clear()

    def _largest_first(self) -> Iterator[list[Sampling]]:
        for source, mails in self._store.plan_mail.sources().items():
            if mails >= SMALLEST:
                for members in sort_source(self._store, source):
                    yield groups_among(members, source)

    def _pursue(self, sampling: Sampling) -> None:
        """Mail that is left waiting here is asked about singly, after all the groups."""
        jobs, ids = self._store.jobs, [member.id for member in sampling.members]
        members, answers = jobs.by_id(ids), self._store.plan_mail.answers(ids)
        if not (waiting := {job.id: job for job in members if job.waits_for == Wait.GROUP}):
            return
        if (parts := sampling.split(answers)) is not None:
            self._next.extendleft(reversed(parts))
        elif sample := sampling.next_sample(answers, waiting):
            jobs.wait_for([waiting[sample.id]], Wait.MODEL)
            self._asking[sample.id] = sampling
        else:
            samples = sampling.samples(answers)
            if (answer := answers[samples[0].id]).time in _FOR_A_GROUP:
                for member in sampling.members:
                    if member.id in waiting:
                        self._followers[member.id] = member, samples, answer
                jobs.wait_for(waiting.values(), Wait.NOTHING)


def _is_with_the_model(job: Job) -> bool:
    """False for a sample that a failure has put off, so that another takes its place."""
    return job.state is State.QUEUED and job.waits_for == Wait.MODEL and not job.not_before


def _advice_for(
    case: Case, mail: Member, samples: list[Member], answer: SampleAnswer
) -> Advice | None:
    """None if the mail may be urgent, and the samples' answer would hide it unread.

    Likewise if their folder is for another year or month than the mail's.
    """
    precedent = case.precedent
    dated, day = next(iter(readings(answer.folder)), None), own_day(case.mail)
    if dated and dated.is_plain and day and not dated.start <= start_of(day) < dated.end:
        return None
    knows_sender = any(candidate.from_sender >= SMALLEST for candidate in precedent.candidates)
    is_unusual = knows_sender and precedent.nature is Nature.URGENT
    if is_unusual and mail.is_issue:
        is_unusual = not is_plain_bulk_mail(extract(case.mail))
    is_urgent = is_unusual or mail.nature is Nature.URGENT
    hides = answer.time == "now" and not case.mail.stub.seen
    profiles = (sample.profile for sample in samples)
    if hides and is_urgent and not any(map(mail.profile.warns_no_more_than, profiles)):
        return None
    like = f"{text.count(len(samples))} like it from {Source.of(case.mail).name}"
    return Advice(
        answer.folder, f"The model chose this for {like}.", when=_FOR_A_GROUP[answer.time]
    )
