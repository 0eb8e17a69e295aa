"""Whether a config works the same in a service, which has none of the shell's variables."""

import asyncio
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from envoy_daemon.auth import api_key, credentials_for, require_model_access
from envoy_daemon.auth.keys import exported_key
from envoy_daemon.config import AccountConfig, Command, Config, load_config
from envoy_daemon.config.values import is_loopback
from envoy_daemon.core.errors import ConfigError, ConnectionLost
from envoy_daemon.runtime import hooks

# What systemd or launchd gives every service of a user.
_GIVEN = (
    *("HOME", "USER", "LOGNAME", "SHELL", "LANG", "TMPDIR"),
    *("XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"),
)
_SETTINGS = ("TZ", "SSL_CERT_FILE", "SSL_CERT_DIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME")
_PROXIES = ("http_proxy", "https_proxy", "all_proxy")


def variables_to_keep() -> dict[str, str]:
    """Those that change what Envoy or its commands do, and hold no secret."""
    return {
        name: value
        for name, value in sorted(os.environ.items())
        if value
        and (name in _SETTINGS or name.lower() in (*_PROXIES, "no_proxy"))
        and name not in _proxies_with_login()
    }


def require_no_shell(config: Config, path: str) -> None:
    """Refuse with every remedy at once. `path` is the service's $PATH."""
    if not config.source.file:
        raise ConfigError("A service cannot read its config from a pipe; save it in a file.")
    obstacles = [
        obstacle
        for account in config.accounts
        for obstacle in _obstacles(config.of(account), account, path)
    ]
    if not obstacles:
        given = {name: os.environ[name] for name in _GIVEN if name in os.environ}
        with _environment(given | variables_to_keep() | {"PATH": path}):
            obstacles = list(_rehearse(config))
    if obstacles:
        raise ConfigError(
            "Nothing was installed, since a service lacks your shell's variables. "
            + " ".join(dict.fromkeys(obstacles))
        )


def _obstacles(config: Config, account: AccountConfig, path: str) -> Iterator[str]:
    llm, uses_model = config.llm, config.filing.mode != "local"
    if account.password_env:
        yield (
            f"{account.name} has password_env; save the password in a file that only you can "
            "read, and set password_file instead."
        )
    if uses_model and exported_key(llm) and not (llm.api_key_file or llm.api_key_command):
        yield (
            f"The API key comes from ${llm.key_variable}; save it in a file that only you can "
            "read, and set api_key_file under [llm]."
        )
    if uses_model and llm.exported_url and not llm.base_url:
        yield f"The model's server comes from ${llm.url_variable}; set base_url under [llm]."
    if account.oauth or (uses_model and not is_loopback(urlsplit(llm.url).hostname or "")):
        for name in _proxies_with_login():
            yield (
                f"${name} holds a login, which Envoy writes into no file; unset it for this "
                "command, and give it to the service yourself, with `systemctl --user edit envoyd`."
            )
    commands = {
        "password_command": account.password_command,
        "token_command": account.token_command,
        "api_key_command": llm.api_key_command if uses_model else None,
        "on_trouble": config.on_trouble,
        **hooks.commands_of(config),
    }
    for key, command in commands.items():
        if command and not _program(command, path):
            full = _program(command, None)
            yield (
                f"{key} ({command[0]}) is only on your shell's PATH; name it as {full}."
                if full
                else f"{key} ({command[0]}) is no program that can be run; give its full path."
            )


def _rehearse(config: Config) -> Iterator[str]:
    """Read the config and its secrets as the service will. A command may need any variable."""
    names = [account.name for account in config.accounts]
    try:
        bare = load_config(config.source.file).only(names)
    except ConfigError as error:
        yield f"Without them: {error}"
        return
    if bare.state_dir != config.state_dir:
        yield f'It would keep another state; set state_dir = "{config.state_dir}".'
    for account in bare.accounts:
        try:
            asyncio.run(_read_secrets(bare.of(account), account))
        except ConfigError as error:
            yield f"Without them: {error}"
            yield (
                "Keep each secret in a password_file or api_key_file, or give its command the "
                'variables that it needs, as in ["env", "NAME=value", "pass", "mail"].'
            )


async def _read_secrets(config: Config, account: AccountConfig) -> None:
    with suppress(ConnectionLost):  # the service renews its token once the network is back
        await credentials_for(account, config.state_dir).login()
    if config.filing.mode != "local":
        require_model_access(config)
        await api_key(config.llm)


def _program(command: Command, path: str | None) -> str | None:
    name = command[0]
    return shutil.which(
        os.path.join(command.directory or "", name) if "/" in name else name, path=path
    )


def _proxies_with_login() -> list[str]:
    return [name for name, url in os.environ.items() if name.lower() in _PROXIES and "@" in url]


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.clear()
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
