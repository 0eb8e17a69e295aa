"""The config's tables, other than the accounts. The descriptions are the manual's reference."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from envoy_daemon.config import moves, spellings
from envoy_daemon.config.values import (
    Address,
    Command,
    Duration,
    FolderName,
    Line,
    SecretPath,
    TimeOfDay,
    Url,
    Weekday,
)
from envoy_daemon.core.durations import parse_duration
from envoy_daemon.core.folder_names import folder_key
from envoy_daemon.core.folder_roles import role_of
from envoy_daemon.core.values import DIGEST_FOLDER, Role, When

Api = Literal["anthropic", "openai"]
Mode = Literal["llm", "hybrid", "local"]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        strict=True,
        validate_default=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _as_meant(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return data | {
            key: spellings.as_meant(key, data[key], cls.model_fields[key].annotation)
            for key in data.keys() & cls.model_fields.keys()
        }

    def _at_most_one(self, *keys: str) -> None:
        given = [key for key in keys if getattr(self, key) is not None]
        if len(given) > 1:
            raise ValueError(f"has both {given[0]} and {given[1]}; keep one")


class LlmConfig(Section):
    model: Line = Field("claude-haiku-5-5", description="The model that files and answers.")
    api: Api = Field("anthropic", description="The Messages API, or OpenAI's Chat Completions.")
    base_url: Url | None = Field(
        None, description="Any server that speaks that API. `openai` needs one. A key is optional."
    )
    api_key_file: SecretPath | None = Field(None, description="A file that holds the API key.")
    api_key_command: Command | None = Field(
        None,
        description="A command that prints the API key. With neither: `$ANTHROPIC_API_KEY`, "
        "or `$OPENAI_API_KEY` for `openai`.",
    )
    workspace_id: Line | None = Field(
        None, description="The workspace to use, for an API key that is not tied to one."
    )
    daily_budget_usd: float = Field(
        1.0, ge=0, description="The most to spend in a local day, over all accounts and commands."
    )
    input_usd_per_mtok: float | None = Field(
        None, ge=0, description="The price of a million input tokens, if Envoy does not know it."
    )
    output_usd_per_mtok: float | None = Field(
        None, ge=0, description="The price of a million output tokens, in the same case."
    )
    timeout_seconds: float = Field(
        45.0, gt=0, description="How long a request may take, retries included."
    )

    @field_validator("workspace_id")
    @classmethod
    def _fits_a_header(cls, workspace_id: str | None) -> str | None:
        if workspace_id and not workspace_id.isascii():
            raise ValueError("must be the id from the Claude Console, which starts with wrkspc_")
        return workspace_id

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._at_most_one("api_key_file", "api_key_command")
        if (self.input_usd_per_mtok is None) != (self.output_usd_per_mtok is None):
            raise ValueError("needs both input_usd_per_mtok and output_usd_per_mtok, or neither")
        if self.api == "openai" and not self.base_url:
            raise ValueError(
                'needs base_url with api = "openai", such as "https://api.openai.com/v1" or, '
                'for Ollama, "http://127.0.0.1:11434/v1"'
            )
        return self

    @property
    def key_variable(self) -> str:
        return f"{self.api.upper()}_API_KEY"


class FilingConfig(Section):
    mode: Mode = Field(
        "llm", description="Who decides: the model, precedent and then the model, or precedent."
    )
    threshold: float = Field(
        0.9, gt=0, le=1, description="Precedent acts alone from this probability up."
    )
    when: When = Field(
        "arrival",
        description="When mail leaves INBOX: at once or never, at the time that its decision "
        "names, or likewise but never unread.",
    )
    grace: Duration = Field(
        "15m", description="How long waiting mail stays after it was read or answered."
    )
    workers: int = Field(4, ge=1, le=256, description="Decisions in flight, per account.")
    dry_run: bool = Field(False, description="Decide and log, but change nothing on the server.")
    mark_seen: bool = Field(False, description="Also mark processed mail read.")
    first_run_days: float = Field(
        7, ge=0, description="At the first run, older unread mail is left to `backlog`."
    )
    refile_when_marked_unread: bool = Field(
        True, description="Marking a read mail in INBOX unread asks for a fresh decision."
    )
    max_new_folders_per_day: int = Field(
        5, ge=0, description="After this many, mail that needs a new folder waits for the next day."
    )
    stages: list[FolderName] = Field(
        [], description='Folders that a conversation passes through, such as `["Active", "Done"]`.'
    )

    _take_filing = field_validator("stages")(moves.check_stages)


class SnoozeConfig(Section):
    folder: FolderName | None = Field(
        None,
        description="Mail that you drag below this folder comes back. Without it, snooze is off.",
    )
    morning: TimeOfDay = Field("08:00", description="When mail comes back on a day that is named.")
    tomorrow: FolderName = Field("Tomorrow", description="Your name for the next day's folder.")
    weekend: FolderName = Field("This weekend", description="Your name for Saturday's folder.")
    next_week: FolderName = Field("Next week", description="Your name for Monday's folder.")

    @field_validator("folder")
    @classmethod
    def _is_free(cls, folder: str | None) -> str | None:
        if folder and role_of(folder) not in (Role.ORDINARY, Role.SNOOZED):
            raise ValueError('must be a folder with no other use, such as "Later"')
        return folder

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = self.tomorrow, self.weekend, self.next_week
        if len(set(map(folder_key, names))) < len(names) or "/" in "".join(names):
            raise ValueError('needs three different names, without "/", for its folders')
        return self


class AgeingConfig(Section):
    folder: FolderName = Field(description="The folder whose mail ages, without its subfolders.")
    after: Duration = Field(description="How long after its arrival a mail moves on.")
    to: FolderName = Field(description="Where it goes. Never Trash or Junk.")

    _takes_filing = field_validator("to")(moves.check_target)


class PrivacyConfig(Section):
    folders: list[Line] = Field(
        [], description="Folders, with their subfolders, that the model never sees."
    )
    senders: list[Line] = Field(
        [], description="Addresses (globs, any letter case) whose mail the model never sees."
    )


class RequestsConfig(Section):
    owners: list[Line] = Field(
        [], description="Addresses that may ask questions by mail. With none, requests are off."
    )
    address: Line | None = Field(None, description="An owner's mail to this address is a request.")
    subject_prefix: Line | None = Field(
        None, description="An owner's mail whose subject starts with this is a request."
    )
    folder: Line = Field("Requests", description="Where a request is filed once it is answered.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        marked = bool(self.address or self.subject_prefix)
        if self.owners and not marked:
            raise ValueError("needs address or subject_prefix, to tell a request from other mail")
        return self


class FollowUpConfig(Section):
    after: Duration | None = Field(
        None,
        description="Remind you of sent mail that has had no reply for this long. Days skip "
        "weekends. Without it, follow-ups are off.",
    )

    @field_validator("after")
    @classmethod
    def _within_reach(cls, after: str | None) -> str | None:
        if after and parse_duration(after) > 180 * 86400:
            raise ValueError("must be at most 180 days")
        return after


class DigestConfig(Section):
    at: TimeOfDay | None = Field(
        None, description="When the digest comes, in local time. Without it, none comes."
    )
    days: list[Weekday] | None = Field(
        None, description='Its weekdays, such as `["mon", "fri"]`. Default: every day.'
    )
    folder: Line = Field(DIGEST_FOLDER, description="Where a digest goes once the next has come.")

    @field_validator("days")
    @classmethod
    def _not_empty(cls, days: list[str] | None) -> list[str] | None:
        if days == []:
            raise ValueError("must name a weekday; leave it out for every day")
        return days

    @field_validator("folder")
    @classmethod
    def _takes_filing(cls, folder: str) -> str:
        if not role_of(folder).takes_filing:
            raise ValueError("must be an ordinary folder, since mail is never filed into that one")
        return folder


class MetricsConfig(Section):
    listen: Address | None = Field(
        None,
        description='Where the daemon serves `/metrics`, such as `"127.0.0.1:9477"`. '
        "Without it, metrics are off.",
    )
