"""An account's table: where its mailbox is, and how to log in."""

import re
from typing import Any, Literal, Self

from pydantic import Field, PrivateAttr, model_validator

from envoy_daemon.config import netrc
from envoy_daemon.config.sections import Section
from envoy_daemon.config.values import (
    MAIL_ADDRESS,
    Command,
    FilePath,
    Host,
    Line,
    MailAddress,
    SecretPath,
    SecureUrl,
    is_loopback,
)

Security = Literal["tls", "starttls", "none"]

_LOGIN_SOURCES = ("password_file", "password_env", "password_command", "token_command", "oauth")


class OAuthConfig(Section):
    provider: Literal["google", "microsoft"] = Field(description="Who issues the tokens.")
    client_id: Line = Field(description="The id of the app that you registered there.")
    client_secret_file: SecretPath | None = Field(
        None, description="A file that holds the app's secret. Google needs it."
    )
    tenant: Line = Field("common", description="Microsoft only: your organisation's id or domain.")
    authorize_url: SecureUrl | None = Field(
        None, description="Where the browser signs in. Default: the provider's."
    )
    token_url: SecureUrl | None = Field(
        None, description="Where tokens are fetched. Default: the provider's."
    )
    scope: Line | None = Field(
        None, description="The scopes, separated by spaces. Default: the provider's for IMAP."
    )


class AccountConfig(Section):
    name: str = Field("", description="Names the account and its state. Default: `user@host`.")
    host: Host = Field(description="The IMAP server.")
    port: int = Field(0, ge=0, le=65535, description="Default: 993 with `tls`, else 143.")
    security: Security = Field(
        "tls", description="`none` needs a loopback host or `allow_plaintext`."
    )
    allow_plaintext: bool = Field(False, description="Allow `none` with any host.")
    ca_file: FilePath | None = Field(None, description="Trust the certificates in this PEM file.")
    user: Line | None = Field(None, description="The login. Default: the host's in `~/.netrc`.")
    addresses: list[MailAddress] = Field(
        [],
        description="Your own addresses. Replies to Envoy go to the first. "
        "Default: the login, if that is an address.",
    )
    password_file: SecretPath | None = Field(None, description="A file that holds the password.")
    password_env: Line | None = Field(None, description="A variable that holds the password.")
    password_command: Command | None = Field(None, description="A command that prints it.")
    token_command: Command | None = Field(
        None, description="A command that prints an OAuth2 access token."
    )
    oauth: OAuthConfig | None = Field(None, description="Sign in with `envoyd login`.")
    private_folders: list[Line] = Field(
        [], description="This account's private folders, on top of `privacy.folders`."
    )
    poll_seconds: float = Field(
        10.0, gt=0, description="How often to look for mail where IDLE is not to be had."
    )
    _settings: dict[str, Any] = PrivateAttr({})  # for `Config.of`; empty if no account has its own

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._at_most_one(*_LOGIN_SOURCES)
        if self.security == "none" and not (self.allow_plaintext or is_loopback(self.host)):
            raise ValueError(
                f'has security = "none", which would send the password to {self.host} '
                'unencrypted; use "tls" or "starttls", or set allow_plaintext = true'
            )
        return self

    @property
    def uses_netrc(self) -> bool:
        return all(getattr(self, source) is None for source in _LOGIN_SOURCES)

    def login_name(self) -> str | None:
        """`user`, or else the login that ~/.netrc has for the host."""
        return self.user or netrc.user_at(self.host)

    def own_addresses(self) -> list[str]:
        return self.addresses or addresses_among(self.login_name() or "")

    def completed(self) -> Self:
        """With the defaults that depend on other keys filled in."""
        name = self.name
        if not name:
            user = self.login_name()
            name = f"{user}@{self.host}" if user else self.host
        port = self.port or (993 if self.security == "tls" else 143)
        return self.model_copy(update={"name": name, "port": port})


def addresses_among(*names: str) -> list[str]:
    found = (name.strip().lower() for name in names if re.fullmatch(MAIL_ADDRESS, name.strip()))
    return list(dict.fromkeys(found))
