"""Mail that is dragged to a snooze folder comes back, once, and teaches nothing."""

import shutil
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest

from envoy_daemon.core.clock import local_day
from envoy_daemon.core.errors import ConfigError
from tests.support.envoy import DAY, eventually
from tests.support.histories import has_filed, like
from tests.support.model_replies import move
from tests.support.user import User

USUAL = ["Later/Next week", "Later/This weekend", "Later/Tomorrow"]
HOUR = 3600


@pytest.fixture(autouse=True)
def snoozing(envoy, model):
    envoy.snooze["folder"] = "Later"
    model.says("Bills")


@pytest.fixture
def time_zone(monkeypatch):
    with monkeypatch.context() as patch:
        yield lambda name: (patch.setenv("TZ", name), time.tzset())
    time.tzset()


def snoozed(user, envoy, folder="Later/2h", **more):
    mail = user.receives(seen=True, **more)
    user.drags(mail, folder)
    envoy.run_once()
    return mail


def after(envoy, seconds):
    envoy.clock.skip(seconds)
    envoy.run_once()


def below_later(names):
    return [it for it in names if it.startswith("Later/")]


@pytest.mark.on_gmail_too
def test_mail_comes_back_unread_and_is_not_decided(any_server, user, envoy, model):
    envoy.filing["mark_seen"] = True
    envoy.run_once()
    assert below_later(user.folders()) == below_later(user.subscribed()) == USUAL
    mail = snoozed(user, envoy, flagged=True, arrived=time.time() - 9 * DAY)
    after(envoy, 2 * HOUR - 60)
    assert user.folder_of(mail) == "Later/2h"
    after(envoy, 61)
    envoy.run_once()
    assert (user.folder_of(mail), user.flags_of(mail)) == ("INBOX", {"\\Flagged"})
    assert [(it["state"], it["decided_by"], it["source"]) for it in envoy.journal()] == [
        ("filed", "snooze", "Later/2h")
    ]
    assert not model.requests


@pytest.mark.variant("dotted")
def test_the_daemon_sees_a_drag_from_inbox_at_once_and_any_other_by_polling(server, user, envoy):
    envoy.accounts[0]["poll_seconds"] = 3600
    mail, filed = user.receives(seen=True), user.receives(folder="Bills", seen=True)
    with envoy.daemon():
        eventually(lambda: below_later(user.subscribed()) == USUAL)
        user.drags(mail, "Later/1s")
        eventually(lambda: user.count("Later/1s") == 0, seconds=10)
        time.sleep(0.2)
        user.drags(filed, "Later/1s")
        envoy.clock.skip(2)
        eventually(lambda: user.count() == 2, seconds=10)


def test_a_snoozed_mail_is_fetched_only_once(user, envoy, relay):
    envoy.through(relay)
    snoozed(user, envoy)
    relay.commands.clear()
    envoy.run_once()
    assert not [it for it in relay.commands if b"BODY" in it.line]


def test_one_wake_at_the_local_morning_despite_a_new_zone_and_downtime(user, envoy, time_zone):
    time_zone("CET-1CEST,M3.5.0,M10.5.0/3")
    envoy.snooze["morning"] = "07:30"
    envoy.clock.skip(datetime(2037, 3, 28, 12, tzinfo=UTC).timestamp() - time.time())
    mails = [user.receives(folder="Later/Tomorrow") for _ in range(12)]
    envoy.run_once()
    assert envoy.entry(mails[0])["until"] == "2037-03-29T05:30:00Z"  # summer time by then
    time_zone("JST-9")
    envoy.run_once()
    assert envoy.entry(mails[0])["until"] == "2037-03-28T22:30:00Z"
    assert "until Mar 29 07:30, then INBOX" in envoy.command("status").out
    after(envoy, 8 * DAY)
    assert user.count() == 12
    after(envoy, DAY)
    assert [it["state"] for it in envoy.journal()] == ["filed"] * 12


