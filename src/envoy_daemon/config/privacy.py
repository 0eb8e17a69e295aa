"""The table `[privacy]`: what the model and MCP clients must not see."""

import re
from contextlib import suppress
from typing import Annotated

from pydantic import AfterValidator, Field

from envoy_daemon.config.sections import Section
from envoy_daemon.config.values import Line
from envoy_daemon.core import text
from envoy_daemon.core.domains import is_public

_NAME = re.compile(r'"[^"]*"\s*(?=<)|\([^()@]*\)')
_MAILTO = re.compile(r"mailto:\s*([^\s?<>,;]*)(?:\?[^\s<>,;]*)?")
_PATTERN = re.compile(r"[^\s@:<>()\"\\]*@[^\s@:<>()\"\\/]+|[^\s@:<>()\"\\/]*[.*?][^\s@:<>()\"\\/]+")
_TITLES = ("dr.", "mr.", "mrs.", "ms.", "prof.")
_NO_SURNAMES = ("info", "example", "test", "internal", "local", "lan", "corp")


def address_key(address: str) -> str:
    """Equal for the spellings of an address: any case, and its domain in Unicode or as "xn--"."""

    def decoded(label: re.Match[str]) -> str:
        with suppress(UnicodeError):
            return label[1].encode().decode("punycode")
        return label[0]

    return text.folded(re.sub(r"\bxn--([a-z0-9-]{1,59})", decoded, address.lower()))


def globs_in(entry: str) -> list[str]:
    """What an entry of `senders` stands for. Raises `ValueError` if part of it matches nobody."""
    written = _MAILTO.sub(r"\1", _NAME.sub(" ", address_key(entry))).replace(" @ ", "@")
    words: list[str] = []
    for part in re.split("[,;]", written):
        *named, rest = part.split(">")
        for name, _, address in (mailbox.rpartition("<") for mailbox in named):
            words += [*(word for word in name.split() if "@" in word), address.strip()]
        words += rest.split()
    return [glob for word in words or [entry] for glob in _globs_of(word.strip("'\""), entry)]


def _globs_of(word: str, entry: str) -> list[str]:
    word = word.rstrip(".")
    if not (_PATTERN.fullmatch(word) or re.fullmatch(r"[\w.+-]*\*", word)):
        raise ValueError(
            'must hold addresses, such as "dr@clinic.example", or domains, such as '
            '"clinic.example"; a name alone matches nobody'
        )
    if _is_name(word, entry):
        raise ValueError(
            f'must hold addresses or domains, and "{word}" looks like a name; if it is '
            f'a domain, write "@{word}"'
        )
    if "@" in word.lstrip("@"):
        return [word]
    domain = re.sub(r"^(@|\*?\.|www\.)", "", word)
    return [word, f"*@{domain}", f"*.{domain}"]


def _is_name(word: str, entry: str) -> bool:
    """Surnames can be top-level domains, as in "dr.green". But "dr.dk" and "ms.gov" are real."""
    if not (parts := re.fullmatch(r"[^\W\d]+\.([^\W\d]+)", word)) or parts[1] in _NO_SURNAMES:
        return False
    is_spelt_so = word.startswith(_TITLES) or word.title() in entry
    return is_spelt_so and (len(parts[1]) > 3 or not is_public(f"any.{word}"))


def _checked(entry: str) -> str:
    globs_in(entry)
    return entry


class PrivacyConfig(Section):
    folders: list[Line] = Field(
        [], description="Folders, with their subfolders, that the model never sees."
    )
    senders: list[Annotated[Line, AfterValidator(_checked)]] = Field(
        [], description="Addresses, domains or globs whose mail the model never sees."
    )
    show_secrets: bool = Field(
        False, description="Let the model and MCP clients see login codes and whole links."
    )
