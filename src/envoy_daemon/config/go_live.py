"""End a dry run in the config file, and leave the rest of the file as it is."""

from pathlib import Path
from typing import Any

from envoy_daemon.config.editing import changed, edit, key_in
from envoy_daemon.config.load import load_config
from envoy_daemon.core.errors import ConfigError


def end_dry_run(file: Path, account: str | None = None) -> bool:
    """End the general dry run, or that of `account`. Returns whether there was one."""
    config = load_config(file)
    dry = [one.name for one in config.accounts if config.of(one).filing.dry_run]
    if not (account in dry if account else config.filing.dry_run):
        return False

    def go_live(document: Any) -> None:
        tables = document[key_in(document, "accounts")]
        own = {one.name: _filing(table) for one, table in zip(config.accounts, tables, strict=True)}
        sharing = [name for name in dry if not own[name]]
        if account in sharing and len(sharing) > 1:
            raise ConfigError(
                f"{account} shares its dry run with other accounts; leave out --account to end it "
                "for all, or set dry_run = false under its [accounts.filing]."
            )
        filing = own.get(account or "") or _filing(document)
        filing[key_in(filing, "dry_run")] = False

    edit(file, lambda content: changed(content, go_live), "set dry_run = false in it yourself")
    return True


def _filing(table: Any) -> Any:
    """Its table `filing`, if that sets `dry_run`."""
    filing = table.get(key_in(table, "filing")) or {}
    return filing if key_in(filing, "dry_run") in filing else None