def test_a_snooze_by_a_clock_that_was_far_ahead_starts_anew(user, envoy):
    envoy.clock.skip(900 * DAY)
    mail = snoozed(user, envoy)
    after(envoy, -900 * DAY)
    after(envoy, 2 * HOUR)
    assert user.folder_of(mail) == "INBOX"


def test_a_reply_that_was_read_at_once_wakes_it_but_one_dragged_to_the_inbox_does_not(user, envoy):
    mail = user.receives(seen=True)
    about = {"seen": True, "headers": {"In-Reply-To": mail.message_id}}
    earlier = user.receives(folder="Bills", **about)
    user.drags(mail, "Later/2h")
    envoy.run_once()
    user.drags(earlier, "INBOX")
    envoy.run_once()
    assert user.folder_of(mail) == "Later/2h"
    reply = user.receives(**about)
    envoy.run_once()
    assert user.folder_of(mail) == user.folder_of(reply) == "INBOX"


def test_a_reply_wakes_it_early_even_in_the_run_that_sees_the_drag(user, envoy):
    def reply(to, **headers):
        user.receives("Re", headers={"References": to} | headers)

    earlier = user.receives(seen=True)
    reply(earlier.message_id)
    envoy.run_once()
    user.drags(earlier, "Later/2h")
    asked = snoozed(user, envoy, headers={"References": "<start@mail.example>"})
    unseen = user.receives(folder="Later/2h", seen=True)
    reply("<start@mail.example>"), reply(unseen.message_id)
    reply(earlier.message_id, **{"Auto-Submitted": "auto-replied"})
    envoy.run_once()
    assert [user.folder_of(it) for it in (asked, unseen, earlier)] == ["INBOX", "INBOX", "Later/2h"]


def test_dragging_it_out_cancels_and_to_another_time_starts_anew(user, envoy, model):
    back, filed, longer = mails = [snoozed(user, envoy) for _ in range(3)]
    user.marks_unread(back)
    user.drags(back, "INBOX"), user.drags(filed, "Travel"), user.drags(longer, "Later/3 days")
    after(envoy, DAY)
    assert [user.folder_of(it) for it in mails] == ["INBOX", "Travel", "Later/3 days"]
    assert [envoy.entry(it)["state"] for it in mails] == ["gone", "gone", "waiting"]
    assert not model.requests


@pytest.mark.parametrize(
    ("when", "end"), [("judged", "Bills"), ("read", "Bills"), ("arrival", "INBOX")]
)
def test_woken_mail_goes_on_once_read_and_is_no_correction(user, envoy, model, when, end):
    envoy.filing |= {"when": when, "grace": "0s"}
    model.says(lambda request: move("Bills", when=request.subject))
    mails = [user.receives("now"), user.receives("now" if when == "arrival" else "read")]
    envoy.run_once()
    for _ in range(2):
        for mail in mails:
            user.drags(mail, "Later/2h")
        envoy.run_once()
        after(envoy, 2 * HOUR)
        after(envoy, 4 * DAY)
        assert user.count() == 2
    for mail in mails:
        user.reads(mail)
    envoy.run_once()
    after(envoy, 4 * DAY)
    assert [user.folder_of(it) for it in mails] == [end] * 2
    assert (len(model.requests), envoy.status()["corrections"]) == (2, 0)
    assert {it[1:] for it in envoy.examples()} == ({("Bills", None)} if end == "Bills" else set())


def test_it_goes_on_to_where_the_user_wanted_it(user, envoy):
    envoy.filing |= {"when": "judged", "grace": "0s"}
    corrected, put_back = mails = [user.receives(), user.receives()]
    envoy.run_once()
    user.drags(corrected, "Travel"), user.drags(put_back, "INBOX")
    envoy.run_once()
    user.drags(corrected, "Later/0s"), user.drags(put_back, "Later/0s")
    envoy.run_once()
    user.reads(corrected), user.reads(put_back)
    envoy.run_once()
    assert [user.folder_of(it) for it in mails] == ["Travel", "INBOX"]


