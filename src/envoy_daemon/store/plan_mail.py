"""What `backlog` knows of each mail in its plan, in order to group it."""

from collections.abc import Iterable
from typing import NamedTuple

from envoy_daemon.core.values import Advice, Mail, Nature
from envoy_daemon.store.database import EACH, Table, each
from envoy_daemon.store.job import Job

_IN_PLAN = "plan_mail CROSS JOIN jobs ON id = job WHERE +state IN ('queued', 'planned')"


class Source(NamedTuple):
    name: str  # the List-Id, or else the sender
    is_list: bool

    @staticmethod
    def of(mail: Mail) -> "Source":
        return Source(mail.list_id or mail.sender, bool(mail.list_id))


class SampleAnswer(NamedTuple):
    """What the model said about one mail."""

    folder: str
    time: str  # "now", "read", "answered", "done" or a day


class Sorted(NamedTuple):
    source: Source
    kind: int
    nature: Nature
    time: str | None  # of the model's answer, if it was asked


class PlanMail(Table):
    def add(self, job: Job, source: Source, features: bytes) -> None:
        sql = "INSERT OR IGNORE INTO plan_mail (job, source, is_list, features) VALUES (?, ?, ?, ?)"
        self._db.run(sql, job.id, *source, features)

    def note_answer(self, job: Job, advice: Advice) -> None:
        sql = "UPDATE plan_mail SET folder = ?, time = ? WHERE job = ?"
        time = "read" if advice.when == "now" and not advice.sure else str(advice.when)
        self._db.run(sql, advice.folder, time, job.id)

    def note_kinds(self, found: Iterable[tuple[int, int, Nature]]) -> None:
        """Each as the job's id, the kind and the nature."""
        self._db.run_many("UPDATE plan_mail SET kind = ?2, nature = ?3 WHERE job = ?1", found)

    def sources(self, *, only_unsorted: bool = False) -> dict[Source, int]:
        """With the number of their mails, largest first."""
        rows = self._db.rows(
            f"""SELECT plan_mail.source, is_list, count(*) FROM {_IN_PLAN} GROUP BY 1, 2
                HAVING NOT ? OR count(plan_mail.kind) < count(*) ORDER BY 3 DESC, 1""",
            only_unsorted,
        )
        return {Source(name, bool(is_list)): mails for name, is_list, mails in rows}

    def ids_from(self, source: Source) -> list[int]:
        """Newest first."""
        sql = f"""SELECT job FROM {_IN_PLAN} AND plan_mail.source = ? AND is_list = ?
                  ORDER BY arrived DESC, job"""
        return self._db.column(sql, *source)

    def features(self, ids: Iterable[int]) -> dict[int, bytes]:
        rows = self._db.rows(f"SELECT job, features FROM plan_mail WHERE job IN {EACH}", each(ids))
        return {row[0]: row[1] for row in rows}

    def answers(self, ids: Iterable[int]) -> dict[int, SampleAnswer]:
        sql = f"SELECT job, folder, time FROM plan_mail WHERE job IN {EACH} AND folder NOT NULL"
        return {job: SampleAnswer(*answer) for job, *answer in self._db.rows(sql, each(ids))}

    def sorted(self) -> dict[int, Sorted]:
        sql = "SELECT job, source, is_list, kind, nature, time FROM plan_mail WHERE kind NOT NULL"
        return {
            job: Sorted(Source(name, bool(is_list)), kind, Nature(nature), time)
            for job, name, is_list, kind, nature, time in self._db.rows(sql)
        }

    def prune(self) -> None:
        self._db.run(f"DELETE FROM plan_mail WHERE job NOT IN (SELECT job FROM {_IN_PLAN})")
