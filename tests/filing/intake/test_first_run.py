"""A mailbox keeps its state when its account's name changes, and gets no other's."""

from dataclasses import replace

import pytest

from tests.support.envoy import eventually


@pytest.fixture
def back(user, envoy, model):
    """A mail that was filed under the default name, and has just been dragged back."""
    model.says("Bills")
    envoy.filing["when"] = "arrival"
    del envoy.accounts[0]["name"]
    mail = user.receives("Dragged back")
    envoy.run_once()
    user.drags(mail, "INBOX")
    return mail


def files_only_new_mail(user, envoy, back):
    new = user.receives("New")
    envoy.run_once()
    envoy.run_once()
    return (user.folder_of(back), user.folder_of(new)) == ("INBOX", "Bills")


@pytest.mark.parametrize("noticed_drag", [True, False])
@pytest.mark.parametrize("key", ["host", "user", "name"])
def test_a_respelt_account_keeps_its_state(user, envoy, back, key, noticed_drag):
    if noticed_drag:
        envoy.run_once()
    account = envoy.accounts[0]
    host = "127.0.0.1" if account["host"] == "localhost" else "localhost"
    account[key] = {"host": host, "user": account["user"].upper(), "name": "main"}[key]
    assert files_only_new_mail(user, envoy, back)
    assert envoy.journal()[0]["subject"] == "Dragged back"
    assert user.notices() == []


def test_a_daemon_goes_on_with_the_state_under_the_new_name(user, envoy, back):
    with envoy.daemon() as reload:
        envoy.accounts[0]["name"] = "main"
        reload()
        eventually(envoy.journal)
        new = user.receives("New")
        eventually(lambda: user.copies_of(new) == ["Bills"])
    assert user.folder_of(back) == "INBOX"


def test_back_under_the_first_name_the_mail_of_the_meantime_is_left_alone(user, envoy, back):
    envoy.accounts[0]["name"] = "other"
    later = user.receives("Later")
    envoy.run_once()
    user.drags(later, "INBOX")
    envoy.run_once()
    del envoy.accounts[0]["name"]
    assert files_only_new_mail(user, envoy, later)
    assert user.folder_of(back) == "INBOX"


def test_old_mail_is_left_alone_if_the_former_state_is_damaged(user, envoy, back):
    (path,) = envoy.state_dir.glob("*@*.db")
    path.write_bytes(b"rubbish" * 1000)
    envoy.accounts[0]["name"] = "main"
    assert files_only_new_mail(user, envoy, back)


def test_another_mailbox_with_the_same_user_and_uidvalidity_gets_no_state(user, kid, envoy, model):
    model.says("Bills")
    main, kids = envoy.accounts
    envoy.accounts = [kids]
    kid.receives("The kid's")
    envoy.run_once()
    uidvalidity = user.client.folder_status("INBOX", ["UIDVALIDITY"])[b"UIDVALIDITY"]
    with envoy.store("kid") as store:
        login = ["elsewhere.example", 993, main["user"].casefold()]
        store.scan.login = login
        store.bookmark.write(replace(store.bookmark.read(), login=login, uidvalidity=uidvalidity))
    envoy.accounts = [main]
    user.receives("Mine")
    envoy.run_once()
    assert [(line["subject"], line["state"]) for line in envoy.journal()] == [("Mine", "filed")]
