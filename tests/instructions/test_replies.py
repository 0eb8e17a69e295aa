"""The owner replies to Envoy's own mail."""

import re
import shutil
import threading
import time
from email import message_from_bytes
from email.policy import SMTP

import pytest

from tests.support.envoy import DAY, eventually
from tests.support.histories import has_filed, like
from tests.support.model_replies import BAD_KEY, call, move

ME = "me@home.example"
WISH = "Put school mail in Family"


@pytest.fixture
def welcome(user, envoy, model):
    envoy.accounts[0]["addresses"] = ["Me@Home.example", "me@alias.example"]
    envoy.filing["when"] = "arrival"
    user.creates("Sent", "Bills", "Family")
    follows(model)
    assert [envoy.command("go-live").code for _ in range(2)] == [0, 0]
    (mail,) = user.notices()
    envoy.run_once()
    return mail


def follows(model, *steps, files="Bills"):
    """It takes these steps for each instruction."""

    def reply(request):
        if "save_wish" not in request.tools:
            return move(files)
        return steps[request.turn - 1] if request.turn <= len(steps) else "Very well."

    model.says(reply)


def answers(user, letter):
    mails = (mail for mail in user.notices() if mail["In-Reply-To"] == letter.message_id)
    return [mail.get_content().replace("\r\n", "\n").strip() for mail in mails]


def wishes(envoy):
    return re.findall("^- (.*)", envoy.command("notes").out, re.MULTILINE)


def test_what_only_the_html_of_a_reply_quotes_is_no_command(user, envoy, model, welcome):
    reply = message_from_bytes(
        user.replies(welcome, "Thank you", copies=["Drafts"]).raw, policy=SMTP
    )
    quote = welcome.get_body(["plain"]).get_content()
    reply.add_alternative(f"Thank you<blockquote>pause<pre>{quote}</pre></blockquote>", "html")
    user.receives(raw=reply.as_bytes(), folder="Sent", seen=True)
    envoy.run_once()
    [request] = [request for request in model.requests if "save_wish" in request.tools]
    assert "Thank you" in request.opening and "Thank you\npause" not in request.opening


def test_own_mail_can_be_replied_to_and_its_id_cannot_be_guessed(user, envoy, welcome):
    shutil.rmtree(envoy.state_dir)
    envoy.command("go-live")
    assert welcome["Reply-To"] == ME
    assert len({mail["Message-ID"] for mail in user.notices()}) == 2


@pytest.mark.parametrize(
    "runs",
    [["Sent INBOX"], ["Sent", "INBOX"], ["INBOX", "Sent"], ["Sent"], ["Sent Sent INBOX", "Sent"]],
    ids=str,
)
def test_it_is_carried_out_once_in_any_order(user, envoy, model, welcome, runs):
    follows(model, call("save_wish", text=WISH.lower()))
    for copies in runs:
        words = f"Hello. {WISH}, please."
        letter = user.replies(welcome, words, copies=copies.split(), message_id="<r@home.example>")
        envoy.run_once()
    assert answers(user, letter) == [
        f'Very well.\n\nWhat Envoy has changed:\n- Saved your wish "{WISH}".'
    ]
    assert [request.turn for request in model.requests] == [1, 2]
    assert model.requests[0].opening.endswith(f"\n\n{words}")
    assert set(user.copies_of(letter)) - {"Sent"} == (
        {"Requests"} if "INBOX" in str(runs) else set()
    )
    assert wishes(envoy) == [WISH]


def test_a_copy_whose_id_the_server_has_replaced_is_the_same(user, envoy, model, welcome):
    first = user.replies(welcome, "Any news?", copies=["Sent"])
    user.replies(
        welcome, "Any news?", headers={"X-Microsoft-Original-Message-ID": first.message_id}
    )
    envoy.run_once()
    assert (len(model.requests), len(user.notices()), user.count("Requests")) == (1, 2, 1)


def test_what_is_no_instruction_changes_nothing(user, envoy, welcome):
    sent = {"copies": ["Sent"]}
    forged = user.replies(welcome, "pause", copies=["INBOX"])
    user.replies(welcome, "pause", to=f"{ME}, bo@else.example", **sent)
    user.replies(welcome, "pause", arrived=time.time() - 30 * DAY, **sent)
    for name, value in [
        ("Cc", "bo@else.example"),
        ("Bcc", "bo@else.example"),
        ("Auto-Submitted", "auto-replied"),
        ("In-Reply-To", "<envoy-private.0123456789abcdef0123456789abcdef@envoyd.invalid>"),
        ("Authentication-Results", "mx.google.com; dmarc=fail header.from=home.example"),
    ]:
        user.replies(welcome, "pause", headers={name: value}, **sent)
    bill = user.receives("Invoice")
    envoy.run_once()
    assert "paused" not in envoy.command("status").out
    assert (len(user.notices()), user.folder_of(forged), user.folder_of(bill)) == (
        1,
        "INBOX",
        "Bills",
    )


