import time

import pytest

from envoy_daemon.core.errors import MailFailed
from tests.llm.stage import NOW, mail
from tests.support.model_replies import call, move, stop

pytestmark = pytest.mark.api("anthropic", "openai", "responses")

SEARCH = call("search_emails", searches=[{"folder": "*"}])


@pytest.fixture
def mails(stage):
    stage.lookup.mails += [mail(f"Report {n}", arrived=NOW - n) for n in range(1, 31)]
    return stage.lookup.mails


def subjects(answer):
    return [source.subject for source in answer.sources]


@pytest.fixture
def in_tokyo():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


async def test_the_model_knows_the_question_and_the_local_day(stage, model, in_tokyo):
    stage.clock.now = lambda: 1_772_830_800  # 21:00 UTC on Friday, 6 March 2026
    model.says("Nothing.")
    answer = await stage.ask("Summarize completed work from today")
    assert (answer.text, answer.sources) == ("Nothing.", ())
    [request] = model.requests
    assert "Saturday, 2026-03-07, 06:00, in the time zone JST (UTC+0900)" in request.opening
    assert request.opening.endswith("Summarize completed work from today")
    assert "finished work may still lie in INBOX" in request.system


async def test_citations_become_numbers_that_index_the_sources(stage, model, mails):
    written = "Paid [m7]. Sent (m3, m7), see m12. The flat has 80 m2, says m4@x.example [m99]."
    model.queue(SEARCH, call("read_email", message_id="m5"), written)
    answer = await stage.ask()
    assert answer.text == (
        "Paid [1]. Sent [2][1], see [3]. The flat has 80 m2, says m4@x.example [?]."
    )
    assert subjects(answer) == ["Report 7", "Report 3", "Report 12", "Report 5"]
    assert answer.effort.tools == ("search_emails", "read_email")


async def test_an_answer_that_cites_nothing_names_some_of_what_was_shown(stage, model, mails):
    model.queue(SEARCH, "All is well.")
    assert subjects(await stage.ask()) == [f"Report {n}" for n in range(1, 21)]


async def test_a_question_can_move_nothing(stage, model, mails):
    model.queue(SEARCH, move("Done"), "I cannot.")
    assert (await stage.ask()).text == "I cannot."
    assert "move_emails" not in model.requests[0].tools
    assert model.requests[-1].results[0]["is_error"]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [(SEARCH, "repeated"), (stop("refusal"), "refused"), (stop("end_turn"), "said nothing")],
)
async def test_a_question_without_an_answer_fails_with_the_cause(stage, model, reply, cause):
    model.says(reply)
    with pytest.raises(MailFailed, match=cause):
        await stage.ask()
    assert len(stage.budget.charges) == len(model.requests)


async def test_an_endless_question_is_refused_before_it_costs(stage, model):
    with pytest.raises(MailFailed, match="shorten"):
        await stage.ask("why " * 10_000)
    assert not model.requests
