"""The mailbox's owner, at a second IMAP client that shares no code with Envoy's."""

import itertools
import re
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email import message_from_bytes
from email.headerregistry import HeaderRegistry
from email.message import EmailMessage
from email.policy import SMTP, default
from email.utils import formatdate
from functools import lru_cache

from imapclient import IMAPClient

from tests.support.servers import HOST, PASSWORD

_numbers = itertools.count(1)


class _KeptHeaders(HeaderRegistry):
    """Parsing a header takes longer than delivering the mail, and most mails share theirs."""

    def __init__(self):
        super().__init__()
        self._header = lru_cache(1000)(super().__call__)

    def __call__(self, name, value):
        return (self._header if isinstance(value, str) else super().__call__)(name, value)


_POLICY = SMTP.clone(header_factory=_KeptHeaders())


@dataclass(frozen=True)
class Letter:
    """A mail that the user can find again: by its Message-ID, or else by its bytes."""

    raw: bytes
    message_id: str = ""
    subject: str = ""


def compose(
    subject="Hello",
    sender="ann@shop.example",
    body="Some text.",
    *,
    to="me@home.example",
    message_id=None,
    headers=None,
):
    """A mail's bytes. It gets a Message-ID of its own, or none if that is ""."""
    mail = EmailMessage(_POLICY)
    mail["From"], mail["To"], mail["Subject"], mail["Date"] = sender, to, subject, formatdate()
    if message_id != "":
        mail["Message-ID"] = message_id or f"<{next(_numbers):06}@mail.example>"
    for name, value in (headers or {}).items():
        mail[name] = value
    mail.set_content(body)
    return mail.as_bytes()


