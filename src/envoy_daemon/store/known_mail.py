"""Who wrote each mail, to whom, and what it answers. Conversations and privacy both go by it."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from envoy_daemon.core.domains import organisation
from envoy_daemon.core.lookalikes import is_from_firm, name_key
from envoy_daemon.core.values import Mail, Ref
from envoy_daemon.store.database import EACH, Table, each

_MOST = 1000  # rows that an open question looks at
_LONGEST_NAME = 120


class KnownMail(NamedTuple):
    fingerprint: str
    message_id: str
    references: list[str]
    addresses: list[str]  # all that it names, or poses as
    recipients: list[str]
    sender: str
    arrived: float
    was_sent: bool  # it lies in Sent
    by_person: bool
    is_called_forward: bool  # by its subject
    looks_forged: bool


class KnownMails(Table):
    """Every write here can be repeated, so commands may make them without the lock."""

    def note(self, mails: Iterable[Mail], *, were_sent: bool = False) -> None:
        """A mail may be read again with or without its text, which can quote further addresses."""
        self._db.run_many(
            """INSERT INTO known_mail (fingerprint, message_id, refers_to, addresses, recipients,
               sender, author, arrived, was_sent, by_person, is_called_forward,
               name, name_key, domain, is_firm, passed, via)
               VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17)
               ON CONFLICT (fingerprint)
               DO UPDATE SET message_id = ?2, refers_to = ?3, recipients = ?5,
               author = ?7, arrived = ?8, was_sent = max(was_sent, ?9), by_person = ?10,
               is_called_forward = ?11, name = ?12, name_key = ?13, domain = ?14,
               is_firm = ?15, passed = ?16, via = ?17,
               addresses = iif(length(?4) > length(addresses), ?4, addresses)
               WHERE ?9 > was_sent OR length(?4) > length(addresses) OR by_person IS NULL
               OR domain != ?14""",
            (
                (
                    *(mail.stub.fingerprint, mail.message_id, " ".join(mail.references)),
                    *("\n".join(dict.fromkeys(mail.addresses)), "\n".join(mail.recipients)),
                    *(mail.sender, mail.true_sender or mail.sender, mail.stub.arrived, were_sent),
                    *(not mail.generated, mail.is_called_forward),
                    mail.sender_name[:_LONGEST_NAME],
                    *(name_key(mail.sender_name), organisation(mail.sender)),
                    *(is_from_firm(mail), mail.passed, mail.via),
                )
                for mail in mails
            ),
        )

    def _select(self, condition: str, *parameters: object, most: int = _MOST) -> list[KnownMail]:
        rows = self._db.rows(
            f"""SELECT fingerprint, message_id, refers_to,
                addresses || iif(imitates = '', '', char(10) || imitates), recipients, sender,
                arrived, was_sent, by_person IS 1, is_called_forward, imitates != '' FROM known_mail
                WHERE {condition} ORDER BY rowid DESC LIMIT {most}""",
            *parameters,
        )
        return [
            KnownMail(key, own_id, references.split(), named.split("\n"), to.splitlines(), *rest)
            for key, own_id, references, named, to, *rest in rows
        ]

    def known(self, fingerprints: Iterable[str]) -> list[KnownMail]:
        return self._select(f"fingerprint IN {EACH}", each(fingerprints), most=-1)

    def unknown_in(self, folders: Iterable[str]) -> list[Ref]:
        """The mail there of which the survey knows only the place."""
        sql = f"""SELECT folder, uidvalidity, uid FROM sightings WHERE folder IN {EACH}
                  AND +left IS NULL AND fingerprint NOT IN (SELECT fingerprint FROM known_mail)
                  ORDER BY folder, uid"""
        return [Ref(*row) for row in self._db.rows(sql, each(folders))]

    def before(self, references: Iterable[str]) -> list[KnownMail]:
        """The mails with these Message-IDs, those that they answer, and so on."""
        found: list[KnownMail] = []
        asked: set[str] = set()
        wanted = set(references)
        while wanted and len(found) < _MOST:
            asked |= wanted
            found += (parents := self._select(f"message_id IN {EACH}", each(wanted)))
            wanted = {key for parent in parents for key in parent.references} - asked
        return found

    # Replies

    def note_replies(self, mails: Iterable[Mail]) -> None:
        """Have `replies_to` find these."""
        self._db.run_many(
            "INSERT OR IGNORE INTO replies VALUES (?, ?)",
            ((key, mail.stub.fingerprint) for mail in mails for key in mail.references),
        )

    def replies_to(self, message_ids: Collection[str]) -> list[KnownMail]:
        condition = f"fingerprint IN (SELECT fingerprint FROM replies WHERE answers IN {EACH})"
        return self._select(condition, each(message_ids))

    # Correspondents

    def note_recipients(self, sent: Iterable[Mail]) -> None:
        addresses = ((address,) for mail in sent for address in (*mail.to, *mail.cc))
        self._db.run_many("INSERT OR IGNORE INTO written_to VALUES (?)", addresses)

    def has_written_to(self, address: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM written_to WHERE address = ?", address))

    def forget_recipients(self) -> None:
        self._db.run("DELETE FROM written_to")

    def latest(self, *, were_sent: bool) -> list[KnownMail]:
        return self._select("was_sent = ?", were_sent)

    def homes_of(self, author: str) -> dict[str | None, int]:
        """How many of their mails have lain in each private folder, and how many in none."""
        sql = "SELECT home, count(*) FROM known_mail WHERE author = ? GROUP BY home"
        return {row[0]: row[1] for row in self._db.rows(sql, author)}

    def thrown_away(self, mail: Mail) -> list[str | None]:
        """For each of its author's last mails in INBOX: "junk" or "trash" if it went there."""
        sql = """SELECT (SELECT iif(role IN ('junk', 'trash'), role, NULL) FROM sightings
                     JOIN folders ON name = folder WHERE fingerprint = known_mail.fingerprint
                     AND role != 'all' ORDER BY left IS NULL DESC, id DESC LIMIT 1)
                 FROM known_mail WHERE author = ? AND fingerprint != ? AND EXISTS (
                     SELECT 1 FROM jobs WHERE fingerprint = known_mail.fingerprint
                     AND +kind = 'new' AND forgery = '') ORDER BY rowid DESC LIMIT 10"""
        return self._db.column(sql, mail.true_sender or mail.sender, mail.stub.fingerprint)

    def authors_behind(self, alias: str) -> list[str]:
        sql = "SELECT DISTINCT author FROM known_mail WHERE sender = ? AND sender != author"
        return self._db.column(sql, alias)

    def prune(self) -> None:
        self._db.run(
            """DELETE FROM known_mail WHERE NOT was_sent AND fingerprint NOT IN (
               SELECT fingerprint FROM jobs UNION SELECT fingerprint FROM sightings
               UNION SELECT mark FROM private_marks)"""
        )
        self._db.run(
            "DELETE FROM replies WHERE fingerprint NOT IN (SELECT fingerprint FROM known_mail)"
        )
