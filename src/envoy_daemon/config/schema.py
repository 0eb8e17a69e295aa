"""The whole config, and the rules that span its tables."""

import os
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any, Self

from pydantic import (
    Field,
    ModelWrapValidatorHandler,
    PrivateAttr,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from envoy_daemon.config import own_settings, spellings
from envoy_daemon.config.account import AccountConfig, OAuthConfig
from envoy_daemon.config.llm import LlmConfig
from envoy_daemon.config.privacy import PrivacyConfig
from envoy_daemon.config.sections import (
    AgeingConfig,
    BlockConfig,
    DigestConfig,
    FilingConfig,
    FollowUpConfig,
    MetricsConfig,
    MuteConfig,
    RequestsConfig,
    Section,
    SnoozeConfig,
)
from envoy_daemon.config.values import Command, FilePath
from envoy_daemon.core.errors import ConfigError
from envoy_daemon.core.folder_names import folder_key, lies_in
from envoy_daemon.core.folder_roles import role_of
from envoy_daemon.core.values import Role


def _default_state_dir() -> Path:
    # systemd joins several state directories with colons.
    return Path(os.environ.get("STATE_DIRECTORY", "").split(":")[0] or "~/.local/state/envoyd")


@dataclass(frozen=True)
class ConfigSource:
    """Configs with the same settings are equal, so no field counts in a comparison."""

    file: Path | None = field(default=None, compare=False)  # none for a pipe, or a program's own
    text: str = field(default="", compare=False, repr=False)  # as it was read
    accounts: tuple[str, ...] = field(default=(), compare=False)  # `--account`
    dry_run: bool = field(default=False, compare=False)  # `--dry-run`


class Config(Section):
    state_dir: FilePath = Field(
        default_factory=_default_state_dir,
        description="Where the journal and precedent are kept. "
        "Default: `$STATE_DIRECTORY`, else `~/.local/state/envoyd`.",
    )
    notes_dir: FilePath = Field(Path("notes"), description="Your notes. Need not exist.")
    on_trouble: Command | None = Field(
        None, description="A command to run for each notice of trouble, with its text on stdin."
    )
    on_filed: Command | None = Field(
        None, description="A command to run for each filed mail, with its line of JSON on stdin."
    )
    on_needs_you: Command | None = Field(
        None, description="Like `on_filed`, for each new mail that stays in INBOX unread."
    )
    llm: LlmConfig = LlmConfig()
    filing: FilingConfig = FilingConfig()
    snooze: SnoozeConfig = SnoozeConfig()
    privacy: PrivacyConfig = PrivacyConfig()
    requests: RequestsConfig = RequestsConfig()
    follow_up: FollowUpConfig = FollowUpConfig()
    digest: DigestConfig = DigestConfig()
    mute: MuteConfig = MuteConfig()  # this and the next are checked against the keys above
    block: BlockConfig = BlockConfig()
    metrics: MetricsConfig = MetricsConfig()
    accounts: list[AccountConfig] = Field(min_length=1)
    ageing: list[AgeingConfig] = Field([])  # checked against the keys above
    _total_budget_usd: float | None = PrivateAttr(None)
    _every_account: list[AccountConfig] = PrivateAttr([])
    _source: ConfigSource = PrivateAttr(ConfigSource())

    @field_validator("follow_up")
    @classmethod
    def _needs_the_model(cls, follow_up: FollowUpConfig, info: ValidationInfo) -> FollowUpConfig:
        if follow_up.after and info.data.get("filing", FilingConfig()).mode == "local":
            raise ValueError(
                'needs the model, which mode = "local" never asks; remove after, or use "hybrid"'
            )
        return follow_up

    @field_validator("accounts")
    @classmethod
    def _complete(cls, accounts: list[AccountConfig]) -> list[AccountConfig]:
        accounts = [account.completed() for account in accounts]
        # Names become file names, and some file systems ignore letter case.
        [(name, uses)] = Counter(account.name.casefold() for account in accounts).most_common(1)
        if uses > 1:
            raise ValueError(f'has the name "{name}" twice; give each account its own name')
        return accounts

    @field_validator("snooze")
    @classmethod
    def _holds_no_stage(cls, snooze: SnoozeConfig, info: ValidationInfo) -> SnoozeConfig:
        for stage in info.data.get("filing", FilingConfig()).stages:
            if snooze.folder and lies_in(stage, snooze.folder):
                raise ValueError(f'would take over the stage "{stage}"; choose another folder')
        return snooze

    @field_validator("mute", "block")
    @classmethod
    def _has_no_other_use(cls, table: Any, info: ValidationInfo) -> Any:
        tables = (info.data.get(key) for key in ("snooze", "requests", "digest", "mute"))
        taken = [other.folder for other in tables if other and other.folder]
        taken += info.data.get("filing", FilingConfig()).stages
        if folder := table.folder:
            overlaps = any(lies_in(folder, other) or lies_in(other, folder) for other in taken)
            if overlaps or role_of(folder) is not Role.ORDINARY:
                raise ValueError(
                    f'needs a folder with no other use, and "{folder}" has one; choose another'
                )
        return table

    @field_validator("ageing")
    @classmethod
    def _fit_together(cls, rules: list[AgeingConfig], info: ValidationInfo) -> list[AgeingConfig]:
        _check_no_cycle(rules)
        earlier, named = info.data, [name for rule in rules for name in (rule.folder, rule.to)]
        for key, name in product(earlier.keys() & {"snooze", "mute", "block"}, named):
            if earlier[key].folder and lies_in(name, earlier[key].folder):
                raise ValueError(f'names "{name}", which is a {key} folder; choose another')
        if {"privacy", "accounts"} <= earlier.keys():
            for account, rule in product(earlier["accounts"], rules):
                _check_stays_private(rule, earlier["privacy"].folders + account.private_folders)
        return rules

    @model_validator(mode="wrap")
    @classmethod
    def _with_own_settings(
        cls, data: Any, check: ModelWrapValidatorHandler[Self], info: ValidationInfo
    ) -> Self:
        """Each account's merged settings are checked as a config of their own."""
        data = spellings.with_plain_keys(data)
        accounts = data.get("accounts") if isinstance(data, dict) else None
        if not (isinstance(accounts, list) and all(isinstance(one, dict) for one in accounts)):
            return check(data)
        own_keys = [{key: one[key] for key in one if key in PER_ACCOUNT} for one in accounts]
        if not any(own_keys):
            return check(data)
        logins = [{key: one[key] for key in one if key not in PER_ACCOUNT} for one in accounts]
        config = None
        try:
            config = check(data | {"accounts": logins})
        except ValidationError as error:
            if not all(map(own_settings.is_about_a_whole_table, error.errors())):
                raise
        tables, merged = [], []
        for index, (login, keys) in enumerate(zip(logins, own_keys, strict=True)):
            tables.append(own_settings.merged(cls, data, keys) | {"accounts": [login]})
            try:
                merged.append(cls.model_validate(tables[-1], context=info.context))
            except ValidationError as error:
                raise (
                    own_settings.placed_in_account(error, index, keys) if keys else error
                ) from None
        config = config or check(tables[0])  # the general settings need not stand alone
        general = PrivacyConfig.model_validate(data.get("privacy", {})).folders
        config.accounts[:] = [own._as_account(general) for own in merged]
        # Unless it is given, the total has room for each own budget, and one default for the rest.
        budgets = {
            index if "daily_budget_usd" in own.llm.model_fields_set else None: own.llm
            for index, own in enumerate(merged)
        }
        enough = sum(llm.daily_budget_usd for llm in budgets.values())
        total = dict(data.get("llm", {})).get("daily_budget_usd", enough)
        config._total_budget_usd = LlmConfig(daily_budget_usd=total).daily_budget_usd
        return config

    def _as_account(self, general_folders: list[str]) -> AccountConfig:
        """Its one account, with these settings, and with its own private folders in one list."""
        (account,) = self.accounts
        own = (Counter(self.privacy.folders) - Counter(general_folders)).keys()
        account = account.model_copy(update={"private_folders": [*account.private_folders, *own]})
        account._settings = {key: getattr(self, key) for key in PER_ACCOUNT}
        return account

    def of(self, account: AccountConfig) -> Self:
        """This config with the account's own settings in place of the general ones."""
        return self.model_copy(update=account._settings)

    @property
    def own_folders(self) -> dict[Role, str]:
        """Those that the config gives a role. A blocked sender's reply is blocked, not muted."""
        tables = self.block.folder, self.mute.folder, self.snooze.folder
        roles = zip((Role.BLOCKED, Role.MUTED, Role.SNOOZED), tables, strict=True)
        return {role: name for role, name in roles if name}

    @property
    def source(self) -> ConfigSource:
        return self._source

    def with_source(self, source: ConfigSource) -> Self:
        config = self.model_copy()
        config._source = source
        return config

    @property
    def total_budget_usd(self) -> float:
        """For all accounts together. An account's own `daily_budget_usd` is a limit within it."""
        total = self._total_budget_usd
        return self.llm.daily_budget_usd if total is None else total

    def privacy_of(self, account: AccountConfig) -> PrivacyConfig:
        privacy = self.of(account).privacy
        folders = dict.fromkeys(privacy.folders + account.private_folders)
        return privacy.model_copy(update={"folders": list(folders)})

    @property
    def every_account(self) -> list[AccountConfig]:
        """With those that `only` has left out."""
        return self._every_account or self.accounts

    def in_dry_run(self) -> Self:
        def dry(config: Self) -> dict[str, Any]:
            return {"filing": config.filing.model_copy(update={"dry_run": True})}

        accounts = [account.model_copy() for account in self.accounts]
        for account in accounts:
            account._settings = account._settings | dry(self.of(account))
        config = self.model_copy(update=dry(self) | {"accounts": accounts})
        return config.with_source(replace(self.source, dry_run=True))

    def only(self, names: Collection[str]) -> Self:
        """This config with just the named accounts."""
        known = [account.name for account in self.accounts]
        for name in names:
            if name not in known:
                raise ConfigError(f'There is no account "{name}"; choose from {", ".join(known)}.')
        chosen = [account for account in self.accounts if account.name in names]
        config = self.model_copy(update={"accounts": chosen})
        config._every_account = self.every_account
        return config.with_source(replace(self.source, accounts=tuple(names)))


def _check_no_cycle(rules: list[AgeingConfig]) -> None:
    targets: dict[str, str] = {}
    for source, target in ((rule.folder, rule.to) for rule in rules):
        if folder_key(source) in targets:
            raise ValueError(f'has two rules for "{source}"; keep one')
        targets[folder_key(source)] = target
        path = [source, target]
        while folder_key(path[-1]) != folder_key(source) and folder_key(path[-1]) in targets:
            path.append(targets[folder_key(path[-1])])
        if folder_key(path[-1]) == folder_key(source):
            raise ValueError(
                f"has a cycle, so mail would go round for ever ({' to '.join(path)}); change a rule"
            )


def _check_stays_private(rule: AgeingConfig, private: list[str]) -> None:
    def is_private(folder: str) -> bool:
        return any(lies_in(folder, root) for root in private)

    if is_private(rule.folder) and not is_private(rule.to):
        raise ValueError(
            f'would move mail from the private folder "{rule.folder}" to "{rule.to}", which is '
            "not private; make that private too, or choose another"
        )


# An account may have its own value for each of these.
PER_ACCOUNT = tuple(key for key in Config.model_fields if key not in ("state_dir", "accounts"))

LISTS = ("accounts", "ageing")  # the sections that are written in double brackets
SECTIONS: dict[str, type[Section]] = {
    "": Config,
    "accounts": AccountConfig,
    "accounts.oauth": OAuthConfig,
    "ageing": AgeingConfig,
    **{
        key: type(table.default)
        for key, table in sorted(Config.model_fields.items())
        if isinstance(table.default, Section)
    },
}
