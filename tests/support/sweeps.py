"""How deep the tests go.

`make test` leaves out the cases marked `sweep`, which repeat a test on further servers, seeds or
inputs, or need a large mailbox. `make sweeps` runs those. `make soak` tries every fault, where both
take a sample.
"""

import os
import random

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


def sweep_further_cases(items):
    """Of each of these tests, `make test` runs the first case that is not left out already."""
    tried = set()
    for item in items:
        if not item.get_closest_marker("sweep"):
            if (test := item.nodeid.partition("[")[0]) in tried:
                item.add_marker("sweep")
            tried.add(test)
