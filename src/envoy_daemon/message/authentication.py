"""What the receiving server found when it checked who sent a mail (RFC 8601).

A sender can write such headers too, but only below the server's, so the first verdict counts.
Which server wrote it does not matter: a pass earns a mail nothing.
"""

import re

from envoy_daemon.message import addresses
from envoy_daemon.message.headers import Headers

_MOST_HEADERS, _MOST_CHARS = 10, 8000
# Microsoft leaves out the server's name, so a result may come first.
_RESULT = re.compile(r"(?:^|;)\s*+(dmarc|compauth|arc|spf|dkim)\s*+=\s*+(\w+)")


def has_passed(headers: Headers) -> bool | None:
    """Whether the mail is from the domain in its From. None if the server does not say."""
    is_sealed = False
    for value in headers.all("authentication-results")[:_MOST_HEADERS]:
        value = value[:_MOST_CHARS].lower()
        results = {"=".join(result) for result in _RESULT.findall(value)}
        # A forwarder that changes a mail records how it had fared until then (RFC 8617).
        is_sealed |= "arc=pass" in results and not re.search(r"\([^()]*dmarc=fail", value)
        if "compauth=fail" in results:
            return False
        if "dmarc=fail" in results:
            return None if is_sealed or "compauth=pass" in results else False
        if "dmarc=pass" in results or {"spf=pass", "dkim=pass"} <= results:
            return True
        if "spf=fail" in results and results & {"dkim=fail", "dkim=none"}:
            return None if is_sealed or "dkim=pass" in results else False
    return None


def passed_on_by(headers: Headers) -> str:
    """The list or forwarder through which the mail claims to have come, or ""."""
    if list_id := headers.list_id():
        return list_id
    for name in ("list-post", "resent-from", "x-forwarded-for", "return-path"):
        found = addresses.mentioned(value) if (value := headers.first(name)) else []
        # A forwarder rewrites the envelope's sender by the Sender Rewriting Scheme.
        if found and (name != "return-path" or re.search(r"\bsrs[01]?[=+-]", found[0])):
            return found[0].rpartition("@")[2]
    return ""
