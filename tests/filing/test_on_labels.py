"""Gmail and Proton: one mail has many labels, and the web client acts on whole conversations."""

import time

import pytest

from envoy_daemon.filing.intake import sources
from envoy_daemon.precedent import compare, downloads
from tests.privacy.snooping import SECRETS, seen_by_anyone
from tests.support.envoy import DAY, eventually
from tests.support.histories import has_filed, like
from tests.support.model_replies import call, expects_reply, move
from tests.support.user import Letter, compose

HOUR = 3600
ME = "me@home.example"

on_gmail = pytest.mark.variant("gmail")
on_both = pytest.mark.variant("gmail", "proton")


@pytest.fixture(autouse=True)
def filing(envoy, model):
    """The model has a mail wait if its subject says so."""
    envoy.filing["grace"] = "0s"
    model.says(lambda asked: move("Bills", when="read" if "waits" in asked.subject else "now"))


def after(envoy, seconds):
    envoy.run_once()
    envoy.clock.skip(seconds)
    envoy.run_once()


def answering(*mails):
    return {"headers": {"References": " ".join(mail.message_id for mail in mails)}}


def archive_of(server):
    return "Archive" if server.variant == "proton" else "All Mail"


def taught(envoy):
    return {subject: folder for subject, folder, _ in envoy.examples()}


# Move to Inbox


@on_both
@pytest.mark.parametrize("age", [0, HOUR])
def test_mail_that_is_moved_to_the_inbox_stays(server, user, envoy, model, age):
    label = "Labels/Red" if server.variant == "proton" else "Red"
    mails = [
        user.receives(folder=folder, arrived=time.time() - age)
        for folder in (label, archive_of(server), "INBOX")
    ]
    mails.append(user.sends("Re: Hello", **answering(mails[0])))
    envoy.run_once()
    for mail in mails[:3]:
        user.labels(mail, "INBOX")
    after(envoy, DAY)
    assert (user.count(), len(model.requests)) == (4, 1)
    assert user.copies_of(mails[0]) == ["INBOX", label]


@on_gmail
def test_it_stays_although_it_is_older_than_all_that_the_survey_knows(user, envoy, monkeypatch):
    for module in (compare, sources):
        monkeypatch.setattr(module, "MAILS_PER_FOLDER", 3)
    old, *_ = has_filed(user, "Travel", each=5, into="All Mail")
    envoy.run_once()
    user.labels(old, "INBOX"), user.marks_unread(old)
    fetched_in = user.receives(arrived=time.time() - HOUR)
    envoy.run_once()
    assert [user.folder_of(mail) for mail in (old, fetched_in)] == ["INBOX", "Bills"]


@on_gmail
def test_it_teaches_as_a_drag_back_until_it_is_archived_again(user, envoy):
    mine, envoys = user.receives("Mine", folder="Travel", seen=True), user.receives("Envoy's")
    envoy.run_once()
    user.labels(mine, "INBOX"), user.labels(envoys, "INBOX")
    envoy.run_once()
    assert envoy.examples() == {("Mine", "INBOX", "Travel"), ("Envoy's", "INBOX", "Bills")}
    assert envoy.status()["corrections"] == 1
    user.archives(mine)
    envoy.run_once()
    assert taught(envoy)["Mine"] == "Travel"


@pytest.mark.variant("gmail", "dovecot")
def test_mail_that_a_filter_labels_as_it_delivers_it_is_new(user, envoy, relay):
    """Also if it comes between the scan and the survey, which so meets its label first."""
    user.creates("Red")
    envoy.run_once()
    envoy.through(relay)
    raws, arrived = [compose(), compose()], time.time() - 60

    def deliver(raw):
        for folder in ("Red", "INBOX"):
            user.receives(raw=raw, folder=folder, arrived=arrived)

    def before_the_survey(command):
        if raws and {"SEARCH", "FETCH"} & set(relay.names):
            deliver(raws.pop())

    deliver(raws.pop())
    relay.before("LIST", before_the_survey)
    after(envoy, 1)
    assert [user.count(folder) for folder in ("INBOX", "Red", "Bills")] == [0, 2, 2]


def test_a_second_delivery_of_a_mail_that_lies_in_a_folder_is_new(user, envoy):
    first = user.receives(folder="Red", arrived=time.time() - HOUR)
    envoy.run_once()
    user.receives(raw=first.raw, arrived=time.time() - 60)
    envoy.run_once()
    assert user.copies_of(first) == ["Bills", "Red"]


# All Mail


