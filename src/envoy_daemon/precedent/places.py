"""Where a mail lies, as far as precedent is concerned. Ageing and stages change no lesson."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from envoy_daemon.core.values import INBOX, Role
from envoy_daemon.precedent.history import History
from envoy_daemon.store.job import Job, State
from envoy_daemon.store.kinds import FILINGS, Kind, Trait, kinds_with
from envoy_daemon.store.sightings import Sighting


def places_that_teach(
    history: History, roles: Mapping[str, Role], stages: list[str]
) -> list[Sighting]:
    """A mail counts as lying where it did before it aged, and in the stage in which it began.

    Mail that has woken from a snooze teaches nothing, and neither does mail in Trash and Junk.
    """
    places = []
    for it in history.sightings:
        if it.present and roles[it.ref.folder].takes_filing and not _is_woken(it, history):
            folder = _first_stage(_before_rules(it.ref.folder, history), history, stages)
            if folder == it.ref.folder:
                places.append(it)
            elif folder and folder in roles and roles[folder].takes_filing:
                places.append(replace(it, ref=replace(it.ref, folder=folder)))
    return places


def _is_woken(it: Sighting, history: History) -> bool:
    is_pinned = it.arrived in history.pins
    return it.ref.folder == INBOX and history.was_snoozed(it.arrived) and not is_pinned


def _before_rules(folder: str, history: History) -> str:
    for job in _moves(history, *kinds_with(Trait.BY_RULE)):
        if job.folder == folder:
            folder = job.source
    return folder


def _first_stage(folder: str, history: History, stages: list[str]) -> str | None:
    """None if the user has dragged it to an earlier stage: the first may have been a mistake."""
    if folder not in stages:
        return folder
    followed = list(_moves(history, Kind.STAGES))
    earlier = [
        *[job.folder for job in _moves(history, *FILINGS)][:1],
        *(it.ref.folder for it in reversed(history.sightings) if not it.present),
        *(job.source for job in reversed(followed)),
    ]
    first = next((it for it in earlier if it and it in stages), folder)
    is_envoys_doing = any(job.folder == folder for job in followed[:1])
    return first if is_envoys_doing or stages.index(first) <= stages.index(folder) else None


def _moves(history: History, *kinds: Kind) -> Iterator[Job]:
    """Those that stand, or may do so after a crash. The newest comes first."""
    made = (State.MOVING, State.FILED)
    return (job for job in history.jobs if job.kind in kinds and job.state in made)
