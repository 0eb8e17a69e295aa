"""Exchange's calendar, contacts and tasks are no folders of mail. Elsewhere they are ordinary."""

from types import SimpleNamespace

import pytest

from envoy_daemon.core.values import Role
from envoy_daemon.imap import exchange
from envoy_daemon.imap.names import Names
from envoy_daemon.imap.paths import Entry, Namespaces, encode
from tests.support import quirks
from tests.support.model_replies import call


def groupware(folders, *, announced):
    names = Names([Entry(encode(it)) for it in folders], Namespaces(), exchange=announced)
    return {it.name for it in names.folders() if it.role is Role.GROUPWARE}


@pytest.mark.parametrize("announced", [True, False])
@pytest.mark.parametrize(
    ("trash", "folders"),
    [
        ("Deleted Items", "Calendar Calendar/Birthdays Calendar1 Contacts Tasks Journal"),
        ("Gelöschte Elemente", "Kalender Kontakte Aufgaben Synchronisierungsprobleme/Konflikte"),
        ("Éléments supprimés", "Calendrier Contacts Tâches"),
        ("Posta eliminata", "Calendario Contatti Attività Note"),
        ("Verwijderde items", "Agenda Contactpersonen Taken Logboek"),
        ("Удаленные", "Календарь Контакты Задачи"),
        ("削除済みアイテム", "予定表 連絡先 タスク"),
    ],
)
def test_they_are_known_in_the_users_language(trash, folders, announced):
    own = [trash, "Bills", "Work/Tasks", "INBOX/Contacts"]
    assert groupware([*folders.split(), *own], announced=announced) == set(folders.split())


def test_elsewhere_they_are_the_users_own():
    assert not groupware(["Calendar", "Contacts", "Tasks", "Journal", "Trash"], announced=False)
    assert not groupware(["Tasks", "Contacts", "Deleted Items", "Outbox"], announced=False)


def test_an_english_users_agenda_is_no_dutch_calendar():
    assert groupware(["Calendar", "Tasks", "Agenda"], announced=True) == {"Calendar", "Tasks"}


def test_no_folder_is_made_that_would_pass_for_one_of_them():
    assert Names([], Namespaces(), exchange=True).problem("Tasks/Home")


@pytest.mark.parametrize(
    ("host", "capability", "expected"),
    [
        ("Outlook.Office365.com", "IDLE", True),
        ("imap-mail.outlook.com", "IDLE", True),
        ("mail.example", "CLIENTACCESSRULES", True),
        ("myoutlook.com", "IDLE", False),
    ],
)
def test_it_is_known_by_its_host_or_capabilities(host, capability, expected):
    protocol = SimpleNamespace(greeting=None)
    connection = SimpleNamespace(host=host, capabilities={capability}, protocol=protocol)
    assert exchange.announces_itself(connection) is expected


@pytest.mark.variant("dovecot")
def test_what_was_learnt_of_them_and_planned_for_them_is_dropped(user, envoy, model, relay):
    envoy.through(relay)
    envoy.filing["mode"] = "llm"
    for _ in range(4):
        user.receives("Meeting", folder="Calendar/Team", seen=True)
    filed, archived = user.receives("Meeting"), user.receives("Meeting")
    model.says("Calendar/Team")
    envoy.run_once()
    user.reads(archived)
    user.drags(archived, "Archive")
    decided = user.receives("Meeting")
    relay.refuse("MOVE", b"NO [UNAVAILABLE] Not now")
    assert envoy.try_once()

    relay.heal()
    quirks.greets_with(relay, b"The Microsoft Exchange IMAP4 service is ready.")
    envoy.clock.skip(4 * 86400)
    model.requests.clear()
    model.queue(call("list_folders"))
    model.says("Meetings")
    envoy.run_once()
    assert user.folder_of(decided) == "Meetings"
    assert not any(b"Calendar" in request.raw for request in model.requests)
    assert envoy.command("undo", envoy.entry(filed)["id"]).code == 0
    assert user.folder_of(filed) == "INBOX"
