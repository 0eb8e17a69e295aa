"""End the dry run in a config file, and leave every other byte of it as it is."""

import io
import re
from pathlib import Path

from envoy_daemon.config.load import load_config, parse_config
from envoy_daemon.config.schema import Config
from envoy_daemon.core.errors import ConfigError

_DRY_RUN = re.compile(rb"""dry[_-]run["']?[ \t]*=[ \t]*(true|1|"[\w ]+"|'[\w ]+')""", re.IGNORECASE)


def end_dry_run(file: Path, account: str | None = None) -> bool:
    """End the general dry run, or that of `account`. Returns whether there was one."""
    if not _dry_runs(load_config(file))[account]:
        return False
    try:
        # In place, so that the file keeps its owner, its mode, and the links and mounts to it.
        with file.open("r+b", buffering=0) as opened:
            live = _live(opened.read(), file, account)
            # "false" is longer. Grow the file first, so that a full disk leaves it intact.
            opened.write(b"\n" * (len(live) - opened.tell()))
            opened.seek(0)
            opened.write(live)
            opened.truncate()
    except OSError as error:
        raise ConfigError(
            f"Cannot write {file} ({error.strerror}); run this as its owner, "
            "or set dry_run = false under [filing]."
        ) from None
    return True


def _dry_runs(config: Config) -> dict[str | None, bool]:
    """By account, and the general setting under None."""
    general: dict[str | None, bool] = {None: config.filing.dry_run}
    return general | {
        account.name: config.of(account).filing.dry_run for account in config.accounts
    }


def _live(data: bytes, file: Path, account: str | None) -> bytes:
    """The words may also stand in a comment or a string, so the parser says which ones count."""
    before = _dry_runs(load_config(file))
    for found in _DRY_RUN.finditer(data):
        edited = data[: found.start(1)] + b"false" + data[found.end(1) :]
        content = io.TextIOWrapper(io.BytesIO(edited), "utf-8-sig").read()
        after = _dry_runs(parse_config(content, file))
        changed = {name for name in before if before[name] != after[name]} - {None}
        if not after[account] and (account is None or len(changed) == 1):
            return edited
    if account:
        raise ConfigError(
            f"{account} shares its dry run with other accounts; leave out --account to end it for "
            "all, or set dry_run = false under its [accounts.filing]."
        )
    raise ConfigError(f"{file} spells dry_run in an unusual way; set it to false under [filing].")