def test_snooze_folders_are_neither_targets_nor_precedent(user, envoy, model):
    has_filed(user, "Bills", into="Later/3 days")
    tried = iter(["Later/3 days", "later/New", "Later", "Bills"])
    model.says(lambda _: move(next(tried)))
    mail = user.receives(**like("Bills"))
    envoy.run_once()
    assert (user.folder_of(mail), envoy.examples()) == ("Bills", set())
    assert "Later" not in str(model.requests[0].body)


def test_private_mail_stays_private(user, envoy, model):
    envoy.privacy["folders"] = ["Health"]
    user.receives("Rash", "desk@clinic.example", folder="Health", seen=True)
    envoy.run_once()
    envoy.filing["mode"] = "local"  # in which the private folders' mail is not marked
    secret = user.receives("Biopsy", folder="Health", seen=True)
    envoy.run_once()
    user.drags(secret, "Later/2h")
    envoy.run_once()
    envoy.filing["mode"] = "llm"
    user.receives("Re: Biopsy", "bob@else.example", headers={"In-Reply-To": secret.message_id})
    envoy.run_once()
    assert (user.folder_of(secret), model.requests) == ("INBOX", [])


def test_private_mail_stays_private_after_the_state_is_lost(user, envoy, model):
    envoy.privacy["folders"] = ["Health"]
    secret = user.receives("Biopsy", folder="Health", seen=True)
    envoy.run_once()
    user.drags(secret, "Later/2h")
    shutil.rmtree(envoy.state_dir)
    envoy.run_once()
    public = snoozed(user, envoy, subject="Lunch")
    for it in (secret, public):
        user.receives(f"Re: {it.subject}", headers={"In-Reply-To": it.message_id})
    envoy.run_once()
    assert [it.subject for it in model.requests] == ["Re: Lunch"]


def test_a_name_that_says_no_time_is_reported_once_and_its_mail_left(user, envoy):
    mail = snoozed(user, envoy, "Later/Someday")
    after(envoy, 400 * DAY)
    [notice] = user.notices()
    assert '"Later/Someday" names no time' in notice.get_content()
    assert (user.folder_of(mail), user.flags_of(mail)) == ("Later/Someday", {"\\Seen"})


def test_a_folder_of_minutes_or_months_is_reported_once_and_its_mail_left(user, envoy):
    mail, other = snoozed(user, envoy, "Later/6M"), snoozed(user, envoy, "Later/6 months")
    after(envoy, 179 * DAY)
    assert user.folder_of(other) == "Later/6 months"
    after(envoy, 2 * DAY)
    [notice] = user.notices()
    assert 'write "6 minutes" or "6 months"' in notice.get_content()
    assert (user.folder_of(mail), user.folder_of(other)) == ("Later/6M", "INBOX")


def test_each_further_drag_to_a_folder_of_minutes_or_months_is_reported(user, envoy):
    mails = [snoozed(user, envoy, "Later/6m"), snoozed(user, envoy, "Later/6m")]
    envoy.run_once()
    assert len(user.notices()) == 2
    user.renames("Later/6m", "Later/6 minutes")
    envoy.run_once()
    after(envoy, 361)
    assert [user.folder_of(mail) for mail in mails] == ["INBOX", "INBOX"]


def test_mail_put_off_until_tonight_late_at_night_is_away_for_a_while(user, envoy, time_zone):
    time_zone("UTC0")
    envoy.clock.skip(datetime(2037, 3, 28, 23, tzinfo=UTC).timestamp() - time.time())
    mail = snoozed(user, envoy, "Later/Tonight")
    after(envoy, 2 * HOUR - 60)
    assert user.folder_of(mail) == "Later/Tonight"
    after(envoy, 61)
    assert user.folder_of(mail) == "INBOX"


