"""What is private is so for every reader, wherever it goes. Each such mail says "Hush"."""

import re
import sqlite3
import time
from contextlib import closing

import pytest

from envoy_daemon.core.errors import ConfigError
from envoy_daemon.llm import limits
from envoy_daemon.store import database
from tests.privacy.snooping import heard_by_a_client, seen_by_anyone
from tests.support.assistant import assisting
from tests.support.envoy import DAY
from tests.support.histories import has_filed, like

CLINIC = "desk@clinic.example"


@pytest.fixture
def health(user, envoy):
    envoy.privacy = {"folders": ["Health"]}
    has_filed(user, "Health", "Bills", each=4)


@pytest.fixture
def seen(envoy, model):
    return lambda: seen_by_anyone(envoy, model)


def old(days=20):
    return {"seen": True, "arrived": time.time() - days * DAY}


def answering(letter):
    return {"headers": {"In-Reply-To": letter.message_id}}


def test_a_private_correspondents_mail_is_private_wherever_it_lies(user, envoy, health, seen):
    user.receives("Hush, your parking permit", CLINIC, "Level two, bay nine.", **old())
    user.receives("Hush, archived", CLINIC, folder="Archive", **old())
    user.receives("Hush, misfiled", CLINIC, folder="Bills", **old())
    user.sends("Hush, my rash", CLINIC)
    user.receives("Your parking permit", "town@hall.example", "Level two, bay nine.")
    envoy.run_once()
    assert "town@hall" in (words := seen()) and "Hush" not in words


def test_mail_that_only_looks_private_is_no_example_and_nor_is_a_reply_shown(
    user, envoy, model, health, seen
):
    envoy.follow_up["after"] = "1h"
    result = like("Health") | {"sender": "lab@clinic.example", "subject": "Your test results Hush"}
    lab = user.receives(**result, **old())
    envoy.run_once()
    user.sends("Hush?", "bo@family.example", **answering(lab))
    user.sends("Lunch?", "bo@family.example")
    user.receives(**like("Bills") | {"sender": "new@else.example"})
    envoy.run_once()
    assert "Lunch?" in (words := seen()) and "Hush" not in words


def test_one_stray_receipt_hides_no_shop_and_the_owner_is_no_correspondent(user, health, seen):
    for number in range(5):
        user.receives(f"Order {number}", "ann@shop.example", folder="Shopping", **old())
    user.receives("Hush, plasters", "ann@shop.example", folder="Health", **old())
    user.sends("Hush, a note", "me@home.example", folder="Health")
    user.receives("Hush, from my alias", "alias@home.example", to=CLINIC, folder="Health")
    user.receives("Lunch", "alias@home.example", to="bo@family.example", folder="Sent")
    words = seen()
    assert "Order 4" in words and "Lunch" in words and "Hush" not in words


def test_mail_that_is_dragged_into_sent_does_not_make_its_sender_the_owner(user, health, seen):
    user.receives("Hush", CLINIC, folder="Sent")
    assert "Hush" not in seen()


@pytest.mark.parametrize("mode", ["llm", "local"])
@pytest.mark.parametrize("place", ["Trash", "Later/3 days"])
def test_mail_stays_private_after_it_has_left_and_the_folder_is_renamed(
    user, envoy, health, seen, place, mode
):
    envoy.filing["mode"], envoy.snooze["folder"] = mode, "Later"
    secret = user.receives("Hush", "one@off.example", folder="Health", seen=True)
    envoy.run_once()
    user.drags(secret, place)
    assert "Hush" not in seen()
    user.renames("Health", "Medical")
    envoy.privacy["folders"] = ["Medical"]
    envoy.run_once()
    user.creates("Health")
    assert "Hush" not in seen()


def test_only_unlisting_a_folder_that_is_still_there_lifts_its_marks(user, envoy, health, seen):
    envoy.privacy["folders"] = ["Health", "Legal"]
    binned = user.receives("Biopsy", "one@off.example", folder="Health")
    will = user.receives("Hush", "ann@law.example", folder="Legal")
    envoy.run_once()
    for mail in (binned, will):
        user.drags(mail, "Trash")
    user.deletes_folder("Legal")
    envoy.privacy["folders"] = []
    assert "Biopsy" in (words := seen()) and "Hush" not in words
    envoy.privacy["folders"] = ["Health"]
    assert "Biopsy" not in heard_by_a_client(envoy)


def test_an_undecided_result_stays_private_when_it_ages_out(user, envoy, health, seen):
    envoy.ageing = [{"folder": "INBOX", "after": "10d", "to": "Old"}]
    result = like("Health") | {"sender": "lab@clinic.example", "subject": "Your test results Hush"}
    lab = user.receives(**result, **old())
    user.receives("Lunch", "bo@family.example", "Shall we eat?", **old())
    envoy.run_once()
    assert user.folder_of(lab) == "Old"
    assert "Lunch" in (words := seen()) and "Hush" not in words


