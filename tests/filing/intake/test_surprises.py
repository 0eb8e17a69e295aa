"""When much old mail looks new, or the state does not fit, it is left and the user is told."""

import shutil
import time
from contextlib import closing

import pytest

from envoy_daemon.filing.intake.surprises import MANY
from envoy_daemon.store.lock import account_file
from tests.support.envoy import DAY, eventually
from tests.support.user import User

YEAR = 365 * DAY


@pytest.fixture(autouse=True)
def all_is_a_bill(model):
    model.says("Bills")


def old_mail(user, count, age=YEAR, **how):
    return [user.receives(f"Old {n}", arrived=time.time() - age, **how) for n in range(count)]


def told_of_backlog(user):
    (notice,) = user.notices()
    return "envoyd backlog" in notice.get_content()


def test_a_mass_that_is_marked_unread_is_left_alone_but_a_few_are_filed(user, envoy, model):
    envoy.filing["when"] = "arrival"
    told, old = envoy.records_trouble(), old_mail(user, MANY + 5, seen=True)
    envoy.run_once()
    user.client.select_folder("INBOX")
    user.client.remove_flags("1:*", ["\\Seen"], silent=True)
    new = user.receives("New")
    envoy.run_once()
    assert [it.subject for it in model.requests] == [new.subject]
    assert (told_of_backlog(user), len(told())) == (True, 1)

    for step in (user.reads, user.marks_unread):
        for mail in old[:3]:
            step(mail)
        envoy.run_once()
    assert user.count("Bills") == 4
    envoy.command("backlog", "--apply", "--yes")
    assert user.count("Bills") == len(old) + 1


def test_a_mass_that_comes_in_several_commands_is_one_mass(user, envoy, model):
    old_mail(user, 2 * MANY, seen=True)
    began = time.time()
    envoy.clock.now = lambda: began  # however slow this machine is

    def unread_known():
        with envoy.store() as store:
            return len(store.inbox.unread())

    with envoy.daemon():
        eventually(lambda: envoy.status()["connected"])
        user.client.select_folder("INBOX")
        for first, last in ((1, 5), (6, 2 * MANY - 2), (2 * MANY - 1, 2 * MANY)):
            user.client.remove_flags(f"{first}:{last}", ["\\Seen"], silent=True)
            eventually(lambda last=last: unread_known() >= last)
    envoy.run_once()
    assert (model.requests, told_of_backlog(user)) == ([], True)


@pytest.mark.parametrize(("age", "filed"), [(YEAR, 1), (2 * DAY, MANY + 2)])
def test_an_import_is_left_alone_but_the_mail_of_some_days_is_filed(user, envoy, age, filed):
    envoy.run_once()
    old_mail(user, MANY + 1, age)
    user.receives("New")
    envoy.run_once()
    assert (user.count("Bills"), len(user.notices())) == (filed, filed == 1)


def test_all_that_came_while_envoy_was_away_is_filed(user, envoy):
    envoy.clock.skip(-DAY / 2)
    envoy.run_once()
    envoy.clock.skip(YEAR)
    old_mail(user, MANY + 1, 60)
    envoy.run_once()
    assert user.count("INBOX") == 0


def test_old_unread_mail_is_known_again_when_it_is_appended_anew(user, envoy, model):
    (old,) = old_mail(user, 1)
    envoy.run_once()
    user.deletes(old)
    user.receives(raw=old.raw)
    envoy.run_once()
    assert model.requests == []


def test_another_mailbox_under_the_same_name_is_a_first_run(account_on, user, envoy):
    other = account_on()
    with closing(User(other)) as stranger:
        old_mail(stranger, 3, 5 * DAY)
        user.receives()
        envoy.run_once()
        envoy.clock.skip(3 * DAY)
        new = stranger.receives("New")
        envoy.accounts[0] |= other.settings()
        envoy.run_once()
        assert (stranger.count("Bills"), stranger.folder_of(new)) == (1, "Bills")
        assert told_of_backlog(stranger)
    shutil.rmtree(envoy.state_dir)  # it is not about `user`, whom the fixture checks it against


@pytest.mark.variant("dovecot")
def test_another_spelling_of_the_login_changes_nothing(user, envoy, relay):
    user.receives()
    envoy.run_once()
    with envoy.store() as store:
        store.scan.login = ["imap.example", 993, "an alias"]
    envoy.run_once()
    assert user.notices() == []


@pytest.mark.parametrize("noticed_drag", [True, False])
@pytest.mark.parametrize("state", ["empty", "old"])
def test_a_state_that_is_set_back_refiles_nothing(user, envoy, state, noticed_drag):
    envoy.run_once()
    path = account_file(envoy.state_dir, "main", ".db")
    backup = path.read_bytes() if state == "old" else b""
    back = user.receives("Dragged back")
    envoy.run_once()
    user.drags(back, "INBOX")
    if noticed_drag:
        envoy.run_once()
    path.write_bytes(backup)
    new = user.receives("New")
    envoy.run_once()
    envoy.run_once()
    assert (user.folder_of(back), user.folder_of(new)) == ("INBOX", "Bills")
    assert told_of_backlog(user)


@pytest.mark.variant("dovecot")
def test_a_whole_state_folder_from_a_backup_refiles_nothing(user, envoy):
    envoy.run_once()
    backup = shutil.copytree(envoy.state_dir, envoy.home / "backup")
    back = user.receives("Dragged back", arrived=time.time() - 10)
    envoy.run_once()
    user.drags(back, "INBOX")
    envoy.run_once()
    shutil.rmtree(envoy.state_dir)
    backup.rename(envoy.state_dir)
    envoy.run_once()
    assert user.folder_of(back) == "INBOX"


@pytest.mark.parametrize("witness", ["the mail", "the program"])
def test_a_first_run_by_a_slow_clock_leaves_old_mail_alone(user, envoy, monkeypatch, witness):
    old_mail(user, 2)
    if witness == "the mail":
        monkeypatch.setattr("envoy_daemon.filing.intake.first_run._installed", lambda: 0)
        user.receives("Recent")
    envoy.clock.skip(-3 * YEAR)
    envoy.run_once()
    envoy.clock.skip(3 * YEAR)
    user.receives("New")
    envoy.run_once()
    assert (user.count("Bills"), told_of_backlog(user)) == (1 + (witness == "the mail"), True)


def test_one_mail_from_the_future_does_not_make_the_others_old(user, envoy):
    user.receives(arrived=time.time() + 5 * YEAR)
    user.receives()
    envoy.run_once()
    assert user.count("INBOX") == 0
