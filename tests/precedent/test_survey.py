"""The survey reads the folders, little by little, and changes nothing."""

import asyncio
import sqlite3
import threading
from contextlib import closing

import pytest

from envoy_daemon.precedent import compare, downloads, survey
from envoy_daemon.store.lock import account_file
from tests.support.envoy import DAY, eventually
from tests.support.histories import has_filed, like
from tests.support.user import compose


def bodies_fetched(relay):
    return [it for it in relay.commands if it.name == "FETCH" and b"BODY.PEEK[]" in it.line]


def test_it_changes_no_flag_and_reads_nothing_twice(user, envoy, relay):
    envoy.through(relay)
    unread = user.receives(folder="Bills")
    envoy.run_once()
    assert (user.flags_of(unread), len(bodies_fetched(relay))) == (set(), 1)
    relay.commands.clear()
    envoy.run_once()
    assert "FETCH" not in relay.names
    assert not any(b"Bills" in it.line for it in relay.commands if it.name in ("SELECT", "EXAMINE"))


def test_it_reads_the_newest_up_to_its_cap(user, envoy, monkeypatch):
    monkeypatch.setattr(compare, "MAILS_PER_FOLDER", 3)
    for number in range(5):
        user.receives(str(number), folder="Bills", seen=True)
    envoy.run_once()
    assert {subject for subject, *_ in envoy.examples()} == {"2", "3", "4"}
    monkeypatch.undo()
    user.receives("5", folder="Bills")
    envoy.run_once()
    assert len(envoy.examples()) == 6


def test_it_resumes_after_a_lost_connection(user, envoy, relay, monkeypatch):
    monkeypatch.setattr(survey, "_CHUNK", 2)
    envoy.through(relay)
    has_filed(user, "Bills", each=6)
    relay.before(
        "FETCH",
        lambda it: len(bodies_fetched(relay)) == 3 == relay.connections + 2 and it.link.cut(),
    )
    envoy.run_once()
    assert (len(envoy.examples()), len(bodies_fetched(relay))) == (6, 4)


def test_a_folder_may_vanish_meanwhile(user, envoy, relay):
    envoy.through(relay)
    has_filed(user, "Bills", "Travel", each=2)
    relay.before("FETCH", lambda _: user.deletes_folder("Travel"), times=1)
    envoy.run_once()
    envoy.run_once()
    assert {folder for _, folder, _ in envoy.examples()} == {"Bills"}


@pytest.mark.parametrize("mode", ["local", "llm"])
def test_a_long_first_survey_holds_up_nothing_and_kept_mail_is_looked_at_again(
    user, envoy, model, monkeypatch, mode
):
    may_end, advance = threading.Event(), survey.Survey.advance

    async def slow(self, seconds, progress):
        await asyncio.sleep(0.01)
        return (may_end.is_set() or not self._pass) and await advance(self, -1, progress)

    monkeypatch.setattr(survey.Survey, "advance", slow)
    envoy.filing["mode"] = mode
    has_filed(user, "Bills", "Travel", "Health")
    bill, hello = user.receives(**like("Bills")), user.receives("Lunch?", "bo@friend.example")
    model.says(
        lambda request: (
            "Bills"
            if "electricity bill 7" in request.opening and request.subject != "Lunch?"
            else "INBOX"
        )
    )
    with envoy.daemon():
        if mode == "llm":
            eventually(lambda: len(envoy.journal()) == 2)
            assert user.folder_of(bill) == "INBOX"
        may_end.set()
        eventually(lambda: user.copies_of(bill) == ["Bills"])
    assert envoy.entry(hello)["state"] == "kept"
    assert len(model.requests) == (3 if mode == "llm" else 0)


def test_a_damaged_learner_is_rebuilt_with_a_warning(user, envoy, capsys):
    envoy.filing["mode"] = "local"
    has_filed(user, "Bills", "Travel", "Health")
    envoy.run_once()
    with closing(sqlite3.connect(account_file(envoy.state_dir, "main", ".db"))) as db, db:
        db.execute("UPDATE sightings SET features = x'00112233' WHERE id = 3")
    bill = user.receives(**like("Bills"))
    envoy.run_once()
    assert user.folder_of(bill) == "Bills"
    assert "being rebuilt" in capsys.readouterr().err


