"""The first config, as `envoyd init` writes it. Nothing that exists is overwritten."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from envoy_daemon.config.load import parse_config
from envoy_daemon.config.schema import Config
from envoy_daemon.core.errors import ConfigError

Table = dict[str, str | int | bool | Path | list[str] | None]  # None leaves the key to its default

_REMARKS = {
    "dry_run": "while true, no mail is moved; `envoyd go-live` sets it to false",
    "mode": '"llm", "hybrid" or "local"',
    "when": '"judged", "read" (nothing leaves unread) or "arrival" (nothing waits)',
    "refile_when_marked_unread": "what you mark unread stays in INBOX",
}


@dataclass
class Starter:
    """Use it in a `with`: unless `save` is reached, the files that it made are removed again."""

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
    _made: list[Path] = field(default_factory=list)

    def __enter__(self) -> "Starter":
        if os.path.lexists(self.file):
            raise ConfigError(
                f"{self.file} exists already and is left as it is; edit it, "
                "or name a new file with --config."
            )
        return self

    def __exit__(self, *_: object) -> None:
        for path in self._made:
            with suppress(OSError):
                path.unlink()

    def keep_secret(self, name: str, secret: str) -> str:
        """Put a secret beside the config, in place of this run's last one. Returns its name."""
        path, number = self.file.with_name(name), 1
        while os.path.lexists(path) and path not in self._made:
            number += 1
            path = self.file.with_name(f"{name}-{number}")
        if path in self._made:
            path.unlink()
        self._create(path, f"{secret}\n")
        return path.name

    def config(self) -> Config:
        return parse_config(self._text(), self.file)

    def save(self) -> list[Path]:
        """Returns all the files that were written."""
        self.config()
        self._create(self.file, self._text())
        written, self._made = list(dict.fromkeys(reversed(self._made))), []
        return written

    def _text(self) -> str:
        tables = {
            "": self.top,
            "[filing]\n": self.filing,
            "[snooze]\n": self.snooze,
            "[mute]\n": self.mute,
            "[block]\n": self.block,
            "[digest]\n": self.digest,
            "[llm]\n": self.llm,
            "[[accounts]]\n": self.account,
            "[accounts.oauth]\n": self.oauth,
        }
        bodies = {heading: _body(table) for heading, table in tables.items()}
        return "\n".join(heading + body for heading, body in bodies.items() if body)

    def _create(self, path: Path, content: str) -> None:
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            self._made.append(path)
            with open(descriptor, "w", encoding="utf-8", errors="surrogateescape") as file:
                file.write(content)
        except OSError as error:
            raise ConfigError(
                f"Cannot write {path} ({error.strerror}); name another place with --config."
            ) from None


def _body(table: Table) -> str:
    lines = ""
    for key, value in table.items():
        if value is not None:
            # A JSON string, number, boolean or list is a TOML one too.
            plain = os.path.abspath(os.path.expanduser(value)) if isinstance(value, Path) else value
            remark = f"  # {_REMARKS[key]}" if key in _REMARKS else ""
            lines += f"{key} = {json.dumps(plain, ensure_ascii=False)}{remark}\n"
    return lines
