"""`envoyd init`: its flags, the order of its questions, and what it says at the end."""

import asyncio
import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from envoy_daemon.auth import api_key
from envoy_daemon.auth.providers import PROVIDERS
from envoy_daemon.cli import signals
from envoy_daemon.cli.init import account, filing
from envoy_daemon.cli.init.questions import Questions
from envoy_daemon.cli.options import globals_of, program
from envoy_daemon.cli.output import say
from envoy_daemon.config import Config
from envoy_daemon.config.account import Security
from envoy_daemon.config.llm import Api
from envoy_daemon.config.load import own_config
from envoy_daemon.config.sections import Mode
from envoy_daemon.config.starter import Starter
from envoy_daemon.core.errors import ConfigError
from envoy_daemon.core.values import Folder, Role
from envoy_daemon.core.when import When
from envoy_daemon.filing.decide.budget import price_warnings


def _flag(metavar: str, purpose: str) -> Any:
    return typer.Option(metavar=metavar, help=purpose, show_default=False)


def init(
    context: typer.Context,
    address: Annotated[str | None, _flag("TEXT", "Your mail address.")] = None,
    name: Annotated[str | None, _flag("TEXT", "The account's name. Default: user@host.")] = None,
    provider: Annotated[str | None, _flag("NAME", f"{', '.join(PROVIDERS)}.")] = None,
    host: Annotated[str | None, _flag("NAME", "The IMAP server.")] = None,
    port: Annotated[int | None, _flag("N", "Its port.")] = None,
    security: Annotated[Security | None, _flag("KIND", "tls, starttls or none.")] = None,
    ca_file: Annotated[Path | None, _flag("FILE", "Certificates to trust.")] = None,
    user: Annotated[str | None, _flag("TEXT", "The login, if it is not the address.")] = None,
    password_file: Annotated[Path | None, _flag("FILE", "Holds the password.")] = None,
    client_id: Annotated[str | None, _flag("TEXT", "Use OAuth2, with this app.")] = None,
    client_secret_file: Annotated[Path | None, _flag("FILE", "Holds the app's secret.")] = None,
    tenant: Annotated[str | None, _flag("TEXT", "The app's Microsoft tenant.")] = None,
    mode: Annotated[Mode | None, _flag("KIND", "llm, hybrid or local.")] = None,
    when: Annotated[When | None, _flag("KIND", "judged, read or arrival.")] = None,
    api_key_file: Annotated[Path | None, _flag("FILE", "Holds the API key.")] = None,
    base_url: Annotated[str | None, _flag("URL", "Another server for the model.")] = None,
    api: Annotated[Api | None, _flag("KIND", "What it speaks: anthropic or openai.")] = None,
    model: Annotated[str | None, _flag("NAME", "Another model.")] = None,
    input_usd_per_mtok: Annotated[
        float | None, _flag("USD", "Its price for a million input tokens.")
    ] = None,
    output_usd_per_mtok: Annotated[float | None, _flag("USD", "Likewise for output.")] = None,
    ollama_model: Annotated[
        str | None, typer.Option("--ollama", metavar="MODEL", help="Use this model in Ollama.")
    ] = None,
    state_dir: Annotated[Path | None, _flag("DIR", "Where to keep the state.")] = None,
    unread_is_reminder: Annotated[
        bool, typer.Option("--unread-is-reminder", help="Never file what you mark unread.")
    ] = False,
    snooze: Annotated[
        bool | None,
        typer.Option(
            "--snooze/--no-snooze", help="Add snooze folders below Later.", show_default=False
        ),
    ] = None,
    digest: Annotated[
        bool | None,
        typer.Option("--digest/--no-digest", help="Get a digest at 08:00.", show_default=False),
    ] = None,
    no_check: Annotated[bool, typer.Option("--no-check", help="Do not try the login.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Ask nothing; take defaults.")] = False,
) -> None:
    """Write a first config, or add an account. Flags answer its questions."""
    ask = Questions(silent=yes)
    with _interrupt_explained(), Starter(own_config(globals_of(context).config_path)) as draft:
        if draft.existing:
            _check_state_dir(draft.existing, state_dir)
            ask.explain(f"This adds an account to {draft.file}.")
        draft.top["state_dir"] = state_dir
        address = address or user or ask.text("Your mail address", "--address")
        draft.account.update(name=name, host=host, port=port, security=security)
        draft.account.update(user=user, ca_file=ca_file)
        known = account.find_provider(ask, draft, address, provider, host, port)
        account.fill_in_server(ask, draft, address, known)

        if client_id or (known and not known.takes_passwords and not password_file):
            account.set_up_oauth(ask, draft, known, client_id, client_secret_file)
            draft.oauth["tenant"] = tenant
        elif password_file:
            draft.account["password_file"] = password_file
        else:
            account.find_password(ask, draft, known)
        folders = None if no_check else account.try_login(ask, draft)

        draft.llm.update(api=api, api_key_file=api_key_file, base_url=base_url)
        if ollama_model:
            filing.use_ollama(draft, ollama_model, base_url)
        elif api == "openai":
            base_url = base_url or os.environ.get("OPENAI_BASE_URL", "").strip()
            draft.llm["base_url"] = base_url or ask.text("The model's server", "--base-url")
            model = model or ask.text("The model's name", "--model")
        draft.filing.update(dry_run=True, mode=filing.choose_mode(ask, draft, mode))
        draft.llm.setdefault("model", model)
        if (input_usd_per_mtok, output_usd_per_mtok) != (None, None):
            draft.llm["input_usd_per_mtok"] = input_usd_per_mtok
            draft.llm["output_usd_per_mtok"] = output_usd_per_mtok
        if unread_is_reminder:
            draft.filing["refile_when_marked_unread"] = False
        filing.choose_the_rest(ask, draft, folders or [], when, snooze, digest)

        config = draft.config()
        if any(draft.llm.values()) and price_warnings(config):
            # It comes last, so that answers which a script pipes in meet their own questions.
            filing.ask_for_price(ask, draft, config.llm.model)
            config = draft.config()
        has_own_server = any(map(draft.llm.get, ("api", "base_url", "api_key_file")))
        shares_server = draft.shared_mode in ("llm", "hybrid") and not has_own_server
        has_key = config.filing.mode == "local" or shares_server
        if not has_key:
            # Cron and systemd drop the variable, and mail and key would then go to the vendor.
            draft.llm["base_url"] = config.llm.base_url or config.llm.exported_url or None
            config = draft.config()
            has_key = bool(asyncio.run(api_key(config.llm)))
        signals.hold()  # an interrupt must not take a saved config's password away
        secrets = draft.save()
    envoyd, name = program(context), config.accounts[0].name
    say(f"\nAdded {name} to {draft.file}" if draft.existing else f"\nWrote {draft.file}")
    for path in secrets:
        say(f"Wrote {path}")
    signals.release()
    if draft.existing:
        envoyd += f" --account {shlex.quote(name)}"
        say("It shares the general settings, notes and daily budget. A running envoyd picks it up.")
    if folders is not None and config.filing.mode == "local":
        _warn_if_flat(folders)
    for warning in price_warnings(config):
        say(f"\n{warning}", "yellow")
    _next_steps(config, envoyd, has_key=has_key, signed_in=not no_check)


