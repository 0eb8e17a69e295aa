"""Tell the user of notes that the model does not get, and hold the mail that needs one."""

import structlog

from envoy_daemon.core.errors import NoteMissing
from envoy_daemon.notes import Notes
from envoy_daemon.outbox.notices import Notices
from envoy_daemon.store import Store
from envoy_daemon.store.facts import Fact, Facts
from envoy_daemon.store.job import Wait
from envoy_daemon.store.kinds import Kind

log = structlog.get_logger()

_MOST_TOLD = 5


class _Facts(Facts):
    notes_watched = Fact("")  # the version of the notes that held mail waits to see changed


class NoteWatch:
    """Asking again would cost money and end alike, so such mail waits until a note changes."""

    def __init__(self, notes: Notes, store: Store, notices: Notices, *, in_use: bool) -> None:
        self._notes = notes
        self._store = store
        self._facts = store.facts(_Facts)
        self._notices = notices
        self._in_use = in_use
        self._checked: str | None = None  # the version of the notes

    def look(self) -> None:
        store, version = self._store, self._notes.version()
        if self._in_use and version != self._checked:
            self._checked = version
            self._tell(self._notes.problems())
        if not self._in_use or version != self._facts.notes_watched:
            store.jobs.stop_waiting(Wait.NOTES)
            self._facts.notes_watched = version
        if trouble := store.troubles.current().get("notes"):
            if any(store.jobs.waiting_for(Wait.NOTES, kind, 1) for kind in Kind):
                store.troubles.report("notes", NoteMissing(trouble.message))
            else:
                store.troubles.clear("notes")

    def _tell(self, problems: list[str]) -> None:
        if more := problems[_MOST_TOLD:]:
            problems = [*problems[:_MOST_TOLD], f"`envoyd notes` lists {len(more):,} more."]
        if message := " ".join(problems):
            subject = "Envoy does not read all your notes"
            if not self._notices.tell(f"notes {message}", subject, message):
                log.warning(message)
