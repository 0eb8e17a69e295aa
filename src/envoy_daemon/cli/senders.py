"""`envoyd senders`."""

from typing import Annotated

import typer

from envoy_daemon.cli import output
from envoy_daemon.cli.accounts import for_each_account, heading
from envoy_daemon.cli.options import Json, config_of
from envoy_daemon.cli.progress import Bars
from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core import text
from envoy_daemon.core.clock import utc
from envoy_daemon.lookup.senders import Tally, tally_senders
from envoy_daemon.runtime.connect import connected

_SHOWN = 20


def senders(
    context: typer.Context,
    limit: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="The N largest. Default: 20, or all as JSON."),
    ] = None,
    json: Json = False,
) -> None:
    """Show who sends the most mail, and how to unsubscribe."""
    for_each_account(config_of(context), _senders, limit, json=json)


async def _senders(
    config: Config, account: AccountConfig, limit: int | None, *, json: bool
) -> None:
    async with connected(config, account) as mailbox:
        with Bars() as bars:
            tallies = await tally_senders(mailbox, bars.bar("Counting"))
    if json:
        for tally in tallies[:limit]:
            output.emit(_as_json(account, tally))
    else:
        heading(config, account)
        _show(tallies, limit or _SHOWN)


def _show(tallies: list[Tally], limit: int) -> None:
    if not tallies:
        output.say("There is no mail.")
        return
    output.table(
        ["Mails", "Unread", "From", "List", "Unsubscribe"],
        (
            (
                f"{tally.mails:,}",
                f"{tally.unread / tally.mails:.0%}",
                tally.latest.sender,
                tally.latest.list_id,
                " ".join(tally.unsubscribe),  # never cut short, or it could not be copied
            )
            for tally in tallies[:limit]
        ),
    )
    if rest := tallies[limit:]:
        mails = text.count(sum(tally.mails for tally in rest))
        output.say(f"\n{len(rest):,} more sent {mails}; --limit shows more.")


def _as_json(account: AccountConfig, tally: Tally) -> dict[str, object]:
    return {
        "account": account.name,
        "sender": tally.latest.sender,
        "list_id": tally.latest.list_id or None,
        "mails": tally.mails,
        "unread": tally.unread,
        "unread_share": tally.unread / tally.mails,
        "latest": utc(tally.latest.stub.arrived),
        "unsubscribe": tally.unsubscribe,
    }
