"""Mail that format 1 knew keeps its fingerprint of then, which held the mail's size."""

from dataclasses import replace

from envoy_daemon.core.fingerprints import format_1_fingerprint
from envoy_daemon.core.values import Stub
from envoy_daemon.store.database import Table


class OldFingerprints(Table):
    """Every write here can be repeated, so commands may make them without the lock."""

    def recall(self, stubs: list[Stub]) -> list[Stub]:
        if not self._db.value("SELECT 1 FROM old_fingerprints LIMIT 1"):
            return stubs
        found = [(stub, *self._old_of(stub)) for stub in stubs]
        self._db.run_many(
            "UPDATE old_fingerprints SET new = ? WHERE old = ? AND new IS NULL",
            ((stub.fingerprint, old) for stub, old, tied in found if not tied),
        )
        return [replace(stub, fingerprint=old) for stub, old, _ in found]

    def _old_of(self, stub: Stub) -> tuple[str, bool]:
        """The size may have changed since, so the mail's place and Message-ID count too."""
        ref = stub.ref
        rows = self._db.rows(
            """SELECT old, new NOT NULL FROM old_fingerprints
               WHERE (new IS NULL OR new = ?1) AND (old = ?2 OR new = ?1 OR (arrived = ?3 AND iif(
                   (folder, uidvalidity, uid) = (?5, ?6, ?7),
                   coalesce(message_id, ?4) = ?4, message_id = nullif(?4, ''))))
               ORDER BY (folder, uidvalidity, uid) IS (?5, ?6, ?7) DESC, old = ?2 DESC,
               new IS NULL, rowid LIMIT 1""",
            *(stub.fingerprint, format_1_fingerprint(stub.headers, stub.size), stub.arrived),
            *(stub.message_id, ref.folder, ref.uidvalidity, ref.uid),
        )
        return (rows[0][0], rows[0][1]) if rows else (stub.fingerprint, True)

    def prune(self) -> None:
        self._db.run(
            """DELETE FROM old_fingerprints WHERE old NOT IN (
               SELECT fingerprint FROM jobs UNION SELECT fingerprint FROM sightings
               UNION SELECT fingerprint FROM pins UNION SELECT mark FROM private_marks)"""
        )
