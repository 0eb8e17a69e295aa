"""What `envoyd init` writes: a first config, or one more account. Nothing is overwritten."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import Array

from envoy_daemon.config import editing
from envoy_daemon.config.account import AccountConfig
from envoy_daemon.config.files import read_text
from envoy_daemon.config.load import parse_config, parse_tables
from envoy_daemon.config.schema import Config
from envoy_daemon.config.sections import Mode
from envoy_daemon.config.spellings import with_plain_keys
from envoy_daemon.core.errors import ConfigError

Table = dict[str, str | float | bool | Path | list[str] | None]  # None leaves the key out

_REMARKS = {
    "dry_run": "while true, no mail is moved; `envoyd go-live` sets it to false",
    "mode": '"llm", "hybrid" or "local"',
    "when": '"judged", "read" (nothing leaves unread) or "arrival" (nothing waits)',
    "refile_when_marked_unread": "what you mark unread stays in INBOX",
}
_OWN_DRY_RUN = "while true, no mail is moved; `envoyd --account NAME go-live` sets it to false"
_ELSEWHERE = "name another place with --config"


@dataclass
class Starter:
    """Use it in a `with`: unless `save` is reached, the files that it made are removed again.

    In a config that has settings, its tables become the new account's own, so that they touch no
    other account.
    """

    file: Path
    top: Table = field(default_factory=dict)
    account: Table = field(default_factory=dict)
    oauth: Table = field(default_factory=dict)
    filing: Table = field(default_factory=dict)
    snooze: Table = field(default_factory=dict)
    mute: Table = field(default_factory=dict)
    block: Table = field(default_factory=dict)
    digest: Table = field(default_factory=dict)
    llm: Table = field(default_factory=dict)
    existing: Config | None = None  # the settings that the file has already
    others: list[AccountConfig] = field(default_factory=list)  # and its accounts
    _content: str | None = None
    _tables: dict[str, Any] = field(default_factory=dict)
    _made: list[Path] = field(default_factory=list)

    def __enter__(self) -> "Starter":
        if os.path.lexists(self.file):
            with editing.writable(self.file, _ELSEWHERE):  # known before any question is asked
                self._content = content = read_text(self.file)
                self._tables = with_plain_keys(parse_tables(content, self.file))
                if self._tables.get("accounts"):
                    self.existing = parse_config(content, self.file)
                    self.others = self.existing.accounts
                elif self._tables:
                    some = tomlkit.item({"host": "localhost", "user": "someone"})
                    self.existing = parse_config(_with_account(content, some), self.file)
        return self

    def __exit__(self, *_: object) -> None:
        for path in self._made:
            with suppress(OSError):
                path.unlink()

    @property
    def shared_mode(self) -> Mode | None:
        """The general mode, if an account runs in it on the general model. Else nobody chose it."""
        if general := self.existing:
            for own in map(general.of, self.others):
                if (own.filing.mode, own.llm.url) == (general.filing.mode, general.llm.url):
                    return general.filing.mode
        return None

    def check_account(self) -> None:
        """Refuse a mistake in its keys, or a mailbox that the config has. Find it a free name."""
        alone = tomlkit.dumps({"accounts": [_table(self.account)]})
        [new] = parse_config(alone, self.file).accounts
        for other in self.others:
            if _mailbox(other) == _mailbox(new):
                raise ConfigError(
                    f'{self.file} has this account already, as "{other.name}", and is left as it '
                    "is; edit it, or name a new file with --config."
                )
        taken, name = {other.name.casefold() for other in self.others}, new.name
        if name.casefold() in taken and not self.account["name"]:
            self.account["name"] = name = f"{name}:{new.port}"
        if name.casefold() in taken:
            raise ConfigError(f'{self.file} has an account "{name}" already; give another --name.')

    def keep_secret(self, name: str, secret: str) -> str:
        """Put a secret beside the config, in place of this run's last one. Returns its name."""
        path, number = self.file.with_name(name), 1
        # A file that the config names may be missing here, and be handed over by systemd.
        while path not in self._made and (
            os.path.lexists(path) or path.name in (self._content or "")
        ):
            number += 1
            path = self.file.with_name(f"{name}-{number}")
        if path in self._made:
            path.unlink()
        self._create(path, f"{secret}\n")
        if self._content is not None:
            with suppress(OSError):  # under sudo, the config's owner is who will read it
                os.chown(path, self.file.stat().st_uid, -1, follow_symlinks=False)
        return path.name

    def config(self) -> Config:
        """As the new account sees it."""
        config = parse_config(self._added_to(self._content or ""), self.file)
        return config.only([config.accounts[-1].name]).of(config.accounts[-1])

    def save(self) -> list[Path]:
        """Returns the secrets' files."""
        self.config()
        secrets = list(dict.fromkeys(self._made))
        if self._content is None:
            self._create(self.file, self._added_to(""))
        else:
            editing.edit(self.file, self._added_to, _ELSEWHERE)
        self._made = []
        return secrets

    def _added_to(self, content: str) -> str:
        names = "filing", "snooze", "mute", "block", "digest", "llm"
        settings = {name: getattr(self, name) for name in names}
        account = self.account | {"oauth": self.oauth}
        if self.existing:
            own = account | self._unusable() | settings
            return _with_account(content, _table(own, _REMARKS | {"dry_run": _OWN_DRY_RUN}))
        general = tomlkit.dumps(_table(self.top | settings))
        return _with_account(editing.appended(content, general), _table(account))

    def _unusable(self) -> Table:
        """Turns off the general tables that this account lacks something for."""
        requests = self._tables.get("requests", {})
        lacks = {
            "requests": requests.keys().isdisjoint({"address", "subject_prefix"}),
            "follow_up": self.filing.get("mode") == "local",
        }
        return {name: False for name in lacks if lacks[name] and self._tables.get(name)}

    def _create(self, path: Path, content: str) -> None:
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            self._made.append(path)
            with open(descriptor, "w", encoding="utf-8", errors="surrogateescape") as file:
                file.write(content)
        except OSError as error:
            raise ConfigError(f"Cannot write {path} ({error.strerror}); {_ELSEWHERE}.") from None


def _mailbox(account: AccountConfig) -> tuple[str, int, str]:
    port = 993 if account.port == 143 else account.port  # the two ports of one server
    return account.host.lower().rstrip("."), port, (account.login_name() or "").lower()


def _with_account(content: str, account: Any) -> str:
    document = editing.parsed(content)
    key = editing.key_in(document, "accounts")
    if isinstance(document.get(key), Array):  # accounts = [{…}]
        return editing.changed(content, lambda tables: tables[key].append(account.unwrap()))
    # At the end, since tomlkit would put it between the next table and the comment above that.
    return editing.appended(content, tomlkit.dumps({key: [account]}))


def _table(keys: dict[str, Any], remarks: dict[str, str] = _REMARKS) -> Any:
    table = tomlkit.table()
    for key, value in keys.items():
        if isinstance(value, dict):
            value = _table(value, remarks) or None
        elif isinstance(value, Path):
            value = os.path.abspath(os.path.expanduser(value))
        if value is not None:
            table[key] = tomlkit.item(value).comment(remarks[key]) if key in remarks else value
    return table
