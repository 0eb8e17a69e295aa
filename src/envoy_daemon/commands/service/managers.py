"""Install and remove the service, with systemd or with macOS's launchd."""

import os
import plistlib
import re
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from envoy_daemon.config import Config
from envoy_daemon.core.errors import EnvoyError

_NAME = "envoyd"
_UNIT = f"{_NAME}.service"
_SEE_LOG = "`{}` may say why, and `envoyd service remove` takes it away"


class _Systemd:
    tool = "systemctl"
    path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"  # a service's $PATH
    _NEEDS_SESSION = (
        "run this in a login of your own, not under su or sudo, or, with no systemd, "
        "have cron run `envoyd --once`"
    )

    def __init__(self) -> None:
        # Not $XDG_CONFIG_HOME, which the shell may have and systemd not.
        self.file = Path.home() / ".config/systemd/user" / _UNIT

    def install(self, config: Config, variables: Mapping[str, str]) -> Path | None:
        """Write the file and start the service. Returns the copy of a file that it replaced."""
        self._systemctl("daemon-reload")  # so that no file is left where no systemd answers
        copy = _write(self.file, _unit(_command(config), variables))
        for words in (["daemon-reload"], ["enable", _UNIT], ["restart", _UNIT]):
            self._systemctl(*words, remedy=_SEE_LOG.format(f"journalctl --user -u {_NAME}"))
        return copy

    def outlast_logout(self) -> None:
        _run("loginctl", "enable-linger", remedy="run `sudo loginctl enable-linger $USER`")

    def remove(self) -> None:
        self._systemctl("disable", "--now", _UNIT)
        self.file.unlink(missing_ok=True)  # `disable` takes a link away itself
        self._systemctl("daemon-reload")

    def _systemctl(self, *words: str, remedy: str = _NEEDS_SESSION) -> None:
        _run(self.tool, "--user", *words, remedy=remedy)


class _Launchd:
    tool = "launchctl"
    path = "/usr/bin:/bin:/usr/sbin:/sbin"
    _LOG = f"Library/Logs/{_NAME}.log"

    def __init__(self) -> None:
        self.file = Path.home() / f"Library/LaunchAgents/{_NAME}.plist"
        self._domain = f"gui/{os.getuid()}"

    def install(self, config: Config, variables: Mapping[str, str]) -> Path | None:
        agent = {
            "Label": _NAME,
            "ProgramArguments": _command(config),
            "EnvironmentVariables": dict(variables),
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ThrottleInterval": 30,
            "Umask": 0o077,
            "StandardErrorPath": str(Path.home() / self._LOG),
        }
        copy = _write(self.file, plistlib.dumps(agent))
        self._stop()
        remedy = _SEE_LOG.format(f"tail ~/{self._LOG}")
        _run(self.tool, "bootstrap", self._domain, str(self.file), remedy=remedy)
        return copy

    def outlast_logout(self) -> None:
        raise EnvoyError("launchd runs an agent only while you are logged in.")

    def remove(self) -> None:
        self._stop()
        self.file.unlink()

    def _stop(self) -> None:
        with suppress(EnvoyError):  # it was not loaded
            _run(self.tool, "bootout", f"{self._domain}/{_NAME}", remedy="")


def manager() -> _Systemd | _Launchd:
    return _Launchd() if sys.platform == "darwin" else _Systemd()


def _write(file: Path, content: bytes) -> Path | None:
    copy = None
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        if file.exists() and file.read_bytes() != content:
            copy = file.replace(f"{file}.bak")
        file.write_bytes(content)
    except OSError as error:
        raise EnvoyError(
            f"Cannot write {file} ({error.strerror}); make its folder writable."
        ) from None
    return copy


def _command(config: Config) -> list[str]:
    """This program, with this config and these accounts."""
    script = Path(sys.argv[0]).absolute()
    is_script = script.name == _NAME and script.is_file()
    # Without -P, a file such as ~/email.py would stand in for the module of that name.
    program = [str(script)] if is_script else [sys.executable, "-P", "-m", "envoy_daemon"]
    accounts = [word for name in config.source.accounts for word in ("--account", name)]
    return [*program, "--config", str(config.source.file), *accounts]


def _unit(command: Sequence[str], variables: Mapping[str, str]) -> bytes:
    if re.search(r"""["'\\$\x00-\x1f\x7f]""", command[0]):
        command = ["/usr/bin/env", *command]  # systemd takes these only in an argument
    lines = [
        f"ExecStart={' '.join(_quoted(word.replace('$', '$$')) for word in command)}",
        *(f"Environment={_quoted(f'{name}={value}')}" for name, value in variables.items()),
    ]
    unit = Path(__file__).with_name(_UNIT).read_text(encoding="utf-8")
    return re.sub("(?m)^ExecStart=.*", lambda _: "\n".join(lines), unit).encode()


def _quoted(word: str) -> str:
    """As one word of a unit file (systemd.syntax(7)), in which % names no specifier."""
    if re.fullmatch(r"[\w/.,:=@+-]+", word):
        return word
    escaped = "".join(
        letter
        if letter.isprintable() and letter not in '"\\'
        else "".join(f"\\x{byte:02x}" for byte in os.fsencode(letter))
        for letter in word
    )
    return f'"{escaped.replace("%", "%%")}"'


def _run(*command: str, remedy: str) -> None:
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise EnvoyError(f"{command[0]} cannot be started ({error.strerror}); {remedy}.") from None
    if done.returncode:
        said = " ".join(done.stderr.split()).removesuffix(".") or f"status {done.returncode}"
        raise EnvoyError(f"`{shlex.join(command)}` failed ({said}); {remedy}.")
