from datetime import date, datetime, timedelta

import pytest

from tests.llm.stage import mail
from tests.support.model_replies import call, keep, move

# The stage's day is 2026-03-06.


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        (None, "now"),
        ("now", "now"),
        (" Read ", "read"),
        ("answered", "answered"),
        ("done", "done"),
        ("2026-03-07", date(2026, 3, 7)),
        (date(2027, 3, 6), date(2027, 3, 6)),
        ("2026-03-06", date(2026, 3, 6)),
        ("0001-01-01", date.min),
    ],
)
async def test_advice_holds_a_time(stage, model, given, meant):
    model.says(move("Bills", when=given))
    advice = await stage.advise()
    assert (advice.folder, advice.when, len(model.requests)) == ("Bills", meant, 1)


@pytest.mark.parametrize(
    "given",
    ["tomorrow", "", "2027-03-07", "2026-04-31", "20260401", "2026-W20-1", "2026-04-01T08:00", 3],
)
async def test_a_bad_time_is_a_tool_error_that_says_what_is_allowed(stage, model, given):
    model.queue(move("Bills", when=given), move("Bills", when="read"))
    assert (await stage.advise()).when == "read"
    [result] = model.requests[1].results
    assert result["is_error"]
    for allowed in ('"now", "read", "answered"', "YYYY-MM-DD", "a year after today, 2026-03-06"):
        assert allowed in result["content"]


async def test_a_year_from_a_leap_day_ends_with_february(stage, model):
    stage.clock.now = datetime(2028, 2, 29, 12).timestamp  # noqa: DTZ001 (local time)
    model.queue(move("Bills", when="2029-03-01"), move("Bills", when="2029-02-28"))
    assert (await stage.advise()).when == date(2029, 2, 28)


@pytest.mark.parametrize(
    "confused",
    [
        move("Bills", when="answered") + move("Bills"),
        call("move_emails", moves=[{"message_id": "m1", "folder": "Bills"}], when="answered"),
    ],
)
async def test_a_second_or_misplaced_time_does_not_pass_for_now(stage, model, confused):
    model.queue(confused, move("Bills", when="read"))
    assert (await stage.advise()).when == "read"


@pytest.mark.parametrize("reply", [keep(), move("INBOX", when="read")])
async def test_mail_that_is_kept_waits_for_nothing(stage, model, reply):
    model.says(reply)
    advice = await stage.advise()
    assert (advice.folder, advice.when) == ("INBOX", "now")


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        (None, None),
        ("", None),
        ("15s", timedelta(seconds=15)),
        ("15m", timedelta(minutes=15)),
        (" 2 days ", timedelta(days=2)),
        ("2026-03-01", date(2026, 3, 1)),
    ],
)
async def test_advice_holds_an_expiry(stage, model, given, meant):
    model.says(move("Bills", when="read", expires=given))
    advice = await stage.advise()
    assert (advice.expires, advice.settles, advice.sure) == (meant, (), True)


@pytest.mark.parametrize("given", ["soon", "0s", "-2d", "1M", "999999999y", "2027-03-07", 3, True])
async def test_a_bad_expiry_is_a_tool_error_that_says_what_is_allowed(stage, model, given):
    model.queue(move("Bills", when="read", expires=given), move("Bills", when="read", sure=False))
    advice = await stage.advise()
    assert (advice.expires, advice.sure) == (None, False)
    [result] = model.requests[1].results
    assert result["is_error"]
    assert '"" for never' in result["content"]


async def test_waiting_mail_is_settled_by_its_handle_or_its_message_id(stage, model):
    waiting = mail("Bill 1", text="Pay 12 euros."), mail("Bill 2"), mail("Bill 3")
    model.says(move("Bills", settles=["m2", waiting[2].stub.message_id, "m2"]))
    advice = await stage.advise(waiting=waiting)
    assert advice.settles == (waiting[0].stub.fingerprint, waiting[2].stub.fingerprint)
    assert "m3 | Fri 2026-03-06 12:00 | ann@shop.example | Bill 2" in model.requests[0].opening
    assert "12 euros" not in model.requests[0].opening


@pytest.mark.parametrize("given", [["m1"], ["m2", "m3"], ["m9"], ["<1@x.example>"], [""], "m3"])
async def test_no_other_mail_can_be_settled_even_if_a_search_has_shown_it(stage, model, given):
    stage.lookup.mails.append(mail("Alert", folder="Done"))
    search = call("search_emails", searches=[{"folder": "Done"}])
    model.queue(search, move("Bills", settles=given), move("Bills"))
    assert (await stage.advise(waiting=(mail("Bill 1"),))).settles == ()
    assert "m3 |" in model.requests[1].results[0]["content"]
    assert model.requests[2].results[0]["is_error"]
