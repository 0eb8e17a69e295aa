"""From an account's settings to a connection that is secured and logged in."""

import asyncio
import os
import socket
import ssl
from base64 import b64encode
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aioimaplib

from envoy_daemon.config import AccountConfig
from envoy_daemon.core.errors import AccountRefused, ConfigError, ConnectionLost, TurnedAway
from envoy_daemon.core.ports import Credentials
from envoy_daemon.core.values import Login
from envoy_daemon.imap import refusals, syntax, tls
from envoy_daemon.imap.connection import Connection, Deadlines, Interrupted
from envoy_daemon.imap.protocol import Protocol
from envoy_daemon.imap.responses import CommandReply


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
            await _start_tls(connection, account)
        if greeting.kind != "PREAUTH":
            await _learn_capabilities(connection, await _authenticate(connection, login))
        if "ID" in connection.capabilities:
            # NetEase opens no folder for a client that has not named itself (RFC 2971).
            await connection.attempt("ID", '("name" "Envoy")')
    except Interrupted as error:
        connection.abort()
        if link.farewell:  # some servers count connections before the login
            raise TurnedAway(str(error)) from None
        raise tls.failure_of_link(account, link) or error from None
    except BaseException:
        connection.abort()
        raise
    return connection


async def _dial(account: AccountConfig, deadlines: Deadlines) -> Protocol:
    # Cancelled just as it wins, asyncio's race of addresses leaves its socket open.
    dialling = asyncio.create_task(_open(account, deadlines))
    try:
        return await asyncio.shield(dialling)
    except asyncio.CancelledError:
        dialling.add_done_callback(_hang_up)
        raise


def _hang_up(dialling: asyncio.Task[Protocol]) -> None:
    if not dialling.cancelled() and not dialling.exception():
        dialling.result().end("is no longer wanted")


async def _open(account: AccountConfig, deadlines: Deadlines) -> Protocol:
    context = tls.context(account.ca_file) if account.security == "tls" else None
    async with _reaching(account, deadlines):
        _, protocol = await asyncio.get_running_loop().create_connection(
            Protocol, account.host, account.port, ssl=context, happy_eyeballs_delay=0.25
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
        raise tls.failure_of_certificate(account, error) from None
    except ssl.SSLError as error:
        raise tls.failure_of_handshake(account, error) from None
    except (socket.gaierror, ValueError):
        raise ConnectionLost(
            f"The name {account.host} cannot be looked up; check host and the network."
        ) from None
    except OSError as error:
        if isinstance(error, ConnectionResetError) and account.security != "none":
            raise tls.hang_up_in_handshake(account) from None
        cause = os.strerror(error.errno) if error.errno else "no answer"
        raise ConnectionLost(
            f"Cannot connect to {place} ({cause}); check host, port and the network."
        ) from None


async def _start_tls(connection: Connection, account: AccountConfig) -> None:
    protocol = connection.protocol
    context = tls.context(account.ca_file)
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
    async with _reaching(account, connection.deadlines):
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