class User:
    """Folders are named as Envoy names them. Between calls, no folder is open."""

    def __init__(self, account, port=None):
        self.client = IMAPClient(HOST, port or account.process.plain_port, ssl=False, timeout=60)
        self.client._imap.debug = 0  # or each line is formatted for a log that is off
        self.client.normalise_times = False
        self.client.login(account.user, PASSWORD)
        self._variant = account.variant
        self._prefix = "INBOX." if account.variant in ("prefix", "courier") else ""
        self._separator = self.client.list_folders("", "INBOX")[0][1].decode()

    def close(self):
        with suppress(OSError, IMAPClient.Error):
            self.client.logout()

    def receives(
        self,
        subject="Hello",
        sender="ann@shop.example",
        body="Some text.",
        *,
        folder="INBOX",
        seen=False,
        flagged=False,
        arrived=None,
        raw=None,
        **more,
    ):
        """`arrived` is a datetime or seconds since the epoch; `more` goes to `compose`."""
        raw = compose(subject, sender, body, **more) if raw is None else raw
        raw = re.sub(rb"\r?\n", b"\r\n", raw)
        if not isinstance(arrived, datetime):
            arrived = datetime.fromtimestamp(time.time() if arrived is None else arrived, UTC)
        if folder != "INBOX" and folder not in self.folders():
            self.creates(folder)
        flags = ["\\Seen"] * seen + ["\\Flagged"] * flagged
        self.client.append(self.path(folder), raw, flags, arrived)
        found = re.search(rb"(?im)^message-id:\s*(<[!-~]+>)", raw.partition(b"\r\n\r\n")[0])
        return Letter(raw, found[1].decode() if found else "", subject)

    def sends(self, subject="Hello", to="bob@work.example", body="Some text.", **more):
        more = {"folder": "Sent", "seen": True} | more
        return self.receives(subject, "me@home.example", body, to=to, **more)

    def replies(self, own_mail, words, *, copies=("Sent", "INBOX"), headers=None, **more):
        """To a mail of Envoy's, which it quotes below."""
        written = own_mail.get_body(["plain"]).get_content()
        quote = "".join(f"> {line}\n" for line in written.splitlines())
        body = f"{words}\n\nOn Monday, Envoy <envoy@envoyd.invalid> wrote:\n{quote}"
        subject, to = f"Re: {own_mail['Subject']}", more.pop("to", own_mail["Reply-To"])
        headers = {"In-Reply-To": own_mail["Message-ID"]} | (headers or {})
        message_id = more.pop("message_id", None)
        raw = compose(
            subject, "me@home.example", body, to=to, message_id=message_id, headers=headers
        )
        for folder in copies:
            letter = self.receives(subject, raw=raw, folder=folder, seen=folder == "Sent", **more)
        return letter

    def drags(self, letter, to, *, source=None):
        if to not in self.folders():
            self.creates(to)
        with self._at(letter, source) as uid:
            self.client.copy([uid], self.path(to))
            self._purge([uid])

    def drags_all(self, source, to):
        if to not in self.folders():
            self.creates(to)
        with self._open(source):
            self.client.copy("1:*", self.path(to))
            self._purge("1:*")

    def reads(self, letter):
        with self._at(letter) as uid:
            self.client.add_flags([uid], ["\\Seen"])

    def marks_unread(self, letter):
        with self._at(letter) as uid:
            self.client.remove_flags([uid], ["\\Seen"])

    def flags(self, letter, flag="\\Flagged"):
        with self._at(letter) as uid:
            self.client.add_flags([uid], [flag])

    def unflags(self, letter, flag="\\Flagged"):
        with self._at(letter) as uid:
            self.client.remove_flags([uid], [flag])

    def deletes(self, letter, *, expunge=True):
        if not expunge:
            self.flags(letter, "\\Deleted")
            return
        with self._at(letter) as uid:
            self._purge([uid])

    def creates(self, *folders):
        for folder in folders:
            self.client.create_folder(self.path(folder))

    def renames(self, folder, to):
        self.client.rename_folder(self.path(folder), self.path(to))

    def deletes_folder(self, folder):
        self.client.delete_folder(self.path(folder))

    def folders(self):
        """Those that can hold mail."""
        return sorted(
            self._name(path)
            for flags, _, path in self.client.list_folders()
            if not {b"\\noselect", b"\\nonexistent"} & {flag.lower() for flag in flags}
        )

    def subscribed(self):
        return sorted(self._name(path) for _, _, path in self.client.list_sub_folders())

    def count(self, folder="INBOX", *, deleted=False):
        with self._open(folder, readonly=True):
            return len(self.client.search("ALL" if deleted else "UNDELETED"))

    def mails_in(self, folder="INBOX"):
        """The bytes of each mail that is not flagged \\Deleted."""
        with self._open(folder, readonly=True):
            found = self.client.fetch(self.client.search("UNDELETED"), ["BODY.PEEK[]"])
        return [found[uid][b"BODY[]"] for uid in sorted(found)]

    def copies_of(self, letter, *, deleted=False):
        """The folder of each copy. Those flagged \\Deleted count only if `deleted`."""
        return [folder for folder, _ in self._places(letter, self.folders(), deleted)]

    def notices(self, folder="INBOX"):
        """Envoy's own mail."""
        mails = (message_from_bytes(it, policy=default) for it in self.mails_in(folder))
        return [it for it in mails if "envoyd.invalid" in str(it["From"])]

    def folder_of(self, letter):
        """Where the one copy lies, or None. Fails if there are several."""
        copies = self.copies_of(letter)
        assert len(copies) <= 1, f"{letter.subject!r} lies in {copies}"
        return copies[0] if copies else None

    def flags_of(self, letter):
        """Such as {"\\Seen"}, without \\Recent."""
        with self._at(letter, readonly=True) as uid:
            return {flag.decode() for flag in self.client.get_flags([uid])[uid]} - {"\\Recent"}

    def path(self, folder):
        return folder if folder == "INBOX" else self._prefix + folder.replace("/", self._separator)

    def _name(self, path):
        path = "NIL" if path is None else str(path)  # pymap quotes neither NIL nor numbers
        return path.removeprefix(self._prefix).replace(self._separator, "/")

    def _places(self, letter, folders, deleted=False):
        places = []
        which = ["ALL" if deleted else "UNDELETED"]
        for folder in folders:
            with self._open(folder, readonly=True):
                if letter.message_id:
                    uids = self.client.search([*which, "HEADER", "Message-ID", letter.message_id])
                else:
                    found = self.client.fetch(self.client.search(which), ["BODY.PEEK[]"])
                    uids = [uid for uid, it in found.items() if it.get(b"BODY[]") == letter.raw]
            places += [(folder, uid) for uid in uids]
        return places

    @contextmanager
    def _at(self, letter, folder=None, *, readonly=False):
        places = self._places(letter, [folder] if folder else self.folders())
        assert places, f"{letter.subject!r} is nowhere"
        folder, uid = places[0]
        with self._open(folder, readonly=readonly):
            yield uid

    @contextmanager
    def _open(self, folder, *, readonly=False):
        self.client.select_folder(self.path(folder), readonly=readonly)
        try:
            yield
        finally:
            if self._variant in ("pymap", "gmail", "proton"):  # it has no UNSELECT
                self.client.select_folder("INBOX", readonly=True)
            elif self._variant == "courier":  # nor has it; CLOSE purges nothing if read-only
                self.client.select_folder("INBOX", readonly=True)
                self.client.close_folder()
            else:
                self.client._imap.unselect()

    def _purge(self, uids):
        self.client.add_flags(uids, ["\\Deleted"], silent=True)
        # Dovecot obeys this even in the variant that does not announce it.
        self.client._imap.uid("EXPUNGE", uids if isinstance(uids, str) else str(uids[0]))
