"""The HTTP client beneath both APIs."""

import ssl
from typing import Any

import httpx2

from envoy_daemon.config.values import is_loopback

_LIMITS = httpx2.Limits(max_connections=1000, max_keepalive_connections=100)
TIMEOUT = httpx2.Timeout(None, connect=10)  # llm.timeout_seconds bounds the whole request


def options_for(url: httpx2.URL) -> dict[str, Any]:
    options: dict[str, Any] = {"follow_redirects": False, "limits": _LIMITS, "timeout": TIMEOUT}
    if is_loopback(url.host):
        # Mail for a model on this machine must not travel through $HTTP_PROXY.
        # Plain HTTP needs none of the system's certificates, which are slow to load.
        verify = url.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        options["transport"] = httpx2.AsyncHTTPTransport(verify=verify, limits=_LIMITS)
    return options
