"""Lay an account's own settings over those for all accounts, before either is checked."""

from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails, PydanticCustomError

from envoy_daemon.config.privacy import PrivacyConfig
from envoy_daemon.config.spellings import as_meant, kind_of

Table = dict[str, Any]

_KEYS = ("api_key_file", "api_key_command")
_PRICES = ("input_usd_per_mtok", "output_usd_per_mtok")
# What an account no longer inherits under [llm], once it has another value for the key. An API key
# is for one server, and a price for one model.
_DISPLACES = {
    "api": (*_KEYS, "workspace_id", *_PRICES),
    "base_url": (*_KEYS, "workspace_id", *_PRICES),
    "model": _PRICES,
    **dict.fromkeys(_KEYS, _KEYS),
}


def merged(model: type[BaseModel], general: Table, own: Table) -> Table:
    """Tables merge key by key, and all else is replaced. `false` gives a key its default.

    The exception is what is private, to which an account can only add.
    """
    table, fields = dict(general), model.model_fields
    for key in own.keys() & _DISPLACES.keys() & fields.keys():
        before = general.get(key, fields[key].default)
        if str(own[key] or None).lower().rstrip("/") != str(before).lower().rstrip("/"):
            table = {name: value for name, value in table.items() if name not in _DISPLACES[key]}
    for key, value in own.items():
        kind = kind_of(fields[key].annotation) if key in fields else None
        if value is False and kind is PrivacyConfig:
            continue
        if model is PrivacyConfig and kind not in (bool, None):
            lists = [as_meant(key, one or [], kind) for one in (value, general.get(key))]
            table[key] = [*lists[0], *lists[1]] if isinstance(lists[0], list) else value
        elif value is False and kind not in (bool, None):
            table.pop(key, None)
        elif isinstance(value, dict) and isinstance(kind, type) and issubclass(kind, BaseModel):
            table[key] = merged(kind, dict(general.get(key, {})), value)
        else:
            table[key] = value
    return table


def is_about_a_whole_table(problem: ErrorDetails) -> bool:
    """Such a check weighs keys against each other, and an account may supply what is missing."""
    place = problem["loc"]
    return problem["type"] == "value_error" and len(place) < 2 and place != ("accounts",)


def placed_in_account(error: ValidationError, index: int, own: Table) -> ValidationError:
    """The errors of an account's merged settings, at the keys that the account would write."""
    problems: list[Any] = []
    for problem in error.errors():
        place, message = problem["loc"], problem["msg"]
        if place[:1] == ("accounts",):
            place = place[2:]
        elif place and place[0] not in own:
            message += f". The account inherits it; {place[0]} = false in its [[accounts]] drops it"
        kind = PydanticCustomError(problem["type"], "{message}", {"message": message})
        problems.append({"type": kind, "loc": ("accounts", index, *place), "input": None})
    return ValidationError.from_exception_data(error.title, problems, hide_input=True)