@on_both
def test_only_unlabelled_mail_teaches_as_the_archive_does(server, user, envoy, model):
    envoy.snooze["folder"] = "Later"
    for folder in ("Travel", "Sent", "Drafts", "Trash", "Later/3 days", archive_of(server)):
        user.receives(folder, folder=folder, seen=True)
    waits = user.receives("It waits")
    envoy.run_once()
    assert taught(envoy) == {"Travel": "Travel", archive_of(server): "INBOX"}
    user.drags(waits, "Archive") if server.variant == "proton" else user.archives(waits)
    envoy.run_once()
    assert taught(envoy)["It waits"] == "INBOX"
    user.labels(waits, "Travel")
    envoy.run_once()
    assert taught(envoy)["It waits"] == "Travel"


@on_gmail
def test_the_daemon_learns_from_archiving_and_sees_a_move_to_the_inbox(user, envoy, model):
    user.creates(*(f"Label {number}" for number in range(12)))
    waits, old = user.receives("It waits"), user.receives("Old", folder="All Mail")
    with envoy.daemon():
        eventually(lambda: model.requests and "Old" in taught(envoy))
        user.archives(waits), user.labels(old, "INBOX")
        envoy.clock.skip(120)
        eventually(lambda: "It waits" in taught(envoy))
    assert (user.folder_of(old), len(model.requests)) == ("INBOX", 1)


@on_gmail
def test_all_mail_has_its_share_of_the_daily_download(user, envoy, relay, monkeypatch):
    monkeypatch.setattr(downloads, "DAILY_BYTES", 800_000)
    envoy.through(relay)
    for number in range(15):
        for folder in ("Travel", "All Mail"):
            body = "a line of text\n" * 3000
            user.receives(f"{folder} {number}", body=body, folder=folder, seen=True)
    envoy.run_once()
    assert relay.bytes_down < 800_000
    assert set(taught(envoy).values()) == {"Travel", "INBOX"}
    after(envoy, DAY), after(envoy, DAY)
    assert len(taught(envoy)) == 30

    relay.commands.clear()
    envoy.run_once()
    assert not [one for one in relay.commands if b"All Mail" in one.line and one.name != "STATUS"]


@on_gmail
def test_private_mail_stays_private_in_all_mail(user, envoy, model):
    envoy.privacy["folders"] = ["Health"]
    unlabelled, *_ = has_filed(user, "Health", each=4)
    has_filed(user, "Travel", each=2, into="All Mail")
    envoy.run_once()
    user.archives(unlabelled, "Health")
    user.receives("Your results", body="We will discuss them."), user.receives(**like("Travel"))
    envoy.run_once()
    seen = seen_by_anyone(envoy, model)
    assert "train ticket 0" in seen
    assert not [secret for secret in SECRETS if secret in seen]


# Snooze


@on_gmail
def test_a_snoozed_conversation_comes_back_without_my_own_mail(user, envoy, model):
    envoy.snooze["folder"] = "Later"
    earlier = user.receives("Hello")
    mine = user.sends("Re: Hello", **answering(earlier))
    latest = user.receives("It waits", **answering(earlier, mine))
    note = user.receives("Note that waits", ME)
    user.labels(note, "Sent")
    envoy.run_once()
    user.moves(latest, "Later/2h"), user.moves(note, "Later/2h")
    after(envoy, 2 * HOUR + 1)
    assert (user.copies_of(mine), user.flags_of(mine)) == (["Sent"], {"\\Seen"})
    assert (user.count(), user.count("Later/2h"), user.notices()) == (3, 0, [])
    user.reads(earlier), user.reads(latest)
    after(envoy, 1)
    assert user.folder_of(earlier) == user.folder_of(latest) == "Bills"
    assert envoy.entry(earlier)["state"] == "filed"
    assert (len(model.requests), envoy.status()["corrections"]) == (3, 0)


@on_both
def test_a_reminder_comes_in_place_of_my_own_mail_if_nothing_else_would(user, envoy):
    envoy.snooze["folder"] = "Later"
    first = user.sends("Lunch?")
    user.sends("Re: Lunch?", **answering(first))
    user.labels(first, "Later/2h")
    after(envoy, 2 * HOUR + 1)
    assert [mail["Subject"] for mail in user.notices()] == ["Snoozed until now: Lunch?"]
    assert (user.count(), user.count("Later/2h"), user.count("Sent")) == (1, 0, 2)


@on_gmail
def test_mail_that_gets_the_snooze_label_and_stays_in_the_inbox_is_filed_once(user, envoy):
    envoy.snooze["folder"] = "Later"
    mail = user.receives("It waits")
    envoy.run_once()
    user.labels(mail, "Later/2h")
    after(envoy, 2 * HOUR + 1)
    user.reads(mail)
    envoy.run_once()
    assert user.folder_of(mail) == "Bills"
    assert [entry["state"] for entry in envoy.journal()] == ["filed", "filed"]