def test_folders_take_the_users_names_and_are_not_made_twice(user, envoy):
    envoy.snooze |= {"folder": "Später/", "tomorrow": "Huomenna"}
    envoy.filing["max_new_folders_per_day"] = 1
    user.creates("Später/Wochenende")
    envoy.run_once()
    user.deletes_folder("Später/Next week")
    mail, bill = snoozed(user, envoy, "Später/Huomenna"), user.receives()
    after(envoy, 2 * DAY)
    assert user.folders() == ["Bills", "INBOX", "Später/Huomenna", "Später/Wochenende"]
    assert (user.folder_of(mail), user.folder_of(bill)) == ("INBOX", "Bills")


@pytest.mark.parametrize("mishap", ["state lost", "restored", "renamed", "switched off"])
def test_it_still_comes_back(server, user, envoy, model, mishap):
    mail = snoozed(user, envoy)
    envoy.clock.skip(HOUR)
    if mishap == "state lost":
        shutil.rmtree(envoy.state_dir)
    elif mishap == "restored":
        if server.variant != "dovecot":
            pytest.skip("needs Dovecot")
        user.close()
        server.process.renumber(server.user, "Later/2h")
    elif mishap == "renamed":
        user.renames("Later/2h", "Later/1h")
    else:
        envoy.snooze = {}
    envoy.run_once()
    after(envoy, 2 * HOUR if mishap == "state lost" else HOUR)
    envoy.run_once()
    with closing(User(server)) as user:
        assert (user.folder_of(mail), model.requests) == ("INBOX", [])


def test_a_dry_run_shows_it_once_and_changes_nothing(user, envoy):
    envoy.filing["dry_run"] = True
    mail = snoozed(user, envoy)
    [entry] = envoy.journal()
    assert (entry["state"], entry["folder"], bool(entry["until"])) == ("planned", "INBOX", True)
    after(envoy, DAY)
    assert (len(envoy.journal()), user.folders()) == (1, ["INBOX", "Later/2h"])
    assert (user.folder_of(mail), user.flags_of(mail)) == ("Later/2h", {"\\Seen"})
    envoy.filing["dry_run"] = False
    envoy.run_once()
    after(envoy, 2 * HOUR)
    assert user.folder_of(mail) == "INBOX"


def test_undo_ends_a_snooze_and_takes_a_wake_back(user, envoy):
    mail = snoozed(user, envoy)
    job = envoy.entry(mail)["id"]
    assert "by your snooze" in envoy.command("why", job).out
    assert "back in INBOX." in envoy.command("undo", job).out
    assert user.folder_of(mail) == "INBOX"
    assert "nothing to undo" in envoy.command("undo", "--since", "1h", "--yes").out
    assert "back in Later/2h." in envoy.command("undo", job).out
    envoy.run_once()
    assert (user.folder_of(mail), envoy.entry(mail)["state"]) == ("Later/2h", "waiting")


@pytest.mark.variant("dotted")
def test_a_name_that_the_server_cannot_have_is_a_trouble_and_mail_is_still_filed(
    server, user, envoy
):
    envoy.snooze["folder"] = "INBOX.Later"
    mail = user.receives()
    assert "cannot hold '.'" in str(envoy.try_once()["main"])
    assert user.folder_of(mail) == "Bills"
    envoy.snooze = {}
    envoy.run_once()
    assert envoy.status()["healthy"]


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"folder": "inbox"}, "no other use"),
        ({"folder": "Trash/Later"}, "no other use"),
        ({"folder": "/"}, "must be a folder"),
        ({"morning": "early"}, "time of day"),
        ({"weekend": "tomorrow"}, "three different names"),
    ],
)
def test_mistakes_in_the_config_are_named(envoy, keys, complaint):
    envoy.snooze |= keys
    with pytest.raises(ConfigError, match=complaint):
        envoy.run_once()


