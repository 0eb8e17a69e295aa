"""What a released version has stored opens whole."""

import hashlib
import json
import resource
import shutil
import sqlite3
import subprocess
import sys
import time
import tomllib
from contextlib import closing
from datetime import date
from pathlib import Path

import pytest

from envoy_daemon import load_config
from envoy_daemon.filing.log_line import log_line
from envoy_daemon.notes import Notes
from envoy_daemon.store import Store, database
from envoy_daemon.store.job import UNDER_WAY, State
from envoy_daemon.store.spend import Spend
from tests.support.envoy import DAY, Envoy
from tests.support.model_replies import move
from tests.support.saved_mailbox import restore_mailbox
from tests.support.user import Letter, User, compose

pytestmark = pytest.mark.real_migrations

RELEASED = sorted(Path(__file__).with_name("released").iterdir())


def migrations_in(released):
    (path,) = released.glob("state/main-*.db")
    return int.from_bytes(path.read_bytes()[60:64])  # where SQLite keeps user_version


def only(formats):
    return pytest.mark.parametrize("home", formats, ids=lambda path: path.name, indirect=True)


MIGRATIONS = len(list(database._MIGRATIONS.glob("*_account.sql")))
OLDER = [released for released in RELEASED if migrations_in(released) < MIGRATIONS]


@pytest.fixture(params=RELEASED, ids=lambda path: path.name)
def home(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "home")


def envoy_of(home, account, model, *tables):
    """On the saved mailbox, at the time of the release, and with these of its settings."""
    restore_mailbox(account, home / "mailbox.json")
    settings = tomllib.loads((home / "config.toml").read_text())
    envoy = Envoy(home, account, model.url)
    for table in tables:
        setattr(envoy, table, settings.get(table, {}))
    expected = json.loads((home / "expected.json").read_text())
    envoy.clock.skip(expected["time"] - time.time())
    return envoy, {entry["subject"]: Letter(b"", entry["message_id"]) for entry in expected["log"]}


def assert_whole(home):
    expected = json.loads((home / "expected.json").read_text())
    config = load_config(home / "config.toml")
    assert config.privacy.folders == ["Health"]
    assert Notes(config.notes_dir).mentions("Home")
    with Store.open(config.state_dir, "main") as store:
        journal = store.journal.latest(100)[::-1]
        for entry, job in zip(expected["log"], journal, strict=True):
            assert entry.items() <= log_line("main", job).items()
        assert store.jobs.count(*UNDER_WAY) == expected["status"]["queue"] > 0
        assert store.journal.corrections() == expected["status"]["corrections"] > 0

        (undone,) = (job for job in journal if job.state is State.UNDONE)
        assert store.inbox.pins([undone.fingerprint])
        assert store.scan.cutoff < undone.arrived
        assert store.inbox.unread()

        now = journal[-1].time
        ids = store.examples.ids(now, 100)
        captions = store.sightings.captions(ids)
        taught = store.examples.whole(ids, now)
        lessons = [[captions[it.id].subject, it.folder, it.corrected_from] for it in taught]
        assert sorted(lessons, key=str) == sorted(expected["examples"], key=str)
        private = [it.fingerprint for it in captions.values() if it.ref.folder == "Health"]
        assert set(store.marks.causes_of(private)) == {"Health"}
        assert set(store.mails.homes_of("desk@clinic.example")) >= {"Health"}
        assert store.senders.knows_address("desk@clinic.example")

    with closing(Spend(config.state_dir)) as spend:
        assert spend.on(date.fromisoformat(expected["log"][0]["time"][:10])) > 0


def test_released_state_config_and_notes_open_whole(home):
    assert_whole(home)


@only(RELEASED[:2])
def test_what_a_release_has_told_stays_told_and_cannot_be_replied_to(home):
    told = f"<{hashlib.sha256(b'budget False').hexdigest()[:32]}@envoyd.invalid>"
    with closing(sqlite3.connect(next(home.glob("state/main-*.db")))) as released, released:
        released.execute("INSERT INTO outbox (message_id) VALUES (?)", [told])
    with Store.open(home / "state", "main") as store:
        assert store.outbox.has_told("budget False") and store.outbox.words_of(told) is None


