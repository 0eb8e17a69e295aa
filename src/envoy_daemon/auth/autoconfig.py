"""Find a domain's IMAP server as Thunderbird does (draft-ietf-mailmaint-autoconfig).

Only the domain is told to anyone, and every answer is a stranger's text.
"""

import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, TypeVar

import dns.resolver
import httpx2
import structlog
from defusedxml import ElementTree

from envoy_daemon.auth import providers
from envoy_daemon.auth.providers import Provider
from envoy_daemon.config.values import host_and_port
from envoy_daemon.core import text
from envoy_daemon.core.domains import organisation
from envoy_daemon.core.tasks import start_thread

log = structlog.get_logger()
T = TypeVar("T")

ISPDB = "https://autoconfig.thunderbird.net/v1.1/"
ROUND_SECONDS = 4.0  # there are two rounds: the domain, and the domain of its MX
MAX_BYTES = 200_000
_MAX_REDIRECTS = 3
_PATH = "/mail/config-v1.1.xml"
_HOST = re.compile(r"(?:[a-z0-9-]{1,63}\.)+[a-z0-9-]{1,63}")
_SECURITY: dict[str, Literal["tls", "starttls"]] = {"SSL": "tls", "STARTTLS": "starttls"}


@dataclass(frozen=True)
class Found:
    provider: Provider
    user: str
    source: str
    can_be_forged: bool  # by anyone on the network: it came by DNS or plain HTTP


def find(address: str, tell: Callable[[str], None]) -> Found | None:
    """`tell` hears of each round before it starts."""
    domain = _host(address.rpartition("@")[2]) if "@" in address else None
    if not domain or domain.rpartition(".")[2].isdecimal():
        return None
    urls = [
        f"https://autoconfig.{domain}{_PATH}",
        f"https://{domain}/.well-known/autoconfig{_PATH}",
        f"{ISPDB}{domain}",
        f"http://autoconfig.{domain}{_PATH}",
    ]
    tell("\n  ".join([f"Looking up the server of {domain}:", *urls, "its MX record, in DNS"]))
    exchanger = _started(partial(_exchanger, domain))
    if found := _first_at(urls, address):
        return found
    if not (mx := exchanger()):
        return None
    source = f"its MX record, {mx}"
    if known := providers.by_exchanger(mx):
        return Found(known, address, source, can_be_forged=True)
    base = organisation(mx)
    names = dict.fromkeys([max(mx.partition(".")[2], base, key=len), base])
    own = [f"https://autoconfig.{name}{_PATH}" for name in names if name != domain]
    urls = own + [f"{ISPDB}{name}" for name in names if name != domain]
    if urls:
        tell("\n  ".join([f"Its mail goes to {mx}. Looking that up:", *urls]))
    found = _first_at(urls, address)
    return found and replace(found, source=source, can_be_forged=True)


def _first_at(urls: list[str], address: str) -> Found | None:
    """All are asked at once, and the earliest in the list counts."""
    answers = [_started(partial(_published_at, url, address)) for url in urls]
    return next(filter(None, (answer() for answer in answers)), None)


def _started(look_up: Callable[[], T | None]) -> Callable[[], T | None]:
    """Returns a function that waits for the answer, until the round is over.

    The system's resolver cannot be interrupted, so the thread is one that nothing waits for.
    """
    answer, deadline = start_thread(look_up), time.monotonic() + ROUND_SECONDS

    def wait() -> T | None:
        try:
            return answer.result(max(0, deadline - time.monotonic()))
        except Exception as error:  # whatever went wrong, the user can still name the server
            log.debug("A look-up failed", error=text.line(repr(error)))
            return None

    return wait


def _exchanger(domain: str) -> str | None:
    server = os.environ.get("ENVOYD_LOOKUP_DNS")
    resolver = dns.resolver.Resolver(configure=not server)
    if server:
        host, resolver.port = host_and_port(server)
        resolver.nameservers = [host]
    records = resolver.resolve(f"{domain}.", "MX", lifetime=ROUND_SECONDS)
    return _host(min(records, key=lambda record: record.preference).exchange.to_text())


def _published_at(url: str, address: str) -> Found | None:
    if not (content := _fetch(url)):
        return None
    root = ElementTree.fromstring(content.strip())  # it refuses entities
    for server in root.iterfind("emailProvider/incomingServer[@type='imap']"):
        host = _host(_filled(server.findtext("hostname", ""), address))
        port = server.findtext("port", "").strip()
        security = _SECURITY.get(server.findtext("socketType", "").strip().upper())
        if host and security and port.isdecimal() and 0 < int(port) < 65536:
            # The server was not told the address, so a login without a placeholder is another's.
            pattern = server.findtext("username", "")
            user = _filled(pattern, address)
            is_usable = "%EMAIL" in pattern and re.fullmatch(r"[\w@.+=/\\'-]{1,254}", user)
            known = providers.by_server(host, int(port))
            provider = known or Provider(host, host, (), "", int(port), security)
            return Found(provider, user if is_usable else address, url, url.startswith("http:"))
    return None


def _fetch(url: str) -> bytes | None:
    proxy = os.environ.get("ENVOYD_LOOKUP_PROXY") or None
    with httpx2.Client(proxy=proxy, timeout=ROUND_SECONDS) as client:
        for _ in range(_MAX_REDIRECTS + 1):
            with client.stream("GET", url) as response:
                if response.next_request and response.next_request.url.scheme == "https":
                    url = str(response.next_request.url)
                    continue
                content = b""
                for chunk in response.raise_for_status().iter_bytes():
                    if len(content := content + chunk) > MAX_BYTES:
                        return None
                return content
    return None


def _filled(pattern: str, address: str) -> str:
    local, _, domain = address.rpartition("@")
    values = {"ADDRESS": address, "LOCALPART": local, "DOMAIN": domain}
    return re.sub(
        "%EMAIL(ADDRESS|LOCALPART|DOMAIN)%", lambda name: values[name[1]], pattern
    ).strip()


def _host(name: str) -> str | None:
    """In ASCII, so that no letter of it can pass for another."""
    try:
        host = httpx2.URL(host=name.rstrip(".").lower()).raw_host.decode()
    except httpx2.InvalidURL:
        return None
    return host if _HOST.fullmatch(host) and len(host) < 254 else None