@contextmanager
def _interrupt_explained() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        say("\nInterrupted, so nothing was written.")
        raise


def _check_state_dir(config: Config, state_dir: Path | None) -> None:
    if state_dir and state_dir.expanduser().resolve() != config.state_dir.resolve():
        raise ConfigError(
            f"All accounts of a config keep their state in {config.state_dir}; "
            "leave out --state-dir, or name a new file with --config."
        )


def _warn_if_flat(folders: list[Folder]) -> None:
    if not any(folder.role is Role.ORDINARY for folder in folders):
        say(
            "\nThis mailbox has no folders of your own, so local mode has nothing to learn from "
            "and will file nothing yet. `envoyd backlog --edit` lists your mail in groups: give "
            "each a folder, and Envoy carries on from those.",
            "yellow",
        )


def _next_steps(config: Config, envoyd: str, *, has_key: bool, signed_in: bool) -> None:
    if not has_key and os.environ.get(config.llm.key_variable):
        say(f"\nThe model's server gets no key. If it needs one, {config.llm.key_remedy}.")
    who = "This account" if len(config.every_account) > 1 else "Envoy"
    say(f"\n{who} starts in {config.filing.mode} mode, as a dry run that moves nothing. Next:\n")
    # Printed unwrapped, so that they can be copied.
    if not has_key and config.llm.is_at_vendor:
        print(f"  export {config.llm.key_variable}=...")
    if config.accounts[0].oauth and not signed_in:
        print(f"  {envoyd} login")
    if config.llm.api == "openai":
        print(f"  {envoyd} doctor   # try the model, and the size of its context window")
    print(f"  {envoyd} --once   # decide on your unread mail")
    print(f"  {envoyd} log      # see what it would do, and why")
    print(f"  {envoyd} go-live  # end the dry run, when you like what you see")
