"""What the common mail providers need. None was tried live."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Provider:
    title: str
    host: str
    domains: tuple[str, ...]
    needs: str  # what to get before logging in
    port: int = 993
    security: Literal["tls", "starttls"] = "tls"
    issuer: str | None = None  # of its OAuth2 tokens
    takes_passwords: bool = True
    bare_user: bool = False  # the login is the address without its domain
    self_signed: bool = False
    exchangers: tuple[str, ...] = ()  # the domains of the MX hosts for its customers' own domains


@dataclass(frozen=True)
class Issuer:
    authorize_url: str
    token_url: str
    scope: str
    redirect_host: str
    extras: dict[str, str]  # for the authorization request
    needs: str


PROVIDERS = {
    "gmail": Provider(
        "Gmail",
        "imap.gmail.com",
        ("gmail.com", "googlemail.com"),
        "Gmail needs an app password, not your usual one: turn on 2-Step Verification, then "
        "make one at https://myaccount.google.com/apppasswords",
        issuer="google",
        exchangers=("google.com", "googlemail.com"),
    ),
    "microsoft": Provider(
        "Microsoft 365 or Outlook.com",
        "outlook.office365.com",
        ("outlook.com", "hotmail.com", "live.com", "msn.com", "hotmail.co.uk", "live.co.uk"),
        "Microsoft takes OAuth2 only, and IMAP must be turned on for the mailbox",
        issuer="microsoft",
        takes_passwords=False,
        exchangers=("outlook.com", "mx.microsoft"),
    ),
    "icloud": Provider(
        "iCloud",
        "imap.mail.me.com",
        ("icloud.com", "me.com", "mac.com"),
        "iCloud needs an app-specific password: make one at https://account.apple.com under "
        "Sign-In and Security",
        bare_user=True,
    ),
    "fastmail": Provider(
        "Fastmail",
        "imap.fastmail.com",
        ("fastmail.com", "fastmail.fm"),
        "Fastmail needs an app password: make one under Settings, Privacy & Security (the Basic "
        "plan has no IMAP)",
        exchangers=("messagingengine.com",),
    ),
    "yahoo": Provider(
        "Yahoo",
        "imap.mail.yahoo.com",
        ("yahoo.com", "ymail.com", "rocketmail.com", "yahoo.co.uk", "yahoo.de", "yahoo.fr"),
        "Yahoo needs an app password: make one on the Account Security page",
    ),
    "proton": Provider(
        "Proton Mail Bridge",
        "127.0.0.1",
        ("proton.me", "protonmail.com", "protonmail.ch", "pm.me"),
        "Proton needs Bridge running on this machine, the password that Bridge shows, and the "
        "cert.pem that Bridge exports from its advanced settings",
        port=1143,
        security="starttls",
        self_signed=True,
        exchangers=("protonmail.ch",),
    ),
}

ISSUERS = {
    "google": Issuer(
        "https://accounts.google.com/o/oauth2/v2/auth",
        "https://oauth2.googleapis.com/token",
        "https://mail.google.com/",
        "127.0.0.1",
        # Without these, a second sign-in may bring no refresh token.
        {"access_type": "offline", "prompt": "consent"},
        'Create an OAuth client of the type "Desktop app" at https://console.cloud.google.com '
        'and publish it: while it is in "Testing", a sign-in lasts 7 days',
    ),
    "microsoft": Issuer(
        "https://login.microsoftonline.com/{tenant}/oauth2/v2.0/authorize",
        "https://login.microsoftonline.com/{tenant}/oauth2/v2.0/token",
        "https://outlook.office.com/IMAP.AccessAsUser.All offline_access",
        "localhost",
        {},
        "Register an app at https://entra.microsoft.com. That needs an Azure tenant: a work "
        "account has one, and a personal account gets one by signing up for Azure. Choose the "
        'account types "Any Entra ID Tenant + Personal Microsoft accounts", which admits '
        'Outlook.com and Hotmail, the platform "Mobile and desktop applications", the redirect '
        "URI http://localhost and the permission IMAP.AccessAsUser.All",
    ),
}


def by_address(address: str) -> Provider | None:
    domain = address.rpartition("@")[2].lower()
    return next((provider for provider in PROVIDERS.values() if domain in provider.domains), None)


def by_exchanger(host: str) -> Provider | None:
    for provider in PROVIDERS.values():
        if any(host.endswith(f".{domain}") for domain in provider.exchangers):
            return provider
    return None


def by_server(host: str, port: int) -> Provider | None:
    server = (host.lower(), port)
    return next(
        (provider for provider in PROVIDERS.values() if (provider.host, provider.port) == server),
        None,
    )