def test_a_whole_conversation_is_private_and_so_is_a_forward(user, envoy, health, seen):
    envoy.follow_up["after"] = "1h"
    envoy.privacy["senders"] = ["law.example"]
    envoy.run_once()
    waiting = user.receives("Hush", "ann@law.example")
    first = user.sends("Hush, first", "cy@family.example", arrived=time.time() - 40 * DAY)
    user.receives("Hush, second", "cy@family.example", folder="Health", **answering(first))
    envoy.run_once()
    mine = user.sends("Hush?", "bo@family.example", **answering(waiting))
    user.receives("Hush, oh", "bo@family.example", **answering(mine))
    user.sends("Fwd: Hush?", "bo@family.example", f"Look.\n\nFrom: Clinic <{CLINIC}>\n\nBad news.")
    user.sends("Lunch?", "bo@family.example")
    envoy.run_once()
    assert "Lunch?" in (words := seen()) and "Hush" not in words


@pytest.mark.variant("dovecot", "courier", "cyrus", "pymap")
def test_a_reply_to_mail_that_envoy_has_not_decided_is_private(server, user, envoy, health, seen):
    envoy.follow_up["after"] = "1h"
    unread = user.receives("Hush", CLINIC, arrived=time.time() - 60 * DAY)
    forward = user.sends("Fwd: Hush", "bo@family.example", f"From: {CLINIC}\n\nBad news.")
    envoy.run_once()
    for mail in (unread, forward):
        user.sends("Hush?", "bo@family.example", **answering(mail))
    user.sends("Lunch?", "bo@family.example")
    envoy.run_once()
    assert "Lunch?" in (words := seen()) and "Hush" not in words


def test_a_senders_conversations_are_private_while_the_sender_is_listed(user, envoy, seen):
    envoy.privacy["senders"] = ["law.example"]
    first = user.receives("Hush", "ann@law.example")
    envoy.run_once()
    user.deletes(first)
    user.sends("Hush, look", "bo@family.example", **answering(first))
    assert "Hush" not in seen()
    envoy.privacy["senders"] = ["bank.example"]
    assert "Hush, look" in seen()


def test_a_request_can_be_followed_by_another(user, envoy, model, health):
    envoy.requests = {"owners": ["me@home.example"], "address": "envoy@home.example"}
    first = user.receives("Any bills?", "me@home.example", to="envoy@home.example")
    envoy.run_once()
    (answer,) = user.notices()
    thread = {"References": f"{first.message_id} {answer['Message-ID']}"}
    user.receives("And today?", "me@home.example", to="envoy@home.example", headers=thread)
    envoy.run_once()
    assert len(user.notices()) == 2


@pytest.mark.parametrize(
    "own",
    [
        {"private_folders": ["Legal"]},
        {"privacy": {"folders": "Legal", "senders": ["other.example"]}},
        {"private_folders": ["Legal"], "privacy": False},
    ],
    ids=str,
)
def test_an_account_adds_to_what_is_private(user, envoy, health, seen, own):
    envoy.privacy["senders"] = ["bank.example"]
    envoy.accounts[0] |= own
    user.receives("Hush", "one@off.example", folder="Health")
    user.receives("Hush", "ann@law.example", folder="Legal")
    user.receives("Hush", "cy@bank.example", folder="Bills")
    assert "Hush" not in seen()


def test_an_account_may_lack_a_folder_that_another_has_but_not_lose_one(
    user, kid, envoy, model, health
):
    mail = kid.receives("Invoice 12")
    model.says("Bills")
    assert envoy.command("--account", "kid", "--once").code == 0
    assert kid.folder_of(mail) == "Bills"
    assert "Health is a folder of another account" in envoy.command("doctor").out
    kid.creates("Health")
    envoy.run_once()
    kid.renames("Health", "Doctor")
    assert set(envoy.try_once()) == {"kid"}
    envoy.privacy["folders"] = ["Helth"]
    assert set(envoy.try_once()) == {"main", "kid"}


def test_senders_are_obeyed_as_people_type_them(user, envoy, seen):
    typed = {
        "a@one.example, b@two.example; c@three.example": "b@two.example",
        "d@four.example e@five.example": "e@five.example",
        '"Smith, Ann" <Ann@Six.example>, Bo <bo@seven.example>': "ann@six.example",
        "MAILTO:f@eight.example?subject=Hi": "f@eight.example",
        " g @ nine.example (the dentist) ": "g@nine.example",
        "Ärzte.example": "h@xn--rzte-koa.example",
        "*.ten.example": "i@ten.example",
        "@eleven.example.": "j@mail.eleven.example",
        "*twelve*": "k@twelve.example",
        "nhs.uk, clinic.co.za, xn--e1afmkfd.xn--p1ai": "l@trust.nhs.uk",
        "payroll.internal, 例子.中国, dr.dk, ms.gov, Nhs.Uk": "m@dr.dk",
        "intranet.acme, @Dr.Green": "n@intranet.acme",
    }
    envoy.privacy["senders"] = list(typed)
    for address in typed.values():
        user.receives(f"Hush {address}", address)
    user.receives("Lunch", "bo@family.example")
    assert "Lunch" in (words := seen()) and re.findall(r"Hush \S+", words) == []


