"""Mail waits in INBOX for its time, and the user has the last word meanwhile."""

import time
from contextlib import closing
from datetime import timedelta

import pytest

from envoy_daemon.core.clock import local_day, start_of, utc
from tests.support.envoy import DAY, eventually
from tests.support.histories import has_filed, like
from tests.support.model_replies import move
from tests.support.user import User

GRACE = 15 * 60
TRIP = local_day(time.time()) + timedelta(days=5)


@pytest.fixture(autouse=True)
def times(model):
    """The subject is the time that the model gives."""
    model.says(lambda request: move("Bills", when=request.subject.split()[0]))


def later(envoy, seconds=GRACE + 1):
    """One run sees what the user did, and another comes after that time."""
    envoy.run_once()
    envoy.clock.skip(seconds)
    envoy.run_once()


def state(envoy, mail):
    entry = envoy.entry(mail)
    return entry["state"], entry["until"]


@pytest.mark.on_gmail_too
def test_each_mail_leaves_at_its_time_and_is_paid_for_once(any_server, user, envoy, model):
    mails = [user.receives(it) for it in ("now", "read", "answered", str(TRIP))]
    _, code, question, ticket = mails

    def left():
        return [user.folder_of(it) == "Bills" for it in mails]

    later(envoy)
    assert left() == [True, False, False, False]
    assert [state(envoy, it) for it in mails] == [
        ("filed", None),
        ("waiting", "read"),
        ("waiting", "answered"),
        ("waiting", utc(start_of(TRIP))),
    ]
    assert envoy.entry(code)["folder"] == "Bills"
    user.reads(code), user.reads(question)
    later(envoy, GRACE - 60)
    assert left() == [True, False, False, False]
    later(envoy, 61)
    assert left() == [True, True, False, False]
    user.flags(question, "\\Answered")
    later(envoy)
    assert left() == [True, True, True, False]
    later(envoy, 5 * DAY)
    assert left() == [True] * 4
    assert user.flags_of(ticket) == set()
    assert len(model.requests) == 4


def test_a_reply_in_sent_is_an_answer_and_a_draft_is_not(user, envoy):
    question = user.receives("answered")
    envoy.run_once()
    reply = {"headers": {"In-Reply-To": question.message_id}, "seen": True}
    user.receives("Re", folder="Drafts", **reply)
    user.receives("Another", folder="Sent")
    later(envoy)
    assert user.folder_of(question) == "INBOX"
    user.receives("Re", folder="Sent", **reply)
    later(envoy)
    assert user.folder_of(question) == "Bills"


def test_the_model_is_told_whether_the_user_has_written_to_the_sender(user, envoy, model):
    user.receives("Hello", "me@home.example", to="ann@shop.example", folder="Sent", seen=True)
    for sender in ("ann@shop.example", "bob@shop.example"):
        user.receives("now", sender)
        envoy.run_once()
    envoy.privacy["folders"] = ["Sent"]
    user.receives("now", "ann@shop.example")
    envoy.run_once()
    told = [
        ("has written" in it.opening, "No mail from the owner" in it.opening)
        for it in model.requests
    ]
    assert told == [(True, False), (False, True), (False, False)]


def test_the_daemon_acts_on_a_flag_change_and_at_the_due_time(user, envoy):
    envoy.filing["grace"] = "1s"
    with envoy.daemon():
        code = user.receives("read")
        eventually(lambda: envoy.status()["waiting_mail"])
        user.reads(code)
        eventually(lambda: user.count("INBOX") == 0, seconds=5)


def test_under_read_nothing_leaves_unread(user, envoy):
    envoy.filing["when"] = "read"
    mails = [user.receives(it) for it in ("now", "answered", str(TRIP))]
    user.flags(mails[1], "\\Answered")
    later(envoy, 6 * DAY)
    assert user.count() == 3
    for mail in mails:
        user.reads(mail)
    later(envoy)
    assert user.count("Bills") == 3


def test_under_arrival_mail_whose_time_is_not_now_is_kept(user, envoy):
    envoy.filing["when"] = "arrival"
    code = user.receives("read")
    envoy.run_once()
    user.reads(code)
    user.receives("now", seen=True)
    later(envoy)
    assert (state(envoy, code), envoy.entry(code)["folder"]) == (("kept", None), "INBOX")
    assert user.count() == 2


