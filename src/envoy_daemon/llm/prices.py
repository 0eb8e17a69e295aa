"""What requests cost."""

import re
from dataclasses import dataclass

from envoy_daemon.config import LlmConfig
from envoy_daemon.llm import limits
from envoy_daemon.llm.wire import Reply, Request, Usage

_CACHE_WRITE = 1.25  # of the input price, for the five-minute cache
_CACHE_READ = 0.1  # some models charge less
_BYTES_PER_TOKEN = 3
_TOKENS_PER_TOOL = 200


@dataclass(frozen=True, slots=True)
class Price:
    """Dollars per million tokens."""

    input: float
    output: float

    def cost_usd(self, usage: Usage) -> float:
        tokens_in = (
            usage.input_tokens
            + usage.cache_creation_input_tokens * _CACHE_WRITE
            + usage.cache_read_input_tokens * _CACHE_READ
        )
        return (tokens_in * self.input + usage.output_tokens * self.output) / 1e6


_PRICES = {
    "claude-haiku-5-5": Price(0.10, 0.50),
    "claude-haiku-4-5": Price(1, 5),
    "claude-sonnet-5-6": Price(2, 10),
    "claude-sonnet-5-5": Price(2, 10),
    "claude-sonnet-5": Price(2, 10),
    "claude-sonnet-4-6": Price(3, 15),
    "claude-opus-5-6": Price(4, 20),
    "claude-opus-5-5": Price(4, 20),
    "claude-opus-5": Price(5, 25),
    "claude-opus-4-8": Price(5, 25),
    "claude-opus-4-7": Price(5, 25),
    "claude-opus-4-6": Price(5, 25),
    "claude-opus-4-5": Price(5, 25),
    "claude-fable-5-2": Price(8, 40),
    "claude-fable-5-1": Price(10, 50),
    "claude-fable-5": Price(10, 50),
    "claude-mythos-5-2": Price(8, 40),  # assumed: each earlier Mythos costs what its Fable does
    "claude-mythos-5-1": Price(10, 50),
    "claude-mythos-5": Price(10, 50),
}
_DEAREST = max(_PRICES.values(), key=lambda price: price.output)


def price_of(config: LlmConfig) -> Price:
    """The config's price, else the model's, whatever `base_url` is, else the dearest known."""
    return _known_price(config) or _DEAREST


def price_warning(config: LlmConfig) -> str:
    """A sentence for wherever a cost is told. It is empty if the price is known."""
    if _known_price(config):
        return ""
    return (
        f"The price of {config.model} is not known, so it is counted at the dearest known price "
        f"(${_DEAREST.input:g} in and ${_DEAREST.output:g} out for a million tokens); set "
        "input_usd_per_mtok and output_usd_per_mtok beside the model in the config, both to 0 if "
        "it runs on your own machine."
    )


def _known_price(config: LlmConfig) -> Price | None:
    if config.input_usd_per_mtok is not None and config.output_usd_per_mtok is not None:
        return Price(config.input_usd_per_mtok, config.output_usd_per_mtok)
    return _PRICES.get(re.sub(r"-\d{8}$", "", config.model))


def estimate_usd(config: LlmConfig, mails: int) -> float:
    """The likely cost of deciding this many mails in a row, with room for some thinking."""
    usual = Usage(input_tokens=1_500, cache_read_input_tokens=3_000, output_tokens=350)
    return mails * price_of(config).cost_usd(usual)


def estimate_usage(request: Request, reply: Reply | None = None) -> Usage:
    """For a server that gave no count. A reply that timed out is taken to have been long."""
    size = limits.size(request.system) + sum(turn.size for turn in request.turns)
    return Usage(
        input_tokens=size // _BYTES_PER_TOKEN + len(request.tools) * _TOKENS_PER_TOOL,
        output_tokens=reply.size // _BYTES_PER_TOKEN if reply else request.max_tokens // 4,
    )
