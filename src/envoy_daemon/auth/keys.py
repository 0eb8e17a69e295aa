"""The key to the model's API."""

import os

import structlog

from envoy_daemon.auth import sources
from envoy_daemon.config import Config, LlmConfig
from envoy_daemon.core.errors import ConfigError

log = structlog.get_logger()

KEY_VARIABLE = "ANTHROPIC_API_KEY"


async def api_key(llm: LlmConfig) -> str | None:
    if llm.api_key_file:
        origin, key = str(llm.api_key_file), sources.from_file(llm.api_key_file, "api_key_file")
    elif llm.api_key_command:
        origin = "api_key_command"
        key = await sources.from_command(llm.api_key_command, origin)
    else:
        origin, key = f"${llm.key_variable}", os.environ.get(llm.key_variable, "")
    key = key.strip()
    # The HTTP client would quote a key that it cannot send in its error.
    if not (key.isascii() and key.isprintable()) or set(key) & set(" \"'"):
        raise ConfigError(
            f"The API key from {origin} has a space, a quote or an unusual character in it; "
            "give the key alone."
        )
    if key and llm.api != "anthropic" and _is_anthropics(key):
        log.warning(
            f'The key from {origin} is Anthropic\'s, so it is not sent with api = "{llm.api}"; '
            "remove it, or give this server's own key."
        )
        return None
    return key or None


def _is_anthropics(key: str) -> bool:
    return "sk-ant-" in key or key == os.environ.get(KEY_VARIABLE, "").strip()


def require_model_access(config: Config) -> None:
    """Refuse a mode that needs the model when there is no way to reach it. Runs no command."""
    llm = config.llm
    if config.filing.mode == "local":
        return
    if llm.api_key_file:
        try:
            sources.from_file(llm.api_key_file, "api_key_file")
        except ConfigError as error:
            raise ConfigError(f'{error} With mode = "local", no key is needed.') from None
    elif not (llm.base_url or llm.api_key_command or os.environ.get(KEY_VARIABLE, "").strip()):
        raise ConfigError(
            f"There is no API key; export {KEY_VARIABLE}, set api_key_file under [llm] (cron and "
            'systemd drop exported keys), or set mode = "local" under [filing] to use no model.'
        )