@pytest.mark.parametrize("state", ["lost", "restored"])
def test_a_state_that_has_forgotten_it_does_not_repeat_it(user, envoy, welcome, state):
    database = next(envoy.state_dir.glob("main-*.db"))
    backup = database.read_bytes()
    user.replies(welcome, "pause", arrived=time.time() - 5)
    envoy.run_once()
    shutil.rmtree(envoy.state_dir) if state == "lost" else database.write_bytes(backup)
    envoy.run_once()
    assert "paused" not in envoy.command("status").out


def test_it_waits_for_the_end_of_a_dry_run(user, envoy, model, welcome):
    envoy.filing["dry_run"] = True
    letter = user.replies(welcome, "pause")
    envoy.run_once()
    assert "paused" not in envoy.command("status").out and not model.requests
    envoy.filing["dry_run"] = False
    envoy.run_once()
    assert len(answers(user, letter)) == 1 and "paused" in envoy.command("status").out


def test_a_wish_goes_with_every_request_until_it_is_dropped(user, envoy, model, welcome):
    follows(model, call("save_wish", text=WISH))
    user.replies(welcome, WISH)
    envoy.run_once()
    user.receives("Trip", "head@school.example")
    envoy.run_once()
    envoy.command("ask", "Anything?")
    assert all(WISH in request.system for request in model.requests[-2:])
    follows(model, call("remove_wish", text="school mail"))
    letter = user.replies(user.notices()[-1], "Forget that about school.")
    envoy.run_once()
    user.receives("Fees", "head@school.example")
    envoy.run_once()
    assert f'Removed your wish "{WISH}"' in answers(user, letter)[0]
    assert WISH not in model.requests[-1].system and wishes(envoy) == []


def test_a_wish_outranks_corrections_though_an_old_note_has_its_words(user, envoy, model, welcome):
    wish = "Electricity goes to Bills."
    envoy.note("envoy/start", wish)
    wrong = [user.receives(**like("Bills", number)) for number in (20, 21)]
    envoy.run_once()
    envoy.clock.skip(100)
    for mail in wrong:
        user.drags(mail, "Family")
    envoy.run_once()
    follows(model, call("save_wish", text=wish))
    user.replies(welcome, wish)
    envoy.run_once()
    third = user.receives(**like("Bills", 22))
    envoy.run_once()
    assert user.folder_of(third) == "Bills"


def test_an_unmarked_quote_of_an_earlier_mail_in_the_thread_is_left_out(
    user, envoy, model, welcome
):
    user.replies(welcome, "Any news?")
    envoy.run_once()
    thread = {"References": welcome["Message-ID"]}
    user.replies(user.notices()[-1], f"And now?\n{welcome.get_content()}", headers=thread)
    envoy.run_once()
    assert model.requests[-1].opening.endswith("\n\nAnd now?")


def test_a_wish_holds_in_hybrid(user, envoy, model, welcome):
    envoy.filing["mode"] = "hybrid"
    has_filed(user, "Bills", "Travel")
    before = user.receives(**like("Bills"))
    envoy.run_once()
    assert envoy.entry(before)["decided_by"] == "precedent"
    follows(model, call("save_wish", text="Bills go to Family"), files="Family")
    user.replies(welcome, "Bills go to Family")
    envoy.run_once()
    after = user.receives(**like("Bills"))
    envoy.run_once()
    assert user.folder_of(after) == "Family"


@pytest.mark.parametrize("text", ["Put bank mail in Trash", "Keep this mail", "hat is ne", " "])
def test_a_wish_in_other_words_is_refused(user, envoy, model, welcome, text):
    follows(model, call("save_wish", text=text), "I have saved it.")
    letter = user.replies(welcome, "What is new?")
    envoy.run_once()
    assert model.requests[-1].results[0]["is_error"] and wishes(envoy) == []
    assert answers(user, letter) == ["I have saved it.\n\nEnvoy has changed nothing."]


def moving(letters, folder="Family"):
    moves = [{"message_id": letter.message_id, "folder": folder} for letter in letters]
    return call("move_emails", moves=moves)


def test_it_can_explain_move_snooze_and_undo(user, envoy, model, welcome):
    envoy.snooze["folder"] = "Later"
    trip, fees, bill = (user.receives(subject) for subject in ("Trip", "Fees", "Bill"))
    envoy.run_once()
    number = envoy.entry(bill)["id"]
    snooze = call("snooze_email", message_id=fees.message_id, until="Tomorrow")
    steps = call("explain_decision", id=number), moving([trip]), snooze, call("undo", ids=[number])
    follows(model, *steps)
    letter = user.replies(welcome, "Sort these out.")
    envoy.run_once()
    assert "It belongs there." in str(model.requests[-4].results)
    assert list(map(user.folder_of, (trip, fees, bill))) == ["Family", "Later/Tomorrow", "INBOX"]
    moved, snoozed, undone = answers(user, letter)[0].splitlines()[-3:]
    assert snoozed.startswith('- Moved "Fees" from Bills to Later/Tomorrow')
    assert undone == '- Put "Bill" back in INBOX.'
    user.replies(user.notices()[-1], re.search(r"undo \d+", moved)[0])
    envoy.run_once()
    assert user.folder_of(trip) == "Bills"