@pytest.mark.parametrize("answered", ["while snoozed", "once back"])
def test_a_snoozed_question_still_waits_for_its_answer(user, envoy, model, answered):
    envoy.filing["grace"] = "0s"
    model.says(move("Bills", when="answered"))
    question = user.receives()
    envoy.run_once()

    def answers():
        user.sends("Re", "ann@shop.example", headers={"In-Reply-To": question.message_id})
        envoy.run_once()

    for _ in range(2):
        user.drags(question, "Later/2h")
        envoy.run_once()
        if answered == "while snoozed":
            answers()
        after(envoy, 2 * HOUR)
        assert user.folder_of(question) == "INBOX"
    user.reads(question)
    envoy.run_once()
    if answered == "once back":
        assert envoy.entry(question)["until"] == "answered"
        answers()
    assert (user.folder_of(question), len(model.requests)) == ("Bills", 1)


def test_a_snoozed_ticket_still_waits_for_its_day(user, envoy, model):
    model.says(move("Travel", when=local_day(time.time() + 3 * DAY)))
    ticket = user.receives()
    envoy.run_once()
    user.drags(ticket, "Later/0s")
    envoy.run_once()
    user.reads(ticket)
    envoy.run_once()
    after(envoy, HOUR)
    assert user.folder_of(ticket) == "INBOX"
    after(envoy, 3 * DAY)
    assert user.folder_of(ticket) == "Travel"


def test_woken_mail_whose_folder_is_deleted_stays_and_is_not_paid_for_again(user, envoy, model):
    envoy.filing["grace"] = "0s"
    mail = user.receives()
    envoy.run_once()
    user.drags(mail, "Later/0s")
    envoy.run_once()
    user.deletes_folder("Bills")
    model.says("Travel")
    user.reads(mail)
    envoy.run_once(), envoy.run_once()
    assert (user.folder_of(mail), len(model.requests)) == ("INBOX", 1)
    assert (envoy.entry(mail)["state"], envoy.status()["queue"]) == ("kept", 0)


def test_after_a_rename_of_the_root_the_mail_comes_back_and_the_user_is_told_once(user, envoy):
    mail = snoozed(user, envoy)
    user.renames("Later", "Someday")
    after(envoy, HOUR)
    assert user.folder_of(mail) == "Someday/2h"
    after(envoy, HOUR)
    envoy.run_once()
    [notice] = user.notices()
    assert '"Later" has been renamed or deleted' in notice.get_content()
    assert (user.folder_of(mail), below_later(user.folders())) == ("INBOX", [])


def test_the_daemon_follows_a_rename_of_the_root(user, envoy):
    mail = snoozed(user, envoy)
    envoy.accounts[0]["poll_seconds"] = 1
    with envoy.daemon():
        eventually(lambda: envoy.status()["connected"])
        user.renames("Later", "Someday")
        eventually(lambda: user.count() == 1)
        envoy.clock.skip(2 * HOUR)
        eventually(lambda: user.count() == 2)
    assert user.folder_of(mail) == "INBOX"


def test_snooze_folders_do_not_use_up_the_days_new_folders(user, envoy):
    envoy.filing["max_new_folders_per_day"] = 2
    for day in range(2, 5):
        mail = user.receives(folder="Travel")
        assert envoy.command("move", mail.message_id, f"Later/{day} days").code == 0
    bill = user.receives()
    envoy.run_once()
    assert user.folder_of(bill) == "Bills"


def test_a_run_opens_no_snooze_folder_that_has_not_changed(user, envoy, relay):
    envoy.through(relay)
    user.creates("Later/3 days")
    mail = snoozed(user, envoy)
    envoy.run_once()
    relay.commands.clear()
    envoy.run_once()
    opened = [it.line for it in relay.commands if it.name in ("SELECT", "EXAMINE")]
    assert not [line for line in opened if b"Later" in line]
    user.drags(mail, "Later/3 days")
    after(envoy, DAY)
    assert user.folder_of(mail) == "Later/3 days"
