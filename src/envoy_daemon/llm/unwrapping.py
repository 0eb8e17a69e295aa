"""Take a tool's input out of the wrappings that models and servers put it in.

Nothing is guessed or mended: what has no plain meaning stays as it is, for the tool to refuse.
"""

import ast
import json
import re
from contextlib import suppress
from typing import Any, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

_Fields = dict[str, FieldInfo]

ARGUMENTS = ("arguments", "parameters", "args", "input", "properties")
_FENCED = re.compile(r"```\w*+(.*)```", re.DOTALL)


def decoded(data: bytes | str) -> Any:
    """Raises `ValueError` or `RecursionError` for anything but JSON."""
    return _storable(json.loads(data, strict=False))


def _storable(value: object) -> Any:
    # JSON can spell half a surrogate pair, which could be neither stored nor sent back.
    return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def unquoted(given: Any) -> Any:
    """The value that a string spells, in JSON or as Python prints it, however often over."""
    while isinstance(given, str):
        spelt = given.strip()
        if fenced := _FENCED.fullmatch(spelt):
            spelt = fenced[1].strip()
        try:
            given = decoded(spelt)
        except (ValueError, RecursionError):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                if spelt.startswith(("[", "{")):
                    return _storable(ast.literal_eval(spelt))
            break
    return given


def fields_for(model: type[BaseModel], given: Any, name: str = "") -> Any:
    """What was given, in the shape of the model's fields. `name` is that of its tool."""
    given = unquoted(given)
    if isinstance(given, list) and len(given) == 1:
        given = unquoted(given[0])
    if not isinstance(given, dict):
        return given
    # The whole call, or the schema filled in, where only the arguments were due.
    content = [key for key in given if key != "type" and (key, given[key]) != ("name", name)]
    if len(content) == 1 and content[0] in (*ARGUMENTS, name):
        given = unquoted(given[content[0]])
        if not isinstance(given, dict):
            return given
    fields = dict(given)
    for key, field in model.model_fields.items():
        value = fields.get(key)
        if get_origin(field.annotation) is list:
            item = getattr(get_args(field.annotation)[0], "model_fields", {})
            fields[key] = _stray_item(item, fields, model) if value is None else _list(value, item)
        elif isinstance(value, list) and len(value) == 1:
            fields[key] = value[0]
    return {key: value for key, value in fields.items() if value is not None}


def _list(given: Any, item: _Fields) -> Any:
    """`item` has the fields of one item, and none in a list of handles or numbers."""
    value = unquoted(given)
    if isinstance(value, dict) and list(value) in (["item"], ["items"]):  # from a call in XML
        value = unquoted(*value.values())
    if isinstance(value, str) and not item:
        return value.replace(",", " ").split()
    return value if isinstance(value, list | None) else [value]


def _stray_item(item: _Fields, fields: dict[str, Any], model: type[BaseModel]) -> list[Any] | None:
    """A list's one item, if all of it stands among the other fields. It is taken out of those."""
    strays = {key for key in fields if key not in model.model_fields}
    needed = {key for key, field in item.items() if field.is_required()}
    is_item = strays & item.keys() and needed <= strays
    return [{key: fields.pop(key) for key in strays}] if is_item else None
