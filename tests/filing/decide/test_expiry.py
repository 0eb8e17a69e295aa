"""Mail leaves once it has stopped mattering, read or not, unless the user holds it."""

import time
from datetime import timedelta
from email.utils import formatdate

import pytest

from envoy_daemon.core.clock import local_day, start_of, utc
from tests.support.envoy import DAY, eventually
from tests.support.histories import has_filed, like
from tests.support.invitations import calendar, invitation
from tests.support.model_replies import move

HOUR = 3600
CODE = {"subject": "Your login code", "body": "Your login code is 481516."}


@pytest.fixture(autouse=True)
def expires_in_an_hour(model):
    model.says(move("Codes", when="read", expires="1h"))


def later(envoy, seconds):
    envoy.run_once()
    envoy.clock.skip(seconds)
    envoy.run_once()


@pytest.mark.on_gmail_too
def test_it_leaves_unread_with_its_cause_and_can_be_undone(user, envoy, model):
    mail = user.receives(arrived=(arrived := int(time.time()) - 600))
    later(envoy, HOUR - 700)
    entry = envoy.entry(mail)
    assert (entry["until"], entry["expires"], entry["cause"]) == ("read", utc(arrived + HOUR), None)
    for command in (["status"], ["why", entry["id"]]):
        assert "until read, or until it expires on" in envoy.command(*command).out
    later(envoy, 200)
    assert (user.folder_of(mail), user.flags_of(mail)) == ("Codes", set())
    assert envoy.entry(mail)["cause"] == "expired"
    assert "It expired on" in envoy.command("why", entry["id"]).out
    assert envoy.command("undo", entry["id"]).code == 0
    later(envoy, 400 * DAY)
    assert (user.folder_of(mail), len(model.requests)) == ("INBOX", 1)


def test_the_daemon_wakes_for_it(user, envoy, model):
    model.says(move("Codes", when="done", expires="2s"))
    with envoy.daemon():
        eventually(lambda: envoy.status()["last_check"])
        mail = user.receives()
        eventually(lambda: "Codes" in user.folders() and user.count("Codes"))
    assert envoy.entry(mail)["cause"] == "expired"


def test_a_day_counts_from_its_start_and_mail_read_before_then_has_not_expired(user, envoy, model):
    day = local_day(time.time()) + timedelta(days=3)
    model.says(move("Codes", when="read", expires=day))
    envoy.run_once()
    mail = user.receives(seen=True)
    later(envoy, 4 * DAY)
    entry = envoy.entry(mail)
    assert (entry["state"], entry["expires"], entry["cause"]) == ("filed", utc(start_of(day)), None)


def test_flagged_mail_and_mail_marked_unread_stay(user, envoy):
    envoy.run_once()
    flagged, marked, other = user.receives(flagged=True), user.receives(seen=True), user.receives()
    envoy.run_once()
    user.marks_unread(marked)
    later(envoy, 2 * DAY)
    assert [user.folder_of(mail) for mail in (flagged, marked, other)] == ["INBOX"] * 2 + ["Codes"]


def test_after_a_drag_back_like_mail_does_not_leave_unread(user, envoy):
    first = user.receives(**like("Travel"))
    later(envoy, 2 * HOUR)
    user.drags(first, "INBOX")
    second = user.receives(**like("Travel", 100))
    later(envoy, 2 * DAY)
    assert [user.folder_of(mail) for mail in (first, second)] == ["INBOX"] * 2


def test_under_read_it_expires_only_once_read(user, envoy, model):
    envoy.filing["when"] = "read"
    model.says(move("Codes", when="done", expires="1h"))
    mail = user.receives()
    later(envoy, DAY)
    assert user.folder_of(mail) == "INBOX"
    user.reads(mail)
    later(envoy, HOUR)
    assert user.folder_of(mail) == "Codes"


def test_under_arrival_only_mail_that_has_expired_already_leaves(user, envoy):
    envoy.filing["when"] = "arrival"
    dead, live = user.receives(arrived=time.time() - 2 * HOUR), user.receives()
    later(envoy, DAY)
    assert [user.folder_of(mail) for mail in (dead, live)] == ["Codes", "INBOX"]


def test_a_dry_run_moves_nothing_and_the_mail_expires_after_going_live(user, envoy):
    envoy.filing["dry_run"] = True
    dead, live = user.receives(arrived=time.time() - 2 * HOUR), user.receives()
    envoy.run_once()
    assert [envoy.entry(mail)["cause"] for mail in (dead, live)] == ["expired", None]
    assert user.count() == 2
    envoy.filing["dry_run"] = False
    later(envoy, 2 * HOUR)
    assert user.count("Codes") == 2


def test_a_clock_that_is_ahead_expires_nothing(user, envoy):
    envoy.run_once()
    envoy.clock.skip(30 * DAY)
    mail = user.receives()
    later(envoy, 60)
    assert user.folder_of(mail) == "INBOX"


def test_woken_mail_is_read_before_it_expires(user, envoy):
    envoy.snooze["folder"] = "Later"
    mail = user.receives()
    envoy.run_once()
    user.drags(mail, "Later/2h")
    later(envoy, 3 * HOUR)
    later(envoy, HOUR)
    assert user.folder_of(mail) == "INBOX"


