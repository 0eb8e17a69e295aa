"""The table `[llm]`: which model, where it is, and what it may cost."""

import os
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from envoy_daemon.config.sections import Section
from envoy_daemon.config.values import Command, Line, SecretPath, Url

Api = Literal["anthropic", "openai"]

_VENDORS = {"anthropic": "api.anthropic.com", "openai": "api.openai.com"}


class LlmConfig(Section):
    model: Line = Field("claude-haiku-5-5", description="The model that files and answers.")
    api: Api = Field("anthropic", description="Anthropic's Messages API, or either of OpenAI's.")
    base_url: Url | None = Field(
        None,
        description="Any server that speaks that API. Default: `$ANTHROPIC_BASE_URL`, else "
        "Anthropic. `openai` needs this or `$OPENAI_BASE_URL`.",
    )
    api_key_file: SecretPath | None = Field(None, description="A file that holds the API key.")
    api_key_command: Command | None = Field(
        None,
        description="A command that prints the API key. Default: `$ANTHROPIC_API_KEY` or "
        "`$OPENAI_API_KEY`, [each only for its vendor](privacy.md#other-models).",
    )
    workspace_id: Line | None = Field(
        None, description="The workspace to use, for an API key that is not tied to one."
    )
    daily_budget_usd: float = Field(
        1.0, ge=0, description="The most to spend in a local day, over all accounts and commands."
    )
    input_usd_per_mtok: float | None = Field(
        None, ge=0, description="The price of a million input tokens, if Envoy does not know it."
    )
    output_usd_per_mtok: float | None = Field(
        None, ge=0, description="The price of a million output tokens, in the same case."
    )
    timeout_seconds: float = Field(
        45.0, gt=0, description="How long a request may take, retries included."
    )

    @field_validator("workspace_id")
    @classmethod
    def _fits_a_header(cls, workspace_id: str | None) -> str | None:
        if workspace_id and not workspace_id.isascii():
            raise ValueError("must be the id from the Claude Console, which starts with wrkspc_")
        return workspace_id

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._at_most_one("api_key_file", "api_key_command")
        if (self.input_usd_per_mtok is None) != (self.output_usd_per_mtok is None):
            raise ValueError("needs both input_usd_per_mtok and output_usd_per_mtok, or neither")
        if self.api == "openai" and not (self.base_url or self.exported_url):
            raise ValueError(
                'needs base_url with api = "openai", such as "https://api.openai.com/v1" or, '
                'for Ollama, "http://127.0.0.1:11434/v1"'
            )
        return self

    @property
    def is_free(self) -> bool:
        return self.input_usd_per_mtok == self.output_usd_per_mtok == 0

    @property
    def key_variable(self) -> str:
        return f"{self.api.upper()}_API_KEY"

    @property
    def url_variable(self) -> str:
        return f"{self.api.upper()}_BASE_URL"

    @property
    def exported_url(self) -> str:
        return os.environ.get(self.url_variable, "").strip()

    @property
    def url(self) -> str:
        """Where the requests go."""
        return self.base_url or self.exported_url or f"https://{_VENDORS[self.api]}"

    @property
    def is_at_vendor(self) -> bool:
        scheme, host, port, _ = _server(self.url)
        # OpenAI's regions have hosts such as eu.api.openai.com.
        return (scheme, port) == ("https", 443) and f".{host}".endswith(f".{_VENDORS[self.api]}")

    @property
    def takes_exported_key(self) -> bool:
        return self.is_at_vendor or _server(self.url) == _server(self.exported_url)

    @property
    def key_remedy(self) -> str:
        """How to give this server a key."""
        if self.takes_exported_key:
            return (
                f"export {self.key_variable}, or set api_key_file under [llm] (cron and systemd "
                "drop exported keys)"
            )
        return (
            f"set api_key_file or api_key_command under [llm] (${self.key_variable} goes only to "
            f"{_VENDORS[self.api]} or to ${self.url_variable})"
        )


def _server(url: str) -> tuple[str, str, int, str]:
    """The same, however a server's address is spelt. The path counts: gateways share a host."""
    try:
        parts = urlsplit(url)
        port = parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        return "", "", 0, url
    path = parts.path.rstrip("/").removesuffix("/chat/completions").removesuffix("/responses")
    return parts.scheme, parts.hostname or "", port, path.removesuffix("/v1")
