"""Old mail moves on, unless the user has said otherwise, and teaches what it did before."""

import asyncio
import time

import pytest

from envoy_daemon import load_config, run_once
from envoy_daemon.core.errors import ConfigError
from envoy_daemon.filing import folder_cursor
from envoy_daemon.precedent import compare
from tests.support import quirks
from tests.support.envoy import DAY, eventually
from tests.support.histories import has_filed, like
from tests.support.user import compose


def rule(folder="News", to="Archive", after="14d"):
    return {"folder": folder, "after": after, "to": to}


@pytest.fixture(autouse=True)
def ageing(envoy, model):
    envoy.ageing = [rule()]
    model.says("News")


def old(user, days=15, folder="News", **more):
    return user.receives(folder=folder, arrived=time.time() - days * DAY, **more)


def after(envoy, seconds):
    envoy.clock.skip(seconds)
    envoy.run_once()


@pytest.mark.variant("no-uidplus", "prefix", "cyrus", "courier")
@pytest.mark.on_gmail_too
def test_old_mail_moves_as_it_is_unless_it_is_flagged(server, user, envoy, model):
    envoy.filing |= {"mark_seen": True, "max_new_folders_per_day": 0, "when": "read"}
    mails = [old(user, subject="Über"), old(user, 13.9), old(user, flagged=True)]
    envoy.run_once()
    assert [user.folder_of(it) for it in mails] == ["Archive", "News", "News"]
    assert (user.flags_of(mails[0]), "Archive" in user.subscribed()) == (set(), True)
    [entry] = envoy.journal()
    assert [entry[it] for it in ("subject", "state", "source", "folder", "decided_by")] == [
        *("Über", "filed", "News", "Archive", "ageing")
    ]
    user.unflags(mails[2])
    after(envoy, DAY)
    assert (user.count("Archive"), model.requests) == (3, [])


def test_a_clock_that_jumps_far_ahead_ages_nothing_for_an_hour(user, envoy):
    mail = old(user, days=1)
    envoy.run_once()
    after(envoy, 400 * DAY)
    assert user.folder_of(mail) == "News"
    after(envoy, 3601)
    assert user.folder_of(mail) == "Archive"


def test_mail_that_the_user_put_back_stays_for_good(user, envoy):
    dragged, undone = old(user), old(user)
    envoy.run_once()
    user.drags(dragged, "News")
    assert "back in News." in envoy.command("undo", envoy.entry(undone)["id"]).out
    for _ in range(3):
        after(envoy, 500 * DAY)
    assert user.count("News") == 2
    assert [it["state"] for it in envoy.journal()] == ["undone"] * 2


@pytest.mark.parametrize("to", ["Archive", "Old"])
def test_it_keeps_its_lesson_and_is_no_correction(user, envoy, model, to):
    envoy.ageing = []
    has_filed(user, "Bills", "Travel", each=4)
    old(user, 1, "Bills", subject="Unread")
    model.says("Bills")
    filed = user.receives(**like("Bills"))
    envoy.run_once()
    user.reads(filed)
    after(envoy, 20 * DAY)
    before = envoy.examples()
    envoy.ageing = [rule("Bills", "Between"), rule("between", to)]
    envoy.run_once()
    envoy.run_once()
    assert (user.count(to), len(before)) == (6, 10)
    assert (envoy.examples(), envoy.status()["corrections"]) == (before, 0)


def test_a_filing_is_undone_from_where_it_has_aged_to(user, envoy):
    mails = [user.receives() for _ in range(3)]
    envoy.run_once()
    filings = [envoy.entry(it)["id"] for it in mails]
    after(envoy, 15 * DAY)
    envoy.command("undo", filings[0])
    envoy.command("undo", envoy.entry(mails[1])["id"])
    envoy.command("undo", filings[1])
    assert [user.folder_of(it) for it in mails] == ["INBOX", "INBOX", "Archive"]
    result = envoy.command("undo", "--since", "1h", typed="y\n")
    assert "Put 1 mail back?" in result.err and "alone" not in result.out
    envoy.run_once()
    assert user.count() == 3
    assert {it["state"] for it in envoy.journal()} == {"undone"}


def test_inbox_ages_except_what_waits_was_put_back_or_has_just_woken(user, envoy, model):
    envoy.ageing = [rule("INBOX")]
    envoy.snooze["folder"], envoy.filing["when"] = "Later", "read"
    stale, woken = user.receives(seen=True), user.receives(folder="Later/10 days")
    put_back, waiting = user.receives(folder="News", seen=True), user.receives()
    envoy.run_once()
    user.drags(put_back, "INBOX")
    after(envoy, 15 * DAY)
    envoy.run_once()
    assert (user.folder_of(stale), user.count()) == ("Archive", 3)
    after(envoy, 15 * DAY)
    assert [user.folder_of(it) for it in (woken, put_back, waiting)] == ["Archive", *["INBOX"] * 2]


