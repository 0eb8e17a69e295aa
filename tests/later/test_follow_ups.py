"""Follow-ups: a reminder for sent mail that expects a reply and gets none."""

import time

import pytest

from tests.support.envoy import DAY, eventually
from tests.support.histories import has_filed
from tests.support.model_replies import OVERLOADED, call, error, expects_reply, text


@pytest.fixture
def following(user, envoy):
    if "Sent" not in user.folders():
        user.creates("Sent")
    user.sends("Asked before?")
    envoy.follow_up["after"] = "1h"
    envoy.run_once()


def reminded_of(user):
    return [it["In-Reply-To"] for it in user.notices() if it["In-Reply-To"]]


def judged(model):
    return [it.subject for it in model.requests if "judge_reply" in it.tools]


def an_hour_later(envoy):
    envoy.clock.skip(3601)
    envoy.run_once()


@pytest.mark.variant("dovecot", "cyrus", "pymap")
def test_a_question_without_a_reply_is_judged_once_and_reminded_of_once(
    user, envoy, model, following
):
    question = user.sends("Lunch?", body="Are you free?", headers={"References": "<0@x.example>"})
    user.sends("Thanks")
    envoy.run_once()
    assert not user.notices()
    an_hour_later(envoy)
    envoy.clock.skip(7 * DAY)
    envoy.run_once()
    (reminder,) = user.notices()
    assert (reminder["Subject"], reminder["In-Reply-To"]) == ("Re: Lunch?", question.message_id)
    assert reminder["References"].split() == ["<0@x.example>", question.message_id]
    assert "No reply yet from bob@work.example" in reminder.get_content()
    assert "You asked a question." in reminder.get_content()
    assert sorted(it.subject for it in model.requests) == ["Lunch?", "Thanks"]
    assert any("Are you free?" in it.opening for it in model.requests)
    assert (envoy.journal(), user.folder_of(question)) == ([], "Sent")


def test_a_persons_reply_counts_in_any_folder_and_no_other_does(user, envoy, model, following):
    replies = {
        "in INBOX": {},
        "in a new folder": {"folder": "Clients/Bob", "seen": True},
        "in Trash": {"folder": "Trash"},
        "in Junk": {"folder": "Junk"},
        "by a list": {"headers": {"List-Id": "<team.work.example>", "Precedence": "bulk"}},
    }
    no_replies = {
        "away": {"headers": {"Auto-Submitted": "auto-replied"}},
        "away by subject": {"subject": "Automatic reply: Hi"},
        "bounce": {"sender": "mailer-daemon@work.example"},
        "my own": {"sender": "me@home.example"},
        "my draft": {"folder": "Drafts", "sender": "alias@home.example"},
    }
    sent = {name: user.sends(f"{name}?") for name in replies | no_replies}
    envoy.run_once()
    for name, how in (replies | no_replies).items():
        headers = how.get("headers", {}) | {"In-Reply-To": sent[name].message_id}
        user.receives(**{"sender": "bob@work.example"} | how | {"headers": headers})
    an_hour_later(envoy)
    assert sorted(reminded_of(user)) == [sent[name].message_id for name in no_replies]


def test_a_reply_counts_though_it_is_deleted_or_seen_before_its_mail(user, envoy, following):
    reply = user.receives(headers={"In-Reply-To": "<late@home.example>"})
    envoy.run_once()
    user.deletes(reply)
    user.sends("Lunch?", message_id="<late@home.example>")
    an_hour_later(envoy)
    assert not user.notices()


def test_sent_is_read_once_for_waiting_mail_and_follow_ups(user, envoy, relay, following):
    envoy.filing["when"] = "judged"
    envoy.through(relay)
    user.sends("Nameless?", message_id="")  # which is not fetched again to be judged
    envoy.run_once()
    assert sum(b"BODY.PEEK[HEADER]" in it.line for it in relay.commands) == 1


def test_a_week_of_downtime_gives_one_reminder_in_the_first_run(user, envoy, following):
    question = user.sends("Lunch?")
    user.receives(raw=question.raw, folder="Sent")  # saved by the server and by the client
    envoy.clock.skip(7 * DAY)
    envoy.run_once()
    assert reminded_of(user) == [question.message_id]


def test_days_skip_the_weekend(user, envoy):
    envoy.follow_up["after"] = "1d"
    envoy.clock.skip(-((time.localtime().tm_wday - 4) % 7) * DAY)  # to last Friday
    envoy.run_once()
    user.sends("Lunch?", arrived=envoy.clock.now())
    for days, reminders in [(2.9, 0), (0.2, 1)]:
        envoy.clock.skip(days * DAY)
        envoy.run_once()
        assert len(user.notices()) == reminders


