"""What a note's text says: the notes it links to, and the folders it names."""

import hashlib
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator

TEXT_ENDING = re.compile(r"(\.(md|markdown|te?xt))+$", re.IGNORECASE)
_LINK = re.compile(r"\[\[([^\[\]\n]+)\]\]")
_SENTENCE_END = re.compile(r"(?<=[.?!;])\s+|\n\s*\n")
_PASSAGE_END = re.compile(rf"{_SENTENCE_END.pattern}|(?<=[。！？])")
_LIST_NUMBER = re.compile(r"^\s*\d+\)", re.MULTILINE)
_SHORTEST_COPIED = 12  # a shorter phrase could as well be the user's own


def note_name(written: str) -> str:
    """The name in `[[name#heading|label]]`, `name.md` or `name`."""
    bare = written.strip().removeprefix("[[").removesuffix("]]")
    return TEXT_ENDING.sub("", re.split(r"[#|]", bare)[0].strip())


def links_in(note: str) -> list[str]:
    names = (note_name(link) for link in _LINK.findall(note))
    return list(dict.fromkeys(name for name in names if name))


def mentions_in(note: str, folder: str, originals: Collection[str]) -> Iterator[list[str]]:
    """For each line that names the folder in own words, the digests of it and of its sentence.

    Wrapping a note anew keeps its sentences, and adding to a list keeps its lines.
    """
    if not _names(_without_copied(note, originals), folder):
        return
    name = _PASSAGE_END.split(folder.strip())[-1] or folder  # "St. Ives" spans two sentences
    for sentence in _PASSAGE_END.split(note):
        if _names(_folded(sentence), name) and _names(_without_copied(sentence, originals), name):
            lines = [line for line in sentence.splitlines() if _names(_folded(line), name)]
            yield from ([_digest(sentence), _digest(line)] for line in lines or [sentence])


def digests_in(note: str) -> set[str]:
    sentences = _PASSAGE_END.split(note)
    return {
        _digest(piece) for sentence in sentences for piece in (sentence, *sentence.splitlines())
    }


def _digest(passage: str) -> str:
    """Of the words alone, so that markup and punctuation change nothing."""
    words = re.findall(r"[^\W_]+", _folded(_LIST_NUMBER.sub("", passage)))
    return hashlib.sha256(" ".join(words).encode()).hexdigest()[:16]


def _without_copied(note: str, originals: Iterable[str]) -> str:
    """`note` without links and without the sentences of `originals`, however they are wrapped."""
    words = _folded(note)
    copied = {
        _folded(sentence) for original in originals for sentence in _SENTENCE_END.split(original)
    }
    for sentence in sorted(copied, key=len, reverse=True):
        if len(sentence) >= _SHORTEST_COPIED:
            words = words.replace(sentence, "\n")
    return _LINK.sub("\n", words)


def _names(words: str, folder: str) -> bool:
    """Whether `words` hold the folder's path, or its last level unless that is only a number."""
    path = _folded(folder)
    level = path.rpartition("/")[2]
    name = level if any(char.isalpha() for char in level) else path
    return bool(name) and any(whole_words(re.escape(name), words))


def whole_words(pattern: str, words: str, flags: int = 0) -> Iterator[str]:
    """The matches that neither begin nor end within a word."""
    for found in re.finditer(pattern, words, flags):
        before, after = words[: found.start()][-1:], words[found.end() :][:1]
        if not (_is_one_word(before, found[0][0]) or _is_one_word(found[0][-1], after)):
            yield found[0]


def _is_one_word(left: str, right: str) -> bool:
    # Scripts without letter case, such as Chinese, may put no space between words.
    return all(char.isdigit() or char.lower() != char.upper() for char in (left, right))


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())
