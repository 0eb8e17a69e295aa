"""Requests: an owner's mail that is answered like `envoyd ask`, in the same thread."""

import re
from collections.abc import Sequence

from envoy_daemon.config import RequestsConfig
from envoy_daemon.core.clock import local_day
from envoy_daemon.core.values import Answer, Mail
from envoy_daemon.outbox.compose import compose, reply_subject
from envoy_daemon.store.outbox import OwnMail

MAX_QUESTION_LENGTH = 8000
SEND = "send_command"  # the hook


def is_request(mail: Mail, config: RequestsConfig) -> bool:
    if mail.automatic or mail.sender not in {owner.lower() for owner in config.owners}:
        return False
    addressed = config.address and config.address.lower() in (*mail.to, *mail.cc)
    return bool(addressed) or _subject_without_prefix(mail, config) != mail.subject


def question_in(mail: Mail, config: RequestsConfig) -> str:
    """A prefix such as "Summarize" is part of the question, and one such as "Envoy:" is not."""
    is_word = (config.subject_prefix or "").strip()[-1:].isalnum()
    subject = mail.subject if is_word else _subject_without_prefix(mail, config)
    return f"{subject}\n\n{mail.text}".strip()[:MAX_QUESTION_LENGTH]


def occasion_of(mail: Mail) -> str:
    return f"answer {mail.stub.fingerprint}"


def reply(mail: Mail, answer: Answer, now: float) -> OwnMail:
    subject = reply_subject(mail.subject)
    return compose(
        occasion_of(mail), subject, with_sources(answer), now, answering=mail, id_start="<"
    )


def for_sendmail(answer: OwnMail, addresses: Sequence[str]) -> bytes:
    """Its only recipient is the request's sender, whom `is_request` has found among the owners."""
    data = answer.data.replace(b"\r\n", b"\n")
    if addresses:  # no server relays mail from Envoy's own domain
        sender = f"From: Envoy <{addresses[0]}>\nReply-To: {addresses[0]}".encode()
        data = re.sub(rb"(?m)^From: .*", lambda _: sender, data, count=1)
    # A lone dot would end the mail for sendmail. The text is quoted-printable.
    return re.sub(rb"(?m)^\.$", b"=2E", data)


def with_sources(answer: Answer) -> str:
    sources = [
        f"[{number}] {local_day(mail.stub.arrived)}  {mail.sender}  {mail.subject}  "
        f"({mail.stub.ref.folder})"
        for number, mail in enumerate(answer.sources, 1)
    ]
    return "\n".join([answer.text.strip(), *(["", "Mails used:", *sources] if sources else [])])


def _subject_without_prefix(mail: Mail, config: RequestsConfig) -> str:
    prefix = config.subject_prefix
    if prefix and mail.subject[: len(prefix)].casefold() == prefix.casefold():
        return mail.subject[len(prefix) :]
    return mail.subject
