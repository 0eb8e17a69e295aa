import pytest

from envoy_daemon.core.condition import NOW, ONCE_READ, Condition, Event, Observed

ANSWERED = Condition.once(Event.ANSWERED)
EITHER = (ANSWERED | Condition.at(500)).with_grace(10)


@pytest.mark.parametrize(
    ("condition", "observed", "due", "until"),
    [
        (NOW, Observed(), 0, 0),
        (NOW, Observed(flagged=True), None, 0),
        (ONCE_READ & ANSWERED, Observed(), None, "answered"),
        (ONCE_READ & ANSWERED, Observed(answered_at=5), None, "read"),
        (ONCE_READ & Condition.at(500), Observed(), None, 500),
        (ONCE_READ & Condition.at(50), Observed(), None, "read"),
        (EITHER, Observed(), 500, "answered"),
        (EITHER, Observed(answered_at=200), 210, 210),
        (EITHER, Observed(answered_at=200, flagged=True), None, 0),
        (EITHER & ONCE_READ, Observed(), None, "answered"),
        (EITHER & ONCE_READ, Observed(read_at=600), 610, "answered"),
    ],
)
def test_when_a_mail_is_due_and_what_it_waits_for(condition, observed, due, until):
    stored = Condition.of(condition.as_text())
    assert (stored, stored.due(observed), stored.describe(observed, 100)) == (condition, due, until)


def test_the_clock_matters_only_if_no_other_way_is_open():
    assert EITHER.date_met(Observed(), 900) == 500
    assert EITHER.date_met(Observed(answered_at=200), 900) == 0
