"""The key to the model's API."""

import os

import structlog
from pydantic import TypeAdapter, ValidationError

from envoy_daemon.auth import sources
from envoy_daemon.config import Config, LlmConfig
from envoy_daemon.config.values import Url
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
        origin, key = f"${llm.key_variable}", exported_key(llm)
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


def exported_key(llm: LlmConfig) -> str:
    """The key in the environment, if it is meant for the server that the requests go to."""
    return os.environ.get(llm.key_variable, "").strip() if llm.takes_exported_key else ""


def _is_anthropics(key: str) -> bool:
    return "sk-ant-" in key or key == os.environ.get(KEY_VARIABLE, "").strip()


def require_model_access(config: Config) -> None:
    """Refuse a mode that needs the model when there is no way to reach it. Runs no command."""
    llm = config.llm
    if config.filing.mode == "local":
        return
    try:
        TypeAdapter(Url).validate_python(llm.url)
    except ValidationError:
        raise ConfigError(
            f"${llm.url_variable} is not a URL that starts with http:// or https://; correct it, "
            "or set base_url under [llm]."
        ) from None
    if llm.api_key_file:
        try:
            sources.from_file(llm.api_key_file, "api_key_file")
        except ConfigError as error:
            raise ConfigError(f'{error} With mode = "local", no key is needed.') from None
    elif llm.is_at_vendor and not (llm.api_key_command or exported_key(llm)):
        raise ConfigError(
            f"There is no API key; {llm.key_remedy}, "
            'or set mode = "local" under [filing] to use no model.'
        )
