"""Wishes. The model reads strangers' text, so it may only pick one from the owner's words."""

import re
import unicodedata

from envoy_daemon.core.errors import Refusal
from envoy_daemon.notes.wording import digests_in, is_one_word
from envoy_daemon.store import Store

_MOST_CHARACTERS = 8000  # of all wishes, which go with every request


def save(store: Store, picked: str, own_words: str, now: float) -> str:
    """Returns the wish as the owner wrote it."""
    if not (wish := _part_of(own_words, picked)):
        raise Refusal("A wish must be part of the owner's own words; copy them exactly.")
    for earlier in store.wishes.all():
        if _part_of(earlier, wish) == earlier:
            store.wishes.remove(earlier)
    if sum(map(len, [wish, *store.wishes.all()])) > _MOST_CHARACTERS:
        raise Refusal("There is no room for this wish; the owner must drop another first.")
    store.wishes.add(wish, now)
    store.corrections.renew_wordings(digests_in(wish))
    return wish


def remove(store: Store, picked: str) -> str:
    parts = {wish: _part_of(wish, picked.removeprefix("- ")) for wish in store.wishes.all()}
    whole = [wish for wish, part in parts.items() if part == wish]
    fitting = whole or [wish for wish, part in parts.items() if part]
    if len(fitting) != 1:
        raise Refusal(f"{len(fitting)} wishes have these words; copy one from envoy/wishes.")
    store.wishes.remove(fitting[0])
    return fitting[0]


def _part_of(words: str, picked: str) -> str:
    """Whole words only. Letter case, wrapping, apostrophes and the final stop may differ."""
    words, picked = (" ".join(unicodedata.normalize("NFC", one).split()) for one in (words, picked))
    if not any(map(str.isalnum, picked)):
        return ""
    pattern = re.sub("['’]", "['’]", re.escape(picked.rstrip(".!"))) + "[.!]*"
    for found in re.finditer(pattern, words, re.IGNORECASE):
        before, part, after = words[: found.start()][-1:], found[0], words[found.end() :][:1]
        if not (is_one_word(before, part[0]) or is_one_word(part[-1], after)):
            return part
    return ""
