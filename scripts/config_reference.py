"""Rewrite the key tables in docs/reference.md from the config's fields."""

import json
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from envoy_daemon.config import Command
from envoy_daemon.config.schema import LISTS, SECTIONS

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
MARK = "<!-- From here on, scripts/config_reference.py writes this page. -->\n"

_KINDS = {
    str: "text",
    bool: "boolean",
    int: "integer",
    float: "number",
    Path: "path",
    Command: "command",
}
_BOUNDS = {"gt": ">", "ge": "≥", "le": "≤"}


def page() -> str:
    introduction = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    return introduction + MARK + "".join(map(_table, SECTIONS))


def _table(section: str) -> str:
    heading = f"`[[{section}]]`" if section in LISTS else f"`[{section}]`"
    heading = heading if section else "Top level"
    rows = "".join(
        f"| `{key}` | {_values(field)} | {_default(field)} | {field.description} |\n"
        for key, field in SECTIONS[section].model_fields.items()
        if f"{section}.{key}".lstrip(".") not in SECTIONS
    )
    return f"\n### {heading}\n\n| key | value | default | meaning |\n|---|---|---|---|\n{rows}"


def _values(field: FieldInfo) -> str:
    bounds = [
        f"{sign} {getattr(rule, name)}"
        for rule in field.metadata
        for name, sign in _BOUNDS.items()
        if hasattr(rule, name)
    ]
    return f"{_kind(field.annotation)} {', '.join(bounds)}".strip()


def _kind(annotation: Any) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return ", ".join(f'`"{choice}"`' for choice in arguments)
    if origin in (Annotated, Union, UnionType):
        return _kind(next(it for it in arguments if it is not NoneType))
    return f"list of {_kind(arguments[0])}" if origin is list else _KINDS[annotation]


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default is None or "Default:" in (field.description or ""):
        return ""
    return f"`{json.dumps(field.default, default=str)}`"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
