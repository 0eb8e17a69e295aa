"""The digest by mail."""

import re
import time
from email import message_from_bytes
from email.policy import default

import pytest

from envoy_daemon.core.clock import local_day, start_of
from tests.support.envoy import DAY, eventually
from tests.support.histories import has_filed, like
from tests.support.model_replies import NO_CREDIT, call, move
from tests.support.user import Letter, compose

HOUR = 3600
FOLDER = "Envoy digests"


@pytest.fixture(autouse=True)
def at_nine(envoy, model, time_zone):
    """It is 09:00 some day, in a zone that has no summer time."""
    time_zone(f"ANY{time.gmtime().tm_hour - 9:+}")
    envoy.clock.skip(start_of(local_day(time.time())) + 9 * HOUR - time.time())
    envoy.digest["at"] = "08:00"
    model.says("Bills")


def digests(user, folder="INBOX"):
    mails = (message_from_bytes(it, policy=default) for it in user.mails_in(folder))
    return [it for it in mails if "Digest for" in it["Subject"]]


def part(mail, kind="plain"):
    return mail.get_body([kind]).get_content()


def letter(mail):
    return Letter(b"", mail["Message-ID"])


def later(user, envoy, seconds, subject="Invoice"):
    """A mail comes, and Envoy runs. Returns how many digests there are."""
    envoy.clock.skip(seconds)
    user.receives(subject)
    envoy.run_once()
    return len(digests(user)) + (user.count(FOLDER) if FOLDER in user.folders() else 0)


def test_it_comes_once_a_day_from_its_time_on_after_the_filing(user, envoy, model):
    assert later(user, envoy, -2 * HOUR, "Early") == 0
    assert later(user, envoy, 2 * HOUR, "Just in") == 1
    (first,) = digests(user)
    assert "Early" in part(first) and "Just in" in part(first)
    assert user.flags_of(letter(first)) == set()
    assert later(user, envoy, 22 * HOUR, "Overnight") == 1
    assert later(user, envoy, 2 * HOUR) == 2
    (second,) = digests(user)
    assert "Overnight" in part(second) and "Early" not in part(second)
    assert len(model.requests) == 4


def test_the_folder_for_outdated_ones_is_not_offered_to_the_model(user, envoy, model):
    user.creates("Bills", FOLDER)
    later(user, envoy, 0)
    assert model.requests[0].folders == ["Bills"]


def test_with_nothing_to_say_there_is_none_that_day(user, envoy, model):
    model.says("INBOX")
    assert later(user, envoy, 0) == 0
    model.says("Bills")
    assert later(user, envoy, HOUR) == 0
    assert later(user, envoy, DAY) == 1


def test_it_says_what_needs_the_user_first_and_the_command_agrees(user, envoy, model):
    has_filed(user, "Bills", "Travel", each=4)
    envoy.filing["when"], envoy.follow_up["after"], envoy.digest["at"] = "judged", "0s", "10:00"
    envoy.run_once()
    user.sends("Lunch?")
    user.receives("Can you come"), user.receives(**like("Bills"))
    seen = user.receives(**like("Travel"))
    advice = {"Can you come": move("Travel", when="answered"), seen.subject: "Travel"}
    model.says(lambda it: advice.get(it.subject, "Power"))
    envoy.run_once()
    user.reads(seen)
    model.says(NO_CREDIT)
    user.receives("Stuck")
    envoy.clock.skip(HOUR)
    assert envoy.try_once()

    (digest,) = digests(user)
    expected = ["Can you come", "Lunch?", "Power", "bill 99", "gave Bills", "New folders", "credit"]
    for shown in (part(digest), part(digest, "html"), envoy.command("digest").out):
        assert re.search(".*".join(map(re.escape, [*expected, "$0.00"])), shown, re.DOTALL), shown
    assert seen.subject not in part(digest)
    (held,) = envoy.command("digest", "--json").lines
    lists = ["to_answer", "unanswered", "unread", "doubtful", "new_folders", "troubles"]
    assert [held[it]["count"] for it in lists] == [1] * 6
    assert held["unread"]["folders"][0]["mails"][0]["subject"] == "Your electricity bill 99"


@pytest.mark.variant("dovecot", "no-uidplus", "cyrus")
def test_an_outdated_one_leaves_inbox_unless_it_is_flagged_or_put_back(user, envoy):
    envoy.filing["max_new_folders_per_day"] = 0
    user.creates("Bills")

    def next_digest():
        later(user, envoy, DAY)
        return letter(digests(user)[-1])

    flagged = next_digest()
    user.flags(flagged)
    undone, outdated = next_digest(), next_digest()
    assert user.folder_of(undone) == FOLDER
    assert envoy.command("undo", envoy.entry(undone)["id"]).code == 0
    deleted = next_digest()
    user.deletes(deleted)
    next_digest()
    assert list(map(user.folder_of, (flagged, undone, outdated))) == ["INBOX", "INBOX", FOLDER]
    assert "digest settings" in envoy.command("why", envoy.entry(outdated)["id"]).out
    assert FOLDER in user.subscribed() and FOLDER not in part(digests(user)[-1])
    assert (envoy.status()["filed"], envoy.status()["corrections"]) == (5, 0)


def test_a_week_of_downtime_gives_one_that_covers_it(user, envoy):
    later(user, envoy, 0)
    later(user, envoy, HOUR, "Before the break")
    assert later(user, envoy, 7 * DAY) == later(user, envoy, 60) == 2
    assert "Before the break" in part(digests(user)[0])


