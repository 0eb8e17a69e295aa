"""`envoyd search`: the model's search, without the model."""

from typing import Annotated

import typer

from envoy_daemon.cli import output
from envoy_daemon.cli.accounts import for_each_account, heading
from envoy_daemon.cli.options import Before, Json, Since, config_of, moment_of
from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core.clock import utc
from envoy_daemon.core.errors import ConfigError, NoSuchFolder, Refusal
from envoy_daemon.core.values import Hits, Mail, Query
from envoy_daemon.lookup.search import search_mails
from envoy_daemon.runtime.connect import connected


def search(
    context: typer.Context,
    words: Annotated[str, typer.Argument(metavar="[TEXT]", help="The same as --subject.")] = "",
    folder: Annotated[
        str, typer.Option(metavar="NAME", help='A folder, a tree such as "Clients/*", or "*".')
    ] = "*",
    sender: Annotated[
        str, typer.Option("--sender", "--from", metavar="TEXT", help="In the sender.")
    ] = "",
    subject: Annotated[
        str, typer.Option("--subject", "--subject-contains", metavar="TEXT", help="In the subject.")
    ] = "",
    text: Annotated[
        str, typer.Option(metavar="WORDS", help="All of them, in the subject or the text.")
    ] = "",
    since: Since = None,
    before: Before = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="The newest N.")] = 50,
    json: Json = False,
) -> None:
    """Search the folders, newest first. Nothing is marked read."""
    if words and subject:
        raise ConfigError("The subject is given twice; use either TEXT or --subject.")
    query = Query(folder, sender, subject or words, moment_of(since), moment_of(before), text)
    refusals = for_each_account(config_of(context), _search, query, limit, json=json)
    if all(refusals):
        if isinstance(refusals[0], NoSuchFolder):
            raise ConfigError(f'There is no folder "{folder}"; run `envoyd folders` to see them.')
        raise ConfigError(str(refusals[0]))


async def _search(
    config: Config, account: AccountConfig, query: Query, limit: int, *, json: bool
) -> Refusal | None:
    """A refusal is returned and not raised, since another account may have the folder."""
    async with connected(config, account) as mailbox:
        try:
            hits = await search_mails(mailbox, await mailbox.folders(), query, limit=limit)
        except Refusal as refusal:
            return refusal
    if json:
        for mail in hits.mails:
            output.emit(_as_json(account, mail))
    else:
        heading(config, account)
        _show(hits, query)
    if hits.left_out:
        typer.echo(f"Left out up to {hits.left_out:,} older; raise --limit.", err=json)
    elif hits.cut_short:
        typer.echo("Older mail matches too; raise --limit.", err=json)
    return None


def _show(hits: Hits, query: Query) -> None:
    if not hits.mails:
        by_subject = query.subject_contains and not query.text
        output.say("No mail matches." + " --text searches more than subjects." * bool(by_subject))
        return
    output.table(
        ["Arrived", "Folder", "State", "From", "To", "Subject"],
        (
            (
                *(output.local(mail.stub.arrived), mail.stub.ref.folder, mail.stub.state),
                *(mail.sender, ", ".join(mail.to[:1]) + ", …" * (len(mail.to) > 1), mail.subject),
            )
            for mail in hits.mails
        ),
    )


def _as_json(account: AccountConfig, mail: Mail) -> dict[str, object]:
    return {
        "account": account.name,
        "folder": mail.stub.ref.folder,
        "time": utc(mail.stub.arrived),
        "message_id": mail.stub.message_id,
        "sender": mail.sender,
        "subject": mail.subject,
        "to": mail.to,
        "unread": not mail.stub.seen,
        "answered": mail.stub.answered,
        "size": mail.stub.size,
    }
