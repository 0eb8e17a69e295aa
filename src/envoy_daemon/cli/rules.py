"""`envoyd rules`, and `envoyd forget`, which drops one."""

import time
from typing import Annotated, Any

import typer

from envoy_daemon.cli import output
from envoy_daemon.cli.accounts import heading, stores, the_account
from envoy_daemon.cli.options import Json, Yes, config_of, globals_of
from envoy_daemon.commands.rules import Rule, rules_of
from envoy_daemon.core import text
from envoy_daemon.core.errors import ConfigError
from envoy_daemon.store import Store

_EFFECTS = {
    "ruled_out": "{mail} is not filed in {folder}",
    "stays": "{mail} stays in INBOX",
    "waits": "{mail} waits until read",
    "put_back_once": "one more drag back keeps {mail}",
    "pinned": "this mail is pinned in INBOX",
}


def rules(context: typer.Context, json: Json = False) -> None:
    """Show what your drags have ruled out or pinned."""
    config = config_of(context)
    for account, store in stores(config):
        found = rules_of(config.of(account), store, time.time())
        if json:
            for rule in found:
                output.emit(_as_json(account.name, rule))
            continue
        heading(config, account)
        if found:
            _show(found)
            output.say("\n`envoyd forget ID` drops one.")
        else:
            output.say("Nothing is ruled out or pinned.")


def forget(
    context: typer.Context,
    which: Annotated[
        list[str] | None,
        typer.Argument(metavar="ID|SENDER...", help="From `envoyd rules`.", show_default=False),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every rule and pin.")] = False,
    yes: Yes = False,
) -> None:
    """Forget what your drags have ruled out or pinned. No mail is moved."""
    if bool(which) == everything:
        raise ConfigError("Say what to forget: ids or senders from `envoyd rules`, or --all.")
    if globals_of(context).dry_run:
        raise ConfigError("A dry run forgets nothing; `envoyd rules` shows what there is.")
    config = config_of(context)
    account = the_account(config)
    with Store.open(config.state_dir, account.name) as store:
        found = rules_of(config, store, time.time())
        chosen = _named(found, which) if which else found
        if everything and chosen:
            output.confirm(f"Forget {text.count(len(chosen), 'rule')}?", yes=yes)
        store.corrections.forget({mail.fingerprint for rule in chosen for mail in rule.mails})
    if chosen:
        output.say("Envoy has forgotten these, and has moved no mail:\n")
        _show(chosen)
    else:
        output.say("Nothing is ruled out or pinned.")


def _named(found: list[Rule], which: list[str]) -> list[Rule]:
    names = {name.strip().lower() for name in which}
    if unknown := names.difference(*((rule.id, *rule.senders) for rule in found)):
        raise ConfigError(
            f'No rule has the id or sender "{min(unknown)}", so nothing was forgotten; '
            "`envoyd rules` lists them."
        )
    return [rule for rule in found if names.intersection((rule.id, *rule.senders))]


def _show(found: list[Rule]) -> None:
    rows = (
        (rule.id, _effect(rule), len(rule.mails), ", ".join(rule.senders), rule.mails[0].subject)
        for rule in found
    )
    output.table(["ID", "Rule", "Drags", "From", "Subject"], rows)


def _as_json(account: str, rule: Rule) -> dict[str, Any]:
    return {
        "id": rule.id,
        "account": account,
        "kind": rule.kind,
        "folder": rule.folder or None,
        "lifted": rule.lifted,
        "in_conversation": rule.in_conversation,
        "mails": [
            {"sender": mail.sender, "subject": mail.subject, "folder": mail.ref.folder}
            for mail in rule.mails
        ],
    }


def _effect(rule: Rule) -> str:
    mail = "this conversation" if rule.in_conversation else "like mail"
    effect = _EFFECTS[rule.kind].format(mail=mail, folder=rule.folder)
    return f"{effect} (lifted by a note)" if rule.lifted else effect
