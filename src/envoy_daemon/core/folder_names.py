"""When two folder names mean the same folder."""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from envoy_daemon.core import text


@lru_cache(maxsize=16384)  # each listing asks again for every folder
def folder_key(name: str) -> str:
    """Equal for names that differ only in case, Unicode form, spacing or invisible characters."""
    # A name is shown with spaces for its tabs, and comes back so from the user or the model.
    visible = text.line(
        "".join(character for character in name if unicodedata.category(character) != "Cf")
    )
    key = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", visible).casefold())
    return "/".join(" ".join(level.split()) for level in key.split("/"))


def find_folder(name: str, among: Iterable[str]) -> str | None:
    """The folder that `name` means. A server may hold both spellings; then the exact one wins."""
    names = list(among)
    if name in names:
        return name
    key = folder_key(name)
    return next((other for other in names if folder_key(other) == key), None)


def lies_in(name: str, root: str) -> bool:
    """Whether `name` is `root` or a folder below it."""
    return f"{folder_key(name)}/".startswith(f"{folder_key(root).strip('/ ')}/")


def fits(name: str, pattern: str) -> bool:
    """`pattern` is a folder, "*" for all, or "Clients/*" for that one and those below it."""
    if pattern.endswith("/*"):
        return lies_in(name, pattern.removesuffix("/*"))
    return pattern == "*" or folder_key(name) == folder_key(pattern)
