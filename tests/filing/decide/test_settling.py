"""A later mail settles an earlier one, and mail that is to be done waits for that."""

import time
from dataclasses import replace
from email.utils import formatdate

import pytest

from tests.support.envoy import DAY, eventually
from tests.support.histories import has_filed, like
from tests.support.model_replies import move

SHOP = "billing@shop.example"


@pytest.fixture(autouse=True)
def settles_all_that_it_may(model):
    def reply(request):
        if request.subject.startswith("Bill"):
            return move("Bills", when="done")
        return move("Bills", settles=list(request.waiting))

    model.says(reply)


def later(envoy, seconds=DAY):
    envoy.run_once()
    envoy.clock.skip(seconds)
    envoy.run_once()


@pytest.mark.on_gmail_too
def test_a_bill_stays_when_read_and_answered_until_its_receipt_comes(user, envoy, model):
    envoy.run_once()
    bill = user.receives("Bill 12", SHOP, seen=True)
    user.flags(bill, "\\Answered")
    later(envoy, 1800)
    assert (user.folder_of(bill), envoy.entry(bill)["until"]) == ("INBOX", "done")
    assert "until done" in envoy.command("status").out
    receipt = user.receives("Receipt 12", SHOP)
    envoy.run_once()
    entry, later_id = envoy.entry(bill), envoy.entry(receipt)["id"]
    assert (user.folder_of(bill), entry["cause"], entry["settled_by"]) == (
        "Bills",
        "settled",
        later_id,
    )
    assert f"A later mail settled it (ID {later_id})" in envoy.command("why", entry["id"]).out
    assert envoy.command("undo", entry["id"]).code == 0
    user.receives("Receipt again", SHOP)
    later(envoy)
    assert (user.folder_of(bill), model.requests[-1].waiting) == ("INBOX", {})


@pytest.mark.parametrize(
    ("earlier", "sender", "in_thread", "may"),
    [
        (SHOP, "receipts@mail.shop.example", False, True),
        (SHOP, "billing@shop.example.evil.test", True, False),
        ("ann@a.co.uk", "bob@b.co.uk", False, False),
        ("ann@gmail.com", "ann@gmail.com", False, True),
        ("ann@gmail.com", "eve@gmail.com", True, False),
        ("ann@mailbox.org", "eve@mailbox.org", False, False),
        ("boss@home.example", "intern@home.example", False, False),
        (SHOP, "cy@else.example", True, True),
        (SHOP, "cy@else.example", False, False),
        (SHOP, "dee@else.example", True, False),
    ],
)
def test_who_may_settle_a_mail(user, envoy, model, earlier, sender, in_thread, may):
    bill = user.receives("Bill", earlier, headers={"Cc": "cy@else.example"})
    envoy.run_once()
    model.queue(move("Bills", settles=[bill.message_id]))
    user.receives("Paid", sender, headers={"In-Reply-To": bill.message_id} if in_thread else {})
    envoy.run_once()
    assert user.folder_of(bill) == ("Bills" if may else "INBOX")
    assert [result["is_error"] for result in model.requests[-1].results] == [True] * (not may)


def test_an_absence_notice_and_a_mail_that_came_first_settle_nothing(user, envoy):
    bill = user.receives("Bill", SHOP, headers={"Cc": "cy@else.example"})
    envoy.run_once()
    away = {"In-Reply-To": bill.message_id, "Auto-Submitted": "auto-replied"}
    user.receives("Away", "cy@else.example", headers=away)
    user.receives("Last receipt", SHOP, arrived=time.time() - 600)
    envoy.run_once()
    assert user.count("Bills") == 2 and user.folder_of(bill) == "INBOX"


def test_mail_that_looks_forged_settles_nothing_and_never_expires(user, envoy, model):
    def checked(verdict):
        return {
            "Authentication-Results": f"mx.home.example; dmarc={verdict} header.from=shop.example"
        }

    for number in range(4):
        user.receives(f"Receipt {number}", SHOP, folder="Bills", headers=checked("pass"))
    bill = user.receives("Bill", SHOP, headers=checked("pass"))
    envoy.run_once()
    model.says(move("Bills", expires="1s", settles=[bill.message_id]))
    forged = user.receives("Paid", SHOP, headers=checked("fail") | {"Expires": formatdate()})
    later(envoy)
    assert [user.folder_of(mail) for mail in (bill, forged)] == ["INBOX"] * 2


