"""Whether a note came after the user's corrections, and so has the last word.

A file's time says little, since a sync, a copy or an edit elsewhere renews it. So each sentence
dates from the survey's pass that first met it. A correction does too, and in a tie the note wins.
"""

import time
from collections.abc import Iterable
from functools import partial
from math import inf

from envoy_daemon.core.values import Example, Precedent
from envoy_daemon.notes import Notes
from envoy_daemon.store import Store
from envoy_daemon.store.facts import Fact, Facts

_RECORD_EVERY_SECONDS = 60
_COARSEST_FILE_TIME = 2


class _Facts(Facts):
    # When the notes were last looked at, and their version then.
    notes = Fact[tuple[float, str | None]]((inf, None))


class NoteChanges:
    def __init__(self, notes: Notes, store: Store) -> None:
        self._notes = notes
        self._store = store
        self._facts = store.facts(_Facts)

    def look(self) -> None:
        """After a pass of the survey, which has noticed the corrections made until now."""
        now, version = time.time(), self._notes.version()  # the clock that dates the files
        looked, known = self._facts.notes
        if version == known and abs(now - looked) < _RECORD_EVERY_SECONDS:
            return
        wordings = self._notes.wordings() if version != known else {}
        # Words in a file from before the last look were restored, or are older than this state.
        before = min(now, looked - _COARSEST_FILE_TIME)
        ages = {
            wording: now - saved if saved < before else 0 for wording, saved in wordings.items()
        }
        with self._store.transaction():
            self._store.corrections.add_wordings(ages)
            self._facts.notes = (now, version)

    def allow(self, precedent: Precedent, folder: str) -> bool:
        """Whether they lift the corrections that took such mail out of the folder."""
        corrections = (drag for drag in precedent.drags if not drag.is_put_back)
        drags = (drag for drag in corrections if drag.corrected_from == folder)
        return self._name_since(folder, drags)

    def release(self, precedent: Precedent, folder: str) -> bool:
        """Whether they let such mail go to the folder, though it was dragged back to INBOX."""
        return self._name_since(folder, (drag for drag in precedent.drags if drag.is_put_back))

    def _name_since(self, folder: str, drags: Iterable[Example]) -> bool:
        moment = max((drag.corrected_at for drag in drags), default=0)
        is_old = partial(self._store.corrections.is_worded_before, moment=moment)
        return self._notes.mentions(folder, unless=is_old)
