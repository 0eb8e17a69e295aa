"""From an account's settings to a connection that is secured and logged in."""

import asyncio
import os
import socket
import ssl
from base64 import b64encode
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import lru_cache
from pathlib import Path

import aioimaplib

from envoy_daemon.config import AccountConfig
from envoy_daemon.core.errors import AccountRefused, ConfigError, ConnectionLost, TurnedAway
from envoy_daemon.core.ports import Credentials
from envoy_daemon.core.values import Login
from envoy_daemon.imap import refusals, syntax, tls_failures
from envoy_daemon.imap.connection import Connection, Deadlines, Interrupted
from envoy_daemon.imap.protocol import CommandReply, Protocol


class _Link(Protocol):
    """Keeps how it was lost: TLS 1.3 misses a client certificate only after the handshake."""

    lost_by: Exception | None = None
    unheard_in_tls = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.unheard_in_tls = transport.get_extra_info("ssl_object") is not None
        super().connection_made(transport)

    def expect_tls(self) -> None:
        self.unheard_in_tls = True
        super().expect_tls()

    def data_received(self, data: bytes) -> None:
        self.unheard_in_tls = False
        super().data_received(data)

    def connection_lost(self, exc: Exception | None) -> None:
        if not self.ending:
            self.lost_by = exc or ConnectionResetError()
        super().connection_lost(exc)


async def log_in(
    account: AccountConfig, credentials: Credentials, deadlines: Deadlines
) -> Connection:
    # First, since a password command may wait for the user longer than the server would.
    login = await credentials.login()
    link = await _dial(account, deadlines)
    connection = Connection(account.host, link, deadlines)
    try:
        greeting = await connection.greeting()
        await _learn_capabilities(connection, CommandReply([greeting]))
        if account.security == "starttls":
            await _start_tls(connection, account, deadlines)
        if greeting.kind != "PREAUTH":
            await _learn_capabilities(connection, await _authenticate(connection, login))
        if "ID" in connection.capabilities:
            # NetEase opens no folder for a client that has not named itself (RFC 2971).
            await connection.attempt("ID", '("name" "Envoy")')
    except Interrupted as error:
        connection.abort()
        if link.farewell:  # some servers count connections before the login
            raise TurnedAway(str(error)) from None
        raise _blamed_on_tls(account, link) or error from None
    except BaseException:
        connection.abort()
        raise
    return connection


def _blamed_on_tls(account: AccountConfig, link: _Link) -> ConnectionLost | None:
    if link.unheard_in_tls and isinstance(link.lost_by, ssl.SSLError):
        return tls_failures.of_handshake(account, link.lost_by)
    if link.unheard_in_tls and link.lost_by:
        return tls_failures.of_hanging_up(account)
    if account.security != "tls" and not link.greeting and "did not answer" in link.ending:
        return tls_failures.of_silence(account, link.ending)
    return None


def tls_context(ca_file: Path | None) -> ssl.SSLContext:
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
    context = ssl.create_default_context(cafile=ca_file)
    context.sslobject_class = tls_failures.Handshake
    if ca_file:
        # The user vouches for these, and they are often home-made, like Proton Bridge's.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


async def _dial(account: AccountConfig, deadlines: Deadlines) -> _Link:
    # Cancelled just as it wins, asyncio's race of addresses leaves its socket open.
    dialling = asyncio.create_task(_open(account, deadlines))
    try:
        return await asyncio.shield(dialling)
    except asyncio.CancelledError:
        dialling.add_done_callback(_hang_up)
        raise


def _hang_up(dialling: asyncio.Task[_Link]) -> None:
    if not dialling.cancelled() and not dialling.exception():
        dialling.result().end("is no longer wanted")


async def _open(account: AccountConfig, deadlines: Deadlines) -> _Link:
    context = tls_context(account.ca_file) if account.security == "tls" else None
    async with _reaching(account, deadlines):
        _, protocol = await asyncio.get_running_loop().create_connection(
            _Link, account.host, account.port, ssl=context, happy_eyeballs_delay=0.25
        )
    return protocol


