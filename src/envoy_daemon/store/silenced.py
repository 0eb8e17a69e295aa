"""What each muted or blocked mail stands for. It counts while the survey sees it in its folder."""

from envoy_daemon.core.values import INBOX, Ref, Role
from envoy_daemon.store.database import Table

# The sightings of a row's mail in the folders of its role.
_HERE = """sightings AS here INDEXED BY sightings_by_fingerprint JOIN folders ON name = here.folder
           AND folders.role = silenced.role AND vanished IS NULL
           WHERE here.fingerprint = silenced.fingerprint"""
_LIES_HERE = f"EXISTS (SELECT 1 FROM {_HERE} AND here.left IS NULL)"
# Of the folders in which a row's mail lies.
_ROLES = """(SELECT folders.role FROM sightings JOIN folders ON name = folder
            WHERE fingerprint = silenced.fingerprint AND +left IS NULL)"""


class Silenced(Table):
    def add(self, role: Role, key: str, fingerprint: str) -> None:
        self._db.run("REPLACE INTO silenced VALUES (?, ?, ?, 0)", fingerprint, role, key)

    def holds(self, role: Role, key: str) -> bool:
        sql = f"SELECT 1 FROM silenced WHERE role = ? AND key = ? AND NOT ended AND {_LIES_HERE}"
        return bool(self._db.value(f"{sql} LIMIT 1", role, key))

    def unknown(self, role: Role) -> list[Ref]:
        sql = """SELECT folder, uidvalidity, uid FROM sightings WHERE +left IS NULL
                 AND folder IN (SELECT name FROM folders WHERE role = ?1) AND NOT EXISTS (
                 SELECT 1 FROM silenced WHERE fingerprint = sightings.fingerprint AND role = ?1)"""
        return [Ref(*row) for row in self._db.rows(sql, role)]

    def end_those_dragged_out(self, role: Role, after_sighting: int) -> None:
        """A move to Trash or Junk is no drag out.

        Gmail's "Move to Inbox" leaves the label on, and a mail that loses it comes nowhere new.
        """
        self._db.run(
            f"""UPDATE silenced SET ended = 1 WHERE role = ?1 AND key IN (
                SELECT key FROM sightings AS there CROSS JOIN silenced USING (fingerprint)
                WHERE there.id > ?2 AND +there.left IS NULL AND role = ?1
                AND there.folder NOT IN (
                    SELECT name FROM folders WHERE role IN (?1, 'trash', 'junk', 'sent', 'all'))
                AND there.id > (SELECT max(here.id) FROM {_HERE})
                AND (NOT {_LIES_HERE} OR NOT ended AND there.folder = ?3 AND EXISTS (
                    SELECT 1 FROM pins WHERE fingerprint = there.fingerprint AND folder = ?3)))""",
            *(role, after_sighting, INBOX),
        )
        if not after_sighting:
            self._db.run(
                f"""UPDATE silenced SET ended = 1 WHERE role = ?1 AND key IN (
                    SELECT key FROM silenced WHERE role = ?1 AND EXISTS (SELECT 1 FROM {_HERE})
                    AND NOT {_LIES_HERE} AND 'all' IN {_ROLES}
                    AND 'trash' NOT IN {_ROLES} AND 'junk' NOT IN {_ROLES})""",
                role,
            )

    def prune(self, role: Role) -> None:
        """Mail that has left starts anew if it is dragged in again."""
        self._db.run(
            f"""DELETE FROM silenced WHERE role = ? AND NOT {_LIES_HERE}
                AND (ended OR NOT EXISTS (SELECT 1 FROM {_HERE})) AND NOT EXISTS (SELECT 1 FROM jobs
                WHERE fingerprint = silenced.fingerprint AND +state IN ('decided', 'moving'))""",
            role,
        )