def test_envoys_own_filing_costs_no_visit_to_the_folder(user, envoy, model, relay):
    envoy.through(relay)
    user.creates("Bills")
    mail = user.receives("Invoice")
    model.says("Bills")
    envoy.run_once()
    relay.commands.clear()
    envoy.run_once()
    opened = [it.line.split()[-1] for it in relay.commands if it.name in ("SELECT", "EXAMINE")]
    assert set(opened) == {b'"INBOX"'}
    user.reads(mail)
    envoy.clock.skip(4 * DAY)
    envoy.run_once()
    assert envoy.examples() == {("Invoice", "Bills", None)}


@pytest.mark.parametrize("event", ["rename", "restore", "drag"])
@pytest.mark.variant("dovecot")
def test_mail_is_not_downloaded_again_in_a_new_place(server, user, envoy, model, relay, event):
    envoy.through(relay)
    model.says("Bills")
    if event != "drag":  # which would be a correction, and be learnt
        user.receives("Filed, and unread")
    has_filed(user, "Bills", each=3)
    envoy.run_once()
    relay.commands.clear()
    if event == "rename":
        user.renames("Bills", "Money")
    elif event == "drag":
        user.drags_all("Bills", "Money")
    else:
        server.process.renumber(server.user, "Bills")
    envoy.run_once()
    folder = "Bills" if event == "restore" else "Money"
    assert [it for _, it, _ in envoy.examples()] == [folder] * 3
    assert not bodies_fetched(relay)


@pytest.mark.parametrize("cap", [2000, 4])
@pytest.mark.variant("dovecot")
def test_with_condstore_only_the_changes_are_fetched(user, envoy, model, relay, monkeypatch, cap):
    monkeypatch.setattr(compare, "MAILS_PER_FOLDER", cap)
    envoy.through(relay)
    has_filed(user, "Bills", each=6)
    model.says("Bills")
    filed = user.receives("Filed")
    envoy.run_once()
    user.reads(filed)
    user.receives("Filtered", folder="Bills")
    envoy.clock.skip(4 * DAY)
    relay.commands.clear()
    envoy.run_once()
    lines = [it.line for it in relay.commands]
    visit = lines[next(n for n, it in enumerate(lines) if b'EXAMINE "Bills"' in it) + 1 :]
    assert b"CHANGEDSINCE" in visit[0]
    assert not any(b"UNSEEN" in it for it in visit if b"SEARCH" in it)
    assert {"Filed", "Filtered"} <= {subject for subject, *_ in envoy.examples()}
    assert len(envoy.examples()) == min(8, cap)


@pytest.mark.variant("dovecot")
def test_past_its_daily_download_it_goes_on_tomorrow(server, user, envoy, relay, monkeypatch):
    monkeypatch.setattr(downloads, "DAILY_BYTES", 2_000_000)
    envoy.through(relay)
    envoy.filing["mode"] = "local"
    for folder in ("Bills", "Travel"):
        mails = [compose(body="a line of text\n" * 2500) for _ in range(40)]
        server.process.deliver(server.user, mails, folder=folder, seen=True)
    waiting = user.receives()
    envoy.run_once()
    envoy.run_once()
    assert envoy.entry(waiting)["state"] == "kept"
    assert {folder for _, folder, _ in envoy.examples()} == {"Bills", "Travel"}
    user.receives("Dragged", folder="Travel", seen=True)
    envoy.run_once()
    assert ("Dragged", "Travel", None) in envoy.examples()
    assert relay.bytes_down < 2_000_000

    envoy.clock.skip(DAY)
    envoy.run_once()
    with envoy.store() as store:
        assert len(store.examples.ids(envoy.clock.now(), 100)) == 81


@pytest.mark.variant("no-uidplus")
def test_a_drag_that_no_count_shows_is_learnt_despite_an_interruption(user, envoy, model, relay):
    envoy.through(relay)
    mail = user.receives("Invoice")
    model.says("Bills")
    envoy.run_once()
    user.reads(mail)
    envoy.run_once()
    user.receives(raw=mail.raw, folder="Mine", seen=True)
    user.client.select_folder("Bills")
    user.client.add_flags("1", ["\\Deleted"])
    user.client.select_folder("INBOX")
    cuts = iter([True])
    relay.before("EXAMINE", lambda it: b"Bills" in it.line and next(cuts, False) and it.link.cut())
    envoy.run_once()
    assert envoy.examples() == {("Invoice", "Mine", "Bills")}