@asynccontextmanager
async def _reaching(account: AccountConfig, deadlines: Deadlines) -> AsyncIterator[None]:
    """Give a deadline to connecting or a handshake, and put its failures into words."""
    place = f"{account.host} port {account.port}"
    try:
        async with asyncio.timeout(deadlines.silence):
            yield
    except ssl.SSLCertVerificationError as error:
        raise tls_failures.of_certificate(account, error) from None
    except ssl.SSLError as error:
        raise tls_failures.of_handshake(account, error) from None
    except (socket.gaierror, ValueError):
        raise ConnectionLost(
            f"The name {account.host} cannot be looked up; check host and the network."
        ) from None
    except OSError as error:
        if isinstance(error, ConnectionResetError) and account.security != "none":
            raise tls_failures.of_hanging_up(account) from None
        cause = os.strerror(error.errno) if error.errno else "no answer"
        raise ConnectionLost(
            f"Cannot connect to {place} ({cause}); check host, port and the network."
        ) from None


async def _start_tls(connection: Connection, account: AccountConfig, deadlines: Deadlines) -> None:
    protocol = connection.protocol
    context = tls_context(account.ca_file)
    # A PREAUTH greeting rules STARTTLS out, and is a known way to keep a client in the clear.
    if protocol.state != aioimaplib.NONAUTH or "STARTTLS" not in connection.capabilities:
        raise AccountRefused(
            f"{account.host} does not offer STARTTLS, so no password was sent; "
            'try security = "tls" with port 993.'
        )
    reply = await connection.attempt("STARTTLS")
    if not reply.ok or protocol.ending or not protocol.transport:
        raise ConnectionLost(
            f"{account.host} failed to begin STARTTLS, so no password was sent; "
            'try again later, or try security = "tls" with port 993.'
        )
    async with _reaching(account, deadlines):
        protocol.expect_tls()
        protocol.transport = await asyncio.get_running_loop().start_tls(
            protocol.transport, protocol, context, server_hostname=account.host
        )
    await _learn_capabilities(connection, CommandReply())


async def _learn_capabilities(connection: Connection, greeting: CommandReply) -> None:
    names = [name for code in greeting.codes("CAPABILITY") for name in code]
    # After login they are always asked for: iCloud names the full set only then.
    if not names or connection.protocol.state != aioimaplib.NONAUTH:
        reply = await connection.attempt("CAPABILITY")
        if connection.postponed(reply):
            raise ConnectionLost(str(connection.refusal(reply, "name its capabilities")))
        names += [name for line in reply.of_kind("CAPABILITY") for name in line.text.split()]
        if not names and connection.protocol.state != aioimaplib.NONAUTH:
            return  # those from before the login are all that is known
    connection.capabilities = frozenset(name.decode("latin-1").upper() for name in names)


async def _authenticate(connection: Connection, login: Login) -> CommandReply:
    user, secret = (
        credential.encode(errors="surrogateescape") for credential in (login.user, login.secret)
    )
    if b"\0" in user + secret:
        raise ConfigError(
            f"The login for {connection.host} holds a NUL character; save it as UTF-8 text."
        )
    connection.secrets += [secret, secret.replace(b"\\", b"\\\\").replace(b'"', b'\\"')]
    arguments = syntax.text(user), syntax.text(secret)
    disabled = "LOGINDISABLED" in connection.capabilities
    quotable = all(isinstance(argument, str) for argument in arguments)
    if login.oauth:
        reply = await _sasl(connection, "XOAUTH2", b"user=%b\1auth=Bearer %b\1\1" % (user, secret))
    elif "AUTH=PLAIN" in connection.capabilities and (disabled or not quotable):
        # PLAIN is defined for UTF-8 (RFC 4616), and LOGIN is not.
        reply = await _sasl(connection, "PLAIN", b"\0%b\0%b" % (user, secret))
        if connection.not_understood(reply) and not disabled:
            reply = await connection.attempt("LOGIN", *arguments)
    elif disabled:
        raise AccountRefused(
            f"{connection.host} allows no login by password on this connection; "
            'use security = "tls" or "starttls", or OAuth2 by `envoyd login`.'
        )
    else:
        reply = await connection.attempt("LOGIN", *arguments)
    assert reply.status
    if not reply.ok:
        raise refusals.of_login(
            connection.host, login, reply.status, connection.words(reply.status)
        )
    connection.protocol.state = aioimaplib.AUTH
    return reply


async def _sasl(connection: Connection, mechanism: str, message: bytes) -> CommandReply:
    encoded = b64encode(message)
    connection.secrets.append(encoded)
    # XOAUTH2 explains a refusal in a further challenge, and says NO only once that is answered.
    if "SASL-IR" in connection.capabilities:
        reply = await connection.attempt("AUTHENTICATE", mechanism, encoded.decode(), answers=[b""])
        if not connection.not_understood(reply):
            return reply
    return await connection.attempt("AUTHENTICATE", mechanism, answers=[encoded, b""])
