"""Which certificates Envoy trusts, and each failure of TLS in words: its cause and its remedy."""

import ssl
from functools import lru_cache
from pathlib import Path

from envoy_daemon.config import AccountConfig
from envoy_daemon.core.errors import AccountRefused, ConfigError, ConnectionLost
from envoy_daemon.imap.protocol import Protocol

_CLIENT_CERTIFICATE = (
    "demands a client certificate, which Envoy cannot present",
    "ask its administrator for a port that needs none",
)
_OLD_VERSION = (
    "offers only versions older than TLS 1.2, which are unsafe",
    "ask its administrator to turn on TLS 1.2 or 1.3",
)
_NO_CIPHER = (
    "offers no cipher that Envoy accepts, which rules out old ones such as AES256-SHA",
    "ask its administrator to turn on TLS 1.3, or ECDHE ciphers with AES-GCM",
)
_BY_REASON = {
    "SSLV3_ALERT_HANDSHAKE_FAILURE": _NO_CIPHER,
    "TLSV1_ALERT_INSUFFICIENT_SECURITY": _NO_CIPHER,
    "TLSV1_ALERT_PROTOCOL_VERSION": _OLD_VERSION,
    "UNSUPPORTED_PROTOCOL": _OLD_VERSION,
    "TLSV13_ALERT_CERTIFICATE_REQUIRED": _CLIENT_CERTIFICATE,
    "SSLV3_ALERT_BAD_CERTIFICATE": _CLIENT_CERTIFICATE,
    "DH_KEY_TOO_SMALL": (
        "uses a Diffie-Hellman key that is too short to be safe",
        "ask its administrator for one of 2048 bits, or for ECDHE ciphers",
    ),
    "UNSAFE_LEGACY_RENEGOTIATION_DISABLED": (
        "lacks secure renegotiation",
        "ask its administrator to update its TLS software",
    ),
}
_UNKNOWN = ("failed at TLS", "try again later, or tell its administrator")
_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE", "PACKET_LENGTH_TOO_LONG")
_OUT_OF_DATE = (9, 10)  # OpenSSL's X509_V_ERR_CERT_NOT_YET_VALID and _HAS_EXPIRED
_TOO_WEAK = (66, 67, 68)  # _EE_KEY_TOO_SMALL, _CA_KEY_TOO_SMALL and _CA_MD_TOO_WEAK


def context(ca_file: Path | None) -> ssl.SSLContext:
    """Shared by all connections: the system's certificates take most of a megabyte."""
    try:
        return _load_context(ca_file, ca_file.stat().st_mtime_ns if ca_file else 0)
    except OSError as error:
        cause = "it holds no certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise ConfigError(
            f"The ca_file {ca_file} cannot be used ({cause}); name a PEM file of certificates."
        ) from None


@lru_cache(maxsize=64)
def _load_context(ca_file: Path | None, _modified: int) -> ssl.SSLContext:
    loaded = ssl.create_default_context(cafile=ca_file)
    loaded.sslobject_class = _Handshake
    if ca_file:
        # The user vouches for these, and they are often home-made, like Proton Bridge's.
        loaded.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        loaded.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return loaded


class _Handshake(ssl.SSLObject):
    """TLS 1.2 has one alert for "no cipher in common" and for "no client certificate"
    (RFC 5246, 7.4.1.3 and 7.4.6). Only the second comes after a cipher was agreed."""

    def do_handshake(self) -> None:
        try:
            super().do_handshake()
        except ssl.SSLError as error:
            if error.reason == "SSLV3_ALERT_HANDSHAKE_FAILURE" and self.cipher():
                error.reason = "TLSV13_ALERT_CERTIFICATE_REQUIRED"
            raise


def failure_of_certificate(
    account: AccountConfig, error: ssl.SSLCertVerificationError
) -> AccountRefused:
    remedy = "check host, or set ca_file if the server has a certificate of its own making"
    if error.verify_code in _OUT_OF_DATE:
        remedy = "check this machine's clock, or ask the server's administrator for a new one"
    elif error.verify_code in _TOO_WEAK:
        remedy = "ask the server's administrator for a new one"
    cause = error.verify_message.rstrip(".")
    return AccountRefused(f"The certificate of {account.host} was refused ({cause}); {remedy}.")


def failure_of_handshake(account: AccountConfig, error: ssl.SSLError) -> ConnectionLost:
    if error.reason not in _NOT_TLS:
        cause, remedy = _BY_REASON.get(error.reason, _UNKNOWN)
        if error.reason not in _BY_REASON:
            cause += f" ({error.reason or error.strerror})"
    elif account.security == "tls":
        cause = "answers without TLS"
        remedy = 'check port and security: "tls" goes with 993 and "starttls" with 143'
    else:
        cause = "agreed to STARTTLS but went on in the clear"
        remedy = 'try security = "tls" with port 993, or tell its administrator'
    return _lost(account, cause, remedy)


def hang_up_in_handshake(account: AccountConfig) -> ConnectionLost:
    return _lost(
        account,
        "hung up during the TLS handshake, as some servers do that have only old ciphers or "
        "versions, or demand a client certificate",
        "if this lasts, check port, and ask its administrator for TLS 1.2 or later with ECDHE "
        "ciphers and no client certificate",
    )


def failure_of_link(account: AccountConfig, link: Protocol) -> ConnectionLost | None:
    """Why a connection ended before the login, if TLS is the likely cause."""
    if link.unheard_in_tls and isinstance(link.lost_by, ssl.SSLError):
        return failure_of_handshake(account, link.lost_by)
    if link.unheard_in_tls and link.lost_by:
        return hang_up_in_handshake(account)
    if account.security != "tls" and not link.greeting and "did not answer" in link.ending:
        cause = f"{link.ending}, like a port that expects TLS from the start"
        return _lost(account, cause, 'try security = "tls", or try again later')
    return None


def _lost(account: AccountConfig, cause: str, remedy: str) -> ConnectionLost:
    return ConnectionLost(f"{account.host} port {account.port} {cause}; {remedy}.")
