"""The checks of `envoyd doctor`. They change nothing on the server."""

import asyncio
import stat
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from envoy_daemon.auth import credentials_for, providers, require_model_access
from envoy_daemon.auth.grants import GrantFile
from envoy_daemon.auth.keys import exported_key
from envoy_daemon.config import AccountConfig, Config, netrc
from envoy_daemon.core import text
from envoy_daemon.core.clock import SystemClock
from envoy_daemon.core.errors import AccountRefused, EnvoyError
from envoy_daemon.core.folder_names import find_folder, lies_in
from envoy_daemon.core.tasks import task_group
from envoy_daemon.core.values import INBOX, Folder, Login, Role
from envoy_daemon.filing.decide.budget import DailyBudget, todays_spend
from envoy_daemon.imap import ImapMailbox
from envoy_daemon.llm import price_warning, probes
from envoy_daemon.notes import START, Notes
from envoy_daemon.privacy.folders import missing_among, not_found, unreadable
from envoy_daemon.runtime.connect import connect
from envoy_daemon.runtime.screening import found_elsewhere
from envoy_daemon.runtime.shared import Shared, model_key
from envoy_daemon.store import Store

_ACCOUNTS_AT_ONCE = 8
_MANAGED = ("/run/credentials", "/run/secrets")  # systemd and Docker guard these by other means


@dataclass(frozen=True, slots=True)
class Finding:
    verdict: Literal["ok", "note", "FAIL"]  # Envoy can work despite a note
    topic: str
    message: str
    exit_code: int = 0


_ok = partial(Finding, "ok")
_note = partial(Finding, "note")


def _failed(topic: str, error: EnvoyError) -> Finding:
    return Finding("FAIL", topic, str(error), error.exit_code)


@dataclass(frozen=True)
class _Fetched:
    """Credentials that were checked already, so that a password command runs once."""

    fetched: Login

    async def login(self) -> Login:
        return self.fetched


async def examine(config: Config, file: Path, show: Callable[[str, list[Finding]], None]) -> None:
    """Show the findings under their headings, each group as soon as its turn comes."""
    slots = asyncio.Semaphore(_ACCOUNTS_AT_ONCE)
    first = config.of(config.accounts[0])
    alike = all(config.of(account) == first for account in config.accounts)

    async def of_account(account: AccountConfig) -> list[Finding]:
        async with slots:
            own = config.of(account)
            settings = () if alike else _settings(own, file)
            return [*settings, *_state(own, account), *await _server(own, account)]

    async with task_group() as group:
        accounts = [group.create_task(of_account(account)) for account in config.accounts]
        if alike:
            show("Settings", list(_settings(first, file)))
        for account, findings in zip(config.accounts, accounts, strict=True):
            show(f"Account {account.name}", await findings)
    models: dict[str, list[AccountConfig]] = {}
    for account in config.accounts:
        own = config.of(account)
        key = "" if own.filing.mode == "local" else model_key(own.llm)
        models.setdefault(key, []).append(account)
    for users in models.values():
        whose = f" of {', '.join(account.name for account in users)}" if len(models) > 1 else ""
        show(f"Model{whose}", [finding async for finding in _model(config.of(users[0]))])


def _settings(config: Config, file: Path) -> Iterator[Finding]:
    yield _ok("config", f"{file}, mode {config.filing.mode}")
    if config.filing.dry_run:
        yield _note(
            "dry run",
            "No mail is moved until you run `envoyd go-live`, which sets dry_run = false.",
        )
    yield from _notes(config)


def _notes(config: Config) -> Iterator[Finding]:
    notes = Notes(config.notes_dir)
    for note in notes.listing():
        if problem := note.problem:
            holds_mail = note.name == START and config.filing.mode != "local"
            yield Finding("FAIL", "notes", problem, 2) if holds_mail else _note("notes", problem)
    for problem in notes.other_problems():
        yield _note("notes", problem)
    for name, link in notes.broken_links():
        yield _note("notes", f"{name} links to {link}, which does not exist; correct the link.")
    own = notes.own_names()
    if own and config.filing.mode == "local":
        yield _note("notes", 'Only the model reads your notes; set mode = "llm" to apply them.')
    else:
        yield _ok("notes", f"{len(own) or 'none'} of your own in {config.notes_dir}")


def _permissions(path: Path | None) -> Iterator[Finding]:
    if path and path.exists() and not any(map(path.is_relative_to, _MANAGED)):
        mode = path.stat().st_mode
        if mode & (stat.S_IRWXG | stat.S_IRWXO):
            fix = f"chmod {700 if stat.S_ISDIR(mode) else 600} {path}"
            yield _note("permissions", f"Other users have access to {path.name}; run {fix}")


def _state(config: Config, account: AccountConfig) -> Iterator[Finding]:
    has_own_budget = config.llm.daily_budget_usd < config.total_budget_usd
    try:
        with Store.open(config.state_dir, account.name) as store, store.transaction():
            budget = DailyBudget(config, account, store, SystemClock())
            is_used_up = has_own_budget and config.filing.mode != "local" and not budget.left()
            remarks = [_note("budget", budget.used_up)] if is_used_up else []
    except EnvoyError as error:
        yield _failed("state", error)
        return
    yield _ok("state", str(config.state_dir))
    yield from (*_permissions(config.state_dir), *remarks)


