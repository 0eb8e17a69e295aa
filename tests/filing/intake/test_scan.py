"""Which mail is decided, and which is left alone."""

import time

import pytest

from tests.support.envoy import DAY
from tests.support.user import User, compose


@pytest.mark.parametrize("folder", ["Two Words", "Büro & Co", "Bills/2026"])
def test_new_mail_is_filed_unread_into_a_subscribed_folder(any_server, user, envoy, model, folder):
    invoice = user.receives("Invoice 12")
    model.says(folder)
    envoy.run_once()
    assert user.folder_of(invoice) == folder
    assert user.flags_of(invoice) == set()
    assert folder in user.subscribed()


def test_nothing_is_decided_twice(user, envoy, model):
    kept = user.receives()
    envoy.run_once()
    envoy.run_once()
    assert len(model.requests) == 1
    assert (envoy.entry(kept)["state"], envoy.entry(kept)["folder"]) == ("kept", "INBOX")


def test_read_flagged_deleted_and_old_mail_is_left_alone(user, envoy, model):
    envoy.filing["when"] = "arrival"
    user.receives(seen=True)
    user.receives(flagged=True)
    user.deletes(user.receives(), expunge=False)
    user.receives(arrived=time.time() - 7.1 * DAY)
    user.receives("Recent", arrived=time.time() - 6.9 * DAY)
    envoy.run_once()
    assert [request.subject for request in model.requests] == ["Recent"]


def test_the_cutoff_of_the_first_run_stays(user, envoy, model):
    envoy.run_once()
    during_the_holiday = user.receives()
    envoy.clock.skip(30 * DAY)
    model.says("Bills")
    envoy.run_once()
    assert user.folder_of(during_the_holiday) == "Bills"


@pytest.mark.parametrize(("refile", "folder"), [(True, "Bills"), (False, "INBOX")])
def test_marking_a_read_mail_unread_asks_for_a_decision(user, envoy, model, refile, folder):
    envoy.filing["when"] = "arrival"
    envoy.filing["refile_when_marked_unread"] = refile
    kept, old = user.receives(), user.receives(seen=True, arrived=time.time() - 90 * DAY)
    envoy.run_once()
    user.reads(kept)
    envoy.run_once()
    user.marks_unread(kept)
    user.marks_unread(old)
    model.says("Bills")
    envoy.run_once()
    assert [user.folder_of(kept), user.folder_of(old)] == [folder, folder]


@pytest.mark.parametrize("read_first", [False, True])
def test_mail_dragged_back_stays_for_good(any_server, user, envoy, model, read_first):
    invoice = user.receives()
    model.says("Bills")
    envoy.run_once()
    if read_first:
        user.reads(invoice)
    user.drags(invoice, "INBOX")
    for step in (user.reads, user.marks_unread):
        envoy.run_once()
        step(invoice)
    envoy.run_once()
    assert user.folder_of(invoice) == "INBOX"
    assert len(model.requests) == 1


def test_mail_that_the_user_brings_from_their_own_folder_stays(user, envoy, model):
    mine = user.receives(folder="Bills")
    envoy.run_once()
    user.drags(mine, "INBOX")
    model.says("Bills")
    envoy.run_once()
    assert user.folder_of(mine) == "INBOX"


def test_gmails_move_to_inbox_which_keeps_the_label_is_a_drag_back(user, envoy, model):
    arrived = time.time() - 600
    invoice = user.receives(arrived=arrived)
    model.says("Bills")
    envoy.run_once()
    user.receives(raw=invoice.raw, arrived=arrived)
    envoy.run_once()
    assert sorted(user.copies_of(invoice)) == ["Bills", "INBOX"]


def test_identical_mails_are_each_filed(any_server, user, envoy, model):
    raw = compose(message_id="")
    twin = user.receives(raw=raw, arrived=time.time() - 60)
    user.receives(raw=raw, arrived=time.time() - 60)
    model.says("Bills")
    envoy.run_once()
    user.receives(raw=raw)
    envoy.run_once()
    assert user.copies_of(twin) == ["Bills"] * 3


def test_mails_with_one_message_id_are_decided_apart(user, envoy, model):
    for subject in ("Bills", "Travel"):
        user.receives(subject, message_id="<same@shop.example>")
    model.says(lambda request: request.subject)
    envoy.run_once()
    assert (user.count("Bills"), user.count("Travel")) == (1, 1)


@pytest.mark.variant("dovecot")
def test_after_a_restore_nothing_is_decided_again(server, user, envoy, model):
    kept, filed, back = (user.receives(it) for it in ("INBOX", "Bills", "Bills"))
    model.says(lambda request: request.subject)
    envoy.run_once()
    user.drags(back, "INBOX")
    envoy.run_once()
    for folder in ("INBOX", "Bills"):
        server.process.renumber(server.user, folder)
    user = User(server)  # the restore has ended the old session
    new = user.receives("Travel", "desk@rail.example", "Your seat.")
    envoy.run_once()
    assert [user.folder_of(it) for it in (kept, filed, back, new)] == [
        "INBOX",
        "Bills",
        "INBOX",
        "Travel",
    ]
    assert len(model.requests) == 4
    assert envoy.command("undo", envoy.entry(filed)["id"]).code == 0
    assert user.folder_of(filed) == "INBOX"


def test_a_dry_run_changes_nothing_and_a_real_run_decides_afresh(user, envoy, model, relay):
    envoy.filing["when"] = "arrival"
    envoy.through(relay)
    unread, read_meanwhile = user.receives(), user.receives()
    envoy.filing |= {"dry_run": True, "mark_seen": True}
    model.says("Bills")
    envoy.run_once()
    envoy.run_once()
    assert not {"CREATE", "MOVE", "COPY", "STORE", "SUBSCRIBE", "APPEND"} & set(relay.names)
    assert [(it["state"], it["folder"]) for it in envoy.journal()] == [("planned", "Bills")] * 2

    user.reads(read_meanwhile)
    envoy.filing["dry_run"] = False
    model.says("Travel")
    envoy.run_once()
    envoy.run_once()
    assert [user.folder_of(unread), user.folder_of(read_meanwhile)] == ["Travel", "INBOX"]
    assert len(model.requests) == 3
