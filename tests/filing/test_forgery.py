"""Mail that poses as a known sender stays in INBOX and has no effect. Honest mail is left alone."""

import asyncio
import re
import sqlite3
import time
from contextlib import closing

import pytest

from envoy_daemon.store import database
from tests.support.assistant import assisting
from tests.support.envoy import DAY
from tests.support.histories import has_filed

BANK, ANN = "Examplebank <statements@examplebank.test>", "Ann Lee <ann@leeworks.test>"
PASS, FAIL = (
    {"Authentication-Results": f"mx.home.example; dmarc={word}"} for word in ("pass", "fail")
)
STATEMENT, OTHER = "Your monthly statement 99", "A word about our new app"
LIST = {"List-Id": "<walks.lists.test>"}


def statement(user, sender=BANK, headers=PASS, subject=STATEMENT, **more):
    return user.receives(subject, sender, "Your statement is ready.", headers=headers, **more)


def forgeries():
    return [("Examplebank <x9@evil3.test>", PASS), ("info@examp1ebank.test", PASS), (BANK, FAIL)]


@pytest.fixture(autouse=True)
def history(user, envoy, model):
    envoy.filing |= {"mode": "local", "when": "judged", "grace": "0s"}
    model.says("Bank")
    has_filed(user, "Travel", each=4)
    for number in range(6):
        old = {"seen": True, "arrived": time.time() - (40 - number) * DAY}
        statement(user, subject=f"Your monthly statement {number}", folder="Bank", **old)
    for subject in ("Lunch", "Photos"):
        user.receives(subject, ANN, folder="Friends", headers=PASS, **old)
        user.receives(subject, "Support <support@tools.test>", folder="Tools", **old)
        user.receives("Your bill 7", "City Water <billing@cwsc.test>", folder="Home", **old)
        user.receives(subject, "Cy Moss <postbox@moss.test>", folder="Friends", **old)
        user.receives(subject, "scanner@office.test", folder="Home", headers=FAIL, **old)


def called_forged(envoy, mails):
    reasons = {entry["message_id"]: entry["reason"] for entry in envoy.journal()}
    return ["looks forged" in reasons[mail.message_id] for mail in mails]


@pytest.mark.parametrize("mode", ["local", "hybrid", "llm"])
def test_it_stays_even_once_read_and_sent_twice_and_teaches_nothing(user, envoy, model, mode):
    envoy.filing["mode"] = mode
    mails = [statement(user, *forgery) for forgery in forgeries()]
    envoy.run_once()
    for mail in mails:
        user.reads(mail)
    user.drags(mails.pop(0), "Archive")
    envoy.clock.skip(4 * DAY)
    envoy.run_once()
    mails += [statement(user, *forgery) for forgery in forgeries() * 2]
    envoy.run_once()
    assert {user.folder_of(mail) for mail in mails} == {"INBOX"}
    assert all(called_forged(envoy, mails))
    assert STATEMENT not in {subject for subject, *_ in envoy.examples()}
    assert not model.requests
    genuine = statement(user)
    envoy.run_once()
    assert user.folder_of(genuine) == "Bank"


def test_each_disguise_is_seen_through(user, envoy):
    senders = {
        "Example Bank Security <x9@evil3.test>": OTHER,
        "Ex\u0430mple\u200bbank <x9@evil4.test>": OTHER,
        '"statements@examplebank.test" <x9@evil5.test>': OTHER,
        "x@exarnplebank.test": OTHER,
        "x@xn--exmplebank-0qi.test": OTHER,
        "x@examplebank-secure.test": OTHER,
        "Examplebank <x@exampelbank.test>": OTHER,
        "x@examplebanks.test": STATEMENT,
        "x@examplebank.co": STATEMENT,
        "x@examplebank.test.evil6.test": STATEMENT,
        "Examplebank <examplebank@evil7.test>": STATEMENT,
        "City Water <x9@evil8.test>": "Your bill 8",
        "Ann Lee <ann@leew0rks.test>": OTHER,
    }
    mails = {sender: statement(user, sender, PASS, subject) for sender, subject in senders.items()}
    mails["a list as an excuse"] = statement(user, BANK, FAIL | LIST)
    mails["another of its addresses"] = statement(user, "x@mail.examplebank.test", FAIL)
    mails["a person"] = statement(user, ANN, FAIL)
    envoy.run_once()
    verdicts = dict(zip(mails, called_forged(envoy, mails.values()), strict=True))
    assert verdicts == dict.fromkeys(mails, True)


