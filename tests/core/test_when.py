import pytest

from envoy_daemon.core.values import Candidate, Nature, Precedent
from envoy_daemon.core.when import WHENS, time_for
from tests.precedent.learner.test_features import run


@pytest.mark.parametrize(
    ("nature", "put_back", "after_reading", "often_corrected", "arrival_judged_read"),
    [
        (Nature.ROUTINE, 0, 0, False, ["now", "now", "read"]),
        (Nature.PERSONAL, 0, 0, False, ["now", "read", "read"]),
        (Nature.URGENT, 0, 0, False, [None, "read", "read"]),
        (Nature.ROUTINE, 0, 0, True, [None, "read", "read"]),
        (Nature.ROUTINE, 1, 0, False, ["now", "read", "read"]),
        (Nature.ROUTINE, 2, 1, False, [None, "read", "read"]),
        (Nature.ROUTINE, 2, 2, False, [None, None, None]),
    ],
)
def test_when_mail_leaves(nature, put_back, after_reading, often_corrected, arrival_judged_read):
    candidate = Candidate("Bills", 0.99, 10, often_corrected=often_corrected)
    precedent = Precedent((candidate,), (), nature, put_back, after_reading)
    assert [time_for(precedent, candidate, when) for when in WHENS] == arrival_judged_read


def test_the_rule_does_not_import_numpy():
    code = "import sys, envoy_daemon.core.when; print('numpy' in sys.modules)"
    assert run(code) == "False"