def test_only_on_its_days(user, envoy):
    envoy.digest["days"] = [time.strftime("%a", time.localtime(envoy.clock.now() + DAY))]
    assert [later(user, envoy, it) for it in (0, DAY, DAY)] == [0, 1, 1]


@pytest.mark.parametrize(
    ("first", "second", "hours"),
    [("AAA+12", "BBB-12", 0), ("AAA-12", "BBB+12", 23)],
    ids=["east", "west"],
)
def test_a_changed_time_zone_gives_no_second_one(user, envoy, time_zone, first, second, hours):
    time_zone(first)
    envoy.clock.skip(start_of(local_day(time.time())) + 9 * HOUR - envoy.clock.now())
    assert later(user, envoy, 0) == 1
    time_zone(second)
    assert later(user, envoy, hours * HOUR) == 1
    assert later(user, envoy, 2 * DAY) == 2


@pytest.mark.parametrize("midnight", [1774742400, 1792886400], ids=["skipped", "repeated"])
def test_daylight_saving_gives_one(user, envoy, time_zone, midnight):
    """The clocks change an hour after that midnight, UTC."""
    time_zone("CET-1CEST,M3.5.0,M10.5.0/3")
    envoy.digest["at"] = "02:30"
    envoy.clock.skip(midnight - envoy.clock.now())
    counts = [later(user, envoy, it * HOUR) for it in (0, 0.6, 1, 1)]
    assert (counts[0], counts[2:]) == (0, [1, 1])


def test_a_clock_that_was_far_ahead_does_not_end_it(user, envoy):
    assert [later(user, envoy, it * DAY) for it in (0, 300, -299)] == [1, 2, 3]


def test_the_daemon_writes_it_on_time(user, envoy):
    envoy.digest["at"] = "09:30"
    invoice = user.receives()
    with envoy.daemon():
        eventually(lambda: user.copies_of(invoice) == ["Bills"])
        assert not digests(user)
        envoy.clock.skip(HOUR / 2)
        eventually(lambda: digests(user))
    assert len(digests(user)) == 1


def test_a_dry_run_appends_nothing_and_leaves_the_day_open(user, envoy):
    later(user, envoy, -2 * HOUR)
    envoy.filing["dry_run"] = True
    assert later(user, envoy, 2 * HOUR) == 0
    envoy.filing["dry_run"] = False
    assert later(user, envoy, 0, "For real") == 1
    assert "For real" in part(digests(user)[0])


def test_none_piles_up_while_inbox_takes_no_mail(user, envoy, relay):
    envoy.through(relay)
    relay.refuse("APPEND", b"NO [OVERQUOTA] Full")
    for _ in range(3):
        envoy.clock.skip(DAY)
        user.receives()
        assert envoy.try_once()
    relay.heal()
    assert later(user, envoy, 0) <= 2
    assert later(user, envoy, 0) == 2 and len(digests(user)) == 1


def test_it_stays_short_and_others_text_stays_text(user, envoy, model):
    envoy.filing["max_new_folders_per_day"] = 20
    for number in range(48):
        subject = f'{number % 12} <img src="//x.example"> {{x}} &amp; ' + "long" * 99
        user.client.append("INBOX", compose(subject))
    model.says(lambda it: f"<i>{it.subject.split()[0]}")
    envoy.run_once()
    (digest,) = digests(user)
    plain, html = part(digest), part(digest, "html")
    assert len(plain.splitlines()) < 60 and len(plain) < 5000
    assert "48 unread" in digest["Subject"] and "and 16 mails in 4 other folders" in plain
    assert '<img src="//x.example"> {x} &amp;' in plain
    assert "&lt;img src=&quot;//x.example&quot;&gt; {x} &amp;amp;" in html
    assert not re.search("<(img|i|a|link|script)[ >]|url\\(", html)
    assert len(envoy.command("digest").out.splitlines()) < 60


def test_it_needs_no_model(user, envoy, model):
    has_filed(user, "Bills", "Travel")
    envoy.filing["mode"] = "local"
    user.receives(**like("Bills"))
    envoy.run_once()
    assert "Bills: 1 unread" in part(digests(user)[0]) and not model.requests


def test_its_private_subjects_stay_from_the_model_though_the_state_is_lost(user, envoy, model):
    has_filed(user, "Health", "Bills")
    envoy.privacy["folders"] = ["Health"]
    user.receives(**like("Health"))
    envoy.run_once()
    (digest,) = digests(user)
    assert "test results" in part(digest)
    envoy.top["state_dir"] = "another"
    user.receives("Fwd", body=part(digest), headers={"References": digest["Message-ID"]})
    envoy.run_once()
    model.queue(call("search_emails", searches=[{"folder": "*"}]))
    assert envoy.command("ask", "What is there?").code == 0
    assert not any(b"test results" in it.raw or b"Digest for" in it.raw for it in model.requests)


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ({"at": "noonish"}, "time of day"),
        ({"days": ["payday"]}, "weekday"),
        ({"days": []}, "leave it out"),
        ({"folder": "Trash"}, "never filed"),
    ],
)
def test_a_wrong_setting_says_why(envoy, wrong, said):
    envoy.digest |= wrong
    result = envoy.command("--once")
    assert (result.code, said in result.err) == (2, True), result.err
