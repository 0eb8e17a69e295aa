import asyncio
import dataclasses
import subprocess
import sys
import time
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

from envoy_daemon.auth import credentials_for
from envoy_daemon.auth.grants import Grant, GrantFile
from envoy_daemon.config import load_config
from envoy_daemon.core.errors import AccountRefused, ConnectionLost
from envoy_daemon.core.values import Login
from tests.cli.in_process import envoyd
from tests.support.home import PROGRAM, home, write_config  # noqa: F401
from tests.support.issuer import Issuer
from tests.support.servers import PASSWORD

ACCOUNT = '[[accounts]]\nname = "main"\nhost = "127.0.0.1"\nuser = "ann"\n'


@pytest.fixture
def issuer(tmp_path):
    with Issuer() as issuer:
        write_config(tmp_path, ACCOUNT + issuer.table())
        yield issuer


@pytest.fixture
def grants(tmp_path):
    return GrantFile(tmp_path / ".local/state/envoyd", "main")


def expire(grants, issued=0.0):
    grant = grants.read() or Grant("old", "refresh-0", 0, 3600)
    with grants.locked():
        grants.write(dataclasses.replace(grant, access_token="old", issued=issued))


async def login():
    config = load_config()
    return await credentials_for(config.accounts[0], config.state_dir).login()


def sign_in(browse):
    """Run `envoyd login`. `browse` gets the URL, and returns what the user pastes."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([*PROGRAM, "login", "--no-browser"], text=True, **pipes) as process:
        try:
            url = next(line for line in process.stdout if line.startswith("http"))
            output, _ = process.communicate(browse(url.strip()), timeout=60)
        finally:
            process.kill()
    return process.returncode, output


@pytest.mark.variant("xoauth2")
def test_one_sign_in_keeps_the_mailbox_open_unattended(server, issuer, grants, tmp_path):
    issuer.client_secret = "app-secret"
    (tmp_path / "secret").write_text("app-secret\n")
    write_config(
        tmp_path,
        'filing.mode = "local"\n'
        + ACCOUNT.replace("ann", server.user)
        + f'port = {server.port}\nsecurity = "none"\n'
        + f'{issuer.table()}client_secret_file = "~/secret"',
    )

    def browse(url):
        redirect = issuer.redirect_after(url)
        with pytest.raises(HTTPError, match="404"):
            urlopen(redirect.replace("state=", "state=stale"))
        urlopen(redirect).close()

    status, output = sign_in(browse)
    assert status == 0 and "main is signed in" in output
    assert PASSWORD not in output and "4%2Fcode" not in output
    assert issuer.asked["scope"] == "https://mail.google.com/"
    assert issuer.asked["access_type"] == "offline"
    assert envoyd("doctor")[0] == 0 and issuer.renewals == 0

    expire(grants)
    assert envoyd("doctor")[0] == 0 and issuer.renewals == 1
    assert grants.path.stat().st_mode & 0o777 == 0o600

    expire(grants)
    issuer.refresh_token = "revoked"
    status, output = envoyd("doctor")
    assert status == 1 and "run envoyd login" in output and "refresh-1" not in output


def test_a_machine_without_a_browser_takes_the_pasted_address(issuer, grants, tmp_path):
    write_config(tmp_path, ACCOUNT + issuer.table("microsoft"))
    assert sign_in(lambda url: issuer.redirect_after(url) + "\n")[0] == 0
    assert issuer.asked["redirect_uri"].startswith("http://localhost:")
    assert "offline_access" in issuer.asked["scope"]
    assert grants.read().refresh_token == "refresh-0"


def test_a_declined_sign_in_keeps_the_old_one(issuer, grants):
    expire(grants)
    status, output = sign_in(lambda url: issuer.redirect_after(url, error="access_denied"))
    assert status == 1 and "access_denied" in output
    assert grants.read().refresh_token == "refresh-0"


def test_login_without_an_oauth_account_says_what_to_add(tmp_path):
    write_config(tmp_path, ACCOUNT)
    status, output = envoyd("login")
    assert status == 2 and "[accounts.oauth]" in output


@pytest.mark.parametrize("rotates", [True, False])
async def test_renewals_go_on_whether_or_not_the_token_rotates(issuer, grants, rotates):
    issuer.rotates = rotates
    for issued in (0, time.time() - 3500, time.time() + 9999):  # the last: the clock was set back
        expire(grants, issued)
        assert await login() == Login("ann", PASSWORD, oauth=True)
    assert issuer.renewals == 3


async def test_connections_and_processes_share_one_renewal(issuer, grants):
    expire(grants)
    issuer.latency = 0.3
    code = (
        "import asyncio, envoy_daemon.auth.issuer; from tests.auth.test_oauth import login\n"
        "print(flush=True); input(); print(asyncio.run(login()).secret)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], text=True, **pipes) as other:
        other.stdout.readline()
        print(file=other.stdin, flush=True)
        logins = await asyncio.gather(login(), login())
        assert other.stdout.read().strip() == PASSWORD
    assert [it.secret for it in logins] == [PASSWORD] * 2
    assert issuer.renewals == 1


async def test_a_rotated_token_is_kept_even_if_the_caller_gave_up(issuer, grants):
    expire(grants)
    issuer.latency = 0.3
    attempt = asyncio.create_task(login())
    while not (issuer.renewals or attempt.done()):
        await asyncio.sleep(0.01)
    attempt.cancel()
    assert (await login()).secret == PASSWORD
    assert grants.read().refresh_token == "refresh-1"


@pytest.mark.parametrize(
    "failure",
    [
        None,
        (503, b"<html>"),
        (200, b"<html>Hotel login"),
        (429, {"error": "slow_down"}),
        (400, {"error": "temporarily_unavailable"}),
    ],
)
async def test_an_endpoint_that_is_down_is_an_outage_and_keeps_the_grant(issuer, grants, failure):
    expire(grants)
    issuer.failure = failure
    if failure is None:
        issuer.close()
    with pytest.raises(ConnectionLost):
        await login()
    assert grants.read().refresh_token == "refresh-0"


async def test_no_grant_or_a_damaged_one_asks_for_a_sign_in(issuer, grants):
    with pytest.raises(AccountRefused, match="run envoyd login"):
        await login()
    expire(grants)
    grants.path.write_text("[")
    with pytest.raises(AccountRefused, match="run envoyd login"):
        await login()
