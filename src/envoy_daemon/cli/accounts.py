"""Reach the accounts from a command, whether or not the daemon is running."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, Concatenate, ParamSpec, TypeVar

import typer

from envoy_daemon.cli.output import say
from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core import text
from envoy_daemon.core.errors import ConfigError, EnvoyError
from envoy_daemon.store import Store
from envoy_daemon.store.job import Job

P = ParamSpec("P")
T = TypeVar("T")


def stores(config: Config) -> Iterator[tuple[AccountConfig, Store]]:
    for account in config.accounts:
        with Store.open(config.state_dir, account.name) as store:
            yield account, store


def for_each_account(
    config: Config,
    work: Callable[Concatenate[Config, AccountConfig, P], Coroutine[Any, Any, T]],
    *args: P.args,
    **kwargs: P.kwargs,
) -> list[T]:
    """Take the accounts in turn, each with its own settings.

    If one fails, its error is printed at once and sets the exit code, and the others still run.
    """
    results, code = [], 0
    for account in config.accounts:
        try:
            results.append(asyncio.run(work(config.of(account), account, *args, **kwargs)))
        except EnvoyError as error:
            if len(config.accounts) == 1:
                raise
            typer.echo(text.line(f"envoyd: {account.name}: {error}"), err=True)
            code = max(code, error.exit_code)
    if code:
        raise typer.Exit(code)
    return results


def heading(config: Config, account: AccountConfig) -> None:
    """Name the account, where there are several."""
    if len(config.accounts) > 1:
        say(account.name if account is config.accounts[0] else f"\n{account.name}", "bold")


def the_account(config: Config) -> AccountConfig:
    if len(config.accounts) > 1:
        names = ", ".join(account.name for account in config.accounts)
        raise ConfigError(f"This command works on one account; put --account before it ({names}).")
    return config.accounts[0]


def find_job(config: Config, written: str) -> tuple[AccountConfig, Job]:
    """The decision that `log` shows under this id."""
    digits = written.removeprefix("#")
    ids = [int(digits)] if digits.isdecimal() and len(digits) < 18 else []
    found = [
        (account, job)
        for account, store in stores(config)
        for job in store.jobs.by_id(ids)
        if job.undoes is None
    ]
    if not found:
        raise ConfigError(f"There is no decision with the id {written}; `envoyd log` lists them.")
    if len(found) > 1:
        names = ", ".join(account.name for account, _ in found)
        raise ConfigError(f"Several accounts have that id; put --account first ({names}).")
    return found[0]
