"""When the user corrected Envoy, when their notes changed, and what they had it forget."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from envoy_daemon.core.values import INBOX
from envoy_daemon.store.database import EACH, Table, each
from envoy_daemon.store.job import OPEN
from envoy_daemon.store.sightings import Lesson


class Drag(NamedTuple):
    """A mail that the user has put elsewhere than Envoy did, or was going to."""

    sighting: int
    fingerprint: str
    sender: str
    subject: str
    arrived: float
    folder: str
    instead_of: str


class CorrectionTimes(Table):
    def notice(self, lessons: Mapping[str, Lesson]) -> None:
        """The lessons are by fingerprint. A correction that is drawn again keeps its time."""
        plain = (mail for mail, lesson in lessons.items() if not lesson.corrected_from)
        self._db.run(f"DELETE FROM corrections WHERE fingerprint IN {EACH}", each(plain))
        now = self._clock.now()
        self._db.run_many(
            """INSERT INTO corrections VALUES (?, ?, ?) ON CONFLICT (fingerprint) DO UPDATE
               SET put_back = excluded.put_back, noticed = excluded.noticed
               WHERE put_back != excluded.put_back""",
            (
                (mail, lesson.teaches == INBOX, now)
                for mail, lesson in lessons.items()
                if lesson.corrected_from
            ),
        )

    def drags_since(self, moment: float) -> list[Drag]:
        """Those that still teach, the latest first."""
        rows = self._db.rows(
            """SELECT id, fingerprint, sender, subject, arrived, teaches,
               coalesce(corrected_from, intended) FROM (
                   SELECT fingerprint, noticed, NULL AS intended FROM corrections
                   WHERE noticed >= ?1 UNION ALL SELECT fingerprint, updated, folder FROM jobs
                   WHERE state = 'gone' AND kind = 'new' AND updated >= ?1
               ) CROSS JOIN sightings USING (fingerprint) WHERE NOT forgotten AND +teaches NOT NULL
               AND (corrected_from NOT NULL OR teaches NOT IN (intended, 'INBOX'))
               ORDER BY noticed DESC, id DESC""",
            moment,
        )
        return [Drag(*row) for row in rows]

    def add_wordings(self, ages: Mapping[str, float]) -> None:
        """By digest, each with its age in seconds. One that is known keeps its time."""
        now = self._clock.now()
        rows = ((digest, now - age) for digest, age in ages.items())
        self._db.run_many("INSERT OR IGNORE INTO wordings VALUES (?, ?)", rows)

    def renew_wordings(self, digests: Collection[str]) -> None:
        """The user has said this again."""
        rows = ((digest, self._clock.now()) for digest in digests)
        self._db.run_many("INSERT OR REPLACE INTO wordings VALUES (?, ?)", rows)

    def is_worded_before(self, digest: str, moment: float) -> bool:
        sql = "SELECT 1 FROM wordings WHERE digest = ? AND since < ?"
        return bool(self._db.value(sql, digest, moment))

    def forget(self, fingerprints: Collection[str]) -> None:
        """Drop these mails' past. The lock's holder draws their lessons again in its next pass."""
        mails, theirs = each(fingerprints), f"fingerprint IN {EACH}"
        with self._db.transaction(durable=True):
            for table in ("corrections", "pins"):
                self._db.run(f"DELETE FROM {table} WHERE {theirs}", mails)
            self._db.run(f"DELETE FROM sightings WHERE {theirs} AND +left NOT NULL", mails)
            self._db.run(f"UPDATE sightings SET forgotten = 1, settled = 0 WHERE {theirs}", mails)
            sql = f"UPDATE jobs SET forgotten = 1 WHERE {theirs} AND +state NOT IN {EACH}"
            self._db.run(sql, mails, each(OPEN))
