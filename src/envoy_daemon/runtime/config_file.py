"""The config's file as it is now, and whether the model may still be asked under an older one."""

import re
import threading
import time
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property

from envoy_daemon.config import Config
from envoy_daemon.config.files import read_text
from envoy_daemon.config.load import parse_config, parse_tables
from envoy_daemon.config.schema import ConfigSource
from envoy_daemon.core.errors import ConfigError, PrivacyHold

POLL_SECONDS = 0.5
# For how long the file must stay as it is before it is believed.
_SETTLING_SECONDS = 0.4
_DOUBTFUL_SECONDS = 5.0  # if it may be half written, since it is broken or has lost something

# The keys that say what leaves, and where to. Taking out a list's item never hides more.
_LISTS = ("privacy", "private", "private_folders", "private_senders", "folders", "senders")
_SINGLE = ("show_secrets", "mode", "api", "base_url", "model")
_HEADING = re.compile(r"""\[+\s*([\w. -]*)\]*\s*(#.*)?""")
_KEY = re.compile(r"""["']?([\w.-]+)["']?\s*(?:[=:]|\s[\["'])""")
_INLINE_KEY = re.compile(r"""[{,]\s*["']?([\w-]+)["']?\s*=""")
_VALUE = re.compile(r"""["'“”„‘’@]""")


class ConfigChanged(PrivacyHold):
    """The mail stays queued, to be decided afresh under the new settings."""


@dataclass(frozen=True)
class Version:
    """What the file held at one time."""

    source: ConfigSource = field(compare=False)
    text: str = field(repr=False)
    unreadable: str = ""  # why it could not be read
    is_missing: bool = False
    since: float = field(default_factory=time.monotonic, compare=False)

    @cached_property
    def whole(self) -> Config | ConfigError:
        """With all of its accounts."""
        if self.unreadable or not self.source.file:
            return ConfigError(self.unreadable or "This config was not read from a file.")
        try:
            config = parse_config(self.text, self.source.file)
        except ConfigError as error:
            return error
        return config.with_source(ConfigSource(self.source.file, self.text))

    def config(self) -> Config:
        """Narrowed like the first, by `--account` and `--dry-run`. Raises `ConfigError`."""
        if isinstance(config := self.whole, ConfigError):
            raise ConfigError(str(config))
        if self.source.accounts:
            config = config.only(self.source.accounts)
        return config.in_dry_run() if self.source.dry_run else config

    @cached_property
    def keys(self) -> frozenset[str]:
        """Each key, and each item of a list. A broken config has none."""
        if not (isinstance(self.whole, Config) and self.source.file):
            return frozenset()
        return frozenset(_keys_in(parse_tables(self.text, self.source.file), ""))

    @property
    def may_be_half_written(self) -> bool:
        return time.monotonic() - self.since < _DOUBTFUL_SECONDS

    def may_hide_more_than(self, in_force: "Version") -> bool:
        """Whether this broken edit may have been meant to keep more mail private."""
        if self.unreadable:
            return not self.is_missing
        before, after = _lines_on_privacy(in_force.text), _lines_on_privacy(self.text)
        # A file that has lost even its accounts is no edit of that one, and asks for nothing.
        lost = (key in _SINGLE and "accounts" in self.text for _, key, _ in before - after)
        return bool(after - before) or any(lost)


def _keys_in(value: object, path: str) -> Iterator[str]:
    yield path
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _keys_in(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            yield from _keys_in(inner, f"{path}[{index if isinstance(inner, dict) else inner}]")


class ConfigFile:
    """Any thread may use it.

    It compares the text and never the file's time, size or inode, so it makes no difference how
    an editor saves, or what links and mounts lead to the file.
    """

    def __init__(self, config: Config) -> None:
        self._source = config.source
        self._lock = threading.Lock()
        self._latest = self.in_force = Version(config.source, config.source.text)

    def read(self) -> Version:
        with self._lock:
            if (found := self._read()) != self._latest:
                self._latest = found
            return self._latest

    def has_settled(self, version: Version) -> bool:
        if version == self.in_force or not version.may_be_half_written:
            return True
        has_lasted = time.monotonic() - version.since >= _SETTLING_SECONDS
        return has_lasted and version.keys >= self.in_force.keys

    def _read(self) -> Version:
        if not (file := self._source.file):
            return self._latest
        try:
            return Version(self._source, read_text(file))
        except ConfigError as error:
            is_missing = isinstance(error.__context__, FileNotFoundError)
            return Version(self._source, "", str(error), is_missing)


class Guard:
    """For accounts that run on the version of the file that is in force as this is made."""

    def __init__(self, file: ConfigFile, accounts: Collection[str]) -> None:
        self._file = file
        self._accounts = accounts
        self._own = file.in_force

    def check(self) -> None:
        """Call it just before each request to the model."""
        if objection := self.objection():
            raise ConfigChanged(objection)

    def objection(self) -> str | None:
        latest, in_force = self._file.read(), self._file.in_force
        if latest == self._own:
            return None
        path, is_sound = latest.source.file, isinstance(latest.whole, Config)
        if self._settings_in(latest if is_sound else in_force) != self._settings_in(self._own):
            return (
                f"The settings on privacy or the model in {path} have changed, so the model is "
                "asked nothing under the old ones; a daemon reloads, and a command must be run "
                "again."
            )
        if not is_sound and (latest.may_be_half_written or latest.may_hide_more_than(in_force)):
            return (
                f"{path} has a mistake and may be meant to keep more mail private, so the model is "
                "asked nothing; correct the file, which `envoyd doctor` checks."
            )
        return None

    def _settings_in(self, version: Version) -> list[object]:
        """All that bears on what leaves, and on where it goes."""
        if not isinstance(config := version.whole, Config):
            return []
        return [
            (
                account.name,
                config.privacy_of(account).model_dump(),
                own.filing.mode,
                (own.llm.api, own.llm.base_url, own.llm.model),
                bool(own.follow_up.after),
            )
            for account in sorted(config.accounts, key=lambda account: account.name)
            if account.name in self._accounts
            for own in [config.of(account)]
        ]


def _lines_on_privacy(content: str) -> Counter[tuple[int, str, str]]:
    """Each with the number of its account, if it follows one, and the key that it is like.

    It goes by lines, since the file may not be TOML, and allows for misspelt keys.
    """
    found: Counter[tuple[int, str, str]] = Counter()
    accounts, account, in_privacy, key = 0, 0, False, ""
    for line in map(str.strip, content.splitlines()):
        if not line or line.startswith("#"):
            continue
        if heading := _HEADING.fullmatch(line):
            names = heading[1].strip().lower().split(".")
            if line.startswith("[[") and names == ["accounts"]:
                accounts += 1
            account = accounts if names[0] == "accounts" else 0
            in_privacy, key = _meant(names[-1]) in _LISTS, ""
            continue
        if named := _KEY.match(line):
            written = [*named[1].split("."), *_INLINE_KEY.findall(line)]
            key = next(filter(None, map(_meant, written)), "")
        if (named and key) or (_VALUE.search(line) and (in_privacy or key in _LISTS)):
            found[account, key, line] += 1
    return found


def _meant(written: str) -> str:
    key = written.lower().replace("-", "_")
    if key == "folder":  # a key of several tables, none of them on privacy
        return ""
    return next(iter(get_close_matches(key, _LISTS + _SINGLE, n=1, cutoff=0.75)), "")
