"""The mask: hides login codes and the tokens in links, wherever mail leaves the mailbox.

It errs towards hiding. docs/figures.md says what it misses, and what else it takes.
Its patterns are slow to compile, so a run with no mail to mask does not import them.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

from envoy_daemon.core.values import Mail

if TYPE_CHECKING:
    from envoy_daemon.core.secrets.codes import Code


def masked(text: str, about: Mail | None = None) -> str:
    """One text, such as a subject or a reason. It may quote a code of the mail it is `about`."""
    from envoy_daemon.core.secrets import codes, links

    text = links.masked(text)
    return codes.masked(text, codes.find(text) + (_codes_in(about, text) if about else []))


def masked_subject(mail: Mail) -> str:
    """Only the text may tell that a number in the subject is a code."""
    from envoy_daemon.core.secrets import codes

    return masked(mail.subject, about=mail if codes.may_hold_one(mail.subject) else None)


def masked_mail(mail: Mail) -> Mail:
    """A code that is found in one part of the mail is hidden in all."""
    from envoy_daemon.core.secrets import codes, links

    subject, text = links.masked(mail.subject), links.masked(mail.text)
    found = codes.find(text, subject)

    def hide(field: str) -> str:
        field = links.masked(field)
        return codes.masked(field, codes.find(field) + found)

    return replace(
        mail,
        subject=codes.masked(subject, found),
        text=codes.masked(text, found),
        plain_text="",
        sender_name=hide(mail.sender_name),
        attachments=tuple(hide(name) for name in mail.attachments),
        invitation=mail.invitation and replace(mail.invitation, place=hide(mail.invitation.place)),
        unsubscribe=links.masked_header(mail.unsubscribe),
    )


def holds_login_code(mail: Mail) -> bool:
    """Whether the mail brings a code or a link to sign in with, or to reset a password."""
    from envoy_daemon.core.secrets import links

    return any(code.is_for_login for code in _codes_in(mail)) or links.signs_in(mail)


def _codes_in(mail: Mail, quoted_in: str | None = None) -> list["Code"]:
    from envoy_daemon.core.secrets import codes, links

    return codes.find(links.masked(mail.text), links.masked(mail.subject), quoted_in=quoted_in)
