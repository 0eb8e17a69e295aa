"""What the user's mail says of its senders: their names and domains, and how their checks went."""

from collections.abc import Iterable
from typing import NamedTuple

from envoy_daemon.core.values import Mail, Ref
from envoy_daemon.store.database import EACH, Table, each

_LATEST = 200  # mails that speak for a name or a domain


class KnownSender(NamedTuple):
    address: str
    domain: str
    name_key: str
    is_firm: bool
    mails: int


class Check(NamedTuple):
    passed: bool
    sender: str
    is_firm: bool


class KnownSenders(Table):
    def _has_filed(self, condition: str, *parameters: object) -> bool:
        sql = f"SELECT 1 FROM known_mail WHERE {condition} AND is_filed LIMIT 1"
        return bool(self._db.value(sql, *parameters))

    def _senders(self, condition: str, *parameters: object) -> list[KnownSender]:
        rows = self._db.rows(
            f"""SELECT sender, domain, name_key, avg(is_firm) > 0.5, count(*) FROM (
                SELECT * FROM known_mail WHERE {condition} AND is_filed LIMIT {_LATEST})
                GROUP BY sender, name_key ORDER BY count(*) DESC""",
            *parameters,
        )
        return [KnownSender(*row) for row in rows]

    def knows(self, domain: str, name_key: str) -> bool:
        return self._has_filed("domain = ? AND name_key = ?", domain, name_key)

    def knows_domain(self, domain: str) -> bool:
        return self._has_filed("domain = ?", domain)

    def knows_address(self, address: str) -> bool:
        return self._has_filed("author = ?", address)

    def knows_route(self, via: str, domain: str) -> bool:
        """Whether this list or forwarder has brought mail from elsewhere, or broken a check."""
        return self._has_filed("via = ? AND via != '' AND (domain != ? OR NOT passed)", via, domain)

    def named(self, name_key: str) -> list[KnownSender]:
        return self._senders("name_key = ?", name_key) if name_key else []

    def at(self, domain: str) -> list[KnownSender]:
        return self._senders("domain = ?", domain)

    def domains(self) -> list[str]:
        sql = "SELECT DISTINCT domain FROM known_mail WHERE domain != '' AND is_filed"
        return self._db.column(sql)

    def subjects_of(self, address: str) -> list[str]:
        sql = """SELECT subject FROM sightings WHERE sender = ? AND teaches NOT NULL
                 AND +folder != 'INBOX' ORDER BY arrived DESC LIMIT 30"""
        return self._db.column(sql, address)

    def latest_checks(self, domain: str, address: str | None = None) -> list[Check]:
        """The last three. A failure counts only once it is filed, or a forger could send two."""
        rows = self._db.rows(
            """SELECT passed, sender, is_firm FROM known_mail
               WHERE domain = ?1 AND iif(?2 IS NULL, is_firm, sender = ?2)
               AND (passed OR (NOT passed AND (via = '' OR is_firm) AND is_filed))
               ORDER BY arrived DESC LIMIT 3""",
            *(domain, address),
        )
        return [Check(*row) for row in rows]

    def is_new(self, mail: Mail) -> bool:
        """Whether no earlier mail from its sender is known."""
        sql = "SELECT 1 FROM known_mail WHERE author = ? AND fingerprint != ? AND arrived <= ?"
        author, stub = mail.true_sender or mail.sender, mail.stub
        return not self._db.value(f"{sql} LIMIT 1", author, stub.fingerprint, stub.arrived)

    def name_in_sent(self, address: str) -> str:
        sql = """SELECT name FROM known_mail WHERE author = ? AND was_sent AND name != ''
                 ORDER BY arrived DESC LIMIT 1"""
        return str(self._db.value(sql, address) or "")

    def name_of(self, address: str, fingerprint: str = "") -> str:
        """The name on this mail, or else on the address's latest. A forgery has none."""
        sql = """SELECT iif(imitates = '', name, '') FROM known_mail WHERE fingerprint = ?2
                 AND (name != '' OR imitates != '') UNION ALL SELECT * FROM (
                     SELECT name FROM known_mail WHERE author = ?1 AND name != ''
                     AND imitates = '' AND passed IS NOT 0 ORDER BY arrived DESC LIMIT 1)"""
        return str(self._db.value(sql, address, fingerprint) or "")

    def filed_mail(self, senders: Iterable[str], recipient: str) -> list[int]:
        """The sightings of some. An older version did not note which addresses are recipients."""
        sql = f"""SELECT id FROM sightings JOIN known_mail AS mail USING (fingerprint)
                  WHERE sightings.sender IN {EACH} AND teaches NOT NULL AND +folder != 'INBOX'
                  AND passed IS NOT 0 AND instr(
                      char(10) || iif(recipients = '', mail.addresses, recipients) || char(10), ?)
                  LIMIT 20"""
        return self._db.column(sql, each(senders), f"\n{recipient}\n")

    def note_imitations(self, imitated: dict[str, str]) -> None:
        """For each fingerprint, the address that its mail poses as, or "" if it is honest."""
        self._db.run_many(
            "UPDATE known_mail SET imitates = ?2 WHERE fingerprint = ?1 AND imitates != ?2",
            imitated.items(),
        )

    # Mail that an older version has read, without noting its sender's name or check

    def to_read_again(self, limit: int) -> dict[str, Ref | None]:
        rows = self._db.rows(
            """SELECT mail.fingerprint, folder, uidvalidity, uid FROM known_mail AS mail
               LEFT JOIN sightings ON sightings.fingerprint = mail.fingerprint AND left IS NULL
               WHERE name_key IS NULL ORDER BY folder LIMIT ?""",
            limit,
        )
        return {key: Ref(*place) if place[0] else None for key, *place in rows}

    def do_without(self, fingerprints: Iterable[str]) -> None:
        sql = (
            f"UPDATE known_mail SET name_key = '' WHERE name_key IS NULL AND fingerprint IN {EACH}"
        )
        self._db.run(sql, each(fingerprints))
