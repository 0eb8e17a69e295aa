"""The digest by mail."""

import re
import textwrap
import time
from email import message_from_bytes
from email.policy import default

import pytest

from envoy_daemon.core.clock import local_day, start_of
from envoy_daemon.message.html import to_text
from tests.support.envoy import DAY, eventually
from tests.support.histories import has_filed, like
from tests.support.model_replies import NO_CREDIT, call, move
from tests.support.user import Letter, compose

HOUR = 3600
ME = "me@home.example"
PASS, FAIL = ({"Authentication-Results": f"mx; dmarc={word}"} for word in ("pass", "fail"))
FOLDER = "Envoy digests"


@pytest.fixture(autouse=True)
def at_nine(envoy, model, time_zone):
    """It is 09:00 some day, for Envoy and the server, in a zone that has no summer time."""
    minutes = int(time.time() % DAY // 60) - 9 * 60
    time_zone(f"ANY{'-' * (minutes < 0)}{abs(minutes) // 60}:{abs(minutes) % 60:02}")
    envoy.digest["at"] = "08:00"
    model.says("Bills")


def digests(user, folder="INBOX"):
    mails = (message_from_bytes(it, policy=default) for it in user.mails_in(folder))
    return [it for it in mails if "Digest for" in it["Subject"]]


def part(mail, kind="plain"):
    return mail.get_body([kind]).get_content()


def section(mail, title):
    """Its rows in the text part. The HTML part must have the same words."""
    blocks = (block.splitlines() for block in re.split(r"\r?\n\r?\n", part(mail)))
    rows = next(([row.strip() for row in rest] for first, *rest in blocks if title in first), [])
    assert re.sub(r"\W", "", "".join(rows)) in re.sub(r"\W", "", to_text(part(mail, "html")))
    return rows


def tomorrows(user, envoy):
    envoy.clock.skip(DAY)
    envoy.run_once()
    return digests(user)[-1]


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


@pytest.mark.on_gmail_too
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
    expected = ["Can you come", "Lunch?", "Power", "bill 99", "in Bills", "New folders", "credit"]
    for shown in (part(digest), part(digest, "html"), envoy.command("digest").out):
        assert re.search(".*".join(map(re.escape, expected)), shown, re.DOTALL), shown
        assert "$" not in shown and "precedent" not in shown
    assert seen.subject not in part(digest)
    (held,) = envoy.command("digest", "--json").lines
    lists = ["to_answer", "unanswered", "unread", "doubtful", "new_folders", "troubles"]
    assert [held[it]["count"] for it in lists] == [1] * 6
    assert held["unread"]["folders"][0]["mails"][0]["subject"] == "Your electricity bill 99"


@pytest.mark.variant("dovecot", "no-uidplus", "cyrus")
@pytest.mark.on_gmail_too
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


def test_what_needs_the_user_comes_oldest_first_and_the_rest_is_counted(user, envoy, model):
    envoy.filing["when"] = "judged"
    waits = {"Question": "answered", "Bill": "done", "News": "read"}
    model.says(lambda request: move("Home", when=waits[request.subject.split()[0]]))
    hours_old = {"Question": (1, 2), "Bill": range(3, 9), "News": [0] * 7}
    for kind, ages in hours_old.items():
        for age in ages:
            user.receives(
                f"{kind} {age}", "Ann Lee <ann@lee.test>", arrived=time.time() - age * HOUR
            )
    envoy.run_once()
    (digest,) = digests(user)
    *rows, more = section(digest, "Waiting for your answer")
    subjects = [re.search(r"] (\w+ \d) \(Ann Lee, to", row)[1] for row in rows]
    assert subjects == [*(f"Bill {age}" for age in (8, 7, 6, 5, 4)), "Question 2"]
    assert more == "and 2 more" and "@" not in part(digest)
    assert section(digest, "Unread") == ["INBOX: 7 to be filed once read"]
    assert digest["Subject"].endswith("2 to answer, 6 to do, 7 unread")


def test_the_same_unread_mail_is_no_cause_for_another(user, envoy):
    envoy.filing["when"] = "read"
    assert later(user, envoy, 0) == 1
    first = digests(user)[0]["Message-ID"]
    assert tomorrows(user, envoy)["Message-ID"] == first


def test_mail_that_expired_or_was_settled_is_listed_once_and_can_be_undone(user, envoy, model):
    envoy.filing["when"], envoy.digest["at"] = "judged", "10:00"
    advice = {"Offer": move("Shop", when="read", expires="10m"), "Bill": move("Shop", when="done")}
    model.says(lambda request: advice[request.subject])
    bill, _ = user.receives("Bill"), user.receives("Offer", "sale@other.example")
    envoy.run_once()
    advice["Receipt"] = move("Shop", settles=[bill.message_id])
    envoy.clock.skip(HOUR)
    user.receives("Receipt", arrived=envoy.clock.now())
    envoy.run_once()
    (digest,) = digests(user)
    number = envoy.entry(bill)["id"]
    settled, expired = section(digest, "Expired or settled")
    assert settled == f"- [{number}] Bill (ann@shop.example, settled by a later mail, now in Shop)"
    assert expired.endswith("Offer (sale@other.example, expired, now in Shop)")
    assert section(digest, "Unread")[0] == "Shop: 1 unread"
    stale = envoy.command("digest", "--json").lines[0]["stale"]["mails"]
    assert [mail["cause"] for mail in stale] == ["settled", "expired"]


def test_a_forgery_is_shown_by_its_address_and_never_by_its_name(user, envoy):
    bank = "Examplebank <statements@examplebank.test>"
    for number in range(3):
        user.receives(f"Statement {number}", bank, folder="Bank", seen=True, headers=PASS)
    user.receives("Statement 7", "Examplebank <x9@evil3.test>")
    spoof = user.receives("Statement 8", bank, headers=FAIL)
    user.receives("Hello", '"boss@work.example" <x@stranger.test>')
    envoy.run_once()
    (digest,) = digests(user)
    spoofed, lookalike = section(digest, "May be forged")
    assert "could not confirm" in spoofed and "is from x9@evil3.test" in lookalike
    assert "(x@stranger.test)" in part(digest) and "boss@" not in part(digest)
    assert "Examplebank" not in part(digest)
    user.drags(spoof, "Bank")
    digest = tomorrows(user, envoy)
    assert "Statement 8 (statements@" in section(digest, "Learnt")[0]
    assert not section(digest, "May be forged")


@pytest.mark.variant("dovecot", "cyrus", "courier")
def test_mail_in_junk_from_someone_written_to_is_told_once(user, envoy):
    envoy.filing["mode"], envoy.block["folder"] = "local", "Blocked"
    bob, pest = "Bob Roof <bob@work.example>", "pest@work.example"
    user.sends(to=f"{bob}, {pest}, {ME}")
    user.receives("Go away", pest, folder="Blocked")
    thrown_out = user.receives("Thrown out", bob)
    envoy.run_once()
    user.drags(thrown_out, "Junk")
    user.receives("Old", bob, folder="Junk", arrived=time.time() - 30 * DAY)
    user.receives("Seen", bob, folder="Junk", seen=True)
    user.receives("Spoofed", bob, folder="Junk", headers=FAIL)
    wanted = user.receives("The quote", bob, folder="Junk")
    for sender in (pest, ME, "Bob Roof <bob@spam.example>"):
        user.receives("Unwanted", sender, folder="Junk")
    (row,) = section(tomorrows(user, envoy), "In Junk")
    assert row.startswith("- The quote (Bob Roof, ")
    (listed,) = envoy.command("digest", "--json").lines[0]["in_junk"]["mails"]
    assert listed["message_id"] == wanted.message_id and user.flags_of(wanted) == set()
    user.receives("Did you get it?", bob, folder="Junk")
    (row,) = section(tomorrows(user, envoy), "In Junk")
    assert "Did you get it?" in row


def test_only_the_newest_mail_in_junk_is_searched(user, envoy, monkeypatch):
    monkeypatch.setattr("envoy_daemon.later.junk._NEWEST", 2)
    user.sends()
    for number in range(3):
        user.receives(f"Try {number}", "bob@work.example", folder="Junk")
    assert len(section(tomorrows(user, envoy), "In Junk")) == 2


def test_a_junk_folder_that_cannot_be_read_holds_up_nothing(user, envoy, relay):
    envoy.through(relay)
    user.sends()
    user.creates("Junk")
    later(user, envoy, -2 * HOUR)
    user.receives("The quote", "bob@work.example", folder="Junk")
    relay.before("*", lambda command: b"Junk" in command.line and command.answer(b"NO Not now"))
    envoy.clock.skip(2 * HOUR)
    envoy.try_once()
    assert "Junk could not be searched" in part(digests(user)[0])
    relay.heal()
    assert "The quote" in part(tomorrows(user, envoy))


def test_a_flat_inbox_casts_no_doubt_but_the_model_can(user, envoy, model):
    envoy.filing["when"] = "judged"
    has_filed(user, "Bills", "Travel", into="INBOX")
    unsure = move("Trips", "It may be for work.", sure=False)
    model.says(lambda request: unsure if "ticket" in request.subject else "Bills")
    user.receives(**like("Bills")), user.receives(**like("Travel"))
    envoy.run_once()
    (row,) = section(digests(user)[0], "Doubtful")
    assert row.endswith("ticket 99 (trips@rail.example, will go to Trips. It may be for work.)")


def test_blocked_mail_is_not_brought_up(user, envoy):
    envoy.block["folder"] = "Blocked"
    user.receives("Go away", "pest@work.example", folder="Blocked")
    blocked = user.receives("Me again", "pest@work.example")
    later(user, envoy, 0)
    assert user.folder_of(blocked) == "Blocked"
    assert "pest" not in part(digests(user)[0])


def test_each_new_lesson_is_told_once_and_as_far_as_it_reaches(user, envoy, model):
    envoy.filing["when"] = "judged"
    model.says(lambda request: move("Misc", when="read" if "results" in request.subject else "now"))
    bills = [user.receives(**like("Bills", number)) for number in range(2)]
    ticket, results = user.receives(**like("Travel")), user.receives(**like("Health"))
    envoy.run_once()

    def lessons():
        rows = section(tomorrows(user, envoy), "Learnt from your drags")
        return sorted(row.split(".example. ")[1].rstrip(")") for row in rows)

    user.drags(bills[0], "Power"), user.drags(ticket, "INBOX"), user.drags(results, "Doctor")
    assert lessons() == [
        "Such mail belongs in Doctor rather than Misc.",
        "Such mail belongs in Power rather than Misc.",
        "Such mail now waits in INBOX until you have read it.",
    ]
    user.drags(bills[1], "Power")
    assert lessons() == ["Such mail belongs in Power, and no longer goes to Misc."]


def test_spend_shows_only_near_the_budget(user, envoy):
    envoy.llm["daily_budget_usd"] = 2
    shown = []
    for usd in (1.5, 1.7):
        with envoy.store() as store:
            store.spend.add(local_day(envoy.clock.now()), "another", usd)
        later(user, envoy, 0)
        shown += section(digests(user)[-1], "Spend")
        envoy.clock.skip(DAY)
    (row,) = shown
    assert "cost $1.70 of its daily budget of $2.00" in row


def test_no_link_in_a_mail_can_be_tapped(user, envoy):
    user.receives(
        "See https://evil.example/a or www.evil.example, not plan.pdf", "Evil.com <a@b.de>"
    )
    envoy.run_once()
    for shown in (part(digests(user)[0]), part(digests(user)[0], "html")):
        assert "See [link] or www" in shown and "plan.pdf" in shown
        assert not re.search(r"://|www\.|Evil\.com", shown)
        assert "Evil.com" in shown.replace("\N{ZERO WIDTH NON-JOINER}", "")


@pytest.mark.parametrize(
    ("addresses", "mode", "offered"),
    [([ME], "llm", ["own words", "undo"]), ([ME], "local", ["undo"]), ([], "llm", [])],
)
def test_it_offers_the_replies_that_would_work(user, envoy, addresses, mode, offered):
    has_filed(user, "Bills", "Travel")
    envoy.filing["mode"] = mode
    envoy.accounts[0] |= {"addresses": addresses} if addresses else {}
    user.receives(**like("Bills"))
    envoy.run_once()
    for kind in ("plain", "html"):
        assert re.findall("own words|undo", part(digests(user)[0], kind)) == offered


@pytest.fixture
def busy_day(user, envoy, model):
    """A digest with something in each section."""
    envoy.accounts[0]["addresses"] = [ME]
    envoy.filing |= {"when": "judged", "max_new_folders_per_day": 20}
    envoy.follow_up["after"], envoy.digest["at"] = "0s", "10:00"
    bank = "Examplebank <statements@examplebank.test>"
    for number in range(3):
        user.receives(f"Statement {number}", bank, folder="Bank", seen=True)
    envoy.run_once()
    advice = {
        "Lunch on Sunday?": ("Maya Lind", move("Friends", when="answered")),
        "Your water bill": ("City Water", move("Bills", when="done")),
        "Long read": ("The Courier", move("News", when="read")),
        "Your parcel is on its way": ("Parcelway", move("Shop", when="read", expires="10m")),
        "Seat booking": ("Northrail", move("Travel", "It may be a trip for work.", sure=False)),
        **{f"{name} weekly": (f"{name} Post", move(name)) for name in ("Books", "Films", "Walks")},
    }
    model.says(lambda request: advice.get(request.subject, ("", "Bills"))[1])
    for subject, (name, _) in [*advice.items()] * 4:
        last = user.receives(subject, f"{name} <post@{name.split()[0].lower()}.test>")
    user.receives(
        '"The statement of your joint savings account is ready"', "Examplebank <x9@evil3.test>"
    )
    user.sends("Can you mend the roof?")
    user.receives("About the roof", "Bob Roof <bob@work.example>", folder="Junk")
    envoy.run_once()
    user.drags(last, "Hobbies")
    envoy.clock.skip(HOUR)
    envoy.run_once()
    return digests(user)[0]


def test_a_busy_day_stays_short_and_no_quote_of_it_reaches_the_model(user, envoy, model, busy_day):
    plain, html = part(busy_day).replace("\r", ""), part(busy_day, "html")
    assert html.count("<h2") == 9 and len(plain.splitlines()) < 55
    linked = re.sub(r"[\w.]+@[\w.]+\w", r"\g<0><mailto:\g<0>>", plain)
    one_line = re.search(".*joint savings.*?@.*?>", linked)[0]
    quotes = [plain, linked, one_line, textwrap.fill(plain, 30), to_text(html)]
    model.says("Very well.")
    model.requests.clear()
    for quote in quotes:
        thread = {"In-Reply-To": busy_day["Message-ID"]}
        user.sends("Re", ME, f"How come?\n\n{quote}", headers=thread)
    envoy.run_once()
    asked = [request.raw.decode() for request in model.requests if "save_wish" in request.tools]
    assert len(asked) == len(quotes) and len(set(asked)) == 1 and "How come?" in asked[0]
    assert not re.search("Maya|roof|evil3|weekly|Northrail", asked[0])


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
