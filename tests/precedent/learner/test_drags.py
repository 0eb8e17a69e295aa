from dataclasses import replace

import pytest

from envoy_daemon.core.values import INBOX
from tests.precedent.learner.mailboxes import (
    DAY,
    HOUR,
    NOW,
    ask,
    bill,
    chat,
    example,
    history,
    mail,
    offer,
    order,
    post,
    taught,
    trip,
)
from tests.precedent.learner.test_corrections import corrected, settled


@pytest.mark.parametrize("write", [bill, chat, post])
@pytest.mark.parametrize("times", [1, 2, 3])
def test_a_drag_back_is_counted_and_changes_no_probability(write, times):
    before = settled(("Old", write))
    precedent = ask(taught(before + corrected(write, "Old", INBOX, times)), write(70))
    assert precedent == replace(ask(taught(before), write(70)), put_back=times)


def test_drags_back_after_reading_are_counted_apart():
    unread, read = corrected(bill, "Old", INBOX)
    learner = taught([*settled(("Old", bill)), unread, replace(read, left_read=True)])
    precedent = ask(learner, bill(70))
    assert (precedent.put_back, precedent.put_back_after_reading) == (2, 1)


def test_drags_back_bear_only_on_like_mail():
    learner = taught(settled(("Shop", order), ("Shop", bill)) + corrected(offer, "Shop", INBOX))
    assert [ask(learner, write(70)).put_back for write in (offer, order, bill)] == [2, 0, 0]


def test_filing_such_mail_there_again_lifts_the_drags_back():
    again = example("Old", bill(65), NOW - 60)
    learner = taught([*settled(("Old", bill)), *corrected(bill, "Old", INBOX), again])
    assert ask(learner, bill(70)).put_back == 0


def test_mail_that_waited_until_read_does_not_lift_the_drag_that_made_it_wait():
    waited = replace(example("Old", bill(65), NOW - 60), left_read=True)
    learner = taught([*settled(("Old", bill)), *corrected(bill, "Old", INBOX, 1), waited])
    assert ask(learner, bill(70)).put_back == 1


def test_drags_back_count_with_no_other_precedent():
    precedent = ask(taught(corrected(bill, "Chosen by the model", INBOX)), bill(70))
    assert (precedent.candidates, precedent.ruled_out, precedent.put_back) == ((), (), 2)


def often_corrected(examples, arrived=NOW):
    candidates = ask(taught(examples), chat(70), arrived).candidates
    return {it.folder for it in candidates if it.often_corrected}


@pytest.mark.parametrize("target", ["Travel", INBOX])
def test_a_folder_is_often_corrected_from_four_mails_on(target):
    before = settled(("Old", bill), ("Old", chat))
    assert often_corrected(before + corrected(bill, "Old", target, 3)) == set()
    assert often_corrected(before + corrected(bill, "Old", target, 4)) == {"Old"}


def test_a_folder_recovers_with_mail_that_stays_or_with_time():
    before = settled(("Old", bill), ("Old", chat)) + corrected(bill, "Old", "Travel", 4)
    assert often_corrected(before + history([("Old", chat)], 10, HOUR, NOW + DAY)) == {"Old"}
    assert often_corrected(before + history([("Old", chat)], 20, HOUR, NOW + DAY)) == set()
    assert often_corrected(before, NOW + 100 * DAY) == set()


def test_one_mail_with_a_wild_date_does_not_make_the_corrections_old():
    before = settled(("Old", bill), ("Old", chat)) + corrected(bill, "Old", "Travel", 4)
    assert often_corrected([*before, example("Travel", trip(1), NOW + 9000 * DAY)]) == {"Old"}


def test_the_inbox_is_never_often_corrected():
    assert often_corrected(settled((INBOX, chat)) + corrected(bill, INBOX, "Travel", 9)) == set()


def pull_request(number, *, is_reply=True, sender="notifications@forge.example", listed=True):
    title = ["Fix the parser", "Speed up the tests", "Drop old Pythons", "Add a cache"][number % 4]
    return mail(
        sender,
        f"{'Re: ' * is_reply}[acme/app] {title} (PR #{number})",
        "A reviewer commented on this pull request. View it on the forge.",
        list_id="app.acme.forge.example" * listed,
        references=(f"<pull/{number}@forge.example>",) * is_reply,
    )


def dragged_back(*mails):
    return [example(INBOX, written, NOW - HOUR + n, "Code") for n, written in enumerate(mails)]


@pytest.mark.parametrize("filed", [[], settled(("Code", pull_request))], ids=["new", "filed"])
@pytest.mark.parametrize("times", [1, 2, 5])
def test_drags_back_from_one_conversation_of_a_stream_bear_only_on_it(filed, times):
    learner = taught(filed + dragged_back(*(pull_request(60) for _ in range(times))))
    own = ask(learner, pull_request(60))
    assert (own.put_back, own.put_back_in_conversation) == (times, True)
    for other in (pull_request(64), pull_request(61), pull_request(64, is_reply=False)):
        assert ask(learner, other) == ask(taught(filed), other)


def test_the_mail_that_opens_a_conversation_belongs_to_it():
    opening = pull_request(60, is_reply=False)
    learner = taught(settled(("Code", pull_request)) + dragged_back(opening))
    asked = (pull_request(60), pull_request(64), pull_request(64, is_reply=False))
    assert [ask(learner, written).put_back for written in asked] == [1, 0, 0]


def test_drags_back_from_two_conversations_bear_on_the_whole_stream():
    drags = dragged_back(pull_request(60), pull_request(61))
    precedent = ask(taught(settled(("Code", pull_request)) + drags), pull_request(64))
    assert (precedent.put_back, precedent.put_back_in_conversation) == (2, False)


def test_only_filing_its_own_conversation_again_lifts_such_a_drag():
    before = settled(("Code", pull_request)) + dragged_back(pull_request(60))
    for number, standing in (64, 1), (60, 0):
        learner = taught([*before, example("Code", pull_request(number), NOW - 60)])
        assert ask(learner, pull_request(60)).put_back == standing


@pytest.mark.parametrize(("conversations", "standing"), [(1, 1), (20, 0)])
def test_a_person_is_a_stream_only_with_many_conversations(conversations, standing):
    def letter(number):
        return pull_request(number, sender="bo.lind@friend.example", listed=False)

    filed = settled(("Code", lambda n: letter(n % conversations)))
    assert ask(taught(filed + dragged_back(letter(60))), letter(64)).put_back == standing
