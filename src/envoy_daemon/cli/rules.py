"""`envoyd rules`."""

import time
from typing import Any

import typer

from envoy_daemon.cli import output
from envoy_daemon.cli.accounts import heading, stores
from envoy_daemon.cli.options import Json, config_of
from envoy_daemon.commands.rules import Rule, rules_of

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
            show(found)
            output.say("\n`envoyd forget ID` drops one.")
        else:
            output.say("Nothing is ruled out or pinned.")


def show(found: list[Rule]) -> None:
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
