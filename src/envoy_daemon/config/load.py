"""Find and read the config file."""

import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from envoy_daemon.config import mistakes, spellings
from envoy_daemon.config.files import read_text
from envoy_daemon.config.schema import Config, ConfigSource
from envoy_daemon.core.errors import ConfigError

SYSTEM_CONFIG = Path("/etc/envoyd/config.toml")


def _named(path: str | Path | None) -> Path | None:
    named = path or os.environ.get("ENVOYD_CONFIG")
    return Path(os.path.expanduser(named)).absolute() if named else None


def own_config(path: str | Path | None = None) -> Path:
    """Where this user's config belongs, whether or not it exists."""
    home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return _named(path) or Path(home, "envoyd", "config.toml").absolute()


def find_config(path: str | Path | None = None) -> Path:
    """`path`, else $ENVOYD_CONFIG, else the user's config, else the system's."""
    places = [own_config(path)] if _named(path) else [own_config(), SYSTEM_CONFIG]
    for place in places:
        try:
            place.stat()
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            pass  # It may well be there, and reading it will say what is in the way.
        return place
    raise ConfigError(
        f"There is no config at {' or '.join(map(str, places))}; "
        "run `envoyd init` to write one, or name yours with --config."
    )


def load_config(path: str | Path | None = None) -> Config:
    """Read and check the config. No password or key is looked at yet."""
    file = find_config(path)
    content = read_text(file)
    source = ConfigSource(file if file.is_file() else None, content)
    return parse_config(content, file).with_source(source)


def parse_config(content: str, file: Path) -> Config:
    with _mistakes_explained(content, file):
        return Config.model_validate(parse_tables(content, file), context={"base": file.parent})


def parse_tables(content: str, file: Path) -> dict[str, Any]:
    with _mistakes_explained(content, file):
        return tomllib.loads(spellings.with_times_quoted(content))


@contextmanager
def _mistakes_explained(content: str, file: Path) -> Iterator[None]:
    try:
        yield
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{file}, {mistakes.in_syntax(error, content)}") from None
    except ValidationError as error:
        raise ConfigError(f"{file}: {mistakes.in_values(error)}") from None
    except RecursionError:
        raise ConfigError(f"{file} has lists or tables nested too deeply; flatten them.") from None
    except ValueError:  # Python refuses to read a number of thousands of digits
        raise ConfigError(f"{file} holds a number that is far too long; correct it.") from None
