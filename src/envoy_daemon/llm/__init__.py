"""The model as an advisor. Importing this package does not import anthropic; first use does."""

from envoy_daemon.llm.advisor import Advisor
from envoy_daemon.llm.gateway import Gateway
from envoy_daemon.llm.prices import estimate_usd, price_warning

__all__ = ["Advisor", "Gateway", "estimate_usd", "price_warning"]
