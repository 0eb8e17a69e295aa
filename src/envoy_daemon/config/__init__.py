"""The user's settings."""

from envoy_daemon.config.account import AccountConfig, OAuthConfig
from envoy_daemon.config.llm import LlmConfig
from envoy_daemon.config.load import find_config, load_config
from envoy_daemon.config.privacy import PrivacyConfig
from envoy_daemon.config.schema import Config
from envoy_daemon.config.sections import (
    AgeingConfig,
    FilingConfig,
    RequestsConfig,
    SnoozeConfig,
)
from envoy_daemon.config.values import Command

__all__ = [
    "AccountConfig",
    "AgeingConfig",
    "Command",
    "Config",
    "FilingConfig",
    "LlmConfig",
    "OAuthConfig",
    "PrivacyConfig",
    "RequestsConfig",
    "SnoozeConfig",
    "find_config",
    "load_config",
]
