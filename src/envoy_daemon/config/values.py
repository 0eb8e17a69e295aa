"""The kinds of value that config keys take, beyond numbers and plain text."""

import ipaddress
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, GetCoreSchemaHandler, ValidationInfo
from pydantic_core import CoreSchema, core_schema

from envoy_daemon.core import text
from envoy_daemon.core.durations import parse_duration
from envoy_daemon.core.errors import Ambiguous, ConfigError
from envoy_daemon.core.folder_roles import role_of
from envoy_daemon.core.times_of_day import WEEKDAYS, parse_time_of_day, parse_weekdays
from envoy_daemon.core.values import Role

MAIL_ADDRESS = r'[^\s@<>(),;:"\\]+@[^\s@<>(),;:"\\]+'


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _base(info: ValidationInfo) -> Path:
    base: Path | None = (info.context or {}).get("base")
    return base or Path.cwd()


def _mail_address(written: str) -> str:
    if not re.fullmatch(MAIL_ADDRESS, address := written.strip().lower()):
        raise ValueError('must be a bare mail address, such as "ann@example.com"')
    return address


def _one_line(value: str) -> str:
    if not value.strip():
        raise ValueError("must not be empty")
    if text.line(value) != value:
        raise ValueError("must not hold a line break or a control character")
    return value.strip()


def _anchor(path: Path, info: ValidationInfo) -> Path:
    if str(path).startswith("$"):
        raise ValueError("must not start with a variable, which is not expanded; ~ is")
    return _base(info) / os.path.expanduser(_one_line(str(path)))


def _anchor_secret(path: Path, info: ValidationInfo) -> Path:
    """systemd's copy of a credential comes first, so one config serves the unit and the shell."""
    if path.parts[:1] in (("$CREDENTIALS_DIRECTORY",), ("${CREDENTIALS_DIRECTORY}",)):
        path = Path(*path.parts[1:])
    credentials = os.environ.get("CREDENTIALS_DIRECTORY")
    if credentials and os.path.isfile(Path(credentials, path)):
        return Path(credentials, path)
    return _anchor(path, info)


def _host(value: str) -> str:
    try:
        ipaddress.ip_address(value)
    except ValueError:
        labels = value.removesuffix(".").split(".")
        if set(value) & set(" /:@[]") or not all(0 < len(label) < 64 for label in labels):
            raise ValueError(
                'must be a bare name such as "imap.example.com"; the port has its own key'
            ) from None
    return value


def _url(value: str) -> str:
    try:
        url = urlsplit(value)
        good = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        good = False
    if not good or " " in value:
        raise ValueError("must be a URL that starts with http:// or https://")
    return value


def _secure_url(value: str) -> str:
    url = urlsplit(value)
    if url.scheme != "https" and not is_loopback(url.hostname or ""):
        raise ValueError("must start with https://, unless its host is loopback")
    return value


def host_and_port(address: str) -> tuple[str, int]:
    """A port alone is on loopback. ":9477" is on every interface, as Prometheus's tools have it."""
    try:
        url = urlsplit(f"//127.0.0.1:{address}" if address.isdecimal() else f"//{address}")
        if url.port and url.netloc.endswith(address) and url.username is None:
            return _host(url.hostname or "0.0.0.0").encode("idna").decode(), url.port
    except ValueError:
        pass
    raise ConfigError(f'"{address}" is not a host and a port.')


def _read_by(parse: Callable[[str], object], kind: str) -> AfterValidator:
    """The value stays as it was written."""

    def check(value: str) -> str:
        try:
            parse(value)
        except Ambiguous as doubt:
            raise ValueError(f"is ambiguous: {str(doubt).removesuffix('.')}") from None
        except ConfigError:
            raise ValueError(f"must be {kind}") from None
        return value

    return AfterValidator(check)


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _single_weekdays(written: list[str]) -> list[str]:
    numbers = {number for days in written for number in parse_weekdays(days)}
    return [WEEKDAYS[number][:3] for number in sorted(numbers)]


def _folder(value: str) -> str:
    levels = [level.strip() for level in value.strip("/").split("/")]
    if not all(levels):
        raise ValueError('must be a folder, such as "Bills" or "Bills/2026"')
    return "/".join(levels)


def _target(folder: str) -> str:
    role = role_of(folder)
    if role in (Role.TRASH, Role.JUNK):
        raise ValueError(
            f'cannot be "{folder}": Envoy deletes nothing, and servers empty Trash and Junk by '
            'themselves; choose a folder such as "Archive"'
        )
    if role is Role.INBOX or not role.takes_filing:
        raise ValueError(f'cannot be "{folder}"; choose an ordinary folder, such as "Archive"')
    return folder


class Command(list[str]):
    """A program and its arguments. It is run without a shell, in the config file's directory."""

    directory: Path | None = None

    @classmethod
    def __get_pydantic_core_schema__(cls, _: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.with_info_after_validator_function(cls._anchored, handler(list[str]))

    @classmethod
    def _anchored(cls, words: list[str], info: ValidationInfo) -> "Command":
        if not words or not words[0] or any("\0" in word for word in words):
            raise ValueError('must name a program, as in ["pass", "mail"]')
        command = cls(os.path.expanduser(word) for word in words)
        command.directory = _base(info)
        return command


Line = Annotated[str, AfterValidator(_one_line)]
MailAddress = Annotated[Line, AfterValidator(_mail_address)]
Duration = Annotated[str, _read_by(parse_duration, 'a duration, such as "15m", "3d" or "2 weeks"')]
ShortDuration = Annotated[  # nobody means months here, so "15M" is minutes too
    str, AfterValidator(str.lower), _read_by(parse_duration, 'a duration, such as "0s" or "15m"')
]
LongDuration = Annotated[
    str,
    _read_by(
        partial(parse_duration, m_is_minutes=False), 'a duration, such as "14d" or "6 months"'
    ),
]
TimeOfDay = Annotated[str, _read_by(parse_time_of_day, 'a time of day, such as "08:00" or "5pm"')]
Weekdays = Annotated[
    list[Annotated[str, _read_by(parse_weekdays, 'weekdays, such as "Mon-Fri" or "mon, wed"')]],
    BeforeValidator(_listed),
    AfterValidator(_single_weekdays),
]
FolderName = Annotated[Line, AfterValidator(_folder)]
Target = Annotated[FolderName, AfterValidator(_target)]
Address = Annotated[Line, _read_by(host_and_port, 'a host and a port, such as "127.0.0.1:9477"')]
Host = Annotated[Line, AfterValidator(_host)]
Url = Annotated[Line, AfterValidator(_url)]
SecureUrl = Annotated[Url, AfterValidator(_secure_url)]
FilePath = Annotated[Path, Field(strict=False), AfterValidator(_anchor)]
SecretPath = Annotated[Path, Field(strict=False), AfterValidator(_anchor_secret)]
