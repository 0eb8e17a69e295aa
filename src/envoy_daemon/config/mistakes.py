"""Put what is wrong with a config into one sentence. Values stay out: one may be a secret."""

import re
from itertools import pairwise
from tomllib import TOMLDecodeError

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from envoy_daemon.config.schema import LISTS, PER_ACCOUNT, SECTIONS
from envoy_daemon.config.spellings import plain_key

_SECRETS = {
    "password": "put the password in ~/.netrc, or set password_file, password_env or "
    "password_command",
    "api_key": "set api_key_file or api_key_command under [llm], or export ANTHROPIC_API_KEY",
    "client_secret": "set client_secret_file under [accounts.oauth]",
}
_OTHER_NAMES = {
    "username": "user",
    "login": "user",
    "email": "user",
    "server": "host",
    "ssl": "security",
    "tls": "security",
    "starttls": "security",
}
_EXPECTED = {
    "bool_type": "true or false",
    "int_type": "a whole number, such as 993",
    "float_type": "a number such as 1.5 or 1500, without quotes",
    "string_type": "text in quotes",
    "path_type": "a path in quotes",
    "list_type": 'a list, as in ["one", "two"]',
}
_ONCE = "give each key and [section] once, and start each account with [[accounts]]"


def in_syntax(error: TOMLDecodeError, content: str, if_repeated: str = _ONCE) -> str:
    lines = content.rstrip().split("\n")
    cause, _, place = str(error).rpartition(" (at ")
    found = re.match(r"line (\d+)", place)
    number = min(int(found[1]), len(lines)) if found else len(lines)
    line = lines[number - 1]
    if re.search("[“”„‘’]", line):
        remedy = 'type straight quotes (") in place of the curly ones'
    elif re.search("[\xa0\u200b\u202f\u3000\ufeff]", line):
        remedy = "type the line again, since it holds an invisible or non-breaking space"
    elif line.lstrip().startswith("```"):
        remedy = "remove the lines of backticks, which only frame an example"
    elif "\\" in line:
        remedy = "put text that has a backslash in 'single quotes'"
    elif cause.startswith("Cannot"):
        remedy = if_repeated
    else:
        remedy = 'write key = "text", key = 12 or key = true'
    return f"line {number}: not valid TOML ({cause[:1].lower()}{cause[1:]}); {remedy}."


def in_values(error: ValidationError) -> str:
    # A misspelt key also makes the right one missing, and the misspelling is the cause.
    first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    sentence = _describe(first)
    return sentence if sentence.endswith("?") else f"{sentence}."


def _describe(problem: ErrorDetails) -> str:
    kind, location = problem["type"], problem["loc"]
    keys = [step for step in location if isinstance(step, str)]
    path = ".".join(keys)
    if not keys:
        return problem["msg"].removeprefix("Value error, ")
    if path == "accounts" and kind in ("missing", "too_short"):
        return "there is no account; add [[accounts]] with a host, or run `envoyd init`"
    if path == "accounts" and kind in ("list_type", "model_type"):
        return "start each account with [[accounts]], in double brackets"
    if _general(path) in LISTS and kind in ("list_type", "model_type"):
        return f"start each rule with {_heading(path)}, in double brackets"
    if kind == "model_type":
        return f"{path} must be a section that starts with {_heading(path)}"

    section, key = ".".join(keys[:-1]), keys[-1]
    numbered = [
        f"{'account' if name == 'accounts' else 'rule'} {index + 1}"
        for name, index in pairwise(location)
        if name in LISTS and isinstance(index, int)
    ]
    which = f" ({', '.join(numbered)})" if numbered else ""
    where = f" in {_heading(section)}{which}" if section else ""
    if kind == "extra_forbidden":
        return f'unknown key "{key}"{where}; {_advice(key, section)}'
    subject = f"{_heading(path)}{which}" if _general(path) in SECTIONS else f"{key}{where}"
    if kind == "missing":
        return f"{subject} is missing; add it"
    if kind in _EXPECTED:
        return f"{subject} must be {_EXPECTED[kind]}"
    complaint = problem["msg"].removeprefix("Value error, ").replace("Input should", "must")
    return f"{subject} {complaint}"


def _advice(key: str, section: str) -> str:
    from difflib import get_close_matches

    key = plain_key(key)
    if key in _SECRETS:
        return f"secrets stay out of the config, so {_SECRETS[key]}"
    key = _OTHER_NAMES.get(key, key)
    known = [*SECTIONS[_general(section)].model_fields, *PER_ACCOUNT * (section == "accounts")]
    homes = [name for name, model in SECTIONS.items() if key in model.model_fields]
    if homes and key not in known:
        place = f"under {_heading(homes[0])}" if homes[0] else "at the top, above every section"
        if section.startswith("accounts") and homes[0] in PER_ACCOUNT:
            place += f", or under {_heading(f'accounts.{homes[0]}')} for this account alone"
        elif section.startswith("accounts.") and key in PER_ACCOUNT:
            place = f"under [[accounts]], above {_heading(section)}"
        return f"{key} belongs {place}"
    if close := get_close_matches(key, known, n=1):
        return f'did you mean "{close[0]}"?'
    return f"the keys there are {', '.join(known)}"


def _general(section: str) -> str:
    """An account's own table has the keys of the table of that name."""
    table = section.removeprefix("accounts.")
    return table if table in PER_ACCOUNT else section


def _heading(section: str) -> str:
    return f"[[{section}]]" if _general(section) in LISTS else f"[{section}]"