def test_a_change_of_the_setting_applies_to_the_mail_that_waits(user, envoy):
    code, ticket, other = (user.receives(it) for it in ("read", str(TRIP), "read"))
    envoy.run_once()
    user.reads(code)
    envoy.run_once()
    envoy.filing |= {"when": "read", "grace": "0s"}
    envoy.run_once()
    assert user.folder_of(code) == "Bills"
    later(envoy, 6 * DAY)
    envoy.filing["when"] = "arrival"
    user.reads(other)
    envoy.run_once()
    assert [state(envoy, it)[0] for it in (ticket, other)] == ["skipped"] * 2
    assert user.count() == 2


def test_read_mail_is_filed_only_if_it_came_after_the_setting(user, envoy):
    envoy.filing["when"] = "arrival"
    envoy.run_once()
    before = user.receives("now", seen=True, arrived=time.time() + DAY)
    envoy.filing["when"] = "judged"
    envoy.run_once()
    after = user.receives("read", seen=True, arrived=time.time() - 30 * DAY)
    unread = user.receives("now")
    later(envoy)
    assert [user.folder_of(it) for it in (before, after, unread)] == ["INBOX", "Bills", "Bills"]


def test_read_mail_that_the_user_drags_into_inbox_stays(user, envoy, model):
    (old,) = has_filed(user, "Travel", each=1)
    filed = user.receives("now")
    envoy.run_once()
    user.reads(filed)
    user.drags(old, "INBOX"), user.drags(filed, "INBOX")
    later(envoy)
    assert (user.count(), len(model.requests)) == (2, 1)


@pytest.mark.parametrize("when", ["now", "read"])
def test_flagged_mail_waits_until_it_is_unflagged(user, envoy, when):
    mail = user.receives(when, flagged=when == "now")
    envoy.run_once()
    user.reads(mail)
    envoy.run_once()
    user.flags(mail)
    later(envoy)
    assert (user.folder_of(mail), state(envoy, mail)) == ("INBOX", ("waiting", None))
    assert "until unflagged" in envoy.command("status").out
    user.unflags(mail)
    envoy.run_once()
    assert user.folder_of(mail) == "Bills"


@pytest.mark.parametrize("when", ["now", "answered", str(TRIP)])
def test_mail_marked_unread_is_decided_again_and_stays_until_it_is_read(user, envoy, model, when):
    model.queue("INBOX")
    envoy.run_once()
    mail = user.receives(when, seen=True)
    envoy.run_once()
    user.marks_unread(mail), user.flags(mail, "\\Answered")
    later(envoy, 6 * DAY)
    assert (state(envoy, mail)[0], envoy.entry(mail)["folder"]) == ("waiting", "Bills")
    user.reads(mail)
    later(envoy)
    assert user.folder_of(mail) == "Bills"


def test_mail_marked_unread_before_its_decision_stays_until_it_is_read(user, envoy):
    envoy.run_once()
    envoy.llm["daily_budget_usd"] = 0
    mail = user.receives("now", seen=True)
    envoy.run_once()
    user.marks_unread(mail)
    del envoy.llm["daily_budget_usd"]
    later(envoy)
    assert state(envoy, mail) == ("waiting", "read")


@pytest.mark.parametrize("day", ["0001-01-01", str(TRIP - timedelta(days=5))])
def test_a_day_that_has_come_is_now(user, envoy, day):
    mail = user.receives(day)
    envoy.run_once()
    assert user.folder_of(mail) == "Bills"


def test_a_ticket_that_is_marked_unread_stays_beyond_its_day(user, envoy):
    ticket = user.receives(str(TRIP))
    for acts in (user.reads, user.marks_unread):
        envoy.run_once()
        acts(ticket)
    later(envoy, 6 * DAY)
    assert user.folder_of(ticket) == "INBOX"
    user.reads(ticket)
    later(envoy)
    assert user.folder_of(ticket) == "Bills"


