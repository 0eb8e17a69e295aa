"""Which decisions of the journal are asked for."""

from collections.abc import Collection
from dataclasses import dataclass

from envoy_daemon.core import text
from envoy_daemon.core.folder_names import fits
from envoy_daemon.core.values import INBOX
from envoy_daemon.store import Store
from envoy_daemon.store.job import Job, State

ALL = 10**9


@dataclass(frozen=True, slots=True)
class LogFilter:
    folder: str = ""  # where the mail went or will go
    sender: str = ""
    states: Collection[State] = ()
    since: float | None = None
    before: float | None = None

    def latest(self, store: Store, limit: int = ALL) -> list[Job]:
        """Newest first."""
        jobs = store.journal.latest(limit if self == LogFilter() else ALL)
        return list(filter(self._takes, jobs))[:limit]

    def _takes(self, job: Job) -> bool:
        return (
            (self.since is None or job.time >= self.since)
            and (self.before is None or job.time < self.before)
            and (not self.states or job.state in self.states)
            and (not self.sender or text.holds(job.sender, [self.sender]))
            and (not self.folder or fits(job.folder or INBOX, self.folder))
        )