@only(RELEASED[:2])
def test_released_state_opens_whole_on_a_sqlite_that_cannot_drop_a_column(home, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
        assert_whole(home)
    (path,) = home.glob("state/main-*.db")
    assert "unused_013_account_due" in str(dump(path))
    assert_whole(home)


@pytest.fixture
def next_migration(tmp_path, monkeypatch):
    scripts = shutil.copytree(database._MIGRATIONS, tmp_path / "migrations")
    monkeypatch.setattr(database, "_MIGRATIONS", scripts)
    return scripts / "999_account.sql"


def test_an_upgrade_that_stops_after_any_migration_goes_on_from_there(tmp_path, monkeypatch, home):
    scripts = sorted(database._MIGRATIONS.glob("*_account.sql"))
    (path,) = home.glob("state/main-*.db")
    with closing(sqlite3.connect(path)) as db:
        (version,) = db.execute("PRAGMA user_version").fetchone()
    (so_far := tmp_path / "so far").mkdir()
    with monkeypatch.context() as patch:
        patch.setattr(database, "_MIGRATIONS", so_far)
        for number, script in enumerate(scripts, 1):
            shutil.copy(script, so_far)
            if number >= version:
                with closing(database.Database(path, "account")) as db:
                    assert db.value("PRAGMA user_version") == number
    assert_whole(home)


def tables(home):
    (path,) = home.glob("state/main-*.db")
    with closing(sqlite3.connect(path)) as db:
        return {name for (name,) in db.execute("SELECT name FROM sqlite_master")}


def test_a_new_migration_runs_once(home, next_migration):
    next_migration.write_text("CREATE TABLE later (a);\n")
    assert_whole(home)
    assert_whole(home)
    assert "later" in tables(home)


def dump(path):
    with closing(sqlite3.connect(path)) as db:
        return [*db.execute("PRAGMA user_version"), *db.iterdump()]


def run_log(home, **options):
    command = [sys.executable, "-m", "envoy_daemon", "--config", home / "config.toml", "log"]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


@only(OLDER)
def test_any_command_keeps_a_private_copy_of_an_older_state_and_names_it(home):
    (path,) = home.glob("state/main-*.db")
    before = dump(path)
    result = run_log(home, umask=0)
    (copy,) = home.glob("state/*.format-*")
    assert (result.returncode, str(copy) in result.stderr) == (0, True)
    assert copy.stat().st_mode & 0o777 == 0o600
    assert dump(copy) == before != dump(path)
    assert "copy" not in run_log(home).stderr


@only(OLDER)
def test_a_full_disk_converts_nothing(home):
    (path,) = home.glob("state/main-*.db")
    before, room = dump(path), path.stat().st_size // 2
    result = run_log(
        home, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    )
    assert (result.returncode, "so it is not converted" in result.stderr) == (1, True)
    assert (dump(path), list(home.glob("state/*.format-*"))) == (before, [])
    assert_whole(home)


def test_a_migration_that_fails_changes_nothing(home, next_migration):
    next_migration.write_text("CREATE TABLE later (a);\nDELETE FROM jobs;\nDROP TABLE missing;\n")
    with pytest.raises(database.StateError):
        Store.open(home / "state", "main")
    next_migration.unlink()
    assert_whole(home)
    assert "later" not in tables(home)


@only(RELEASED[1:])
def test_work_goes_on_where_a_release_left_it(home, account_on, model):
    account = account_on("dovecot")
    tables = ("filing", "privacy", "follow_up", "snooze", "ageing", "mute", "block")
    envoy, mails = envoy_of(home, account, model, *tables)
    released_at = envoy.clock.now()

    with closing(User(account)) as user:
        user.creates("Home")
        user.reads(mails["A parcel"])
        envoy.run_once()
        assert user.folder_of(mails["Call back"]) == "Later/3 days"
        envoy.clock.skip(5 * DAY)
        envoy.run_once()
        assert envoy.command("undo", envoy.entry(mails["Old news"])["id"]).code == 0
        assert envoy.command("backlog", "--apply", "--yes").code == 0
        folders = {
            "Rent": "Home",  # it was decided, and its folder was missing
            "A parcel": "Travel",
            "A question": "INBOX",  # it waits to be answered
            "Call back": "INBOX",
            "Old news": "News",
            "A request": "Done",
            "An old ticket": "Travel",
            "Your electricity bill 21": "INBOX",  # its filing was undone
        }
        assert {subject: user.folder_of(mails[subject]) for subject in folders} == folders
        assert "Re: Lunch?" in [it["Subject"] for it in user.notices()]

        answer = {"In-Reply-To": mails["A question"].message_id}
        user.sends("Re", "bob@work.example", headers=answer, arrived=released_at - 400 * DAY)
        user.sends("Re", "bob@work.example", headers=answer | {"Auto-Submitted": "auto-replied"})
        envoy.follow_up = {}
        for question_is_in in ("INBOX", "Travel"):
            envoy.run_once()
            envoy.clock.skip(DAY)
            envoy.run_once()
            assert user.folder_of(mails["A question"]) == question_is_in
            user.sends("Re", "bob@work.example", headers=answer)
    assert not model.requests


@only(RELEASED[:1])
def test_work_goes_on_from_a_release_whose_mailbox_was_not_kept(home, account_on, model):
    """To Envoy, the mailbox has been restored without its mail."""
    account = account_on("dovecot")
    before = json.loads((home / "expected.json").read_text())["log"]
    envoy = Envoy(home, account, model.url)
    model.says("Bills")
    with closing(User(account)) as user:
        user.creates("Bills", "Travel", "Health")
        envoy.run_once()
        bill = user.receives("A water bill", message_id="<bill@water.example>")
        envoy.run_once()
        assert user.folder_of(bill) == "Bills"
    subjects = [entry["subject"] for entry in envoy.journal()]
    assert subjects == [*(entry["subject"] for entry in before), "A water bill"]


@only(RELEASED[2:])
def test_what_the_owner_has_steered_holds_after_an_upgrade(home, account_on, model):
    account = account_on("dovecot")
    tables = ("filing", "privacy", "snooze", "mute", "block", "requests")
    envoy, mails = envoy_of(home, account, model, *tables)
    envoy.accounts[0]["addresses"] = ["me@home.example"]
    envoy.requests["send_command"] = ["sh", "-c", "cat >> sent"]
    envoy.top |= {hook: ["sh", "-c", f"cat >> {hook}"] for hook in ("on_filed", "on_needs_you")}
    model.says(lambda request: move("Bills", settles=list(request.waiting)))
    news = {
        "Re: The party": ("max@club.example", {"References": mails["Re: A party"].message_id}),
        "Buy again": ("pest@ads.example", {}),
        "Paid": ("billing@water.example", {}),
    }
    for subject, (sender, headers) in news.items():
        mails[subject] = Letter(b"", f"<{sender}>")
        raw = compose(subject, sender, message_id=f"<{sender}>", headers=headers)
        account.process.deliver(account.user, [raw], arrived=envoy.clock.now() + 1)
    moves = {
        "Re: The party": ("INBOX", "Muted"),
        "Buy again": ("INBOX", "Blocked"),
        "Paid": ("INBOX", "Bills"),
        "A water bill": ("INBOX", "Bills"),  # it is settled
        "An offer": ("INBOX", "Bills"),  # it expires
        "Book a table": ("Later/Next Monday", "INBOX"),
    }

    def run_and_look():
        envoy.run_once()
        with closing(User(account)) as user:
            return [user.folder_of(mails[subject]) for subject in moves]

    assert run_and_look() == [paused for paused, _ in moves.values()]
    assert not model.requests
    assert (home / "sent").read_text().count("Re: Envoy: any bills?") == 1
    assert "Re: A party" in (home / "on_filed").read_text()
    assert "A water bill" in (home / "on_needs_you").read_text()

    envoy.clock.skip(15 * DAY)
    assert run_and_look() == [later for _, later in moves.values()]
    (request,) = model.requests
    assert request.subject == "Paid" and "Put school mail in Family." in request.system


@only(RELEASED[1:2])
def test_mail_whose_filing_was_cancelled_or_whose_ageing_was_undone_is_pinned(home):
    (path,) = home.glob("state/main-*.db")
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(
            """UPDATE jobs SET state = 'skipped', remark = 'You cancelled it with `envoyd undo`.'
               WHERE subject = 'A question';
               UPDATE jobs SET state = 'undone' WHERE kind = 'ageing'"""
        )
        cancelled, undone = (
            db.execute(f"SELECT fingerprint, arrived FROM jobs WHERE {which}").fetchone()
            for which in ("subject = 'A question'", "kind = 'ageing'")
        )
    with Store.open(home / "state", "main") as store:
        assert store.inbox.pins([cancelled[0], undone[0]]) == {cancelled}
        assert store.inbox.pins([cancelled[0], undone[0]], "News") == {undone}


@only(RELEASED[1:2])
def test_mail_that_came_through_proton_bridge_is_learnt_again(home, account_on, model):
    (path,) = home.glob("state/main-*.db")
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE sightings SET thread = thread || ' <x@protonmail.internalid>'")
    restore_mailbox(account := account_on("dovecot"), home / "mailbox.json")
    envoy = Envoy(home, account, model.url)
    envoy.filing["dry_run"] = True
    expected = json.loads((home / "expected.json").read_text())["examples"]
    assert len(envoy.examples()) < len(expected) / 2
    envoy.run_once()
    assert envoy.examples() >= set(map(tuple, expected))
