"""Mail that the user drags into INBOX stays, wherever it was; mail that comes late is new."""

import time
from contextlib import nullcontext

import pytest

from envoy_daemon.precedent import compare
from tests.support.envoy import DAY, eventually
from tests.support.histories import has_filed, like


@pytest.fixture(autouse=True)
def all_is_a_bill(model):
    model.says("Bills")


def fetched_late(user, days=2):
    return user.receives("Fetched late", "far@away.example", arrived=time.time() - days * DAY)


@pytest.mark.parametrize("folder", ["Trash", "Junk"])
def test_mail_that_is_rescued_stays_for_good(any_server, user, envoy, folder):
    rescued = user.receives("Rescued", folder=folder, arrived=time.time() - DAY)
    envoy.run_once()
    user.drags(rescued, "INBOX")
    late = fetched_late(user)
    envoy.run_once()
    for step in (user.reads, user.marks_unread):
        step(rescued)
        envoy.run_once()
    assert [user.folder_of(rescued), user.folder_of(late)] == ["INBOX", "Bills"]


@pytest.mark.parametrize("seen", [False, True], ids=["unread", "read, then marked unread"])
def test_mail_from_below_a_folders_newest_stays(user, envoy, monkeypatch, seen):
    monkeypatch.setattr(compare, "MAILS_PER_FOLDER", 3)
    deep = user.receives("Deep", folder="Lists", seen=seen, arrived=time.time() - 3 * DAY)
    for _ in range(5):
        user.receives(folder="Lists", seen=True, arrived=time.time() - 2.5 * DAY)
    envoy.run_once()
    user.marks_unread(deep)
    user.drags(deep, "INBOX")
    late = fetched_late(user, days=2 if seen else 4)
    envoy.run_once()
    assert [user.folder_of(deep), user.folder_of(late)] == ["INBOX", "Bills"]


@pytest.mark.parametrize("running", [False, True], ids=["cron", "daemon"])
@pytest.mark.parametrize("is_new", [False, True], ids=["old folder", "new folder"])
@pytest.mark.variant("dovecot")
def test_mail_that_a_filter_has_only_just_filed_stays(user, envoy, running, is_new):
    user.creates(*[] if is_new else ["Lists"])
    envoy.run_once()
    with envoy.daemon() if running else nullcontext():
        eventually(lambda: not running or envoy.status()["connected"])
        # Unlike the others, which would else wait to be read once the drag has been learnt.
        filtered = user.receives(**like("Travel"), folder="Lists", arrived=time.time() - 5)
        user.drags(filtered, "INBOX")
        late, new = fetched_late(user), user.receives("New")
        envoy.run_once()
        eventually(lambda: user.copies_of(late) == user.copies_of(new) == ["Bills"])
    assert user.folder_of(filtered) == "INBOX"


@pytest.mark.variant("no-move")  # nor SAVEDATE
def test_where_nothing_shows_that_mail_is_late_its_sender_must_fit(user, envoy):
    has_filed(user, "Travel", each=2)
    envoy.clock.skip(-60)
    envoy.run_once()
    envoy.clock.skip(60)
    filtered = user.receives(**like("Travel"), folder="Travel", arrived=time.time() - 30)
    user.drags(filtered, "INBOX")
    user.deletes(user.receives(folder="Travel"))
    new = user.receives("New", arrived=time.time() - 10)
    envoy.run_once()
    assert [user.folder_of(filtered), user.folder_of(new)] == ["INBOX", "Bills"]


@pytest.mark.parametrize("days", [2, 400])
def test_mail_that_comes_late_from_no_folder_is_new(user, envoy, days):
    known = user.receives(folder="Trash")
    user.creates("Lists")
    envoy.run_once()
    user.deletes(user.receives(folder="Lists"))
    envoy.run_once()
    user.deletes(known)
    late = fetched_late(user, days)
    envoy.run_once()
    assert user.folder_of(late) == "Bills"


def test_old_mail_that_may_have_been_dragged_stays_but_not_for_good(user, envoy):
    user.creates("Junk")
    envoy.run_once()
    user.deletes(user.receives("Spam", folder="Junk"))
    late = fetched_late(user)
    envoy.run_once()
    assert user.folder_of(late) == "INBOX"
    entry = envoy.entry(late)
    assert (entry["subject"], 'left "Junk"' in entry["reason"]) == ("Fetched late", True)
    envoy.filing["grace"] = "0s"
    for step in (user.reads, user.marks_unread, user.reads):
        step(late)
        envoy.run_once()
    assert user.folder_of(late) == "Bills"


def test_a_folder_that_is_moved_below_trash_is_deleted_and_not_renamed(user, envoy):
    filed = user.receives()
    envoy.run_once()
    user.creates("Trash")
    user.renames("Bills", "Trash/Bills")
    envoy.run_once()
    assert (envoy.entry(filed)["folder"], envoy.status()["corrections"]) == ("Bills", 0)