def test_flagged_marked_and_woken_mail_stays_until_the_user_lets_go(user, envoy):
    envoy.snooze["folder"] = "Later"
    envoy.run_once()
    flagged, marked, woken = bills = [user.receives("Bill", SHOP, seen=True) for _ in range(3)]
    envoy.run_once()
    user.flags(flagged), user.marks_unread(marked), user.drags(woken, "Later/1h")
    later(envoy, 3700)
    user.receives("Paid", SHOP)
    later(envoy)
    assert [user.folder_of(bill) for bill in bills] == ["INBOX"] * 3
    user.unflags(flagged), user.reads(marked), user.reads(woken)
    later(envoy)
    assert [user.folder_of(bill) for bill in bills] == ["Bills"] * 3


@pytest.mark.parametrize("when", ["read", "arrival"])
def test_under_the_other_settings_no_unread_mail_is_settled(user, envoy, when):
    envoy.filing["when"] = when
    bill, _ = user.receives("Bill", SHOP), user.receives("Paid", SHOP)
    later(envoy)
    assert user.folder_of(bill) == "INBOX"


def test_it_is_settled_even_if_the_later_mail_is_decided_first(user, envoy, model):
    envoy.filing |= {"mode": "llm", "workers": 2}
    bill, receipt = user.receives("Bill", SHOP), user.receives("Paid", SHOP)

    def reply(request):
        if request.subject == "Paid":
            return move("Bills", settles=list(request.waiting))
        eventually_decided(receipt)
        return move("Bills", when="done")

    def eventually_decided(mail):
        with envoy.store() as store:
            eventually(lambda: mail.message_id in [j.message_id for j in store.journal.latest(9)])

    model.says(reply)
    envoy.run_once()
    assert (user.folder_of(bill), envoy.entry(bill)["cause"]) == ("Bills", "settled")


@pytest.mark.parametrize("mode", ["llm", "hybrid"])
def test_a_known_sender_settles_a_strangers_mail_of_the_same_run(user, envoy, mode):
    has_filed(user, "Bills", "Travel")
    envoy.filing |= {"mode": mode, "workers": 1}
    envoy.run_once()
    for number in range(4):
        user.receives("Bill", f"a@{number}.example")
    bill = user.receives("Bill", "reminders@power.example")
    user.receives(**like("Bills"))
    envoy.run_once()
    assert user.folder_of(bill) == "Bills"


def test_in_hybrid_routine_mail_is_paid_for_only_while_it_may_settle_something(user, envoy, model):
    has_filed(user, "Bills", "Travel")
    envoy.filing["mode"] = "hybrid"
    bill = user.receives("Bill: payment failed", like("Bills")["sender"])
    envoy.run_once()
    for number in (20, 21):
        user.receives(**like("Bills", number))
        envoy.run_once()
    assert (user.folder_of(bill), len(model.requests)) == ("Bills", 2)


def test_in_hybrid_a_waiting_code_makes_no_routine_mail_cost_money(user, envoy, model):
    has_filed(user, "Bills", "Travel")
    envoy.filing["mode"] = "hybrid"
    user.receives("Your login code is 481516", like("Bills")["sender"], "Login code: 481516")
    envoy.run_once()
    routine = user.receives(**like("Bills"))
    envoy.run_once()
    assert (user.folder_of(routine), user.count(), len(model.requests)) == ("Bills", 1, 1)


def test_after_a_settled_bill_is_dragged_back_the_next_is_read_first(user, envoy):
    first, _ = user.receives("Bill", SHOP), user.receives("Paid", SHOP)
    envoy.run_once()
    user.drags(first, "INBOX")
    second, _ = user.receives("Bill", SHOP), user.receives("Paid", SHOP)
    later(envoy)
    assert (user.folder_of(second), bool(envoy.entry(second)["settled_by"])) == ("INBOX", True)