@pytest.mark.parametrize(
    "entry",
    [
        *("Dr Smith", "Smith", "Dr. Smith", "a@b.example, Dr Smith", "dr@", ","),
        *("https://b.example/", "Dr.Smith", "dr.green", "Dr.Lee", "Ann.Ford"),
    ],
)
def test_a_sender_that_can_match_nobody_is_refused(envoy, entry):
    envoy.privacy["senders"] = [entry]
    with pytest.raises(ConfigError, match=r"senders in \[privacy\] must hold addresses"):
        _ = envoy.config


@pytest.mark.parametrize("privacy", [{"folders": ["Health"]}, {"senders": [CLINIC]}], ids=str)
def test_an_alias_service_hides_no_private_sender(user, envoy, health, seen, privacy):
    envoy.privacy = privacy
    fields = {
        "X-AnonAddy-Original-Sender": CLINIC,
        "X-SimpleLogin-Original-From": f"Clinic <{CLINIC}>",
        "Duck-Original-From": CLINIC,
        "X-ICLOUD-HME": f"p=alias@icloud.example; d=; f=me@home.example; r=to; s={CLINIC}",
    }
    for number, field in enumerate(fields):
        user.receives(f"Hush {field}", f"r{number}@relay.example", headers={field: fields[field]})
    user.receives("Hush Relay", f'"{CLINIC} [via Relay]" <mask@relay.example>')
    for local in ("r1", "me+desk=clinic.example", "desk_at_clinic_example_x7k"):
        user.sends(f"Hush {local}", f"{local}@relay.example")
    user.receives("Lunch", "bo_at_family_example_q@relay.example")
    envoy.run_once()
    assert "Lunch" in (words := seen()) and re.findall(r"Hush \S+", words) == []


@pytest.mark.parametrize("shown", [False, True])
def test_codes_and_tokens_are_masked_for_every_reader(user, envoy, seen, shown):
    envoy.privacy["show_secrets"], envoy.follow_up["after"] = shown, "1h"
    link = "https://acme.example/reset?token=Zx9Qk2LmP0aB7cD4eF6gH8"
    user.receives("Your code is 771204", "id@acme.example", folder="Codes", **old())
    envoy.run_once()
    user.receives("482913 - Acme", "id@acme.example", f"Your login code is 482913.\n{link}")
    user.sends("Can you try?", body="The verification code is 650377.")
    envoy.run_once()
    words = seen()
    secrets = ["771204", "482913", "650377", "Zx9Qk2"]
    assert [secret for secret in secrets if secret in words] == secrets * shown
    assert "acme.example/" in words


async def test_a_search_is_no_oracle_for_what_is_masked_or_private(user, envoy):
    envoy.privacy["senders"] = [CLINIC]
    user.receives("Your code is 482913", body="Or use the login code 650377.", **old())
    user.receives("Biopsy", CLINIC, **old())
    for _ in range(limits.HITS_PER_SEARCH + 2):
        user.receives("Not 4829, nor a biopsy")
    async with assisting(envoy) as assistant:
        for guess in ({"text": "6503"}, {"text": "48291"}, {"subject_contains": "is 4"}):
            assert "no mail matches" in await assistant.uses("search_emails", searches=[guess])
        counts = set()
        for guess in ("4829", "biopsy", "nor a"):
            found = await assistant.uses("search_emails", searches=[{"subject_contains": guess}])
            counts.add(found.splitlines()[0])
        assert len(counts) == 1 and "more left out" in counts.pop()
        found = await assistant.uses("search_emails", searches=[{"text": "login code"}])
        assert "1 mail" in found


def test_marks_that_a_release_stored_go_on_holding(user, envoy, seen, tmp_path_factory):
    """One mail has lain in the folder, and the other was marked by its fingerprint alone."""
    envoy.filing["mode"] = "local"
    lain, judged = (user.receives("Hush", f"s@{n}.example") for n in (1, 2))
    envoy.run_once()
    with envoy.store() as store:
        prints = {job.message_id: job.fingerprint for job in store.journal.latest(2)}
    (path,) = envoy.state_dir.glob("main-*.db")
    today = path.rename(tmp_path_factory.mktemp("today") / "state.db")
    with closing(sqlite3.connect(path)) as db:
        for script in sorted(database._MIGRATIONS.glob("00?_account.sql")):
            db.executescript(script.read_text())
        db.execute("PRAGMA user_version = 9")
        db.execute("ATTACH ? AS today", [str(today)])
        then, now = (
            {row[1] for row in db.execute(f"PRAGMA {name}.table_info(jobs)")}
            for name in ("main", "today")
        )
        columns = ", ".join(then & now)
        db.execute(f"INSERT INTO jobs ({columns}) SELECT {columns} FROM today.jobs")
        marks = [lain.message_id, *prints.values()]
        db.executemany("INSERT INTO private_marks VALUES (?, 'Health')", zip(marks))
        db.commit()
    user.drags(lain, "Trash")
    user.deletes(judged)
    user.sends("Hush, look", "bo@family.example", **answering(judged))
    user.receives("Lunch", "bo@family.example")
    user.creates("Medical")
    envoy.privacy["folders"] = ["Medical"]
    assert "Lunch" in (words := seen()) and "Hush" not in words
