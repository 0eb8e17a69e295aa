"""A job's states, and the cost of finding the next job."""

import re
from pathlib import Path

import pytest
from structlog.testing import capture_logs

import envoy_daemon
from envoy_daemon.core.values import Ref, Stub
from envoy_daemon.filing.log_line import announce
from envoy_daemon.store.job import State, Wait
from envoy_daemon.store.kinds import EVERY_KIND, Kind
from envoy_daemon.store.transitions import Step


def add(store, uid=1, kind=Kind.NEW):
    stub = Stub(Ref("INBOX", 1, uid), f"print{uid}", "", 0, 0)
    return store.jobs.by_id([store.jobs.add(stub, kind)])[0]


@pytest.mark.parametrize("step", Step)
def test_a_step_is_taken_only_from_its_states(store, step):
    job = add(store)
    for state in State:
        store._db.run("UPDATE jobs SET state = ?", state)
        taken = store.jobs.take(step, [job])
        (after,) = store.jobs.by_id([job.id])
        assert (taken, after.state) == (
            ([after], step.target) if state in step.sources else ([], state)
        )


def test_no_other_module_changes_a_state():
    writes = re.compile(r"""SET[^"]*\bstate =(?![^"]*SET)|_update\([^)]*"[^"]*\bstate =""")
    for path in Path(envoy_daemon.__file__).parent.rglob("*.py"):
        assert not writes.search(re.sub(r"WHERE[^\"]*", "", path.read_text())), path


def test_a_step_that_is_rolled_back_is_not_logged(store):
    store.jobs.observers.append(announce)
    job = add(store)
    with capture_logs() as logged:
        with pytest.raises(ZeroDivisionError), store.transaction():
            store.jobs.take(Step.PARK, [job], "Rolled back")
            raise ZeroDivisionError
        store.jobs.take(Step.PARK, [job], "Committed")
    assert [it["cause"] for it in logged] == ["Committed"]


@pytest.mark.parametrize(
    "query",
    [
        lambda it: it.next_jobs.to_decide([Wait.NOTHING, Wait.MODEL], EVERY_KIND, 8),
        lambda it: it.jobs.intended_folders(dry_run=False),
        lambda it: it.next_jobs.to_move(EVERY_KIND, 8),
        lambda it: [it.jobs.next_retry(), it.jobs.any_held_by("model"), it.jobs.hasten()],
    ],
    ids=["to decide", "intended folders", "to move", "retries"],
)
def test_finding_the_next_jobs_takes_no_more_steps_among_many(store, query):
    def steps_among(first, last):
        with store.transaction():
            jobs = [add(store, uid, Kind.BACKLOG) for uid in range(first, last)]
            store.jobs.take(Step.PLAN, jobs[::3], folder="Bills")
            store.jobs.take(Step.DECIDE, jobs[1::3], folder="Travel")
        steps = []
        store._db._connection.set_progress_handler(lambda: steps.append(1), 1)
        assert query(store)
        store._db._connection.set_progress_handler(None, 1)
        return len(steps)

    assert 1.1 * steps_among(0, 60) > steps_among(60, 3000)
