from dataclasses import replace

from envoy_daemon.core.values import INBOX, Candidate, Precedent
from envoy_daemon.core.when import WHENS
from envoy_daemon.precedent.learner import backtest
from envoy_daemon.precedent.learner.backtest import Confusion, Level, Trial
from tests.precedent.learner.mailboxes import (
    DAY,
    NOW,
    bill,
    chat,
    example,
    history,
    order,
    taught,
    trip,
)
from tests.precedent.learner.senders import letter

KINDS = [("Bills", bill), ("Travel", trip), ("Family", chat)]


def trial(folder, *candidates, support=10):
    found = tuple(Candidate(name, probability, support) for name, probability in candidates)
    return Trial(example(folder, bill(1)), Precedent(found))


def test_each_mail_is_tested_on_earlier_steps_alone():
    examples = history(KINDS, 84)
    newcomer = example("Orders", order(1), NOW)
    trials = list(backtest.replay([newcomer, *reversed(examples)]))
    assert [t.example for t in trials] == examples[100:]
    learnt = [sum(c.support for c in t.precedent.candidates) for t in trials]
    assert learnt == [100] * 100 + [200] * 52


def test_a_small_mailbox_is_replayed_in_tenths():
    examples = history(KINDS, 20)
    report = backtest.report(examples, backtest.replay(examples))
    assert (report.mails, report.folders, report.step, report.tested) == (60, 3, 6, 54)
    assert report.top1 == 1
    assert report.recommended.threshold == 0.9


def test_a_mailbox_imported_in_one_second_is_not_replayed_folder_by_folder():
    examples = history(KINDS, 40, spacing=0, in_turn=False)
    assert len({t.example.folder for t in list(backtest.replay(examples))[:24]}) == 3


def test_an_empty_mailbox_gets_no_recommendation():
    report = backtest.report([], backtest.replay([]))
    assert (report.tested, report.recommended, report.levels[0].precision) == (0, None, None)


def test_the_report_counts_what_would_have_been_moved():
    trials = [
        trial("A", ("A", 0.95)),
        trial("A", ("B", 0.92), ("A", 0.05)),
        trial("A", ("B", 0.6)),
        trial("B", ("B", 0.95), support=2),
        trial(INBOX, ("A", 0.9)),
        trial(INBOX, (INBOX, 0.99)),
    ]
    report = backtest.report([t.example for t in trials], trials)
    assert (report.top1, report.top5) == (3 / 6, 4 / 6)
    assert Level(0.9, filed=3, coverage=2 / 4, precision=1 / 3, inbox_moved=1 / 2) in report.levels
    assert report.confused == (Confusion("A", "B", 2), Confusion(INBOX, "A", 1))
    assert report.recommended is None


def test_the_lowest_threshold_that_is_precise_enough_is_recommended():
    trials = [trial("A", ("A", 0.99))] * 30 + [trial("A", ("B", 0.93))] * 5
    assert backtest.report([], trials).recommended.threshold == 0.95


def test_the_hands_free_rate_leaves_out_what_each_when_keeps():
    examples = history([("Bills", bill), ("Clients", letter)], 110)
    alarm = replace(bill(1), subject="Your payment failed")
    examples += history([("Bills", lambda _: alarm)], 4, ended=NOW + 4 * DAY)
    rates = {it.when: it for it in backtest.report(examples, []).hands_free}
    assert {it.mails for it in rates.values()} == {124}
    assert (rates["arrival"].rate, rates["judged"].rate, rates["read"].rate) == (120 / 124, 1, 1)
    assert backtest.report(examples, [], threshold=1.0).hands_free[0].rate == 0


def test_a_closed_loop_counts_its_mistakes_and_learns_from_them():
    later = history([("Travel", bill)], 4, ended=NOW + 4 * DAY)

    def played(when):
        trials = list(
            backtest.closed_loop(taught(history(KINDS, 30)), [later[:2], later[2:]], 0.9, when)
        )
        assert [trial.guess for trial in trials] == ["Bills", "Bills", "Travel", "Travel"]
        return backtest.hands_free(trials, 0.9, when).wrong_unread

    assert [played(when) for when in WHENS] == [0.5, 0.5, 0]


def test_a_closed_loop_knows_that_a_mail_was_put_back_after_reading():
    later = [[it] for it in history([(INBOX, bill)], 3, ended=NOW + 3 * DAY)]
    trials = backtest.closed_loop(taught(history(KINDS, 30)), later, 0.9, "read")
    assert [trial.leaves(0.9, "read") for trial in trials] == ["read", "read", None]
