"""A drag to Muted takes a conversation out of sight, and one to Blocked a sender. Out ends it."""

import shutil

import pytest

from envoy_daemon.precedent import compare
from tests.privacy.snooping import heard_by_a_client
from tests.support.envoy import eventually
from tests.support.model_replies import keep, move

PEST, FRIEND = "offers@shared.example", "bo@shared.example"


@pytest.fixture(autouse=True)
def both(envoy, model):
    envoy.mute["folder"], envoy.block["folder"] = "Muted", "Blocked"
    model.says(lambda asked: move("Bills", when="read") if "waits" in asked.subject else keep())


def reply(user, *to, subject="Re: Party", **more):
    references = " ".join(mail.message_id for mail in to)
    return user.receives(subject, headers={"References": references}, **more)


def goes_to(user, envoy, mail):
    envoy.run_once()
    return user.folder_of(mail)


def blocks(user, envoy, sender=PEST, **more):
    mail = user.receives("Offer", sender, **more)
    envoy.run_once()
    user.drags(mail, "Blocked")
    return mail


@pytest.mark.on_gmail_too
def test_a_conversation_follows_with_what_waits_of_it(any_server, user, envoy, model):
    first, other = user.receives("Party"), user.receives("Other waits")
    waits, flagged = (reply(user, first, subject="It waits", flagged=flag) for flag in (0, 1))
    envoy.run_once()
    assert {"Muted", "Blocked"} <= set(user.subscribed())
    user.drags(first, "Muted")
    asked = len(model.requests)
    later = reply(user, waits)  # it names only its parent
    envoy.run_once()
    assert [user.folder_of(mail) for mail in (waits, later)] == ["Muted"] * 2
    assert [user.folder_of(mail) for mail in (other, flagged)] == ["INBOX"] * 2
    assert (envoy.entry(later)["decided_by"], len(model.requests)) == ("mute", asked)
    assert "by your mute" in envoy.command("why", envoy.entry(later)["id"]).out

    user.drags(later, "INBOX")
    assert goes_to(user, envoy, reply(user, first)) == "INBOX"
    assert (user.folder_of(later), user.folder_of(first)) == ("INBOX", "Muted")


def test_a_mail_that_names_many_conversations_gets_no_other_muted(user, envoy):
    party, work = user.receives("Party"), user.receives("Work")
    envoy.run_once()
    user.drags(party, "Muted")
    assert goes_to(user, envoy, reply(user, work, party)) == "Muted"
    assert goes_to(user, envoy, reply(user, work)) == "INBOX"


@pytest.mark.parametrize("when", ["judged", "read", "arrival"])
def test_a_sender_follows_but_no_neighbour_and_no_login_code(user, envoy, model, when):
    envoy.filing |= {"when": when, "grace": "0s"}
    blocks(user, envoy)
    asked = len(model.requests)
    offer, code = user.receives("Again", PEST), user.receives("Your login code is 917364", PEST)
    envoy.run_once()
    assert (user.folder_of(offer), user.folder_of(code)) == ("Blocked", "INBOX")
    assert (envoy.entry(offer)["decided_by"], len(model.requests)) == ("block", asked)
    assert "by your block" in envoy.command("why", envoy.entry(offer)["id"]).out
    assert goes_to(user, envoy, user.receives("Hello", FRIEND)) == "INBOX"
    user.reads(code)
    assert goes_to(user, envoy, code) == ("INBOX" if when == "arrival" else "Blocked")


@pytest.mark.parametrize(
    ("ann", "bob"),
    [
        ("Ann <ann@shared.example>", "Bob <bob@shared.example>"),
        ("Ann via Club <club@lists.example>", "Bob via Club <club@lists.example>"),
        ("Ann <club@lists.example>", "Bob <club@lists.example>"),
    ],
)
def test_a_lists_post_blocks_its_author(user, envoy, ann, bob):
    post = {"to": "club@lists.example", "headers": {"List-Id": "<club.lists.example>"}}
    blocks(user, envoy, ann, **post)
    posts = [user.receives("Post", author, **post) for author in (ann, bob)]
    envoy.run_once()
    assert [user.folder_of(mail) for mail in posts] == ["Blocked", "INBOX"]


def test_blocking_a_forgery_does_not_block_the_sender_that_it_names(user, envoy):
    def bank(result, **more):
        check = {
            "Authentication-Results": f"mx.home.example; dmarc={result} header.from=bank.example"
        }
        return user.receives("Statement", "Bank <info@bank.example>", headers=check, **more)

    for _ in range(3):
        bank("pass", folder="Bills", seen=True)
    forged = bank("fail")
    envoy.run_once()
    user.drags(forged, "Blocked")
    assert goes_to(user, envoy, bank("pass")) == "INBOX"
    assert goes_to(user, envoy, bank("fail")) == "Blocked"


def test_the_owner_is_never_blocked(user, envoy):
    envoy.accounts[0]["addresses"] = ["Me@home.example"]
    blocks(user, envoy, "me@home.example")
    assert goes_to(user, envoy, user.receives("Note", "me@home.example")) == "INBOX"


@pytest.mark.parametrize("way", ["INBOX", "read", "Bills", "undo", "label stays", "by Trash"])
def test_taking_any_mail_out_ends_it_until_the_next_drag(user, envoy, way):
    blocks(user, envoy)
    second = user.receives("Second", PEST)
    assert goes_to(user, envoy, second) == "Blocked"
    if way == "undo":
        envoy.command("undo", envoy.entry(second)["id"])
    elif way == "label stays":
        envoy.clock.skip(10)
        user.client.select_folder("Blocked")
        user.client.copy(user.client.search(["SUBJECT", "Second"]), "INBOX")
    else:
        if way == "read":
            user.reads(second)
        elif way == "by Trash":
            user.drags(second, "Trash"), envoy.run_once()
        user.drags(second, "Bills" if way == "Bills" else "INBOX")
    third = user.receives("Third", PEST)
    assert goes_to(user, envoy, third) == "INBOX"
    assert ("Bills" if way == "Bills" else "INBOX") in user.copies_of(second)
    assert not [example for example in envoy.examples() if "Blocked" in example]

    user.drags(third, "Blocked")
    for _ in range(2):
        assert goes_to(user, envoy, user.receives("More", PEST)) == "Blocked"


