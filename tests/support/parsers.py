"""Typer builds its parsers anew for each call, which takes longer than most commands."""

from functools import cache, partial
from unittest import mock

import typer.main

_build = typer.main.get_command


def built_once():
    """A patch, for a `with` block."""
    return mock.patch.object(typer.main, "get_command", _parser_of)


@cache
def _parser_of(app):
    parser = _build(app)
    if build_command := getattr(parser, "get_command", None):
        command_named = cache(partial(build_command, None))
        parser.get_command = lambda _, name: command_named(name)
    return parser
