"""Mail is filed without whatever a server offers and then refuses, unless it is essential."""

import pytest

from tests.support.envoy import eventually
from tests.support.histories import has_filed, like
from tests.support.quirks import refuses, refuses_status_of_the_open_folder

BAD, NO = b"BAD Unknown command", b"NO Not supported"

pytestmark = pytest.mark.variant("dovecot")


def files_and_learns(user, envoy):
    envoy.filing["mode"] = "local"
    has_filed(user, "Bills", "Travel", "Health")
    first = user.receives(**like("Bills"))
    envoy.run_once()
    assert user.copies_of(first) == ["Bills"]
    user.drags(first, "Travel")
    second = user.receives(**like("Health"))
    envoy.run_once()
    assert (user.copies_of(second), envoy.status()["corrections"]) == (["Health"], 1)


@pytest.mark.parametrize(
    ("pattern", "status"),
    [
        (rb"^NAMESPACE", BAD),
        (rb"^NAMESPACE", b"NO [UNAVAILABLE] Later"),
        (rb"^(CAPABILITY|ID|UNSELECT|EXAMINE)", BAD),
        (rb"^NOOP", BAD),
        (rb"^LIST.*RETURN", BAD),
        (rb"^LIST.*RETURN", NO),
        (rb"HIGHESTMODSEQ", BAD),
        (rb"HIGHESTMODSEQ", NO),
        (rb"CHANGEDSINCE", BAD),
        (rb"STATUS", BAD),
        (rb"STATUS", NO),
        (rb"^SUBSCRIBE", b"NO [LIMIT] Too many"),
        (rb"^UID MOVE", BAD),
        (rb"^UID (MOVE|EXPUNGE)", BAD),
    ],
)
def test_mail_is_filed_and_drags_are_learnt(user, envoy, relay, pattern, status):
    envoy.through(relay)
    refuses(relay, pattern, status)
    files_and_learns(user, envoy)
    assert relay.connections == 2


@pytest.mark.parametrize("status", [BAD, b"NO [INUSE] It is selected"])
def test_the_daemon_does_without_status_of_the_open_folder(user, envoy, model, relay, status):
    envoy.through(relay)
    refuses_status_of_the_open_folder(relay, status)
    model.says("Bills")
    with envoy.daemon():
        for _ in range(2):
            mail = user.receives()
            eventually(lambda mail=mail: user.copies_of(mail) == ["Bills"])
    assert relay.connections == 2


@pytest.mark.parametrize("item", [b"UIDVALIDITY", b"UIDNEXT", b"MESSAGES", b"UNSEEN"])
@pytest.mark.parametrize("stand_in", [b"", b"%b NIL"])
async def test_a_count_that_is_missing_is_not_zero(relay, relayed, user, item, stand_in):
    for folder in ("INBOX", "Bills", "Travel"):
        user.receives(folder=folder), user.receives(folder=folder, seen=True)
    true = await relayed.status(["INBOX", "Bills", "Travel"])
    relay.replace(rb"^(\* STATUS.*)%b \d+" % item, rb"\1" + stand_in.replace(b"%b", item))
    assert await relayed.status(list(true)) == true


def test_a_server_that_never_tells_uidnext_is_not_taken_for_restored(user, envoy, model, relay):
    envoy.filing["when"] = "arrival"
    envoy.through(relay)
    relay.replace(rb"UIDNEXT \d+", b"X-NONE 0")
    model.says("Bills")
    mails = []
    for _ in range(2):
        mails.append(user.receives())
        envoy.run_once()
        reminder = user.receives(seen=True)
        envoy.run_once()
        user.deletes(reminder)
    old = user.receives(seen=True)
    later = user.receives(seen=True)
    envoy.run_once()
    user.deletes(later)
    user.marks_unread(old)
    envoy.filing["refile_when_marked_unread"] = False
    envoy.run_once()
    assert [user.folder_of(it) for it in (*mails, old)] == ["Bills", "Bills", "INBOX"]
