"""What the model may cost, and what happens when the day's budget runs out."""

import pytest

from tests.support.envoy import DAY, eventually
from tests.support.histories import has_filed, like
from tests.support.model_replies import call, move, text

TEN_CENTS = move("Bills").using(input_tokens=1_000_000, output_tokens=0)


@pytest.fixture(autouse=True)
def two_decisions_a_day(envoy, model):
    envoy.filing["workers"] = 1
    envoy.llm["daily_budget_usd"] = 0.15
    model.says(TEN_CENTS)


def test_mail_waits_for_the_next_day_and_the_user_is_told_once_a_day(user, envoy, capsys):
    told = envoy.records_trouble()
    for _ in range(5):
        user.receives()
    for day in (1, 2):
        envoy.run_once()
        envoy.run_once()
        assert (user.count("Bills"), len(told())) == (2 * day, day)
        assert ["budget" in it["Subject"] for it in user.notices()] == [True] * day
        assert capsys.readouterr().err.count("is used up") == 1
        assert envoy.status()["spend_today_usd"] == pytest.approx(0.2)
        envoy.clock.skip(DAY)
    envoy.run_once()
    assert (user.count("Bills"), len(told())) == (5, 2)


def test_nobody_is_told_while_no_mail_waits(user, envoy):
    user.receives(), user.receives()
    with envoy.daemon():
        eventually(lambda: user.count("INBOX") == 0)
        assert user.notices() == []
        user.receives()
        eventually(user.notices)
        assert envoy.command("status", "--check").code == 0


@pytest.mark.parametrize("first_run", [True, False])
def test_a_sender_with_precedent_goes_before_strangers(user, envoy, first_run):
    has_filed(user, "Bills", each=2)
    if not first_run:
        envoy.run_once()
    mails = [
        user.receives(**like("Bills")) if n == 10 else user.receives("Hi", f"{n}@flood.example")
        for n in range(20)
    ]
    envoy.run_once()
    assert [user.folder_of(mails[n]) for n in (0, 1, 10)] == ["Bills", "INBOX", "Bills"]


def test_a_model_of_unknown_price_counts_as_the_dearest_until_it_has_one(user, envoy, model):
    model.models.add("qwen3")
    envoy.llm["model"] = "qwen3"
    model.says(move("Bills").using(input_tokens=10_000, output_tokens=0))
    for _ in range(4):
        user.receives()
    envoy.run_once()
    status = envoy.status()
    assert (user.count("Bills"), status["price_is_known"]) == (2, False)
    assert status["spend_today_usd"] == pytest.approx(0.2)
    [notice] = user.notices()
    user.receives("Old", seen=True)
    for told in (
        " ".join(notice.get_content().split()),
        envoy.command("status").out,
        envoy.command("doctor").out,
        envoy.command("backlog").out,
    ):
        assert "dearest known price" in told and "input_usd_per_mtok" in told

    envoy.llm |= {"input_usd_per_mtok": 0, "output_usd_per_mtok": 0}
    envoy.run_once()
    assert user.count("Bills") == 5
    told = envoy.command("status").out
    assert "dearest" not in told and "used up" not in told


def test_a_model_that_costs_nothing_plans_a_backlog(user, envoy):
    envoy.llm |= {"input_usd_per_mtok": 0, "output_usd_per_mtok": 0}
    old = user.receives(seen=True)
    assert envoy.command("backlog", "--yes").code == 0
    assert envoy.entry(old)["folder"] == "Bills"


NEVER_FINISHES = {
    "repeating": lambda request: call("list_folders"),
    "varying": lambda request: call("read_note", name=f"note{request.turn}"),
    "in words": lambda request: text("It is a bill, I think."),
    "refused": lambda request: move(f"Trash/{request.turn}", message_id="m9"),
    "paused": lambda request: text("Wait.").stopping("pause_turn"),
    "summarising": lambda request: (
        call("summarize_emails", searches=[{}], focus=f"Part {request.turn}")
        if request.tools
        else "A summary."
    ),
}


@pytest.mark.parametrize("others_pass", [False, True])
@pytest.mark.parametrize("way", NEVER_FINISHES)
def test_two_mails_that_are_never_finished_cost_little_after_the_first_run(
    user, envoy, model, way, others_pass
):
    envoy.llm["daily_budget_usd"] = 100
    stuck = [user.receives("Stuck") for _ in range(2)]
    model.says(lambda asked: "Bills" if asked.subject == "Good" else NEVER_FINISHES[way](asked))
    envoy.try_once()
    for _ in range(4):
        if others_pass:
            user.receives("Good")
        model.requests.clear()
        envoy.try_once()
        assert len(model.requests) - others_pass <= 8
    assert [user.folder_of(mail) for mail in stuck] == ["INBOX"] * 2
    assert user.count("Bills") == 4 if others_pass else not envoy.status()["healthy"]


def test_a_short_retry_tells_the_model_when_it_must_finish(user, envoy, model):
    mail = user.receives()
    model.says(NEVER_FINISHES["repeating"])
    envoy.try_once()
    model.says(
        lambda asked: "Bills" if b"last turn" in asked.raw else NEVER_FINISHES["varying"](asked)
    )
    model.requests.clear()
    envoy.run_once()
    assert (user.folder_of(mail), len(model.requests)) == ("Bills", 3)