@pytest.mark.variant("gmail", "proton", "dovecot")
@pytest.mark.parametrize("is_seen_there", [True, False])
def test_mail_waits_again_after_the_providers_own_snooze(user, envoy, model, is_seen_there):
    user.creates("Snoozed", "Travel")
    mail, put_back = user.receives("It waits"), user.receives("That waits")
    envoy.run_once()
    user.drags(mail, "Snoozed")
    if is_seen_there:
        envoy.run_once()
    user.drags(mail, "INBOX")
    envoy.run_once()
    assert (user.folder_of(mail), envoy.entry(mail)["state"]) == ("INBOX", "waiting")

    user.drags(put_back, "Snoozed"), envoy.run_once()
    user.drags(put_back, "Travel"), envoy.run_once()
    user.drags(put_back, "INBOX")
    user.reads(mail), user.reads(put_back)
    after(envoy, 1)
    assert [user.folder_of(one) for one in (mail, put_back)] == ["Bills", "INBOX"]
    assert len(model.requests) == 2


def test_mail_whose_time_came_in_the_providers_snooze_is_not_hidden_at_once(user, envoy, model):
    model.says(move("Codes", when="read", expires="1h"))
    mail = user.receives()
    envoy.run_once()
    user.drags(mail, "Snoozed")
    after(envoy, 2 * HOUR)
    user.drags(mail, "INBOX")
    envoy.run_once()
    assert user.folder_of(mail) == "INBOX"
    user.reads(mail)
    envoy.run_once()
    assert user.folder_of(mail) == "Codes"


# The other features


@on_gmail
def test_deleting_a_reminder_spares_the_sent_mail_and_a_reply_to_it_is_obeyed(user, envoy, model):
    envoy.follow_up["after"] = "1h"
    envoy.accounts[0]["addresses"] = [ME]
    envoy.run_once()
    model.says(lambda _: expects_reply())
    asked, answered = user.sends("Lunch?"), user.sends("Dinner?")
    user.receives("Re: Dinner?", folder="All Mail", **answering(answered))
    draft = user.receives("Re: Lunch?", "me@alias.example", folder="Drafts", **answering(asked))
    user.flags(draft, "\\Draft")
    after(envoy, HOUR + 1)
    (reminder,) = user.notices()
    assert reminder["Subject"] == "No reply yet: Lunch?"

    model.queue(call("pause"), "Very well.")
    reply = user.replies(reminder, "Leave my mail alone for now.", copies=["Sent"])
    envoy.run_once()
    user.receives(raw=reply.raw)  # it is delivered only now
    assert "paused" in envoy.command("status").out
    envoy.command("resume"), envoy.run_once()
    assert user.copies_of(reply) == ["Requests", "Sent"]

    user.labels(Letter(b"", reminder["Message-ID"]), "Trash")
    assert (user.folder_of(asked), user.notices()) == ("Sent", [])


@on_gmail
def test_a_conversation_is_muted_and_its_sender_blocked_until_a_label_comes_off(user, envoy):
    envoy.mute["folder"], envoy.block["folder"] = "Muted", "Blocked"
    envoy.accounts[0]["addresses"] = [ME]
    party, offer = user.receives("Party waits", "bo@club.example"), user.receives("Offer waits")
    user.sends("Re: Party", **answering(party)), user.sends("Stop", **answering(offer))
    envoy.run_once()
    user.moves(party, "Muted"), user.moves(offer, "Blocked")

    def go_to():
        mails = [user.receives("Re", "cy@club.example", **answering(party)), user.receives("More")]
        envoy.run_once()
        return [user.folder_of(mail) for mail in mails], mails[1]

    folders, deleted = go_to()
    assert folders == ["Muted", "Blocked"]
    user.labels(deleted, "Trash")
    folders, archived = go_to()
    assert folders == ["Muted", "Blocked"]
    user.labels(party, "INBOX"), user.archives(archived, "Blocked")
    envoy.run_once()
    assert go_to()[0] == ["Bills", "Bills"]


@on_gmail
def test_undo_leaves_the_label_that_a_filter_gave(user, envoy):
    labelled, plain = user.receives(), user.receives()
    user.labels(labelled, "Bills")
    envoy.run_once()
    assert (user.count(), user.count("Bills")) == (0, 2)
    result = envoy.command("undo", "--since", "1h", "--yes")
    assert "Put 2 mails back" in result.out
    envoy.run_once()
    assert (user.copies_of(labelled), user.copies_of(plain)) == (["Bills", "INBOX"], ["INBOX"])
