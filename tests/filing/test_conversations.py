"""Waiting, snooze and follow-ups agree on what an answer and a reply are."""

import base64
import time

import pytest

from tests.support.envoy import DAY
from tests.support.histories import has_filed, like
from tests.support.model_replies import expects_reply, move
from tests.support.user import compose

ASKER, LIST = "ann@shop.example", "team@lists.example"
BRIDGE = "<c2VjcmV0@protonmail.internalid>"


@pytest.fixture(autouse=True)
def questions(user, envoy, model):
    user.creates("Sent")
    envoy.filing["grace"] = "0s"
    answered = move("Bills", when="answered")
    model.says(lambda request: expects_reply() if "judge_reply" in request.tools else answered)


def about(*mails, **headers):
    ids = [getattr(mail, "message_id", mail) for mail in mails]
    return {"headers": {"References": " ".join(ids)} | headers}


def with_header(line, **mail):
    """As it is written, which a MIME library would not leave alone."""
    return {"raw": line.encode() + b"\r\n" + compose(**mail)}


@pytest.mark.parametrize(
    ("subject", "to", "headers"),
    [
        ("Re: Hello", ASKER, {"Auto-Submitted": "auto-replied"}),
        ("Automatic reply: Hello", ASKER, {}),
        ("Fwd: Hello", "carl@work.example", {}),
        ("Hello", "carl@work.example", {}),
        ("WG: Hello", "cc@shop.example", {}),
        ("Fwd: Hello", "me@home.example", {}),
    ],
)
def test_an_absence_notice_or_a_forward_is_no_answer(user, envoy, subject, to, headers):
    question = user.receives(headers={"Cc": "cc@shop.example"})
    envoy.run_once()
    user.sends(subject, to, **about(question, **headers))
    envoy.run_once()
    assert user.folder_of(question) == "INBOX"
    user.sends("Re: Hello", ASKER, **about(question))
    envoy.run_once()
    assert user.folder_of(question) == "Bills"


def test_a_talk_with_the_colleague_who_got_the_forward_answers_only_the_colleague(user, envoy):
    question = user.receives()
    forward = user.sends("Fwd: Hello", "carl@work.example", **about(question))
    back = user.receives("Re: Fwd: Hello", "carl@work.example", **about(question, forward))
    envoy.run_once()
    user.sends("Re: Fwd: Hello", "carl@work.example", **about(question, forward, back))
    envoy.run_once()
    assert (user.folder_of(question), user.folder_of(back)) == ("INBOX", "Bills")


@pytest.mark.parametrize(
    "way", [{"to": "bob@else.example"}, {"to": LIST}, {"to": "desk@tickets.example"}]
)
@pytest.mark.parametrize("seen_first", [True, False])
def test_an_answer_to_the_newest_mail_answers_those_before_it(user, envoy, way, seen_first):
    first = user.receives(to=LIST)
    aside = user.receives("Re", "eve@else.example", to=LIST, **about(first))
    reply_to = {"Reply-To": "desk@tickets.example"}
    newest = user.receives("Re", "bob@else.example", to=LIST, **about(first, **reply_to))
    if seen_first:
        envoy.run_once()
    user.sends("Re", **way, **about(first, newest))
    envoy.run_once()
    assert [user.folder_of(it) for it in (first, newest, aside)] == ["Bills", "Bills", "INBOX"]


def test_an_answer_to_a_mail_that_envoy_never_saw_answers_those_before_it(user, envoy):
    first = user.receives()
    envoy.run_once()
    user.sends("Re", "bob@else.example", **about(first, "<deleted@else.example>"))
    envoy.run_once()
    assert user.folder_of(first) == "Bills"


def encoded(message_id):
    halves = message_id[:9], message_id[9:]
    return "\r\n ".join(f"=?utf-8?b?{base64.b64encode(it.encode()).decode()}?=" for it in halves)