def test_honest_mail_is_not_called_forged(user, envoy):
    forwarded = FAIL | {"Return-Path": "<SRS0=ab=cd=x.test=y@alumni.test>"}
    user.receives("Hi", "bo@x.test", folder="Friends", seen=True, headers=forwarded)
    honest = [
        ("Ann Lee <ann.lee@newjob.test>", PASS, "Lunch"),
        ("Ann Lee <walks@lists.test>", PASS | LIST, "Lunch"),
        (ANN, FAIL | LIST, "Lunch"),
        (ANN, FAIL | {"Resent-From": "me@old.test"}, "Lunch"),
        (BANK, forwarded, STATEMENT),
        (BANK, {}, STATEMENT),
        ("Examplebank via Club <club@lists.test>", PASS | LIST, STATEMENT),
        ("Examplebank <news@mail.examplebank.test>", PASS, STATEMENT),
        ("Examplebank <statements@examplebank.co.uk>", PASS, STATEMENT),
        ("Examplebank <news@examplebank-mail.test>", PASS, OTHER),
        ("Examplebank <examplebank@mailservice.test>", PASS, OTHER),
        ("Support <support@other.test>", PASS, "Lunch"),
        ("City Water <hello@othertown.test>", PASS, OTHER),
        ("Cy Moss <cy@newjob.test>", PASS, OTHER),
        ("bo@leaworks.test", PASS, OTHER),
        ("scanner@office.test", FAIL, "Lunch"),
        ("stranger@new.test", FAIL, OTHER),
    ]
    mails = [statement(user, *mail) for mail in honest]
    envoy.run_once()
    verdicts = zip(honest, called_forged(envoy, mails), strict=True)
    assert [mail for mail, is_forged in verdicts if is_forged] == []


@pytest.mark.parametrize(("sender", "headers"), forgeries())
def test_the_users_filing_has_the_last_word(user, envoy, sender, headers):
    mails = [statement(user, sender, headers) for _ in range(2)]
    envoy.run_once()
    for mail in mails:
        user.drags(mail, "Bank")
    mails.append(statement(user, sender, headers))
    envoy.run_once()
    assert called_forged(envoy, mails) == [True, True, False]
    assert user.folder_of(mails[0]) == "Bank"
    assert (STATEMENT, "Bank") in {example[:2] for example in envoy.examples()}


@pytest.mark.parametrize("way", ["ageing", "backlog"])
def test_old_read_mail_stays_too(user, envoy, way):
    old = {"seen": True, "arrived": time.time() - 20 * DAY}
    mails = [statement(user, *mail, **old) for mail in [(BANK, PASS), *forgeries() * 2]]
    if way == "ageing":
        envoy.ageing = [{"folder": "INBOX", "after": "7d", "to": "Bank"}]
        envoy.run_once()
    else:
        assert envoy.command("backlog", "--seen").code == 0
        assert envoy.command("backlog", "--apply", "--yes").code == 0
    assert [user.folder_of(mail) for mail in mails] == ["Bank"] + ["INBOX"] * 6


def test_it_wakes_nothing(user, envoy):
    envoy.snooze["folder"] = "Later"
    mail = user.receives("Lunch", ANN, seen=True, folder="Later/2h")
    envoy.run_once()
    for check, folder in ((FAIL, "Later/2h"), (PASS, "INBOX")):
        user.receives("Re", ANN, seen=True, headers=check | {"In-Reply-To": mail.message_id})
        envoy.run_once()
        assert user.folder_of(mail) == folder


def test_it_is_no_request(user, envoy, model):
    envoy.filing["mode"] = "hybrid"
    envoy.requests = {"owners": ["me@home.example"], "subject_prefix": "Envoy:"}
    mail = user.receives("Envoy: what do I owe?", "me@home.example", headers=FAIL)
    envoy.run_once()
    assert (called_forged(envoy, [mail]), model.requests, user.notices()) == ([True], [], [])


@pytest.mark.parametrize("privacy", [{"folders": ["Bank"]}, {"senders": ["examplebank.test"]}])
async def test_its_reason_names_no_private_sender_to_a_client(user, envoy, privacy):
    envoy.privacy = privacy
    user.receives("Lunch", "Examplebank <x9@evil3.test>")
    user.receives("Lunch", "ann@leew0rks.test")
    await asyncio.to_thread(envoy.run_once)
    assert "statements@examplebank.test" in envoy.command("log", "--json").out
    async with assisting(envoy) as assistant:
        said = await assistant.uses("list_decisions")
    assert "resembles leeworks.test" in said
    assert "examplebank" not in said.lower()


def test_after_an_upgrade_the_senders_that_were_learnt_before_are_known(user, envoy):
    envoy.run_once()
    (script,) = (
        text
        for path in database._MIGRATIONS.iterdir()
        if "ADD COLUMN imitates" in (text := path.read_text())
    )
    with closing(sqlite3.connect(next(envoy.state_dir.glob("main-*.db")))) as db:
        for column in re.findall(r"ADD COLUMN (\w+)", script):
            indexes = """SELECT list.name FROM pragma_index_list('known_mail') AS list,
                         pragma_index_info(list.name) AS info WHERE info.name = ?"""
            for (index,) in db.execute(indexes, [column]).fetchall():
                db.execute(f"DROP INDEX {index}")
            db.execute(f"ALTER TABLE known_mail DROP COLUMN {column}")
        db.executescript(script)
    mails = [statement(user, *forgery) for forgery in forgeries()]
    envoy.run_once()
    assert called_forged(envoy, mails) == [True] * 3