@pytest.mark.parametrize("refile", [True, False])
def test_mail_marked_unread_does_not_age_out_of_inbox(user, envoy, model, refile):
    envoy.filing["refile_when_marked_unread"] = refile
    envoy.ageing = [{"folder": "INBOX", "after": "1d", "to": "Archive"}]
    model.says("INBOX")
    marked, other = user.receives(seen=True), user.receives()
    envoy.run_once()
    user.marks_unread(marked)
    later(envoy, 2 * DAY)
    assert (user.folder_of(marked), user.folder_of(other)) == ("INBOX", "Archive")


@pytest.mark.parametrize(("when", "days"), [("now", 0.9), ("2020-01-01", 6), (str(TRIP), 6)])
def test_a_fresh_login_code_never_leaves_unread(user, envoy, when, days):
    body = "Your verification code is 481 516. It expires in 10 minutes."
    fresh = user.receives(when, body=body)
    stale = user.receives(when, body=body, arrived=time.time() - 3 * DAY)
    later(envoy, days * DAY)
    assert (user.folder_of(fresh), user.folder_of(stale)) == ("INBOX", "Bills")
    user.reads(fresh)
    later(envoy)
    assert user.folder_of(fresh) == "Bills"


def test_under_arrival_a_fresh_login_code_is_kept(user, envoy):
    envoy.filing["when"] = "arrival"
    code = user.receives("now", body="Your verification code is 481516.")
    envoy.run_once()
    assert state(envoy, code) == ("kept", None)


@pytest.mark.parametrize("when", ["read", "answered"])
def test_mail_marked_unread_again_waits_again(user, envoy, model, when):
    mail = user.receives(when)
    envoy.run_once()
    user.reads(mail), user.flags(mail, "\\Answered")
    envoy.run_once()
    user.marks_unread(mail)
    later(envoy)
    assert state(envoy, mail) == ("waiting", "read")
    user.reads(mail)
    later(envoy, GRACE - 60)
    assert user.folder_of(mail) == "INBOX"
    later(envoy, 61)
    assert (user.folder_of(mail), len(model.requests)) == ("Bills", 1)


def test_mail_that_the_user_moves_or_deletes_is_theirs(user, envoy):
    mails = moved, deleted, returned = [user.receives(it) for it in ("read", "answered", "read")]
    envoy.run_once()
    user.reads(deleted)
    envoy.run_once()
    user.drags(moved, "Travel"), user.deletes(deleted, expunge=False)
    user.drags(returned, "Travel"), user.drags(returned, "INBOX")
    envoy.run_once()
    assert [state(envoy, it)[0] for it in mails] == ["gone"] * 3
    user.reads(returned)
    later(envoy)
    assert (user.folder_of(moved), user.folder_of(returned)) == ("Travel", "INBOX")


@pytest.mark.parametrize(
    ("change", "folder"), [("renamed", "Money"), ("deleted", "Other"), ("ruled out", "Other")]
)
def test_the_folder_is_checked_again_when_the_time_has_come(user, envoy, model, change, folder):
    has_filed(user, "Bills", each=3)
    model.says(lambda request: move("Bills", when="read" if "77" in request.subject else "now"))
    mail, *others = (user.receives(**like("Bills", number)) for number in (77, 78, 79))
    envoy.run_once()
    model.says("Other")
    if change == "renamed":
        user.renames("Bills", "Money")
    elif change == "deleted":
        user.deletes_folder("Bills")
    else:
        for other in others:
            user.drags(other, "Other")
    user.reads(mail)
    later(envoy)
    assert user.folder_of(mail) == folder


@pytest.mark.variant("dovecot")
def test_waiting_mail_outlasts_a_new_uidvalidity(server, user, envoy, model):
    unread, read = user.receives("read"), user.receives("answered")
    envoy.run_once()
    user.reads(read)
    envoy.run_once()
    user.close()
    server.process.renumber(server.user)
    with closing(User(server)) as anew:
        later(envoy)
        assert anew.count() == 2
        anew.reads(unread), anew.flags(read, "\\Answered")
        later(envoy)
        assert (anew.count("Bills"), len(model.requests)) == (2, 2)


def test_waiting_mail_teaches_nothing(user, envoy):
    old = time.time() - 60 * DAY
    user.receives("answered", seen=True, arrived=old)
    assert envoy.command("backlog", "--apply", "--yes").code == 0
    envoy.run_once()
    user.receives("answered too", seen=True)
    later(envoy, 10 * DAY)
    assert len(envoy.status()["waiting_mail"]) == 2
    assert not envoy.examples()


