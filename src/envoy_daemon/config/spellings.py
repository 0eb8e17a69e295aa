"""Read keys and values as they were meant, where nobody could mistake them.

Whatever is in doubt stays as it was written, so that the key's own check refuses it.
"""

import re
from datetime import time
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from envoy_daemon.config.values import Command

_TRUTHS = dict.fromkeys(("true", "yes", "on", "1"), True)
_TRUTHS |= dict.fromkeys(("false", "no", "off", "0"), False)
# A mark before three digits may part thousands, as in "1,500" or "1.500".
_NUMBER = re.compile(r"[+-]?(?![1-9][0-9]{0,2}[.,][0-9]{3}$)(?:[0-9]+[.,]?[0-9]*|\.[0-9]+)")
_UNITS = {"_usd": r"^(?:US)?\$|^USD|\$$|USD$", "_seconds": "s$", "_days": "d$"}
_SEVERAL = re.compile(r"[,;\n]|^\s*\[|[@*].*\s|\s.*[@*]")  # such as "Health, Bank"
# Strings and comments are matched too, so that a time inside one is left as it is.
_BARE_TIME = re.compile(
    r'''"""(?:\\.|[^\\])*?"{3,5}|"(?:\\.|[^\\"\n])*"|'{3}.*?'{3,5}|'[^'\n]*'|#[^\n]*'''
    r"|=[ \t]*([0-9]{1,2}(?::[0-9]{2}|(?:[:.][0-9]{2})? ?[ap]\.?m\.?))"
    r"(?=[ \t]*(?:[\r\n#,}]|$))",
    re.DOTALL | re.IGNORECASE,
)


def with_times_quoted(content: str) -> str:
    """TOML takes a time without quotes only if it has seconds, so `at = 8:00` gets quotes."""
    return _BARE_TIME.sub(lambda found: f'= "{found[1]}"' if found[1] else found[0], content)


def plain_key(key: object) -> str:
    return str(key).lower().replace("-", "_")


def with_plain_keys(data: Any) -> Any:
    """`Dry-Run` is `dry_run`. Of two spellings of one key, the odd one is left to be refused."""
    if isinstance(data, list) and not isinstance(data, Command):
        return [with_plain_keys(item) for item in data]
    if not isinstance(data, dict):
        return data
    table: dict[str, Any] = {}
    for key, value in data.items():
        plain = plain_key(key)
        table[key if plain in data or plain in table else plain] = with_plain_keys(value)
    return table


def kind_of(annotation: Any) -> Any:
    """The type of a key, without its checks and without None."""
    if get_origin(annotation) in (Annotated, Union, UnionType):
        return kind_of(next(member for member in get_args(annotation) if member is not NoneType))
    return annotation


def as_meant(key: str, value: Any, annotation: Any) -> Any:
    kind = kind_of(annotation)
    word = value.strip() if isinstance(value, str) else str(value)
    if get_origin(kind) is Literal:
        return word.lower() if word.lower() in get_args(kind) else value
    if kind is bool:
        return _TRUTHS.get(word.lower(), value)
    if kind in (int, float):
        number = _number(key, word) if isinstance(value, str) else None
        value = value if number is None else number
        is_whole = kind is int and isinstance(value, float) and value.is_integer()
        return int(value) if is_whole else value
    if kind in (str, Path) and type(value) is int:
        return word
    if kind is str and isinstance(value, time):
        return value.isoformat("seconds" if value.second else "minutes")
    if kind is Command and isinstance(value, str):
        return [word] if len(word.split()) == 1 else value  # more may be meant for a shell
    if kind is Command and isinstance(value, list):
        return [as_meant(key, item, str) for item in value]
    if get_origin(kind) is list:
        if isinstance(value, str) and word and not _SEVERAL.search(word):
            value = [word]
        if isinstance(value, list):
            return [as_meant(key, item, get_args(kind)[0]) for item in value]
    return value


def _number(key: str, word: str) -> float | None:
    for ending, unit in _UNITS.items():
        if ending in key:
            word = re.sub(unit, "", word, flags=re.IGNORECASE).strip()
    is_percent = key == "threshold" and word.endswith("%")
    word = word[:-1].strip() if is_percent else word
    if not _NUMBER.fullmatch(word):
        return None
    return float(word.replace(",", ".")) / (100 if is_percent else 1)
