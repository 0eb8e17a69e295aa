"""Change a config file, and keep its comments, layout, line ends, owner and mode."""

import errno
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import tomlkit
from tomlkit.exceptions import TOMLKitError

from envoy_daemon.config import spellings
from envoy_daemon.config.load import parse_config
from envoy_daemon.core.errors import ConfigError

_BOM = "\ufeff"
_LINE_END = re.compile(r"(\r\n?|\n)")


def parsed(content: str) -> tomlkit.TOMLDocument:
    return tomlkit.parse(spellings.with_times_quoted(_LINE_END.sub("\n", content)))


def key_in(table: Mapping[str, Any], key: str) -> str:
    """`key` as the table spells it."""
    return next((written for written in table if spellings.plain_key(written) == key), key)


def changed(content: str, change: Callable[[tomlkit.TOMLDocument], object]) -> str:
    document = parsed(content)
    before = document.as_string().split("\n")
    change(document)
    after = document.as_string().split("\n")
    # tomlkit gathers the tables of a list in one place. So a changed line is put where it stood.
    if len(before) == len(after):
        parts = _LINE_END.split(content)
        for old, new in zip(before, after, strict=True):
            for place in (place for place, part in enumerate(parts) if new != old == part):
                candidate = "".join([*parts[:place], new, *parts[place + 1 :]])
                if parsed(candidate).as_string() == document.as_string():
                    return candidate
    return _line_end(content).join(after)


def appended(content: str, tables: str) -> str:
    gap = "" if not content else "\n" if content.endswith(("\n", "\r")) else "\n\n"
    return content + (gap + tables).replace("\n", _line_end(content))


def _line_end(content: str) -> str:
    first = _LINE_END.search(content)
    return first[0] if first else "\n"


@contextmanager
def writable(file: Path, remedy: str) -> Iterator[BinaryIO]:
    if not file.is_file():
        raise ConfigError(f"{file} is not a file that can be edited; {remedy}.")
    try:
        with file.open("r+b") as opened:
            yield opened
    except OSError as error:
        raise ConfigError(
            f"Cannot write {file} ({error.strerror}), so it is left as it is; "
            f"make it writable, or {remedy}."
        ) from None
    except TOMLKitError as error:
        raise ConfigError(f"Cannot edit {file} ({error}); {remedy}.") from None


def edit(file: Path, change: Callable[[str], str], remedy: str) -> None:
    """Nothing is written unless the result is a sound config."""
    with writable(file, remedy) as opened:
        old = opened.read().decode(errors="surrogateescape")
        content = change(old.removeprefix(_BOM))
        parse_config(_LINE_END.sub("\n", content), file)
        new = (_BOM * old.startswith(_BOM) + content).encode(errors="surrogateescape")
        if not _replace(file.resolve(), new):
            # Grow the file first, so that a full disk leaves it intact.
            opened.write(b"\n" * (len(new) - opened.tell()))
            opened.seek(0)
            opened.write(new)
            opened.truncate()


def _replace(file: Path, content: bytes) -> bool:
    """In one step, so that a daemon never reads half of it.

    Returns False if no new file can take its place: it has hard links, is mounted alone, or has
    an owner or a directory that is not ours, like the system unit's.
    """
    status = file.stat()
    if status.st_nlink > 1:
        return False
    try:
        with tempfile.TemporaryDirectory(prefix=f".{file.name}.", dir=file.parent) as scratch:
            with Path(scratch, file.name).open("wb") as draft:
                os.fchown(draft.fileno(), status.st_uid, status.st_gid)
                shutil.copystat(file, draft.name)
                draft.write(content)
                draft.flush()
                os.fsync(draft.fileno())
            os.replace(draft.name, file)
    except OSError as error:
        if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS, errno.EBUSY, errno.EINVAL):
            return False
        raise
    return True
