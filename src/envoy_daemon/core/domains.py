"""The organisation behind an address, by the Public Suffix List that its library ships."""

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList


def organisation(address: str) -> str:
    """The domain without its host: dhl.de for news.dhl.de, but shop.co.uk and a.github.io whole."""
    host = address.rpartition("@")[2]
    if host.count(".") < 2:  # there is no host to cut off
        return host
    return _suffixes(with_punycode="xn--" in host.lower()).privatesuffix(host) or host


@cache
def _suffixes(*, with_punycode: bool) -> "PublicSuffixList":
    """Encoding each suffix takes most of the time to load the list, and few hosts need it."""
    from publicsuffixlist import PublicSuffixList  # a run with no new mail must not pay for it

    return PublicSuffixList(accept_encoded_idn=with_punycode)
