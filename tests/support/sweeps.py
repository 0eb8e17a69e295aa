"""How deep the tests go.

`make test` leaves out the cases marked `sweep`, which repeat a test on further servers, seeds or
combinations. `make sweeps` runs those. `make soak` tries every fault, where both take a sample.
"""

import os
import random
from collections import defaultdict

import pytest

SOAK = os.environ.get("ENVOYD_SOAK") == "1"


def sample(cases, size, seed):
    cases = list(cases)
    return cases if SOAK else random.Random(seed).sample(cases, min(size, len(cases)))


def swept(cases, *, but):
    """Parameters, of which `make test` runs only those in `but`."""
    cases, quick = list(cases), list(but)
    assert (quick or not cases) and all(case in cases for case in quick), (
        "a promise would go untested"
    )
    return [
        case if case in quick else pytest.param(*_values(case), marks=pytest.mark.sweep)
        for case in cases
    ]


def _values(case):
    return case if isinstance(case, tuple) else (case,)


def sweep_combinations(items):
    """Of a test with several lists of parameters, `make test` runs each value but not each pair."""
    tests = defaultdict(list)
    for item in items:
        if hasattr(item, "callspec") and not item.get_closest_marker("sweep"):
            tests[item.nodeid.partition("[")[0]].append(item)
    for cases in tests.values():
        values = {case: set(enumerate(case.callspec._idlist)) for case in cases}
        untried = set().union(*values.values())
        while untried:
            untried -= values.pop(max(values, key=lambda case: len(values[case] & untried)))
        for case in values:
            case.add_marker("sweep")
