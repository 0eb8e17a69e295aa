from envoy_daemon.backtest import sampling
from envoy_daemon.core.values import Brief, Example, Precedent
from envoy_daemon.filing.decide.policy import Policy
from envoy_daemon.notes import Notes
from envoy_daemon.precedent.learner.backtest import Trial
from tests.llm.stage import Stage, mail


async def test_the_model_is_held_to_the_users_corrections_as_in_filing(model, tmp_path):
    stage = Stage(model.url, tmp_path)
    model.says(lambda request: "Bills" if request.turn == 1 else "Home")
    trial = Trial(Example(1, "Home", 0, b""), Precedent(ruled_out=("Bills",)))
    brief = Brief(mail(), ("Bills", "Home"), ruled_out=("Bills",))
    policy = Policy({}, (), lambda _: None)
    compared = await sampling.compare(
        sampling.Sample([(trial, brief)], policy),
        stage.advisor,
        Notes(tmp_path),
        stage.budget,
        workers=1,
    )
    await stage.advisor.gateway.close()
    assert (compared.model_alone, compared.model_with_precedent) == (0, 1)
