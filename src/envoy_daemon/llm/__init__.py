"""The model as an advisor. Importing this package does not import anthropic; first use does."""

from envoy_daemon.llm.advisor import Advisor
from envoy_daemon.llm.prices import Price, estimate_usd, price_of, price_warning

__all__ = ["Advisor", "Price", "estimate_usd", "price_of", "price_warning"]