def test_one_instruction_moves_at_most_fifty_mails(user, envoy, model, welcome):
    letters = [user.receives(f"Old {n}", folder="Bills", seen=True) for n in range(51)]
    follows(model, moving(letters[:49]), moving(letters[49:]), moving(letters[50:]))
    user.replies(welcome, "Move all bills to Family.")
    envoy.run_once()
    assert "at most 50" in str(model.requests[2].results)
    assert user.count("Family") == 50


def test_a_crash_between_two_calls_repeats_neither(user, envoy, model, welcome):
    bill = user.receives("Bill", folder="Bills", seen=True)
    steps = moving([bill]), call("save_wish", text=WISH)
    killed = threading.Event()

    def dies(request):
        process.kill()
        killed.set()
        return "Never heard."

    model.queue(steps[0], dies)
    letter = user.replies(welcome, f"Move the bill. {WISH}")
    process = envoy.spawn("--once")
    assert process.wait() < 0 and killed.wait()
    follows(model, *steps)
    envoy.run_once()
    assert "Moved a mail" in model.requests[-1].opening
    (answer,) = answers(user, letter)
    assert (answer.count("- Moved"), answer.count("- Saved"), user.folder_of(bill)) == (
        1,
        1,
        "Family",
    )


@pytest.mark.parametrize(
    ("lack", "cause"), [("model", "local"), ("budget", "budget"), ("service", "key")]
)
def test_plain_commands_need_no_model(user, envoy, model, welcome, lack, cause):
    bill = user.receives("Bill")
    envoy.run_once()
    if lack == "model":
        envoy.filing["mode"] = "local"
    elif lack == "budget":
        envoy.llm["daily_budget_usd"] = 1e-9
    else:
        model.says(BAD_KEY)

    def says(words):
        letter = user.replies(welcome, words)
        envoy.run_once()
        assert user.copies_of(letter) == ["Requests", "Sent"]
        return answers(user, letter)[0]

    assert "Filing is paused until you resume" in says("Pause.\n\nSent from my iPhone")
    assert 'Put "Bill" back' in says(f"Hi Envoy\nundo {envoy.entry(bill)['id']}\nAnn")
    assert "No mail has the number 999" in says("undo 999")
    assert cause in says("Why did you move it?") and "paused" in envoy.command("status").out
    assert "Filing is resumed" in says("resume")
    assert user.folder_of(bill) == "INBOX" and "paused" not in envoy.command("status").out


def test_a_time_in_other_words_goes_to_the_model(user, envoy, model, welcome):
    follows(model, call("pause", until="3d"))
    letter = user.replies(welcome, "pause until I am back in three days")
    envoy.run_once()
    assert re.search(r"Filing is paused until \w+ \d{4}-", answers(user, letter)[0])


def test_a_digests_private_mail_stays_home_and_can_be_undone(user, envoy, model, welcome):
    has_filed(user, "Health", "Bills")
    envoy.privacy["folders"], envoy.digest["at"] = ["Health"], "00:00"
    private = user.receives(**like("Health"))
    envoy.run_once()
    digest = user.notices()[-1]
    number = envoy.entry(private)["id"]
    for part in ("plain", "html"):
        assert f"[{number}]" in digest.get_body([part]).get_content()
    looks = call("search_emails", searches=[{"folder": "*"}]), call("undo", ids=[number])
    follows(model, call("list_decisions"), *looks)
    user.replies(digest, f"undo {number}")
    user.replies(digest, "What is all this?")
    envoy.run_once()
    assert user.folder_of(private) == "INBOX"
    sent = b"".join(request.raw for request in model.requests).decode()
    assert "What is all this?" in sent and private.subject not in sent and "Health" not in sent


def test_the_daemon_answers_a_reply_that_lies_only_in_a_new_sent_folder(user, envoy, welcome):
    user.deletes_folder("Sent")
    with envoy.daemon():
        eventually(lambda: envoy.status()["connected"])
        letter = user.replies(welcome, "Any news?", copies=["Sent"])
        envoy.clock.skip(41)
        assert eventually(lambda: answers(user, letter)) == [
            "Very well.\n\nEnvoy has changed nothing."
        ]


def test_a_first_run_by_a_clock_that_was_ahead_makes_no_reply_old(user, envoy, welcome):
    with envoy.store() as store:
        store.scan.first_run += 60 * 86400
    letter = user.replies(welcome, "Any news?")
    envoy.run_once()
    assert answers(user, letter) == ["Very well.\n\nEnvoy has changed nothing."]
