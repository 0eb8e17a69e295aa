"""The journal: the jobs as the user looks them up afterwards."""

from collections.abc import Collection

from envoy_daemon.store.database import EACH, Table, each
from envoy_daemon.store.job import OPEN, UNDER_WAY, Job, select
from envoy_daemon.store.kinds import FILINGS, IN_SENT, LISTED, Kind

RETENTION_DAYS = 400


class Journal(Table):
    def latest(self, limit: int) -> list[Job]:
        """Decisions and parked mail, newest first."""
        return select(
            self._db,
            f"""+kind IN {EACH} AND (decided IS NOT NULL OR state = 'parked')
               ORDER BY coalesce(decided, updated) DESC, id DESC LIMIT ?""",
            each(LISTED),
            limit,
        )

    def latest_filings(self) -> list[tuple[str, str]]:
        """The sender and the folder, among the latest jobs, newest first."""
        rows = self._db.rows(
            f"""SELECT sender, coalesce(corrected_to, folder) FROM
               (SELECT * FROM jobs ORDER BY id DESC LIMIT 1000) WHERE state = 'filed'
               AND kind IN {EACH} ORDER BY id DESC""",
            each([*FILINGS, Kind.HAND]),
        )
        return [(sender, folder) for sender, folder in rows]

    def filed_since(self, moment: float, kinds: Collection[Kind] = FILINGS) -> list[Job]:
        condition = f"state = 'filed' AND kind IN {EACH} AND updated >= ? ORDER BY id"
        return select(self._db, condition, each(kinds), moment)

    def decided_since(self, moment: float) -> list[Job]:
        return select(self._db, "decided >= ? ORDER BY id", moment)

    def parked(self) -> list[Job]:
        """Parked mail that the user has not dealt with. Reading does not file a decided mail."""
        return select(
            self._db,
            f"""state = 'parked' AND kind NOT IN {EACH} AND (kind != 'new' OR uid IN unread
               OR (condition NOT NULL AND folder NOT NULL)) AND NOT EXISTS (
               SELECT 1 FROM jobs AS later WHERE later.fingerprint = jobs.fingerprint
               AND later.uid = jobs.uid AND later.id > jobs.id) ORDER BY id""",
            each(IN_SENT),
        )

    def why_queued(self) -> list[str]:
        sql = f"""SELECT DISTINCT CASE WHEN remark != '' THEN remark
                  WHEN waits_for IN ('model', 'group') THEN 'held up by the model or its budget'
                  WHEN waits_for = 'notes' THEN 'held up by a note that the model cannot get'
                  WHEN waits_for = 'pause' THEN 'held up by the pause'
                  WHEN waits_for != 'user' THEN 'held up by the survey of your folders'
                  ELSE 'held up until `envoyd backlog` is run again' END
                  FROM jobs WHERE state IN {EACH} AND remark || waits_for != '' LIMIT 5"""
        return self._db.column(sql, each(UNDER_WAY))

    def filed(self) -> int:
        sql = f"SELECT count(*) FROM jobs WHERE state IN ('filed', 'undone') AND kind IN {EACH}"
        return int(self._db.value(sql, each(FILINGS)))

    def usual_cost(self) -> float:
        """What the model's latest decisions cost, on average."""
        condition = "decided_by = 'llm' AND +kind != 'sent' ORDER BY decided DESC LIMIT 100"
        latest = select(self._db, condition)
        return sum(job.effort.cost_usd for job in latest) / max(1, len(latest))

    def corrections(self) -> int:
        sql = "SELECT count(*) FROM jobs WHERE corrected_to NOT NULL AND kind != 'digest'"
        return int(self._db.value(sql))

    def prune(self, now: float) -> None:
        """Forget old jobs, except those of mail that still lies unread in INBOX."""
        self._db.run(
            f"""DELETE FROM jobs WHERE updated < ? AND state NOT IN {EACH}
                AND (state IN ('filed', 'gone') OR uid NOT IN unread)""",
            now - RETENTION_DAYS * 86400,
            each(OPEN),
        )
