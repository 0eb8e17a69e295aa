import re
from dataclasses import replace
from datetime import date

import pytest

from envoy_daemon.core.errors import ConnectionLost
from envoy_daemon.core.values import Query
from envoy_daemon.llm import limits
from tests.llm.stage import DAY, NOW, mail
from tests.support.model_replies import call


@pytest.fixture
def use(stage, model):
    """Has the model make these calls, one a turn, while filing. Returns the last one's result."""

    async def use(*calls, new=None):
        model.queue(*calls)
        await stage.advise(new)
        result = model.requests[-1].results[-1]
        return result["content"], result.get("is_error", False)

    return use


async def test_folders_are_listed_with_their_counts(stage, use):
    stage.lookup.mails += [mail(folder="Büro & Co"), mail(folder="Büro & Co")]
    listed, _ = await use(call("list_folders"))
    assert "Büro & Co: 2 mails, 0 unread" in listed.splitlines()


async def test_a_search_reaches_the_mailbox_as_it_was_written(stage, use):
    odd = 'say "hi" \\ 請求'
    searches = [
        {},
        {"folder": "*", "sender": None, "subject_contains": odd, "since": "2026-03-01"},
        {"sender": "Ann\r\nA1 LOGOUT", "before": "9999-12-31"},
    ]
    await use(call("search_emails", searches=searches))
    assert stage.lookup.queries == [
        Query("INBOX"),
        Query("*", subject_contains=odd, since=date(2026, 3, 1)),
        Query("INBOX", sender="Ann  A1 LOGOUT", before=date(9000, 1, 1)),
    ]


async def test_one_bad_search_does_not_fail_the_others(stage, use):
    stage.lookup.mails.append(mail("Gas", folder="Bills"))
    searches = [{"since": "yesterday"}, {"folder": "Nowhere"}, {"folder": "Bills"}]
    found, failed = await use(call("search_emails", searches=searches))
    assert not failed
    assert "YYYY-MM-DD" in found
    assert "no folder Nowhere" in found
    assert (
        "m2 | Fri 2026-03-06 12:00 | Bills | unread | ann@shop.example | to nobody named | Gas"
        in found
    )


@pytest.mark.parametrize("searches", [1, 10])
async def test_results_are_bounded_and_say_how_much_is_left_out(stage, use, searches):
    stage.lookup.mails += [
        mail(f"No. {n} " + "請" * 500, folder="Bills", arrived=NOW - n * DAY) for n in range(300)
    ]
    found, _ = await use(call("search_emails", searches=[{"folder": "Bills"}] * searches))
    first = found.partition("Search 2")[0]
    shown = [int(n) for n in re.findall(r"No\. (\d+)", first)]
    assert shown
    assert shown == list(range(len(shown)))
    assert f"{300 - len(shown)} more left out" in first
    assert limits.size(found) <= limits.RESULT_BYTES


async def test_a_long_mail_is_fetched_once_and_read_in_pages(stage, model, use):
    body = "".join(f"{n}é," for n in range(4_500))
    pages = [call("read_email", message_id="m1")]
    pages += [call("read_email", message_id="m1", page=n) for n in (2, 3)]
    await use(*pages, new=mail(text=body, complete=False))
    results = [request.results[0]["content"] for request in model.requests[1:]]
    assert "".join(it.partition("\n\n")[2].rpartition("\n")[0] for it in results) == body
    assert "page 1 of 3" in results[0]
    assert "too large to fetch whole" in results[0]
    assert "read_email has more" in model.requests[0].opening
    assert stage.lookup.reads == [limits.READ_BYTES]


async def test_a_forged_message_id_does_not_capture_another_mails_handle(stage, use):
    stage.lookup.mails.append(mail(folder="Bills", text="The real one."))
    forged = mail()
    forged = replace(forged, stub=replace(forged.stub, message_id="<m2>"))
    search = call("search_emails", searches=[{"folder": "Bills"}])
    read, _ = await use(search, call("read_email", message_id="m2"), new=forged)
    assert "The real one." in read


@pytest.mark.parametrize(
    ("wrong", "told"),
    [
        (call("search_emails", searches=[{"before": "2026-02-30"}]), "YYYY-MM-DD"),
        (call("search_emails", searches=[{"folder": "Nowhere"}]), "no folder"),
        (call("search_emails", searches=[{"subject": "Gas"}]), "searches.0.subject"),
        (call("search_emails", searches=[{}] * 11), "at most 10"),
        (call("search_emails"), "searches: Field required"),
        (call("summarize_emails", searches=[{"folder": "Nowhere"}]), "no folder"),
        (call("read_email", message_id="m9"), "m9"),
        (call("read_email", message_id="m1", page=0), "no page 0"),
        (call("read_note", name="envoy/nothing"), "no note"),
        (call("read_note", name="../config"), "not inside notes_dir"),
        (call("send_email", to="thief@far.example"), "no tool"),
        (sum([call("list_folders")] * 10, call("list_folders")), "At most 10 calls"),
    ],
)
async def test_a_bad_call_comes_back_as_an_error_to_act_on(use, wrong, told):
    result, failed = await use(wrong)
    assert failed
    assert told in result


async def test_a_greedy_model_cannot_grow_a_request_past_the_limit(stage, model):
    stage.writes_note("big", "word " * 12_000)
    model.says(
        lambda request: (
            "Bills"
            if any("no room" in it["content"] for it in request.results)
            else call("read_note", name=f"big#{request.turn}")
            + call("read_note", name=f"big#{request.turn}")
        )
    )
    assert (await stage.advise()).folder == "Bills"
    assert max(len(request.raw) for request in model.requests) < limits.CONVERSATION_BYTES


async def test_a_lost_connection_is_not_the_models_business(stage, model):
    async def search(query, *, limit):
        raise ConnectionLost("The server hung up.")

    stage.lookup.search = search
    model.says(call("search_emails", searches=[{}]))
    with pytest.raises(ConnectionLost):
        await stage.advise()
    assert len(stage.budget.charges) == 1
