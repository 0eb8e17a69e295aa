"""The questions about the account: where its server is, and how to log in."""

import asyncio
import shlex
from pathlib import Path
from typing import get_args

from envoy_daemon.auth import providers
from envoy_daemon.auth.providers import ISSUERS, PROVIDERS, Provider
from envoy_daemon.cli.init.questions import Questions
from envoy_daemon.cli.login import sign_in
from envoy_daemon.cli.output import say
from envoy_daemon.config import Config, netrc
from envoy_daemon.config.account import Security, addresses_among
from envoy_daemon.config.starter import Starter
from envoy_daemon.core import text
from envoy_daemon.core.errors import ConfigError, EnvoyError, PasswordRefused
from envoy_daemon.core.values import Folder
from envoy_daemon.runtime.connect import connected


def find_provider(
    ask: Questions,
    draft: Starter,
    address: str,
    name: str | None,
    host: str | None,
    port: int | None,
) -> Provider | None:
    if name:
        if name.lower() not in PROVIDERS:
            raise ConfigError(
                f'"{name}" is not a known provider; choose {", ".join(PROVIDERS)}, or give --host.'
            )
        return PROVIDERS[name.lower()]
    if host:
        return providers.by_server(host, port or 993)
    if known := providers.by_address(address):
        return known
    from envoy_daemon.auth import autoconfig  # slow to import, and `envoyd --help` comes here

    if not (found := autoconfig.find(address, say)):
        ask.explain("No server was found for this address. Who keeps this mailbox?")
        return PROVIDERS.get(ask.choice("Provider", [*PROVIDERS, "other"], "other"))
    server, user = found.provider, draft.account["user"] or found.user
    title = f", which is {server.title}" if server.domains else ""
    say(f"\nFound by {found.source}:")
    say(f"  {server.host}{title}", "bold")
    say(f"  port {server.port}, {server.security}, login {user}")
    if found.can_be_forged:
        say("Such an answer can be forged. Use it only if that server keeps your mail.", "yellow")
    # Piped answers were written for the question "Provider": they fit here, and "" means "other".
    is_default = not found.can_be_forged and (ask.at_terminal or ask.silent)
    options = ["yes", "no", *PROVIDERS, "other"]
    answer = ask.choice("Use it, or another provider?", options, "yes" if is_default else "no")
    if answer == "yes":
        draft.account["user"] = user
        return server
    if ask.silent:
        raise ConfigError(
            f"Nobody confirmed {server.host}, so it got no password and nothing was written; "
            f"if it is right, give {_flags_for(server, found.user)}."
        )
    return PROVIDERS.get(answer)


def _flags_for(server: Provider, user: str) -> str:
    for name, known in PROVIDERS.items():
        if known is server:
            return f"--provider {name}"
    place = f"--host {server.host} --port {server.port} --security {server.security}"
    return f"{place} --user {shlex.quote(user)}"


def fill_in_server(ask: Questions, draft: Starter, address: str, known: Provider | None) -> None:
    """Fill in the keys that no flag gave."""
    account, given = draft.account, address
    if known:
        account["host"] = account["host"] or known.host
        if (known.security, known.port) != ("tls", 993):
            account["security"] = account["security"] or known.security
            account["port"] = account["port"] or known.port
        if known.self_signed and not account["ca_file"]:
            ask.explain(known.needs)
            account["ca_file"] = Path(ask.text("The path of cert.pem", "--ca-file"))
        if known.bare_user:
            address = address.partition("@")[0]
    elif not account["host"]:
        host, _, port = ask.text("IMAP server, as host or host:port", "--host").partition(":")
        account["host"] = host
        if port:
            account["port"] = int(port) if port.isdecimal() else port
        usual = "starttls" if account["port"] == 143 else "tls"
        account["security"] = account["security"] or ask.choice(
            "Security", get_args(Security), usual
        )
    if not (known or account["user"]):
        usual_user = netrc.user_at(str(account["host"])) or address
        account["user"] = ask.text("Login", "--user", usual_user)
    account["user"] = account["user"] or address
    account["addresses"] = addresses_among(given, str(account["user"])) or None
    if account["port"] == 143 and not account["security"]:
        account["security"] = "starttls"
    draft.check_account()  # a mistake shows now, before any secret is typed


def find_password(ask: Questions, draft: Starter, known: Provider | None) -> None:
    account = draft.config().accounts[0]
    if netrc.find(account.host, account.user):
        ask.explain(f"{netrc.location()} has a login for {account.host}.")
        if ask.yes("Use it?", default=True):
            return
    if known and known.needs and not known.self_signed:
        ask.explain(known.needs)
    _ask_password(ask, draft)


def _ask_password(ask: Questions, draft: Starter) -> None:
    if not (password := ask.secret("Password (not shown)")):
        raise ConfigError(
            "No password was given, so nothing was written; type it, give --password-file, "
            "or put it in ~/.netrc."
        )
    draft.account["password_file"] = draft.keep_secret("password", password)


def set_up_oauth(
    ask: Questions, draft: Starter, known: Provider | None, client_id: str | None, file: Path | None
) -> None:
    if not (known and known.issuer):
        raise ConfigError("--client-id is for Gmail and Microsoft; say which with --provider.")
    if not client_id:
        ask.explain(f"{known.needs}. {ISSUERS[known.issuer].needs}.")
        client_id = ask.text("The app's client id", "--client-id")
    draft.oauth.update(provider=known.issuer, client_id=client_id, client_secret_file=file)
    if known.issuer == "google" and not file:
        if not (secret := ask.secret("The app's client secret (not shown)")):
            raise ConfigError("Google needs the app's secret; give it with --client-secret-file.")
        draft.oauth["client_secret_file"] = draft.keep_secret("client-secret", secret)


def try_login(ask: Questions, draft: Starter) -> list[Folder]:
    config = draft.config()
    account = config.accounts[0]
    if account.oauth:
        say()
        sign_in(account, config.state_dir, browser=True)
    while True:
        try:
            folders = asyncio.run(_folders(draft.config()))
        except EnvoyError as error:
            mistyped = isinstance(error, PasswordRefused)
            if not (mistyped and ask.at_terminal):
                say("Nothing was written. --no-check writes the config without a login.")
                raise
            say(str(error), "red")
            _ask_password(ask, draft)
        else:
            say(f"Logged in to {account.host}: {text.count(len(folders), 'folder')}.", "green")
            return folders


async def _folders(config: Config) -> list[Folder]:
    async with connected(config, config.accounts[0]) as mailbox:
        return await mailbox.folders()