async def _server(config: Config, account: AccountConfig) -> list[Finding]:
    try:
        login = await credentials_for(account, config.state_dir).login()
    except EnvoyError as error:
        return [_failed("secret", error)]
    findings = list(_secret(account, login, config.state_dir))
    mailbox, topic = ImapMailbox(account, _Fetched(login)), "login"
    try:
        await connect(mailbox, config, account)
        findings += *_link(account, login), *_capabilities(account, mailbox.capabilities)
        topic = "folders"
        folders = await mailbox.folders()
        unread = await mailbox.unread(INBOX, status=(await mailbox.status([INBOX])).get(INBOX))
        findings += _folders(config, folders, len(unread.uids))
        findings += (_note("search", fault) for fault in mailbox.search_faults)
        findings += await _privacy(config, account, mailbox, folders)
    except EnvoyError as error:
        findings.append(_failed(topic, error))
        provider = providers.by_server(account.host, account.port)
        if provider and isinstance(error, AccountRefused) and not login.oauth:
            findings.append(_note("provider", provider.needs))
    finally:
        await mailbox.close()
    return findings


def _secret(account: AccountConfig, login: Login, state_dir: Path) -> Iterator[Finding]:
    if account.oauth:
        file: Path | None = GrantFile(state_dir, account.name).path
        yield from _permissions(account.oauth.client_secret_file)
    else:
        file = netrc.location() if account.uses_netrc else account.password_file
    origin = file or ("the environment" if account.password_env else "its command")
    yield _ok("secret", f"{'token' if login.oauth else 'password'} from {origin}")
    yield from _permissions(file)


def _link(account: AccountConfig, login: Login) -> Iterator[Finding]:
    place = f"{account.host} port {account.port}"
    if account.security == "none":
        yield _note("TLS", f'{place} is not encrypted; use security = "tls" if it is offered.')
    else:
        yield _ok("TLS", f"{place}, certificate verified")
    yield _ok("login", login.user)


def _capabilities(account: AccountConfig, offered: frozenset[str]) -> Iterator[Finding]:
    if present := [name for name in ("IDLE", "MOVE", "UIDPLUS") if name in offered]:
        yield _ok("server", f"has {', '.join(present)}")
    if "IDLE" not in offered:
        yield _note("server", f"No IDLE, so Envoy looks for mail every {account.poll_seconds:g} s.")
    if "MOVE" not in offered and "UIDPLUS" in offered:
        yield _note("server", "No MOVE, so Envoy copies a mail and then removes the original.")
    elif "MOVE" not in offered:
        yield _note(
            "server",
            "No MOVE or UIDPLUS, so a filed mail's original stays in INBOX, flagged as deleted, "
            "until your mail client purges it.",
        )


def _folders(config: Config, folders: list[Folder], unread: int) -> Iterator[Finding]:
    yield _ok("folders", f"{text.count(len(folders), 'folder')}, {unread} unread in INBOX")
    if config.follow_up.after and all(folder.role is not Role.SENT for folder in folders):
        yield _note("follow-ups", "No Sent folder is found; have your client save sent mail.")
    for rule in config.ageing:
        if not find_folder(rule.folder, (folder.name for folder in folders)):
            yield _note("ageing", f'There is no folder "{rule.folder}"; see `envoyd folders`.')


async def _privacy(
    config: Config, account: AccountConfig, mailbox: ImapMailbox, folders: list[Folder]
) -> list[Finding]:
    roots = config.privacy_of(account).folders
    holding_mail = [folder.name for folder in folders if folder.role is not Role.CONTAINER]
    missing = missing_among(roots, [folder.name for folder in folders])
    elsewhere = await found_elsewhere(config, account, missing)
    findings = []
    for root in roots:
        names = [name for name in holding_mail if lies_in(name, root)]
        if root in elsewhere:
            findings.append(_ok("privacy", f"{root} is a folder of another account"))
        elif root in missing:
            findings.append(_failed("privacy", not_found(root)))
        elif refused := set(names).difference(await mailbox.status(names)):
            findings.append(_failed("privacy", unreadable(min(refused))))
        else:
            findings.append(_ok("privacy", f"{root} is kept from the model"))
    return findings


async def _model(config: Config) -> AsyncIterator[Finding]:
    llm = config.llm
    if config.filing.mode == "local":
        yield _ok("model", "none is used in local mode")
        return
    # Claude's context window is known to be large enough.
    in_doubt = llm.api != "anthropic" or not llm.model.startswith("claude-")
    try:
        require_model_access(config)
        async with Shared(config) as shared:
            await probes.ping(shared.gateway)
            shortfall = await probes.context_shortfall(shared.gateway) if in_doubt else None
    except EnvoyError as error:
        yield _failed("model", error)
        return
    yield _ok("model", f"{llm.model} answers")
    if in_doubt:
        yield _note("context", shortfall) if shortfall else _ok("context", "a long prompt fits")
    for finding in (*_permissions(llm.api_key_file), _budget(config)):
        yield finding
    if llm.exported_url and not llm.base_url:
        yield _note("model", f"Cron and systemd drop ${llm.url_variable}; set base_url for them.")
    if exported_key(llm) and not (llm.api_key_file or llm.api_key_command):
        yield _note("key", "Cron and systemd drop exported keys; set api_key_file for them.")


def _budget(config: Config) -> Finding:
    if warning := price_warning(config.llm):
        return _note("budget", warning)
    try:
        spent, used_up = todays_spend(config)
    except EnvoyError as error:
        return _failed("budget", error)
    summary = f"${spent:.2f} of ${config.total_budget_usd:.2f} spent today"
    if used_up:
        return _note("budget", f"{summary}, so mail is queued; raise daily_budget_usd to go on.")
    return _ok("budget", summary)
