"""`envoyd login`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from envoy_daemon.auth import signin
from envoy_daemon.auth.credentials import user_of
from envoy_daemon.auth.grants import GrantFile
from envoy_daemon.cli.options import config_of
from envoy_daemon.cli.output import say
from envoy_daemon.config import AccountConfig
from envoy_daemon.core.errors import ConfigError


def login(
    context: typer.Context,
    browser: Annotated[bool, typer.Option(help="Open a browser, if there is a screen.")] = True,
    port: Annotated[
        int,
        typer.Option(
            min=0,
            max=65535,
            metavar="N",
            show_default=False,
            help="Await the browser on this port, as for an SSH tunnel.",
        ),
    ] = 0,
) -> None:
    """Sign in to Google or Microsoft with OAuth2."""
    config = config_of(context)
    accounts = [account for account in config.accounts if account.oauth]
    if not accounts:
        raise ConfigError(
            "No account signs in with OAuth2; add [accounts.oauth] with provider and client_id "
            "below the account, or check a password with `envoyd doctor`."
        )
    for account in accounts:
        sign_in(account, config.state_dir, browser=browser, port=port)
    say("Envoy renews the sign-in by itself. `envoyd doctor` tries it on the mail server.")


def sign_in(account: AccountConfig, state_dir: Path, *, browser: bool, port: int = 0) -> None:
    assert account.oauth
    user = user_of(account)
    file = GrantFile(state_dir, account.name)
    with file.locked():
        pass  # Find out before the sign-in whether its result can be kept.

    def show(url: str) -> None:
        say(f"Open this page in a browser, and sign in as {user}:\n")
        print(url, end="\n\n", flush=True)  # unwrapped, so that it can be copied
        say(
            "A browser on another machine ends on a page that fails to load. "
            "Paste that page's address here, and press Enter."
        )
        # With no screen, webbrowser would start a text browser over these lines.
        screen = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
        if browser and (screen or sys.platform == "darwin"):
            import webbrowser

            webbrowser.open(url)

    grant = signin.sign_in(account.oauth, user, port=port, show=show)
    with file.locked():
        file.write(grant)
    say(f"{account.name} is signed in.", "green")
