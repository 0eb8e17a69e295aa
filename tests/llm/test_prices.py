from typing import get_args

import pytest
from anthropic.types import Model

from envoy_daemon.config import LlmConfig
from envoy_daemon.core.values import Evidence
from envoy_daemon.llm.prices import Price, estimate_usd, price_of, price_warning
from tests.llm.stage import mail
from tests.support.model_replies import move


async def test_cache_reads_and_writes_have_their_own_prices(stage, model):
    stage.settings["model"] = "claude-sonnet-5-6"
    tokens = {"cache_creation_input_tokens": 2_000, "cache_read_input_tokens": 10_000}
    model.queue(
        move("Bills").using(input_tokens=1_000, output_tokens=100, **tokens),
        move("Bills").using(input_tokens=1_000, output_tokens=100, **dict.fromkeys(tokens)),
    )
    cached, plain = (await stage.advise()).effort, (await stage.advise()).effort
    assert (cached.input_tokens, cached.output_tokens) == (13_000, 100)
    assert cached.cost_usd == pytest.approx(0.002 + 0.005 + 0.002 + 0.001)
    assert plain.cost_usd == pytest.approx(0.003)


async def test_a_thousand_mails_cost_under_fifty_cents_even_with_a_cold_cache(stage, model):
    similar = (("billing@power.example", "Your invoice for the month of March"),) * 2
    evidence = tuple(Evidence(f"Folder {n}", 0.2, 3, similar) for n in range(5))
    folders = tuple(f"Folder {n}" for n in range(30))
    costs = []
    for n in range(2):
        stage.clock.now = lambda n=n: 1e9 + n * 100_000
        new = mail(f"Invoice {n}", text="A long mail. " * 1_000)
        advice = await stage.advise(new, folders, evidence=evidence)
        costs.append(advice.effort.cost_usd * 1_000)
    cold, warm = costs
    assert warm < cold / 2
    assert cold < 0.50


@pytest.mark.parametrize(
    ("settings", "price"),
    [
        ({}, Price(0.1, 0.5)),
        ({"model": "claude-haiku-4-5-20251001"}, Price(1, 5)),
        ({"input_usd_per_mtok": 0.0, "output_usd_per_mtok": 0.0}, Price(0, 0)),
        ({"model": "other", "input_usd_per_mtok": 3.0, "output_usd_per_mtok": 7.0}, Price(3, 7)),
        ({"model": "other"}, Price(10, 50)),
    ],
)
def test_the_price_is_the_configs_or_else_the_models(settings, price):
    assert price_of(LlmConfig(**settings)) == price


def test_a_cost_is_estimated_at_the_dearest_price_if_none_is_known():
    assert estimate_usd(LlmConfig(), 1_000) == pytest.approx(0.355)
    assert estimate_usd(LlmConfig(model="other"), 1_000) == pytest.approx(35.5)


def test_every_model_that_the_sdk_names_has_a_price():
    names = [name for literal in get_args(Model) for name in get_args(literal)]
    assert LlmConfig().model in names
    assert [name for name in names if price_warning(LlmConfig(model=name))] == []
