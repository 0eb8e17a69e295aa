"""Read the small text files that people write by hand."""

import re
from collections.abc import Callable
from pathlib import Path

from envoy_daemon.core.errors import ConfigError

MAX_BYTES = 10_000_000


def read_text(
    path: Path,
    remedy: str = "check the path and its permissions",
    decode: Callable[[bytes], str] = lambda data: data.decode("utf-8-sig"),
) -> str:
    """Strictly UTF-8 by default, since a wrong guess would change a password or a privacy rule."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ConfigError(f"{path} is larger than {MAX_BYTES // 10**6} MB; check the path.")
        content = decode(data)
    except OSError as error:
        raise ConfigError(f"Cannot read {path} ({error.strerror}); {remedy}.") from None
    except UnicodeDecodeError:
        content = None
    # UTF-16 without a byte order mark passes for UTF-8 that is full of NULs.
    if content is None or "\0" in content:
        raise ConfigError(
            f"{path} is not UTF-8 text (UTF-16 or Windows-1252, perhaps); save it again as UTF-8."
        )
    return re.sub(r"\r\n?", "\n", content)
