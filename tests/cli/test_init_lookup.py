"""`init` finds the server from the address."""

import gzip
import io
from unittest import mock

import pytest
import trustme

from envoy_daemon.auth import autoconfig
from envoy_daemon.config import load_config
from tests.cli.in_process import envoyd
from tests.support.home import home  # noqa: F401
from tests.support.lookups import Lookups

ADDRESS = "annika@home.example"
OWN = "https://autoconfig.home.example/mail/config-v1.1.xml"
WELL_KNOWN = "https://home.example/.well-known/autoconfig/mail/config-v1.1.xml"
ISPDB = "https://autoconfig.thunderbird.net/v1.1/"
PLAIN = OWN.replace("https:", "http:")
UNCHECKED = ("--password-file", "pw", "--no-check", "--mode", "local")


@pytest.fixture(autouse=True)
def lookups(tmp_path, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "web.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "web.pem"))
    monkeypatch.setattr(autoconfig, "ROUND_SECONDS", 60)  # on a busy machine too
    with Lookups(monkeypatch, authority) as lookups:
        yield lookups


class Keyboard(io.StringIO):
    def isatty(self):
        return True


def entry(host="imap.home.example", port=993, socket="SSL", user="%EMAILADDRESS%", kind="imap"):
    return (
        f'<incomingServer type="{kind}"><hostname>{host}</hostname><port>{port}</port>'
        f"<socketType>{socket}</socketType><username>{user}</username></incomingServer>"
    )


def page(*entries):
    return f"<clientConfig><emailProvider>{''.join(entries)}</emailProvider></clientConfig>"


def init(*more, typed="", address=ADDRESS):
    return envoyd("init", "--address", address, *more, typed=typed)


def written():
    [account] = load_config().accounts
    return account.host, account.port, account.security, account.user


@pytest.mark.parametrize("first", range(4))
def test_the_best_source_counts_and_none_is_told_more_than_the_domain(lookups, first):
    urls = [OWN, WELL_KNOWN, f"{ISPDB}home.example", PLAIN]
    lookups.pages = {urls[rank]: page(entry(f"{rank}.example")) for rank in range(first, 4)}
    lookups.mx["home.example"] = ["1 smtp.google.com."]
    status, output = init(*UNCHECKED, typed="yes\n")
    assert (status, written()) == (0, (f"{first}.example", 993, "tls", ADDRESS))
    assert all(url in output for url in urls) and "MX record" in output
    assert ("can be forged" in output) is (urls[first] == PLAIN)
    assert "home.example" in str(lookups.asked) and "annika" not in str(lookups.asked)


@pytest.mark.parametrize(
    ("mx", "host", "advice", "typed"),
    [
        ("ASPMX.L.GOOGLE.COM.", "imap.gmail.com", "2-Step Verification", "secret"),
        ("in1-smtp.messagingengine.com.", "imap.fastmail.com", "an app password", "secret"),
        ("home-example.mail.protection.outlook.com.", "outlook.office365.com", "OAuth2", "app"),
        ("home-example.o-v1.mx.microsoft.", "outlook.office365.com", "OAuth2", "app"),
    ],
)
def test_a_custom_domain_gets_its_providers_advice(lookups, mx, host, advice, typed):
    lookups.mx["home.example"] = ["20 backup.example.", f"10 {mx}"]
    status, output = init("--no-check", typed=f"y\n{typed}\n")
    assert (status, written()) == (0, (host, 993, "tls", ADDRESS)) and advice in output
    assert bool(load_config().accounts[0].oauth) is (advice == "OAuth2")


def test_a_published_server_of_a_known_provider_gets_its_advice_too(lookups):
    lookups.pages[OWN] = page(entry("imap.fastmail.com"))
    assert "Fastmail needs an app password" in init("--no-check", typed="y\nsecret\n")[1]


@pytest.mark.parametrize(
    "url",
    [
        "https://autoconfig.eu.hoster.co.uk/mail/config-v1.1.xml",
        "https://autoconfig.hoster.co.uk/mail/config-v1.1.xml",
        f"{ISPDB}eu.hoster.co.uk",
        f"{ISPDB}hoster.co.uk",
    ],
)
def test_the_domain_of_the_mx_is_looked_up_next(lookups, url):
    lookups.mx["home.example"] = ["10 mx.eu.hoster.co.uk."]
    lookups.pages[url] = page(entry("imap.hoster.example"))
    status, output = init(*UNCHECKED, typed="y\n")
    assert (status, written()[0]) == (0, "imap.hoster.example") and url in output
    assert "annika" not in str(lookups.asked)


@pytest.mark.parametrize("mx", ["0 .", "1 mx.notgoogle.com.", "1 google.com.evil.example."])
def test_an_mx_that_only_looks_like_a_provider_is_none(lookups, mx):
    lookups.mx["home.example"] = [mx]
    assert "No server was found" in init(*UNCHECKED)[1]


@pytest.mark.variant("tls")
@pytest.mark.parametrize("source", ["http", "redirect from http", "mx"])
def test_no_password_goes_to_a_server_that_may_be_forged_until_it_is_confirmed(
    lookups, server, relay, tmp_path, source
):
    published = page(entry(server.host, relay.port))
    lookups.mx["home.example"] = ["10 mx.hoster.example."]
    lookups.pages = {
        "http": {PLAIN: published},
        "redirect from http": {
            PLAIN: (301, {"Location": "https://hoster.example/"}, b""),
            "https://hoster.example/": published,
        },
        "mx": {f"{ISPDB}hoster.example": published},
    }[source]
    (tmp_path / "pw").write_text(server.password)
    given = ["--user", server.user, "--password-file", tmp_path / "pw", "--ca-file", server.ca_file]
    for more, typed in [(["--yes"], ""), (["--yes", "--no-check"], ""), ([], ""), ([], "\n")]:
        status, output = init(*given, *more, typed=typed)
        assert status == 2 and (typed or f"--host {server.host} --port {relay.port}" in output)
    assert relay.connections == 0 and not (tmp_path / ".config").exists()

    lookups.pages = {
        url: page(entry(server.host, server.port)) if content == published else content
        for url, content in lookups.pages.items()
    }
    status, output = init(*given, typed="yes\n")
    assert status == 0 and "Logged in" in output


@pytest.mark.parametrize(("url", "host"), [(OWN, "imap.home.example"), (PLAIN, "typed.example")])
def test_enter_at_a_terminal_takes_only_a_server_that_cannot_be_forged(lookups, url, host):
    lookups.pages[url] = page(entry())
    given = [*UNCHECKED, "--when", "read", "--no-snooze", "--no-digest"]
    with mock.patch("io.StringIO", Keyboard):
        init(*given, typed="\ntyped.example\n\n\n")
    assert written()[0] == host


@pytest.mark.parametrize(
    ("typed", "host"),
    [
        ("\nmine.example\n\n\n", "mine.example"),
        ("other\nmine.example\n\n\n", "mine.example"),
        ("fastmail\n", "imap.fastmail.com"),
    ],
)
@pytest.mark.parametrize("is_published", [True, False])
def test_piped_answers_mean_the_same_whatever_is_found(lookups, is_published, typed, host):
    lookups.pages = {OWN: page(entry(user="%EMAILLOCALPART%"))} if is_published else {}
    assert init(*UNCHECKED, typed=f"{typed}n\n")[0] == 0
    assert (written(), load_config().filing.when) == ((host, 993, "tls", ADDRESS), "read")


@pytest.mark.parametrize(
    ("address", "more"),
    [
        (ADDRESS, ["--host", "imap.home.example"]),
        (ADDRESS, ["--provider", "gmail"]),
        ("annika@gmail.com", []),
        ("annika", []),
        ("annika@home.example/path?", []),
        ("annika@127.0.0.1", []),
    ],
)
def test_nothing_is_looked_up_without_need_or_without_a_domain(lookups, address, more):
    assert "Looking up" not in init(*UNCHECKED, *more, "--yes", address=address)[1]
    assert lookups.asked == []


@pytest.mark.parametrize(
    ("published", "expected"),
    [
        (
            page(entry(kind="pop3"), entry(socket="plain"), entry("B.example", 1143, "STARTTLS")),
            ("b.example", 1143, "starttls", ADDRESS),
        ),
        (
            '\n<?xml version="1.0"?>'
            + page(entry("imap.%EMAILDOMAIN%", 9993, user="%EMAILLOCALPART%")),
            ("imap.home.example", 9993, "tls", "annika"),
        ),
        (page(entry("hоme.example", user="bo")), ("xn--hme-sed.example", 993, "tls", ADDRESS)),
        (
            page(entry(user="%EMAILADDRESS%\x9b2J&#10;")),
            ("imap.home.example", 993, "tls", ADDRESS),
        ),
    ],
)
def test_the_first_encrypted_imap_server_is_taken(lookups, published, expected):
    lookups.pages[OWN] = (302, {"Location": "https://hoster.example/"}, b"")
    lookups.pages["https://hoster.example/"] = published
    assert (init(*UNCHECKED, "--yes")[0], written()) == (0, expected)


def test_a_domain_in_another_script_is_asked_for_as_it_is_registered(lookups):
    lookups.pages[f"{ISPDB}xn--strae-oqa.example"] = page(entry())
    assert init(*UNCHECKED, "--yes", address="annika@Straße.example")[0] == 0


UNFIT = {
    "unencrypted": page(entry("127.0.0.1", 143, "plain")),
    "escape": page(entry("imap.example\x9b2J")),
    "two lines": page(entry("evil.example&#10;imap.home.example")),
    "no port": page(entry(port=99999)),
    "entity": '<!DOCTYPE x [<!ENTITY h "imap.example">]>' + page(entry("&h;")),
    "too long": page(entry(), " " * 300_000),
    "zipped": (
        200,
        {"Content-Encoding": "gzip"},
        gzip.compress(page(entry(), " " * 10**7).encode()),
    ),
    "to http": (302, {"Location": "http://hoster.example/"}, b""),
    "in a circle": (302, {"Location": OWN}, b""),
    "an error": (500, {}, page(entry()).encode()),
    "a web page": "<html><p>Welcome<br></html>",
    "an odd encoding": '<?xml version="1.0" encoding="x"?>' + page(entry()),
}


@pytest.mark.parametrize("fault", UNFIT)
def test_an_unfit_answer_is_passed_over(lookups, fault):
    lookups.pages = {
        OWN: UNFIT[fault],
        "http://hoster.example/": page(entry()),
        WELL_KNOWN: page(entry("next.example")),
    }
    status, output = init(*UNCHECKED, "--yes")
    assert (status, written()[0]) == (0, "next.example") and "\x9b" not in output
    assert "http://hoster.example/" not in str(lookups.asked)


def test_a_web_server_without_a_good_certificate_is_not_believed(lookups):
    lookups.pages[OWN], lookups.authority = page(entry()), trustme.CA()
    assert "No server was found" in init(*UNCHECKED)[1]


def test_on_a_network_that_never_answers_it_asks(lookups, monkeypatch):
    monkeypatch.setattr(autoconfig, "ROUND_SECONDS", 0.3)
    lookups.pages[OWN], lookups.is_silent = page(entry()), True
    assert init(*UNCHECKED, typed="\nmine.example\n")[0] == 0
    assert written()[0] == "mine.example"
