"""The tools that show what only Envoy knows: its log, its reasons and its precedent."""

import json
from collections.abc import Iterable, Mapping

from envoy_daemon.actions.log_filter import LogFilter
from envoy_daemon.core import text
from envoy_daemon.core.durations import parse_moment
from envoy_daemon.core.errors import ConfigError, Refusal
from envoy_daemon.core.values import Evidence
from envoy_daemon.filing.log_line import log_line, wait_in_words
from envoy_daemon.llm import limits
from envoy_daemon.llm.shown_mail import field
from envoy_daemon.store.job import OPEN, Job, State
from envoy_daemon.store.kinds import LISTED
from envoy_daemon.tools.schemas import ListDecisions
from envoy_daemon.tools.view import View

_PAGE = 25
_FRAME_BYTES = 200
_FIELD_BYTES = 300


async def list_decisions(view: View, asked: ListDecisions, room: int) -> str:
    try:
        since, before = (
            parse_moment(written, view.clock.now()) if written.strip() else None
            for written in (asked.since, asked.before)
        )
    except ConfigError as error:
        raise Refusal(str(error)) from None
    states = tuple(state for state in State if state == asked.state.strip().lower())
    if asked.state.strip() and not states:
        raise Refusal(f'"{field(asked.state)}" is no state; use one of {", ".join(State)}.')
    jobs = LogFilter(asked.folder, asked.sender, states, since, before).latest(view.store)
    return await _page(view, jobs, asked.offset, room) or "No decision matches."


async def list_waiting(view: View, offset: int, room: int) -> str:
    store = view.store
    jobs = store.jobs.in_state(*OPEN, kinds=LISTED)
    jobs += (job for job in store.journal.parked() if job.kind in LISTED)
    jobs.sort(key=lambda job: (job.state is not State.WAITING, -job.id))
    return await _page(view, jobs, offset, room) or "No mail is waiting."


async def explain_decision(view: View, job_id: int) -> str:
    job = await view.job(job_id)
    told = _entry(view, job) | {"reason": field(job.reason, limits.REASON_BYTES)}
    return view.shown.fenced(_line(told | {"precedent": _precedent(job.evidence)}))


async def suggest_folder(view: View, message_id: str) -> str:
    mail = await view.mail(message_id)
    (precedent,) = view.precedents.consult([mail])
    similar = (key for candidate in precedent.candidates for key in candidate.similar)
    captions, policy = view.store.sightings.captions(similar), view.policy()
    brief = view.screen.brief(mail, policy.targets(precedent), precedent, captions)
    if not (brief and brief.evidence):
        return "There is no precedent for this mail."
    sure = policy.sure_of(precedent, view.config.filing.threshold)
    told = {
        "lies_in": field(mail.stub.ref.folder),
        "sure_of": sure.folder if sure and sure.folder in brief.folders else None,
        "precedent": _precedent(brief.evidence),
        "ruled_out": brief.ruled_out,
    }
    return view.shown.fenced(_line(told))


async def _page(view: View, jobs: list[Job], offset: int, room: int) -> str:
    """It gives no total, which would count private mail."""
    page = (await view.journal.first(jobs, offset + _PAGE + 1))[offset:]
    if not page:
        return ""
    every = [_line(_entry(view, job)) for job in page[:_PAGE]]
    lines = limits.first_lines(every, room - _FRAME_BYTES) or every[:1]
    more = f" The next page has offset={offset + len(lines)}." if len(page) > len(lines) else ""
    return f"{text.count(len(lines), 'decision')}.{more}\n" + view.shown.fenced("\n".join(lines))


def _entry(view: View, job: Job) -> dict[str, object]:
    told = log_line(view.account.name, job) | {"waits": wait_in_words(job)}
    return {
        key: field(value, _FIELD_BYTES) if isinstance(value, str) else value
        for key, value in told.items()
        if value and key not in ("candidates", "cost_usd")
    }


def _precedent(evidence: Iterable[Evidence]) -> list[dict[str, object]]:
    return [
        {
            "folder": field(candidate.folder),
            "probability": round(candidate.probability, 3),
            "mails_from_this_sender": candidate.from_sender,
            "similar": [field(f"{sender}: {subject}") for sender, subject in candidate.similar],
        }
        for candidate in evidence
    ]


def _line(told: Mapping[str, object]) -> str:
    return json.dumps(told, ensure_ascii=False)