def test_a_fresh_code_stays_for_a_day_although_the_model_says_now(user, envoy, model):
    model.says("Codes")
    code = user.receives(**CODE)
    later(envoy, DAY - HOUR)
    assert user.folder_of(code) == "INBOX"
    later(envoy, 2 * HOUR)
    assert (user.folder_of(code), envoy.entry(code)["cause"]) == ("Codes", "expired")


@pytest.mark.parametrize("when", ["judged", "arrival"])
def test_unsure_mail_never_leaves_unread_and_is_doubtful(user, envoy, model, when):
    envoy.filing["when"] = when
    model.says(lambda request: move("Bills", expires="1s", sure=request.subject == "Sure"))
    sure, unsure = user.receives("Sure"), user.receives("Unsure")
    later(envoy, HOUR)
    assert [user.folder_of(mail) for mail in (sure, unsure)] == ["Bills", "INBOX"]
    if when == "judged":
        doubtful = envoy.command("digest", "--json").lines[0]["doubtful"]["mails"]
        assert [mail["subject"] for mail in doubtful] == ["Unsure"]
        assert "will go to Bills" in envoy.command("digest").out
        user.reads(unsure)
        later(envoy, HOUR)
        assert user.folder_of(unsure) == "Bills"


# Without the model


def unusual(subject, more="Please call me today."):
    """Enough like the sender's mail for precedent to know its folder, but not to file it unread."""
    usual = like("Travel")
    return usual | {"subject": f"{subject} {usual['subject']}", "body": f"{more} {usual['body']}"}


@pytest.fixture(params=["local", "private"])
def no_model(request, user, envoy, model):
    has_filed(user, "Bills", "Travel")
    if request.param == "local":
        envoy.filing["mode"] = "local"
    else:
        envoy.privacy["folders"] = ["Travel"]
    envoy.run_once()
    yield
    assert "rail.example" not in [request.sender.partition("@")[2] for request in model.requests]


@pytest.mark.usefixtures("no_model")
def test_codes_invitations_and_dated_mail_expire_by_themselves(user, envoy):
    now = time.time()
    dated = user.receives(**unusual("Urgent:"), headers={"Expires": formatdate(now + HOUR)})
    code = user.receives(**unusual("Login code:", CODE["body"]))
    talk = user.receives(raw=invitation(calendar(start=now + 3 * DAY), **unusual("Urgent:")))
    series = calendar("RRULE:FREQ=WEEKLY", start=now - 30 * DAY, uid="weekly")
    weekly = user.receives(raw=invitation(series, **unusual("Urgent:")))
    garbled = user.receives(**unusual("Urgent:"), headers={"Expires": "0"})
    mails = dated, code, talk, weekly, garbled
    for left, seconds in enumerate([0, 2 * HOUR, DAY, 3 * DAY]):
        later(envoy, seconds)
        assert [user.folder_of(mail) for mail in mails] == ["Travel"] * left + ["INBOX"] * (
            5 - left
        )
    assert envoy.entry(talk)["expires"] == utc(start_of(local_day(now + 4 * DAY)))


@pytest.mark.usefixtures("no_model")
def test_no_sender_can_make_a_bill_or_an_alert_expire(user, envoy):
    past, now = {"Expires": formatdate(time.time() - DAY)}, time.time()
    mails = [
        user.receives(**unusual("Payment failed:"), headers=past),
        user.receives(**unusual("Urgent:", "Die Rechnung ist offen."), headers=past),
        user.receives(**unusual("Security alert:", CODE["body"])),
        user.receives(raw=invitation(calendar(start=now - 3 * DAY), **unusual("Overdue:"))),
    ]
    later(envoy, 3 * DAY)
    entries = [envoy.entry(mail) for mail in mails]
    assert {(entry["state"], entry["expires"]) for entry in entries} == {("waiting", None)}


@pytest.mark.usefixtures("no_model")
def test_only_a_later_version_from_its_sender_settles_an_invitation(user, envoy, model):
    model.says("INBOX")

    def invites(version, sender="trips@rail.example", **more):
        event = calendar(f"SEQUENCE:{version}", start=time.time() + 9 * DAY, **more)
        return user.receives(raw=invitation(event, **unusual("Urgent:") | {"sender": sender}))

    first = invites(1)
    invites(0), invites(2, uid="other"), invites(2, "x@evil.example"), invites(2, method="REPLY")
    envoy.run_once()
    assert user.folder_of(first) == "INBOX"
    update, cancellation = invites(2), invites(3, method="CANCEL")
    envoy.run_once()
    folders = [user.folder_of(mail) for mail in (first, update, cancellation)]
    assert folders == ["Travel", "Travel", "INBOX"]


def test_mail_for_which_precedent_knows_no_folder_stays(user, envoy):
    envoy.filing["mode"] = "local"
    code = user.receives(**CODE)
    later(envoy, 3 * DAY)
    assert (user.folder_of(code), envoy.entry(code)["expires"]) == ("INBOX", None)


def test_the_model_is_told_of_an_invitation_in_a_large_mail(any_server, user, envoy, model):
    event = calendar("DTSTART:20270305T093000", "LOCATION:Room 4", method="CANCEL")
    user.receives(raw=invitation(event, body="An item.\n" * 40_000, attachment=bytes(300_000)))
    envoy.run_once()
    told = "Invitation: cancelled; starts Fri 2027-03-05 09:30; last day 2027-03-05; place: Room 4"
    assert told in model.requests[0].opening
