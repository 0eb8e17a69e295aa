"""Decisions are carried out, unless the user got there first."""

import pytest

from envoy_daemon.filing.decide import queue
from envoy_daemon.filing.move import mover
from envoy_daemon.store.transitions import Step, Transitions
from tests.support.envoy import DAY
from tests.support.histories import has_filed, like


@pytest.mark.parametrize(
    ("act", "folder", "state"),
    [
        (lambda user, mail: user.reads(mail), "INBOX", "skipped"),
        (lambda user, mail: user.flags(mail), "INBOX", "skipped"),
        (lambda user, mail: user.drags(mail, "Mine"), "Mine", "gone"),
        (lambda user, mail: user.deletes(mail), None, "gone"),
    ],
    ids=["reads", "flags", "drags", "deletes"],
)
def test_the_user_wins_while_the_model_thinks(user, envoy, model, act, folder, state):
    envoy.filing["when"] = "arrival"
    invoice = user.receives()
    model.says(lambda _: act(user, invoice) or "Bills")
    envoy.run_once()
    assert (user.folder_of(invoice), envoy.entry(invoice)["state"]) == (folder, state)
    assert "Bills" not in user.folders()


@pytest.mark.variant("no-move", "no-uidplus")
def test_mail_that_another_client_flagged_deleted_is_not_purged(user, envoy, model):
    undecided = user.receives()
    user.deletes(undecided, expunge=False)
    invoice = user.receives()
    user.flags(invoice, "$Label1")
    model.says("Bills")
    envoy.run_once()
    assert user.copies_of(undecided, deleted=True) == ["INBOX"]
    assert (user.folder_of(invoice), user.flags_of(invoice)) == ("Bills", {"$Label1"})


def test_mail_for_one_folder_moves_in_one_command(user, envoy, model, relay):
    envoy.through(relay)
    envoy.filing["max_new_folders_per_day"] = 0
    for _ in range(20):
        user.receives()
    model.says("Bills")
    envoy.run_once()
    user.creates("Bills")
    envoy.run_once()
    assert (user.count("Bills"), relay.names.count("MOVE")) == (20, 1)


@pytest.mark.parametrize(("patience", "commands"), [(3600, 1), (0, 3)])
def test_a_flood_moves_in_few_commands_but_waits_only_so_long(
    user, envoy, relay, monkeypatch, patience, commands
):
    monkeypatch.setattr(queue, "BATCH", 2)
    monkeypatch.setattr(mover, "_GATHER_SECONDS", patience)
    envoy.through(relay)
    envoy.filing["mode"] = "local"
    has_filed(user, "Bills", "Travel")
    bills = [user.receives(**like("Bills", number)) for number in range(100, 106)]
    envoy.run_once()
    assert ({*map(user.folder_of, bills)}, relay.names.count("MOVE")) == ({"Bills"}, commands)


def test_past_the_days_new_folders_mail_waits_for_tomorrow(user, envoy, model):
    envoy.filing |= {"max_new_folders_per_day": 2, "workers": 1}
    mails = [user.receives(it) for it in ("One", "Two", "Three", "One")]
    model.says(lambda request: request.subject)
    envoy.run_once()
    envoy.run_once()
    assert [user.folder_of(it) for it in mails] == ["One", "Two", "INBOX", "One"]
    assert "max_new_folders_per_day" in envoy.status()["waiting"][0]
    envoy.clock.skip(DAY)
    envoy.run_once()
    assert user.folder_of(mails[2]) == "Three"
    assert len(model.requests) == 4


def test_a_deleted_folder_is_not_created_again(user, envoy, model):
    user.receives()
    model.says(lambda request: "Bills" if request.turn == 1 else "INBOX")
    envoy.run_once()
    user.deletes_folder("Bills")
    second = user.receives()
    envoy.run_once()
    assert (user.folder_of(second), "Bills" in user.folders()) == ("INBOX", False)
    assert "deleted" in str(model.requests[-1].results)


def test_a_folder_deleted_while_the_model_thinks_is_not_created_again(user, envoy, model):
    user.creates("Bills")
    invoice = user.receives()
    model.queue(lambda _: user.deletes_folder("Bills") or "Bills")
    model.says("Money")
    envoy.run_once()
    assert (user.folder_of(invoice), "Bills" in user.folders()) == ("Money", False)


def test_a_folder_renamed_while_the_model_thinks_gets_the_mail(user, envoy, model):
    user.receives(folder="Bills")
    invoice = user.receives()
    model.says(lambda _: user.renames("Bills", "Money") or "Bills")
    envoy.run_once()
    assert (user.folder_of(invoice), "Bills" in user.folders()) == ("Money", False)


@pytest.mark.variant("dovecot")
def test_a_folder_that_the_server_refuses_parks_only_its_mail(user, envoy, model, relay):
    envoy.through(relay)
    user.creates("Bills")
    relay.refuse("CREATE", b"NO [CANNOT] Bad name")
    odd, plain = user.receives("Odd"), user.receives("Bills")
    model.says(lambda request: request.subject)
    for _ in range(3):
        envoy.run_once()
    assert [user.folder_of(odd), user.folder_of(plain)] == ["INBOX", "Bills"]
    assert "Bad name" in envoy.status()["parked"][0]["why"]
    assert len(model.requests) == 2


def test_a_full_mailbox_is_trouble_but_parks_nothing(user, envoy, model, relay):
    envoy.through(relay)
    relay.refuse("MOVE", b"NO [OVERQUOTA] Quota exceeded")
    invoice = user.receives()
    model.says("Bills")
    for _ in range(5):
        assert "uota" in str(envoy.try_once()["main"])
    relay.heal()
    envoy.run_once()
    assert (user.folder_of(invoice), envoy.status()["healthy"]) == ("Bills", True)


def test_mark_seen_marks_filed_and_kept_mail(any_server, user, envoy, model):
    envoy.filing["mark_seen"] = True
    mails = [user.receives("Done"), user.receives("INBOX")]
    model.says(lambda request: request.subject)
    envoy.run_once()
    assert [user.folder_of(it) for it in mails] == ["Done", "INBOX"]
    assert [user.flags_of(it) for it in mails] == [{"\\Seen"}] * 2


def test_the_intent_to_move_would_survive_a_power_cut(user, envoy, model, monkeypatch):
    take, settings = Transitions.take, []

    def noted(self, step, *arguments, **columns):
        if step is Step.BEGIN_MOVE:
            settings.append(self._db.value("PRAGMA synchronous"))
        return take(self, step, *arguments, **columns)

    monkeypatch.setattr(Transitions, "take", noted)
    user.receives()
    model.says("Bills")
    envoy.run_once()
    assert settings == [2]  # FULL