SPELLINGS = {
    "encoded": lambda key: f"References: {encoded(key)}",
    "quoted-printable": lambda key: f"In-Reply-To: =?us-ascii?Q?=3C{key[1:-1]}=3E?=",
    "folded": lambda key: f"References: {key[:9]}\r\n {key[9:]}",
    "bare": lambda key: f"In-Reply-To: {key[1:-1]}",
    "upper case": lambda key: f"In-Reply-To: {key.upper()}",
    "with a comment": lambda key: f"In-Reply-To: {key} (Ann's message of Monday)",
    "with commas": lambda key: f"References: <older@mail.example>,{key}",
    "through Proton Bridge": lambda key: f"References: {key} {BRIDGE}",
}


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_a_reply_counts_however_its_id_is_written(user, envoy, spell):
    envoy.snooze["folder"], envoy.follow_up["after"] = "Later", "1h"
    question, snoozed = user.receives(), user.receives(folder="Later/1 week")
    envoy.run_once()
    asked = user.sends("Lunch?")
    mine = with_header(
        spell(question.message_id), sender="me@home.example", to=ASKER, message_id=""
    )
    user.receives(folder="Sent", **mine)
    user.receives(**with_header(spell(snoozed.message_id)))
    user.receives(**with_header(spell(asked.message_id)))
    envoy.clock.skip(3601)
    envoy.run_once()
    assert (user.folder_of(question), user.folder_of(snoozed)) == ("Bills", "INBOX")
    assert not user.notices()


def test_proton_bridges_own_id_does_not_make_routine_mail_a_reply(user, envoy):
    envoy.filing["mode"] = "local"
    has_filed(user, "Bills", "Travel")
    bill = user.receives(**like("Bills"), **about(BRIDGE))
    envoy.run_once()
    assert user.folder_of(bill) == "Bills"


@pytest.mark.parametrize("first", [0, 1], ids=["the client's first", "the server's first"])
@pytest.mark.parametrize("replied_to", [None, 0, 1])
def test_outlooks_two_copies_are_one_mail(user, envoy, model, first, replied_to):
    envoy.follow_up["after"] = "1h"
    envoy.run_once()
    ids = ["<client@home.example>", "<server@outlook.example>"]
    headers = [{}, {"X-Microsoft-Original-Message-ID": ids[0]}]
    for copy in (first, 1 - first):
        user.sends("Lunch?", message_id=ids[copy], headers=headers[copy])
        envoy.run_once()
    if replied_to is not None:
        user.receives("Re: Lunch?", "bob@work.example", folder="Friends", **about(ids[replied_to]))
    envoy.clock.skip(3601)
    envoy.run_once()
    assert (len(user.notices()), len(model.requests)) == (replied_to is None, 1)


@pytest.mark.parametrize("when", ["judged", "arrival"])
@pytest.mark.parametrize("age", [0, 30 * DAY])
def test_marking_an_old_mail_of_a_snoozed_thread_unread_wakes_nothing(user, envoy, when, age):
    envoy.snooze["folder"], envoy.filing["when"] = "Later", when
    old = user.receives(seen=True, arrived=time.time() - age, **about("<start@mail.example>"))
    snoozed = user.receives(folder="Later/1 week", **about("<start@mail.example>", old))
    envoy.run_once()
    user.marks_unread(old)
    envoy.run_once()
    assert user.folder_of(snoozed) == "Later/1 week"


def test_a_reply_wakes_a_snooze_while_the_model_is_out_of_budget(user, envoy):
    envoy.snooze["folder"], envoy.llm["daily_budget_usd"] = "Later", 0
    snoozed = user.receives(folder="Later/1 week")
    envoy.run_once()
    user.receives(**about(snoozed))
    envoy.run_once()
    assert user.folder_of(snoozed) == "INBOX"


def test_the_users_own_copy_in_inbox_wakes_no_snooze(user, envoy):
    envoy.snooze["folder"] = "Later"
    snoozed = user.receives(folder="Later/1 week")
    envoy.run_once()
    user.receives(raw=user.sends("Re", ASKER, **about(snoozed)).raw)
    envoy.run_once()
    assert user.folder_of(snoozed) == "Later/1 week"