def test_new_mail_overtakes_the_batches(user, envoy, relay, monkeypatch):
    monkeypatch.setattr(folder_cursor, "BATCH", 2)
    twin, then = compose(message_id=""), time.time() - 15 * DAY
    for _ in range(12):
        user.receives(raw=twin, folder="News", arrived=then, seen=True)
    envoy.filing["mode"] = "local"
    envoy.through(relay)
    come = []

    def deliver(_):
        come.append(come or user.receives())
        envoy.clock.skip(1)

    relay.after("MOVE", deliver)
    envoy.run_once()
    assert user.count("Archive") == 12
    assert [it["decided_by"] for it in envoy.journal()].index("precedent") <= 8


def test_mail_too_old_to_be_learnt_is_not_downloaded_after_its_move(user, envoy, monkeypatch):
    monkeypatch.setattr(compare, "MAILS_PER_FOLDER", 2)
    old(user, seen=True), old(user, 1, subject="Recent"), old(user, 1, subject="Recent")
    envoy.run_once(), envoy.run_once()
    assert (user.count("Archive"), envoy.examples()) == (1, {("Recent", "News", None)})


def test_the_daemon_ages_mail_as_it_grows_old(user, envoy):
    envoy.ageing = [rule(after="1h")]
    user.creates("News")
    with envoy.daemon():
        eventually(lambda: envoy.status()["healthy"])
        user.receives(folder="News")
        envoy.clock.skip(3601)
        eventually(lambda: user.count("News") == 0)


def test_a_dry_run_shows_it_once_and_changes_nothing(user, envoy):
    envoy.filing["dry_run"] = True
    mail = old(user)
    envoy.run_once(), envoy.run_once()
    assert [(it["state"], it["folder"]) for it in envoy.journal()] == [("planned", "Archive")]
    assert user.folders() == ["INBOX", "News"]
    envoy.filing["dry_run"] = False
    envoy.run_once()
    assert user.folder_of(mail) == "Archive"


def test_renamed_folders_are_followed_and_a_missing_one_is_named(user, envoy):
    envoy.ageing = [rule(to="Old"), rule("Nwes")]
    old(user), old(user, 1)
    envoy.run_once()
    assert 'no folder "Nwes"' in envoy.command("doctor").out
    user.renames("News", "Letters"), user.renames("Old", "Older")
    after(envoy, 14 * DAY)
    assert user.count("Older") == 2


@pytest.mark.variant("special")
def test_a_trash_known_only_by_its_flag_is_refused_too(server, user, envoy):
    envoy.ageing = [rule(to="Weg"), rule("Bills")]
    mails = [old(user), old(user, folder="Bills")]
    result = envoy.command("--once")
    assert (result.code, "deletes nothing" in result.err) == (2, True)
    assert [user.folder_of(it) for it in mails] == ["News", "Archive"]


@pytest.mark.parametrize(
    ("rules", "complaint"),
    [
        ([rule(), rule("A", "trash")], r"to in \[\[ageing]] \(rule 2\).*deletes nothing"),
        ([rule(to="Junk E-mail/Old")], "deletes nothing"),
        ([rule(to="INBOX")], "ordinary folder"),
        ([rule(to="news")], "cycle"),
        ([rule("A", "B"), rule("C", "a"), rule("B", "C")], r"cycle.*\(B to C to a to B\)"),
        ([rule(), rule(to="Old")], "two rules"),
        ([rule("Health/2020")], 'private folder "Health/2020" to "Archive"'),
        ([rule(to="Later/2h")], "snooze folder"),
        ([rule(after="14")], "must be a duration"),
    ],
)
def test_mistakes_in_the_config_are_named(envoy, rules, complaint):
    envoy.ageing, envoy.snooze["folder"] = rules, "Later"
    envoy.accounts[0]["private_folders"] = ["Health"]
    with pytest.raises(ConfigError, match=complaint):
        envoy.run_once()


def test_an_account_can_have_its_own_rules(user, envoy):
    mail = old(user)
    config = envoy.config_file
    own = '\n[[accounts.ageing]]\nfolder = "News"\nafter = "1d"\nto = "{}"\n'
    general = config.read_text()
    config.write_text(general + own.format("Trash"))
    with pytest.raises(ConfigError, match=r"to in \[\[accounts.ageing]].*deletes nothing"):
        load_config(config)
    config.write_text(general + own.format("Old"))
    assert asyncio.run(run_once(load_config(config))) == {}
    assert user.folder_of(mail) == "Old"


@pytest.mark.variant("dovecot")
def test_flagged_mail_gets_no_job_even_if_the_search_lists_it(user, envoy, relay):
    envoy.through(relay)
    quirks.ignores_in_search(relay, b"UNFLAGGED")
    old(user, flagged=True)
    envoy.run_once()
    assert envoy.journal() == []


def test_private_mail_does_not_age_into_a_folder_that_a_rename_has_made_public(user, envoy):
    envoy.privacy["folders"] = ["Health"]
    envoy.ageing = [rule("Health", "Health/Old")]
    mail = old(user, 10, "Health", seen=True)
    old(user, 99, "Health/Old", seen=True)
    envoy.run_once()
    user.renames("Health/Old", "Old")
    envoy.clock.skip(5 * DAY)
    assert "only into a private one" in str(envoy.try_once()["main"])
    assert user.folder_of(mail) == "Health"
