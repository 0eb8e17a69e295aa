"""What the owner has asked for by mail.

The model reads strangers' text, so it may only pick a wish from the owner's own words.
"""

import re
import unicodedata

from envoy_daemon.core.errors import Refusal
from envoy_daemon.notes.wording import whole_words
from envoy_daemon.store.database import Table

_MOST_CHARACTERS = 8000  # of all wishes, which go with every request


class Wishes(Table):
    def all(self) -> dict[str, float]:
        """Each with the time when it was saved, oldest first."""
        rows = self._db.rows("SELECT words, saved FROM wishes ORDER BY rowid")
        return {row[0]: row[1] for row in rows}

    def save(self, picked: str, own_words: str, now: float) -> str:
        """Returns the wish as the owner wrote it. Call it within a transaction."""
        if not (wish := _part_of(own_words, picked)):
            raise Refusal("A wish must be part of the owner's own words; copy them exactly.")
        for earlier in self.all():
            if _part_of(earlier, wish) == earlier:
                self._db.run("DELETE FROM wishes WHERE words = ?", earlier)
        if sum(map(len, [wish, *self.all()])) > _MOST_CHARACTERS:
            raise Refusal("There is no room for this wish; the owner must drop another first.")
        self._db.run("INSERT OR REPLACE INTO wishes VALUES (?, ?)", wish, now)
        return wish

    def remove(self, picked: str) -> str:
        parts = {wish: _part_of(wish, picked.removeprefix("- ")) for wish in self.all()}
        whole = [wish for wish, part in parts.items() if part == wish]
        fitting = whole or [wish for wish, part in parts.items() if part]
        if len(fitting) != 1:
            raise Refusal(f"{len(fitting)} wishes have these words; copy one from envoy/wishes.")
        self._db.run("DELETE FROM wishes WHERE words = ?", fitting[0])
        return fitting[0]


def _part_of(words: str, picked: str) -> str:
    """Whole words only. Letter case, wrapping, apostrophes and the final stop may differ."""
    words, picked = (" ".join(unicodedata.normalize("NFC", one).split()) for one in (words, picked))
    if not any(map(str.isalnum, picked)):
        return ""
    pattern = re.sub("['’]", "['’]", re.escape(picked.rstrip(".!"))) + "[.!]*"
    return next(whole_words(pattern, words, re.IGNORECASE), "")
