import math
import random
from dataclasses import replace

import pytest

from envoy_daemon.core.values import INBOX, Precedent
from envoy_daemon.precedent.learner import features, index
from envoy_daemon.precedent.learner.learner import Learner
from tests.precedent.learner.mailboxes import (
    DAY,
    NOW,
    ask,
    bill,
    boilerplate,
    chance,
    chat,
    example,
    history,
    mail,
    note,
    offer,
    order,
    post,
    strangers,
    taught,
    trip,
)

THREE = [("Bills", bill), ("Travel", trip), ("Family", chat)]
MAILBOXES = {
    "three folders": THREE,
    "one folder": [("Bills", bill)],
    "boilerplate": [(name, boilerplate(name.lower())) for name in ("Alpha", "Beta", "Gamma")],
    "one sender, two folders": [("Orders", order), ("Offers", offer), ("Bills", bill)],
    "a list": [("Garden", post), ("Bills", bill)],
}
TIMINGS = {
    "daily": {},
    "one second": {"spacing": 0, "ended": NOW},
    "imported": {"spacing": 1, "ended": NOW, "in_turn": False},
    "months old": {"ended": NOW - 200 * DAY},
}


@pytest.mark.parametrize("timing", TIMINGS)
@pytest.mark.parametrize("mailbox", MAILBOXES)
def test_a_tidy_mailbox_is_sure_of_its_own_mail_and_not_of_strangers(mailbox, timing):
    kinds = MAILBOXES[mailbox]
    for each in (5, 30):
        for inbox in ([], [(INBOX, note)]):
            learner = taught(history(kinds + inbox, each, **TIMINGS[timing]))
            for folder, write in kinds:
                assert chance(ask(learner, write(each)), folder) >= 0.9
                for stranger in strangers():
                    assert chance(ask(learner, stranger), folder) < 0.2


def test_mail_like_that_left_in_the_inbox_stays_there():
    precedent = ask(taught(history([*THREE, (INBOX, note)], 12)), note(12))
    assert chance(precedent, INBOX) > 0.8


def test_a_strangers_reply_follows_its_thread():
    opening = mail("ann@builders.example", "Roof estimate", "We could start on the tiles in May.")
    thread = (opening.stub.message_id,)
    house = [
        opening,
        mail("bo@tiles.example", "Re: Roof estimate", "Slate costs more.", references=thread),
        mail("ann@builders.example", "Re: Roof estimate", "Clay, then.", references=thread),
    ]
    learner = taught(history(THREE, 8) + [example("House", m, NOW - DAY) for m in house])
    reply = mail("cy@scaffold.example", "Re: Roof estimate", "Count me in.", references=thread)
    assert chance(ask(learner, reply), "House") >= 0.9
    renamed = replace(reply, subject="Scaffolding")
    assert chance(ask(learner, renamed), "House") > 0.5
    assert chance(ask(learner, replace(renamed, references=())), "House") < 0.2


def test_a_list_is_known_by_its_id_whoever_writes():
    learner = taught(history([("Garden", post), *THREE], 10))
    new = replace(post(99), subject="Wasps", text="They nest under my roof.")
    assert chance(ask(learner, new), "Garden") >= 0.9


def test_chinese_and_japanese_mail_is_told_apart_by_its_words():
    def writer(subject, text):
        return lambda n: mail(
            "info@shop.example", f"{subject}{n}", f"{text}{'甲乙丙丁戊己庚辛壬'[n]}"
        )

    kinds = [
        ("账单", writer("本月电费账单", "您的电费账单已经生成请及时缴费")),
        ("旅行", writer("ご予約の確認", "東京行きの航空券のご予約を承りました")),
    ]
    learner = taught(history(kinds, 8))
    bill_reworded = mail("info@shop.example", "电费账单提醒", "请及时缴费您的账单已经到期")
    trip_reworded = mail("info@shop.example", "航空券のご予約", "大阪行きのご予約を承りました")
    assert chance(ask(learner, bill_reworded), "账单") > 0.7
    assert chance(ask(learner, trip_reworded), "旅行") > 0.7


@pytest.mark.parametrize("each", [1, 2])
def test_a_folder_of_under_three_mails_is_never_sure(each):
    learner = taught(history(THREE, 20) + history([("Orders", order)], each))
    assert 0.2 < chance(ask(learner, order(5)), "Orders") < 0.9


