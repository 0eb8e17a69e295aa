"""Names and domains as a hurried reader sees them, and whether a sender is a firm or a person."""

import re
import unicodedata
from contextlib import suppress
from functools import lru_cache

from envoy_daemon.core.domains import organisation
from envoy_daemon.core.values import Mail

# Cyrillic and Greek letters, and digits, that pass for Latin ones. A capital I passes for an l.
_TWINS = str.maketrans(
    "авекмнорстухѕіјԁӏԛԝαβεικνορτυχıɡi0135",
    "abekmhopctyxsljdlqwabelkvoptuxlgloles",
)
# Words that any firm may have in its name, or before the @.
_COMMON = frozenset(
    re.findall(
        r"\w+",
        """account accounts admin alert alerts billing care com contact customer desk do gmbh help
        helpdesk inc info invoice invoices kundenservice llc ltd mail news newsletter no noreply not
        notification notifications office online order orders receipts reply sales security service
        services statement statements support team the update updates""",
    )
)
_SHORTEST_BRAND = 3
_INITIALS = 3  # characters


@lru_cache(maxsize=8192)
def skeleton(word: str) -> str:
    """The same for words that look the same, such as "Examp1e" and "exarnple"."""
    if word.startswith("xn--"):
        with suppress(UnicodeError):
            word = word[4:63].encode().decode("punycode")
    letters = "".join(filter(str.isalnum, unicodedata.normalize("NFKD", word).casefold()))
    return letters.translate(_TWINS).replace("rn", "m").replace("vv", "w")


def brand(domain: str) -> str:
    """The part of an organisation's domain that names it."""
    return skeleton(domain.partition(".")[0])


def name_key(name: str) -> str:
    """The same for "Example Bank" and "ExampleBank Support", and empty for "Support"."""
    if re.fullmatch(r"\S+@\S+\.\w+", name):
        return brand(organisation(name))
    return "".join(map(skeleton, _telling_words(name)))


def is_named_after(key: str, domain: str) -> bool:
    shorter, longer = sorted((key, brand(domain)), key=len)
    return len(shorter) >= _SHORTEST_BRAND and longer.startswith(shorter)


def is_from_firm(mail: Mail) -> bool:
    """In doubt it is from a person, since people change their addresses and write to lists."""
    if mail.references:
        return False
    local, domain = mail.sender.rpartition("@")[0], organisation(mail.sender)
    key = name_key(mail.sender_name)
    is_brand = is_named_after(key, domain)
    names = (skeleton(word) for word in _telling_words(mail.sender_name) if len(word) > 1)
    if any(name in skeleton(local) for name in names):
        return is_brand and (mail.by_program or skeleton(local) == brand(domain))
    is_brand |= len(local) > _INITIALS and key.endswith(brand(domain))  # as "Banca Valdorna" does
    return is_brand or mail.automatic or not _telling_words(local)


def _telling_words(name: str) -> list[str]:
    return [word for word in re.findall(r"[^\W_]+", name[:200].casefold()) if word not in _COMMON]