def test_the_daemon_reminds_without_being_woken(user, envoy, model):
    envoy.follow_up["after"] = "1s"
    with envoy.daemon():
        eventually(lambda: envoy.status()["connected"])
        question = user.sends("Lunch?")
        assert eventually(lambda: reminded_of(user)) == [question.message_id]
    assert judged(model) == ["Lunch?"]


def test_private_mail_is_never_shown_to_the_model(user, envoy, model, following):
    has_filed(user, "Health", each=2)
    envoy.privacy = {"folders": ["Health"], "senders": ["*@law.example"]}
    user.sends("Secret will?", "ann@law.example")
    user.sends("Secret copy?", headers={"Bcc": "ann@law.example"})
    user.sends("Secret results?", "desk@clinic.example")
    question = user.sends("Lunch?")
    an_hour_later(envoy)
    (reminder,) = user.notices()
    user.sends("Secret forward?", headers={"References": reminder["Message-ID"]})
    envoy.run_once()
    assert reminded_of(user) == [question.message_id]
    assert not any(b"Secret" in it.raw or b"Health" in it.raw for it in model.requests)


def test_what_the_user_has_not_just_written_is_not_judged(user, envoy, model, following):
    user.sends("Imported?", arrived=time.time() - 30 * DAY)
    user.sends("Away?", headers={"Auto-Submitted": "auto-replied"})
    user.sends("Nameless?", message_id="")
    an_hour_later(envoy)
    assert not model.requests


def test_a_dry_run_asks_and_appends_nothing_and_loses_nothing(user, envoy, model, following):
    first = user.sends("Lunch?")
    envoy.run_once()
    second = user.sends("Dinner?")
    envoy.filing |= {"dry_run": True, "when": "judged"}  # so that it reads Sent
    an_hour_later(envoy)
    assert (user.count(), judged(model)) == (0, ["Lunch?"])
    envoy.filing["dry_run"] = False
    envoy.run_once()
    assert reminded_of(user) == [first.message_id, second.message_id]


def test_turning_it_off_forgets_what_was_sent(user, envoy, model, following):
    user.sends("Lunch?")
    envoy.run_once()
    envoy.follow_up = {}
    envoy.run_once()
    user.sends("Dinner?")
    envoy.follow_up["after"] = "1h"
    an_hour_later(envoy)
    assert (user.notices(), judged(model)) == ([], ["Lunch?"])


def test_a_judgement_outlasts_the_budget_a_rename_and_an_outage(user, envoy, model, following):
    question = user.sends("Lunch?")
    envoy.llm["daily_budget_usd"] = 0
    envoy.run_once()
    assert not model.requests
    user.renames("Sent", "Sent Items")
    envoy.llm["daily_budget_usd"] = 1
    model.says(OVERLOADED)
    assert envoy.try_once()
    model.says(expects_reply())
    an_hour_later(envoy)
    assert question.message_id in reminded_of(user)


def test_a_confused_model_is_corrected(user, envoy, model, following):
    question = user.sends("Lunch")
    search = call("search_emails", searches=[{"folder": "*"}])
    model.queue(text("Yes."), call("judge_reply", reason="Hm") + search, expects_reply())
    an_hour_later(envoy)
    assert [it["is_error"] for it in model.requests[-1].results] == [True, True]
    assert reminded_of(user) == [question.message_id]


def test_a_sent_mail_that_the_model_rejects_holds_up_no_other(user, envoy, model, following):
    user.sends("Poison?")
    model.says(lambda it: error(400) if it.subject == "Poison?" else "INBOX")
    questions = []
    for _ in range(4):
        questions.append(user.sends("Lunch?").message_id)
        an_hour_later(envoy)
    assert reminded_of(user) == questions
    assert (envoy.status()["queue"], envoy.status()["parked"]) == (0, [])


def test_a_folder_that_cannot_be_read_delays_a_reminder(user, envoy, relay, following):
    envoy.through(relay)
    question = user.sends("Lunch?")
    envoy.run_once()
    user.receives(folder="Junk")  # which only follow-ups read
    for name in ("SELECT", "EXAMINE"):
        relay.before(name, lambda it: b"Junk" in it.line and it.answer(b"NO Not now"))
    an_hour_later(envoy)
    assert not user.notices()
    an_hour_later(envoy)
    assert reminded_of(user) == [question.message_id]


def test_local_mode_is_a_config_error(envoy):
    envoy.follow_up["after"], envoy.filing["mode"] = "3d", "local"
    result = envoy.command("--once")
    assert (result.code, "[follow_up] needs the model" in result.err) == (2, True)


def test_doctor_misses_the_sent_folder(user, envoy):
    envoy.follow_up["after"] = "3d"
    assert "No Sent folder" in envoy.command("doctor").out
    user.creates("Sent")
    assert "No Sent folder" not in envoy.command("doctor").out