def test_an_empty_learner_has_nothing_to_say():
    assert ask(Learner(), bill(1)) == Precedent()
    assert taught(history(THREE, 3)).consult([]) == []


def test_candidates_carry_their_evidence():
    examples = history(THREE, 6)
    twin = example("Bills", bill(20), NOW - 50 * DAY)
    other = example("Bills", mail("tax@state.example", "Assessment", "Pay soon."))
    best, *rest = ask(taught([*examples, twin, other]), bill(13)).candidates
    assert (best.folder, best.support, best.from_sender) == ("Bills", 8, 7)
    assert best.similar[0] == twin.id
    assert best.similar[1] in {e.id for e in examples if e.folder == "Bills"}
    assert [candidate.from_sender for candidate in rest] == [0, 0]


def test_answers_depend_on_the_present_examples_alone():
    examples = history([*THREE, ("Orders", order), (INBOX, offer)], 9, spacing=0)
    mails = [(features.extract(m), NOW) for m in (bill(9), offer(9), *strangers())]
    roundabout, extra = Learner(), example("Gone", bill(1))
    roundabout.learn([extra, *(replace(e, folder="Wrong") for e in examples[:9])])
    roundabout.consult(mails)
    roundabout.learn(random.Random(1).sample(examples, len(examples)))
    assert roundabout.consult(mails) != taught(examples).consult(mails)
    roundabout.replace([extra.id, -1], [])
    assert roundabout.consult(mails) == taught(examples).consult(mails)


def test_a_mail_gets_the_same_answer_alone_and_in_a_batch():
    learner = taught(history([*THREE, ("Orders", order), ("Offers", offer)], 9))
    mails = [
        (features.extract(w(n)), NOW - n * DAY) for n in range(99) for w in (chat, note, order)
    ]
    for one, together in list(zip(mails, learner.consult(mails), strict=True))[::20]:
        for candidate in learner.consult([one])[0].candidates:
            expected = pytest.approx(candidate.probability, abs=1e-4)
            assert chance(together, candidate.folder) == expected


def test_a_damaged_example_spoils_nothing_that_was_learnt():
    learner = taught(history(THREE, 5))
    with pytest.raises(features.DamagedFeatures):
        learner.learn([example("New", trip(1)), replace(example("New", trip(2)), features=b"x")])
    with pytest.raises(features.DamagedFeatures):
        learner.consult([(b"", NOW)])
    assert len(learner) == 15


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("absurd", [0, -1e18, 1e300, math.inf, math.nan])
def test_absurd_dates_do_no_harm(absurd):
    learner = taught([*history(THREE, 8), example("Travel", trip(9), absurd)])
    assert chance(ask(learner, bill(9)), "Bills") >= 0.9
    assert chance(ask(learner, bill(9), absurd), "Bills") >= 0.8


def test_a_backlog_is_filed_by_examples_newer_than_itself():
    assert chance(ask(taught(history(THREE, 8)), trip(9), NOW - 400 * DAY), "Travel") >= 0.9


@pytest.mark.filterwarnings("error")
def test_mail_with_nothing_in_it_is_no_precedent():
    def blank(_):
        return mail(to=())

    learner = taught(history([("Odd", blank)], 5))
    assert chance(ask(learner, bill(1)), "Odd") < 0.5
    assert chance(ask(taught(history(THREE, 5)), blank(0)), "Bills") < 0.5


def test_five_hundred_folders_are_told_apart():
    def client(number):
        name = "".join("bcdfghjklm"[int(digit)] for digit in f"{number:03}")
        return f"Clients/{number}", boilerplate(name)

    kinds = [client(number) for number in range(500)]
    learner = taught(history(kinds, 4, spacing=600))
    for folder, write in kinds[::100]:
        precedent = ask(learner, write(5))
        assert len(precedent.candidates) == 5
        assert chance(precedent, folder) >= 0.9


def test_a_large_mailbox_still_knows_a_sender_who_has_long_been_quiet(monkeypatch):
    monkeypatch.setattr(index, "CORE_NEWEST", 30)
    old = history([("Bills", order)], 10, ended=NOW - 90 * DAY)
    best = ask(taught(old + history(THREE, 20)), order(11)).candidates[0]
    assert (best.folder, best.support, best.from_sender) == ("Bills", 30, 10)
    assert best.probability >= 0.9
