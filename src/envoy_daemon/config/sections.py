"""The config's tables on filing. The descriptions are the manual's reference."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from envoy_daemon.config import spellings
from envoy_daemon.config.values import (
    Address,
    Command,
    Duration,
    FolderName,
    Line,
    LongDuration,
    ShortDuration,
    Target,
    TimeOfDay,
    Weekdays,
)
from envoy_daemon.core.durations import parse_duration
from envoy_daemon.core.folder_names import folder_key
from envoy_daemon.core.folder_roles import role_of
from envoy_daemon.core.values import DIGEST_FOLDER, Role
from envoy_daemon.core.when import When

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


class FilingConfig(Section):
    mode: Mode = Field(
        "llm", description="Who decides: the model, precedent and then the model, or precedent."
    )
    threshold: float = Field(
        0.9, gt=0, le=1, description="Precedent acts alone from this probability up."
    )
    when: When = Field(
        "judged",
        description="When mail leaves INBOX: at once or never (`arrival`), at the time that its "
        "decision names (`judged`), or likewise but never unread (`read`).",
    )
    grace: ShortDuration = Field(
        "15m", description="How long waiting mail stays after it was read or answered."
    )
    workers: int = Field(4, ge=1, le=256, description="Decisions in flight, per account.")
    dry_run: bool = Field(False, description="Decide and log, but change nothing on the server.")
    mark_seen: bool = Field(False, description="Also mark processed mail read.")
    first_run_days: float = Field(
        7, ge=0, description="At the first run, older unread mail is left to `backlog`."
    )
    refile_when_marked_unread: bool = Field(
        True,
        description="Mail in INBOX that you mark unread is decided again, and waits to be read.",
    )
    max_new_folders_per_day: int = Field(
        5, ge=0, description="After this many, mail for a new folder is queued until the next day."
    )
    stages: list[Target] = Field(
        [], description='Folders that a conversation passes through, such as `["Active", "Done"]`.'
    )

    @field_validator("stages")
    @classmethod
    def _differ(cls, stages: list[str]) -> list[str]:
        if len(set(map(folder_key, stages))) < len(stages):
            raise ValueError("names a folder twice; give each stage once")
        return stages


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


class MuteConfig(Section):
    folder: FolderName | None = Field(
        None,
        description="Drag a mail here, and its conversation follows. Without it, muting is off.",
    )


class BlockConfig(Section):
    folder: FolderName | None = Field(
        None,
        description="Drag a mail here, and its sender's mail follows. Without it, blocking is off.",
    )


class AgeingConfig(Section):
    folder: FolderName = Field(description="The folder whose mail ages, without its subfolders.")
    after: LongDuration = Field(description="How long after its arrival a mail moves on.")
    to: Target = Field(description="Where it goes. Never Trash or Junk.")


class RequestsConfig(Section):
    owners: list[Line] = Field(
        [], description="Addresses that may ask questions by mail. With none, requests are off."
    )
    address: Line | None = Field(None, description="An owner's mail to this address is a request.")
    subject_prefix: Line | None = Field(
        None, description="An owner's mail whose subject starts with this is a request."
    )
    folder: Line = Field("Requests", description="Where a request is filed once it is answered.")
    send_command: Command | None = Field(
        None,
        description="A program like `sendmail -t`. It gets each answer on stdin, as a mail to "
        "the owner who asked.",
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.owners and not (self.address or self.subject_prefix):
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
    days: Weekdays | None = Field(
        None,
        description='Its weekdays, such as `"Mon-Fri"` or `["mon", "fri"]`. Default: every day.',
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
