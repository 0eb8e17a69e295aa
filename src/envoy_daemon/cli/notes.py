"""`envoyd notes`: list the notes, check them, and write out the packaged ones."""

from typing import Annotated

import typer

from envoy_daemon.cli import output
from envoy_daemon.cli.options import config_of
from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core.errors import Refusal
from envoy_daemon.notes import START, Notes
from envoy_daemon.store import Store
from envoy_daemon.store.lock import account_file


def notes(
    context: typer.Context,
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Print this note.", show_default=False)
    ] = None,
    write: Annotated[
        bool, typer.Option("--write", help="Write out the packaged notes; overwrites nothing.")
    ] = False,
) -> None:
    """List the notes, or write them out for editing."""
    config = config_of(context)
    alike: dict[object, list[AccountConfig]] = {}
    for account in config.accounts:
        own = config.of(account)
        key = own.notes_dir, own.filing.mode, *_wishes_of(config, account)
        alike.setdefault(key, []).append(account)
    refusals = []
    for index, accounts in enumerate(alike.values()):
        if len(alike) > 1:
            output.say("\n" * bool(index) + ", ".join(account.name for account in accounts), "bold")
        try:
            _notes(config.of(accounts[0]), accounts[0], name, write=write)
        except Refusal as refusal:  # another account may have the note
            refusals.append(refusal)
            if len(alike) > 1:
                output.say(str(refusal))
    if len(refusals) == len(alike):
        raise refusals[0]


def _wishes_of(config: Config, account: AccountConfig) -> dict[str, float]:
    """To list the notes creates no state."""
    if not account_file(config.state_dir, account.name, ".db").exists():
        return {}
    with Store.open(config.state_dir, account.name) as store:
        return store.wishes.all()


def _notes(config: Config, account: AccountConfig, name: str | None, *, write: bool) -> None:
    files = Notes(config.notes_dir, _wishes_of(config, account).copy)
    if write:
        written = files.write_packaged()
        for path in written:
            output.say(f"Wrote {path}")
        if not written:
            output.say(f"{config.notes_dir} has every packaged note already; nothing was written.")
    if name is not None:
        output.say(files.read(name))
    elif not write:
        _list(files, config)


def _list(files: Notes, config: Config) -> None:
    listed = files.listing()
    output.table(
        ("Note", "Text", "Links to"),
        (
            (note.name, "yours" if note.own else "packaged", ", ".join(note.links))
            for note in listed
        ),
    )
    output.say()
    if wishes := files.wishes():
        output.say(f"Your wishes by mail:\n\n{wishes}\n")
    for problem in files.problems():
        output.say(problem, "red")
    for holder, link in files.broken_links():
        output.say(f"Broken link in {holder}: [[{link}]]; create {link}.md or remove it.", "yellow")
    if any(note.path for note in listed):
        output.say(f"Your notes are in {config.notes_dir}.")
    else:
        start = config.notes_dir / f"{START}.md"
        output.say(f"To add your own rules, run `envoyd notes --write` and edit {start}.")
    if config.filing.mode == "local":
        output.say('With mode = "local", filing does not consult notes.', "yellow")
    elif config.filing.mode == "hybrid":
        output.say('With mode = "hybrid", mail that precedent is sure of is filed without notes.')
