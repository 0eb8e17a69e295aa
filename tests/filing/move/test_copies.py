"""Whatever COPYUID says, each mail is found, and no source goes on its word alone."""

import time

import pytest

from tests.support import quirks

LIES = {
    "reversed": lambda uidvalidity, uids: (uidvalidity, uids[::-1]),
    "another UIDVALIDITY": lambda uidvalidity, uids: (0, uids),
    "older mail": lambda uidvalidity, uids: (uidvalidity, [uid - 1 for uid in uids]),
    "no mail": lambda uidvalidity, uids: (uidvalidity, [uid + 50 for uid in uids]),
}


@pytest.mark.variant("dovecot", "no-move")
@pytest.mark.parametrize("lie", LIES)
def test_undo_finds_each_mail(user, envoy, model, relay, lie):
    envoy.through(relay)
    quirks.misnames_copies(relay, LIES[lie])
    user.receives("Older", folder="Bills", seen=True)
    together = [user.receives(f"Invoice {number}", seen=True) for number in range(3)]
    alone = user.receives("Alone")
    model.says("Bills")
    envoy.run_once()
    assert envoy.command("backlog", "--yes").code == 0
    assert envoy.command("backlog", "--apply", "--yes").code == 0
    assert user.count("Bills") == 5
    for mail in (together[0], alone):
        assert envoy.command("undo", envoy.entry(mail)["id"]).code == 0
    assert [user.folder_of(it) for it in (*together, alone)] == ["INBOX", "Bills", "Bills", "INBOX"]


@pytest.mark.variant("dovecot", "no-move")
def test_a_copy_that_is_named_but_not_made_costs_no_mail(user, envoy, model, relay):
    envoy.through(relay)
    user.creates("Bills")
    uidvalidity = user.client.folder_status("Bills")[b"UIDVALIDITY"]
    for verb in ("MOVE", "COPY"):
        relay.refuse(verb, b"OK [COPYUID %d 1 1] Done" % uidvalidity)
    invoice = user.receives()
    model.says("Bills")
    envoy.run_once()
    assert (user.folder_of(invoice), envoy.entry(invoice)["state"]) == ("INBOX", "parked")


@pytest.mark.variant("no-move")
def test_a_target_that_is_made_anew_just_before_the_copy_gets_it_once(user, envoy, model, relay):
    envoy.through(relay)
    user.receives(folder="Bills")
    relay.before("COPY", lambda _: user.deletes_folder("Bills") or user.creates("Bills"), times=1)
    invoice = user.receives()
    model.says("Bills")
    envoy.run_once()
    assert user.folder_of(invoice) == "Bills"


@pytest.mark.variant("dovecot")
def test_one_mail_that_lands_where_it_was_foretold_is_not_looked_at(user, envoy, model, relay):
    envoy.through(relay)
    user.creates("Bills")
    user.receives()
    model.says("Bills")
    envoy.run_once()
    assert not {"EXAMINE", "FETCH"} & set(relay.names[relay.names.index("MOVE") :])


@pytest.mark.variant("dovecot")
def test_a_mail_that_bore_the_label_already_is_filed(user, envoy, model, relay):
    """Gmail then only takes it out of INBOX, and names its old place."""
    envoy.through(relay)
    invoice = user.receives()
    user.receives(raw=invoice.raw, folder="Bills")
    user.creates("Elsewhere")
    uidvalidity = user.client.folder_status("Bills")[b"UIDVALIDITY"]
    relay.before("MOVE", lambda it: setattr(it, "line", it.line.replace(b"Bills", b"Elsewhere")))
    quirks.misnames_copies(relay, lambda *_: (uidvalidity, [1]))
    model.says("Bills")
    envoy.run_once()
    assert envoy.entry(invoice)["state"] == "filed"


@pytest.mark.variant("no-move")
def test_an_older_twin_that_is_named_does_not_pass_for_the_copy(user, envoy, model, relay):
    envoy.through(relay)
    now = time.time()
    mail = user.receives(arrived=now)
    user.receives(raw=mail.raw, folder="Bills", arrived=now)
    uidvalidity = user.client.folder_status("Bills")[b"UIDVALIDITY"]
    relay.refuse("COPY", b"OK [COPYUID %d 1 1] Done" % uidvalidity)
    model.says("Bills")
    envoy.try_once()
    assert user.copies_of(mail) == ["Bills", "INBOX"]
