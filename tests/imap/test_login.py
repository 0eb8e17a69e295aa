import logging
import re
import shutil

import pytest

from envoy_daemon.core.errors import AccountRefused, ConfigError, ConnectionLost
from envoy_daemon.imap import tls
from tests.support.dovecot import ODD_PASSWORDS
from tests.support.servers import PASSWORD, free_port
from tests.support.waiting import until

secured = pytest.mark.variant("tls", "starttls")


@secured
async def test_a_certificate_is_trusted_through_ca_file(mailbox, user):
    user.receives()
    assert len((await mailbox.unread("INBOX")).uids) == 1


@secured
@pytest.mark.parametrize("change", [{"ca_file": None}, {"host": "localhost"}])
async def test_an_unknown_or_misnamed_certificate_is_refused(server, connect, change):
    with pytest.raises(AccountRefused, match=r"certificate.*ca_file"):
        await connect(server.but(**change))


@pytest.mark.variant("tls")
async def test_a_ca_file_is_loaded_once_until_it_changes(server, connect, tmp_path):
    ca_file = tmp_path / "ca.pem"
    with pytest.raises(ConfigError, match="No such file"):
        await connect(server.but(ca_file=ca_file))
    ca_file.write_text("not a certificate")
    with pytest.raises(ConfigError, match="holds no certificate"):
        await connect(server.but(ca_file=ca_file))
    shutil.copy(server.ca_file, ca_file)
    assert tls.context(ca_file) is tls.context(ca_file)


async def test_tls_to_a_plain_port_names_the_keys_to_check(server, connect):
    with pytest.raises(ConnectionLost, match="check port and security"):
        await connect(server.but(security="tls"))


async def test_a_closed_port_is_named(server, connect):
    port = free_port()
    with pytest.raises(ConnectionLost, match=f"127.0.0.1 port {port} .Connection refused"):
        await connect(server.but(port=port))


@pytest.mark.variant("starttls")
@pytest.mark.parametrize(
    "edit", [(rb" STARTTLS", b""), (rb"^\* OK", b"* PREAUTH"), (rb"OK Begin", b"NO Begin")]
)
async def test_starttls_never_falls_back_on_the_clear(relay, connect, edit):
    relay.replace(*edit)
    with pytest.raises((AccountRefused, ConnectionLost), match="no password was sent"):
        await connect(relay.account)
    assert set(relay.names) <= {"CAPABILITY", "STARTTLS"}
    await until(lambda: relay.open == 0)


@pytest.mark.variant("starttls")
async def test_what_comes_before_the_handshake_is_discarded(relay, connect):
    relay.replace(rb"(OK Begin TLS.*\n)", rb"\1* BYE forged\r\n* CAPABILITY FORGED ")
    assert "FORGED" not in (await connect(relay.account)).capabilities


@pytest.mark.variant("dovecot")
@pytest.mark.parametrize("name", ODD_PASSWORDS)
@pytest.mark.parametrize("hidden", [b" NOTHING", b" SASL-IR", b" AUTH=PLAIN"])
async def test_any_password_logs_in(relay, connect, name, hidden):
    relay.replace(hidden, b"")
    mailbox = await connect(relay.account.but(user=name, password=ODD_PASSWORDS[name]))
    assert await mailbox.folders()


async def test_a_line_break_in_a_password_is_no_command(relay, connect):
    with pytest.raises(AccountRefused, match=r"127.0.0.1 refused the login of user.*app password"):
        await connect(relay.account.but(password='x"\r\nA CREATE B'))
    assert "CREATE" not in relay.names


@pytest.mark.variant("xoauth2")
async def test_an_access_token_logs_in(server, connect):
    assert await (await connect(server.but(oauth=True))).folders()


@pytest.mark.variant("xoauth2")
async def test_a_refused_token_says_to_log_in_again(server, connect):
    with pytest.raises(AccountRefused, match="envoyd login"):
        await connect(server.but(oauth=True, password="expired-token"))


@pytest.mark.parametrize("change", [{}, {"oauth": True}, {"password": 'pa"ss\\word'}])
@pytest.mark.parametrize("end", [None, -6])
async def test_a_secret_that_the_server_echoes_is_not_shown(relay, connect, caplog, change, end):
    caplog.set_level(logging.DEBUG)
    relay.replace(b"AUTH=PLAIN", b"AUTH=PLAIN SASL-IR")
    for name in ("LOGIN", "AUTHENTICATE"):
        relay.before(name, lambda it: it.answer(b"NO Unknown: " + it.line.strip()[:end]))
    with pytest.raises(AccountRefused, match="Unknown") as refusal:
        await connect(relay.account.but(**change))
    secret = max((it.line for it in relay.commands), key=len).split()[-1].decode().strip('"')
    assert secret[:6] not in str(refusal.value) + caplog.text


async def test_nothing_reaches_the_libraries_log(server, connect, caplog):
    logging.disable(logging.NOTSET)
    caplog.set_level(logging.DEBUG)
    await connect(server)
    assert PASSWORD not in caplog.text
    assert "aioimaplib" not in caplog.text


@pytest.mark.variant("limit")
async def test_too_many_connections_is_no_wrong_password(server, connect):
    await connect(server)
    await connect(server)
    with pytest.raises(ConnectionLost, match="Maximum number of connections"):
        await connect(server)


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (b"NO [LIMIT] LOGIN Rate limit hit.", ConnectionLost),
        (b"NO [ALERT] Too many simultaneous connections. (Failure)", ConnectionLost),
        (b"NO User is authenticated but not connected.", ConnectionLost),
        (b"NO [AUTHENTICATIONFAILED] Invalid credentials, try again", AccountRefused),
        (b"NO [ALERT] Application-specific password required", AccountRefused),
    ],
)
async def test_a_refused_login_is_sorted_by_whether_it_passes(relay, connect, status, error):
    relay.refuse("LOGIN", status)
    with pytest.raises(error, match=re.escape(status[3:20].decode())):
        await connect(relay.account)


@pytest.mark.variant("dovecot")
async def test_no_password_goes_to_a_server_that_takes_none(relay, connect):
    relay.replace(b"AUTH=PLAIN", b"AUTH=XOAUTH2 LOGINDISABLED")
    with pytest.raises(AccountRefused, match="OAuth2"):
        await connect(relay.account)
    assert relay.names == []


@pytest.mark.parametrize(
    ("greeting", "said"), [(b"* BYE Too busy", "Too busy"), (b"220 ESMTP", "does not speak IMAP")]
)
async def test_a_greeting_that_is_no_welcome_is_reported(relay, connect, greeting, said):
    relay.replace(rb"^\* OK.*\r", greeting + b"\r")
    with pytest.raises(ConnectionLost, match=said):
        await connect(relay.account)