def test_undo_cancels_a_wait(user, envoy):
    one, two = user.receives("read"), user.receives("read")
    envoy.run_once()
    assert "Cancelled" in envoy.command("undo", envoy.entry(one)["id"]).out
    assert envoy.command("undo", "--since", "1h", "--yes").code == 0
    user.reads(one), user.reads(two)
    later(envoy)
    assert user.count() == 2


def test_log_why_and_status_show_what_waits_for_what_and_where_it_will_go(user, envoy):
    code = user.receives("read this")
    envoy.run_once()
    status = envoy.status()
    assert (status["healthy"], status["queue"], status["waiting"]) == (True, 0, [])
    assert [(it["folder"], it["until"]) for it in status["waiting_mail"]] == [("Bills", "read")]
    for command in (["log"], ["why", envoy.entry(code)["id"]], ["status"]):
        out = envoy.command(*command).out
        assert "until read" in out
        assert "Bills" in out
    assert "Bills" not in user.folders()


def test_a_dry_run_shows_the_time_and_its_mail_is_filed_afterwards(user, envoy):
    envoy.filing["dry_run"] = True
    code = user.receives("read")
    envoy.run_once()
    user.reads(code)
    later(envoy)
    assert (state(envoy, code), user.count()) == (("planned", "read"), 1)
    envoy.filing["dry_run"] = False
    later(envoy)
    assert user.folder_of(code) == "Bills"


@pytest.mark.parametrize("setting", ["judged", "arrival"])
def test_a_backlog_honours_times(user, envoy, setting):
    envoy.filing["when"] = setting
    old = time.time() - 60 * DAY
    read = user.receives("read", seen=True, arrived=old)
    unread, ticket = (user.receives(it, arrived=old) for it in ("read", str(TRIP)))
    out = envoy.command("backlog", "--apply", "--yes").out
    assert [user.folder_of(it) for it in (read, unread, ticket)] == ["Bills", "INBOX", "INBOX"]
    assert ("waits until read" in out) == (setting == "judged")
    user.reads(unread)
    later(envoy, 6 * DAY)
    assert user.count() == (0 if setting == "judged" else 2)


def test_a_clock_that_jumps_forward_and_back_releases_no_flood(user, envoy):
    for _ in range(11):
        user.receives(str(TRIP))
    code = user.receives("read")
    envoy.run_once()
    user.reads(code)
    envoy.clock.skip(20 * DAY)
    later(envoy, 60)
    envoy.clock.skip(-20 * DAY)
    later(envoy)
    assert (user.count(), user.folder_of(code)) == (11, "Bills")
    later(envoy, 20 * DAY)
    assert user.count() == 11
    later(envoy, 3600)  # the new time has lasted
    assert user.count() == 0


def test_waiting_mail_is_not_fetched_for_a_new_one(user, envoy, relay):
    envoy.through(relay)

    def cost_of_a_new_mail():
        envoy.run_once()
        relay.commands.clear()
        user.receives("now")
        envoy.run_once()
        return [it.name for it in relay.commands], sum(b"BODY" in it.line for it in relay.commands)

    user.receives("now"), user.receives("read")
    cost_of_a_new_mail()
    beside_one = cost_of_a_new_mail()
    for _ in range(30):
        user.receives("read")
    assert cost_of_a_new_mail() == beside_one


@pytest.mark.variant("dovecot")
def test_read_mail_whose_move_is_parked_is_shown_until_it_has_left(user, envoy, model, relay):
    envoy.through(relay)
    envoy.filing["grace"] = "0s"
    user.creates("Bills")
    relay.refuse("CREATE", b"NO [CANNOT] Bad name")
    model.queue(move("Odd", when="read"))
    mail = user.receives("Odd")
    envoy.run_once()
    user.reads(mail)
    for _ in range(4):
        user.receives("now")
        envoy.try_once()
    assert [it["subject"] for it in envoy.status()["parked"]] == ["Odd"]
    assert '"Odd" is parked' in envoy.command("digest").out
    user.drags(mail, "Bills")
    envoy.run_once()
    assert envoy.status()["parked"] == []