def test_it_lasts_until_the_last_mail_is_deleted(user, envoy):
    first = blocks(user, envoy)
    assert goes_to(user, envoy, user.receives("Second", PEST)) == "Blocked"
    user.drags(first, "Trash")
    assert goes_to(user, envoy, user.receives("Third", PEST)) == "Blocked"
    user.drags_all("Blocked", "Trash")
    assert goes_to(user, envoy, user.receives("Fourth", PEST)) == "INBOX"


def test_a_flood_from_one_sender_unblocks_no_other(user, envoy, monkeypatch):
    monkeypatch.setattr(compare, "MAILS_PER_FOLDER", 3)
    blocks(user, envoy, FRIEND, seen=True), blocks(user, envoy)
    for _ in range(5):
        user.receives("Flood", PEST, seen=True)
    envoy.run_once(), envoy.run_once()
    assert goes_to(user, envoy, user.receives("Again", FRIEND)) == "Blocked"


def test_both_outlast_a_lost_state(user, envoy, model):
    party = user.receives("Party", folder="Muted")
    user.receives("Offer", PEST, folder="Blocked")
    envoy.run_once()
    shutil.rmtree(envoy.state_dir)
    mails = reply(user, party), user.receives("Again", PEST)
    envoy.run_once()
    assert ([user.folder_of(mail) for mail in mails], model.requests) == (["Muted", "Blocked"], [])
    assert envoy.examples() == set()


@pytest.mark.parametrize("is_state_lost", [False, True])
def test_private_mail_stays_private_there(user, envoy, is_state_lost):
    envoy.privacy["folders"] = ["Health"]
    mail = user.receives("Hush", "desk@clinic.example", folder="Health")
    envoy.run_once()
    user.drags(mail, "Muted")
    assert goes_to(user, envoy, reply(user, mail, subject="Re: Hush")) == "Muted"
    if is_state_lost:
        shutil.rmtree(envoy.state_dir)
    user.receives("Open to all", FRIEND), envoy.run_once()
    heard = heard_by_a_client(envoy)
    assert "Open to all" in heard and "Hush" not in heard


def test_a_rename_is_told_and_the_new_name_goes_on(user, envoy):
    blocks(user, envoy), envoy.run_once()
    user.renames("Blocked", "Pests")
    assert goes_to(user, envoy, user.receives("Second", PEST)) == "INBOX"
    envoy.run_once()
    [notice] = user.notices()
    assert "[block]" in notice.get_content() and "Blocked" not in user.folders()
    envoy.block["folder"] = "pests"
    assert goes_to(user, envoy, user.receives("Third", PEST)) == "Pests"


@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize("folder", ["Blocked", "muted/Party"])
def test_the_model_cannot_file_there(user, envoy, model, dry_run, folder):
    envoy.filing["dry_run"] = dry_run
    model.says(lambda asked: folder if asked.turn == 1 else keep())
    mail = user.receives()
    envoy.run_once()
    assert envoy.entry(mail)["folder"] == "INBOX"
    assert ("Muted" in user.folders()) != dry_run


def test_in_a_pause_the_mail_stays_and_a_block_can_be_ended(user, envoy):
    first = blocks(user, envoy)
    envoy.command("pause")
    second = user.receives("Second", PEST)
    assert goes_to(user, envoy, second) == "INBOX"
    user.drags(first, "INBOX")
    envoy.command("resume")
    assert goes_to(user, envoy, second) == "INBOX"


def test_the_daemon_follows_a_drag_with_no_new_mail(user, envoy):
    first = user.receives("Party")
    waits = reply(user, first, subject="It waits")
    with envoy.daemon():
        eventually(lambda: len(envoy.journal()) == 2 and "Muted" in user.folders())
        user.drags(first, "Muted")
        eventually(lambda: user.count() == 0)
    assert user.folder_of(waits) == "Muted"


@pytest.mark.parametrize("folder", ["INBOX", "Junk", "muted", "Later/Never", "Requests", "Done"])
def test_a_folder_with_another_use_is_refused(envoy, folder):
    envoy.snooze["folder"], envoy.filing["stages"] = "Later", ["Active", "Done"]
    envoy.block["folder"] = folder
    result = envoy.command("status")
    assert result.code == 2 and "block" in result.err and "no other use" in result.err


def test_mail_does_not_age_out_of_them(envoy):
    envoy.ageing = [{"folder": "Blocked", "after": "30d", "to": "Old"}]
    assert "block folder" in envoy.command("status").err


def test_the_model_is_told_of_mail_that_the_user_throws_away(user, envoy, model):
    user.receives("By the filter", PEST, folder="Junk")
    for folder in ("Junk", "Junk", "Trash", "Trash", "Junk"):
        mail = user.receives("Offer", PEST)
        envoy.run_once()
        user.drags(mail, folder)
    user.receives("Offer", PEST), envoy.run_once()
    user.receives("Hello", FRIEND), envoy.run_once()
    told = [asked.raw.decode() for asked in model.requests]
    assert "last 5 mails, the owner has moved 3 to Junk and 2 to Trash" in told[5]
    assert all("the owner has moved" not in told[index] for index in (0, 1, 6))