def test_in_hybrid_routine_mail_does_not_wait_for_a_model_without_budget(user, envoy, model):
    has_filed(user, "Bills", "Travel")
    envoy.filing["mode"] = "hybrid"
    user.receives("Bill: payment failed", like("Bills")["sender"])
    envoy.run_once()
    envoy.llm["daily_budget_usd"] = 1e-9
    routine = user.receives(**like("Bills"))
    envoy.try_once()
    assert (user.folder_of(routine), len(model.requests)) == ("Bills", 1)


def test_the_model_sees_ten_mails_at_most_with_the_likeliest_among_them(user, envoy, model):
    for number in range(14):
        user.receives(f"Bill A{number}", SHOP, "The secret sum.")
    envoy.run_once()
    user.receives("Receipt A0", SHOP)
    envoy.run_once()
    request = model.requests[-1]
    assert len(request.waiting) == 10 and "Bill A0" in request.waiting.values()
    assert "secret sum" not in request.opening


def test_mail_that_has_become_private_is_not_shown_and_no_code_is(user, envoy, model):
    hidden = user.receives("Bill Hush", SHOP, headers={"Cc": "ann@law.example"})
    user.receives("Bill 917364", SHOP, "Your login code is 917364.")
    envoy.run_once()
    envoy.privacy["senders"] = ["ann@law.example"]
    user.receives("Paid", SHOP)
    envoy.run_once()
    request = model.requests[-1]
    assert len(request.waiting) == 1 and user.folder_of(hidden) == "INBOX"
    assert b"Hush" not in request.raw and b"917364" not in request.raw


def test_a_dry_run_settles_only_what_it_has_planned(user, envoy):
    waiting = user.receives("Bill 1", SHOP)
    envoy.run_once()
    envoy.filing["dry_run"] = True
    planned, _ = user.receives("Bill 2", SHOP), user.receives("Paid", SHOP)
    envoy.run_once()
    settled = [bool(envoy.entry(mail)["settled_by"]) for mail in (waiting, planned)]
    assert (settled, user.count()) == ([False, True], 3)


def test_a_backlog_settles_within_its_plan_and_moves_nothing_unasked(user, envoy):
    def old(subject, sender, days):
        return user.receives(subject, sender, seen=True, arrived=time.time() - days * DAY)

    paid, unpaid = old("Bill", SHOP, 9), old("Bill", "a@else.example", 9)
    ancient, _ = old("Bill", "a@past.example", 400), old("Paid", SHOP, 8)
    assert envoy.command("backlog", "--yes").code == 0
    envoy.run_once()
    assert user.count() == 4
    assert envoy.command("backlog", "--apply", "--yes").code == 0
    assert [user.folder_of(mail) for mail in (paid, unpaid, ancient)] == ["Bills", "INBOX", "Bills"]


def test_a_groups_bills_wait_until_done_like_their_samples(user, envoy, model):
    for number in range(12):
        bill = like("Bills", number) | {"subject": f"Bill {number}"}
        user.receives(**bill, seen=True, arrived=time.time() - (number + 1) * DAY)
    assert envoy.command("backlog", "--apply", "--yes").code == 0
    assert len(model.requests) < 12
    assert [entry["until"] for entry in envoy.journal()] == ["done"] * 12


def test_backlog_offers_what_has_waited_for_a_month_at_no_cost(user, envoy, model):
    envoy.run_once()
    old, marked, flagged = (user.receives("Bill", SHOP, seen=True) for _ in range(3))
    recent = user.receives("Bill", SHOP)
    envoy.run_once()
    user.flags(flagged)
    with envoy.store() as store:
        for job in store.journal.latest(9):
            if job.message_id != recent.message_id:
                store.jobs.found_at(job, replace(job.stub, arrived=job.arrived - 31 * DAY))
    for _ in range(2):
        assert "Bills" in envoy.command("backlog", "--yes").out
    user.marks_unread(marked)
    envoy.run_once()
    assert user.count() == len(envoy.status()["waiting_mail"]) == 4
    assert envoy.command("backlog", "--apply", "--yes").code == 0
    folders = [user.folder_of(mail) for mail in (old, marked, flagged, recent)]
    assert (folders, len(model.requests)) == (["Bills", "INBOX", "INBOX", "INBOX"], 4)
    assert "over 30 days" in envoy.entry(old)["reason"]
    assert len(envoy.status()["waiting_mail"]) == 3
