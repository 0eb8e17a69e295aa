"""Read notes: the user's file if there is one, else the packaged note of that name."""

import errno
import hashlib
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from envoy_daemon.core import charsets, text
from envoy_daemon.core.errors import ConfigError, NoteMissing, Refusal
from envoy_daemon.notes.finding import START, Found, find_notes, leads_out, name_key
from envoy_daemon.notes.wording import digests_in, links_in, mentions_in, note_name

WISHES = "envoy/wishes"  # a note that lies in the account's state
MAX_NOTE_BYTES = 64_000  # in UTF-8
_MAX_FILE_BYTES = 4 * MAX_NOTE_BYTES  # in UTF-16, a line's end takes four
MAX_NAMES_BYTES = 8_000  # of the list of the user's notes that goes with every mail


class _Unreadable(Refusal):
    """There is such a file, unlike for a name that the model has made up."""


@dataclass(frozen=True, slots=True)
class Note:
    name: str
    own: bool  # the user's file, with something other than the packaged text in it
    path: Path | None  # None if it exists only in the package
    links: tuple[str, ...] = ()
    problem: str | None = None  # why it cannot be read


class Notes:
    """Nothing of the user's is kept in memory, so an edit holds from the next mail.

    A `Refusal` may be shown to the model, so it names no path on this machine.
    """

    def __init__(self, notes_dir: Path, wishes: Callable[[], Mapping[str, float]] = dict) -> None:
        """`wishes` gives the owner's wishes by mail, oldest first, each with its time."""
        self._dir = notes_dir
        self._wishes = wishes

    def wishes(self) -> str:
        return "\n\n".join(f"- {wish}" for wish in self._wishes())

    def read(self, name: str) -> str:
        name, paths = note_name(name), self._find().paths
        if name != text.line(name) or any(level[:1] in ("", ".") for level in name.split("/")):
            raise Refusal(
                f"The note {_quoted(name)} is not inside notes_dir; use one like {START}."
            )
        name = _meant(name, self.names()) or name
        return self._text(name, paths.get(name))

    def require(self, name: str) -> bool:
        """Whether there is such a note. Raises `NoteMissing` if the user means there to be one."""
        try:
            self.read(name)
        except _Unreadable as cause:
            raise NoteMissing(str(cause)) from None
        except Refusal:
            not_markdown = self._find().not_markdown
            if meant := _meant(note_name(name), not_markdown):
                raise NoteMissing(not_markdown[meant]) from None
            for holder, link in self.broken_links():
                if _meant(note_name(name), [link]):
                    raise NoteMissing(
                        f"The note {_quoted(holder)} links to {_quoted(link)}, which does not "
                        "exist; create that note, or correct the link."
                    ) from None
            return False
        return True

    def names(self) -> list[str]:
        return sorted({*_packaged(), *self._find().paths, *self._wishes_name()})

    def own_names(self) -> list[str]:
        """The notes that the user wrote or edited."""
        paths = sorted(self._find().paths.items())
        written = [name for name, path in paths if not self._is_copy(name, path)]
        return list(dict.fromkeys(written + self._wishes_name()))

    def listing(self) -> list[Note]:
        paths, listed = self._find().paths, []
        for name in self.names():
            path = paths.get(name)
            try:
                written = self._text(name, path)
            except Refusal as refusal:
                listed.append(Note(name, True, path, problem=str(refusal)))
            else:
                own = written != _packaged().get(name)
                listed.append(Note(name, own, path, tuple(links_in(written))))
        return listed

    def problems(self) -> list[str]:
        """All that cannot be read or is passed over, each as a sentence."""
        return [note.problem for note in self.listing() if note.problem] + self.other_problems()

    def other_problems(self) -> list[str]:
        """Those that belong to no listed note."""
        problems = []
        names = [text.line(name) for name in self.own_names() if name != START]
        if sum(len(name.encode()) + 1 for name in names) > MAX_NAMES_BYTES:
            problems.append(
                f"The names of your notes take more than {MAX_NAMES_BYTES:,} bytes, so the model "
                "is not told of the last ones; merge some notes."
            )
        return [*problems, *self._find().passed_over]

    def broken_links(self) -> list[tuple[str, str]]:
        """Each as the note that holds it and the name that leads nowhere."""
        notes = self.listing()
        known = {note.name for note in notes}
        return [
            (note.name, link) for note in notes for link in note.links if not _meant(link, known)
        ]

    def mentions(self, folder: str, unless: Callable[[str], bool] = lambda _: False) -> bool:
        """Whether a note names this folder in words that the user wrote.

        `unless` is given the digests of such a passage, as in `wordings`, and can set it aside.
        """
        for name, path in (dict.fromkeys(self._wishes_name()) | self._find().paths).items():
            with suppress(Refusal):
                for digests in mentions_in(self._text(name, path), folder, _packaged().values()):
                    if not any(map(unless, digests)):
                        return True
        return False

    def wordings(self) -> dict[str, float]:
        """A digest of each sentence and line, with the time of the oldest file that holds it."""
        wishes = self._wishes().items()
        found = {digest: saved for wish, saved in wishes for digest in digests_in(wish)}
        newest_first = sorted(_statuses(self._find()), key=lambda note: -note[2].st_mtime)
        for name, path, status in newest_first:
            with suppress(Refusal):
                found |= dict.fromkeys(digests_in(self._text(name, path)), status.st_mtime)
        return found

    def version(self) -> str:
        """It changes whenever a note may have."""
        found = self._find()
        files = [(str(path), stat.st_size, stat.st_ctime_ns) for _, path, stat in _statuses(found)]
        state = (files, found.passed_over, *self._wishes().items())
        return hashlib.sha256(ascii(state).encode()).hexdigest()

    def digest(self) -> str:
        """Of what the user's own notes say."""
        own = {}
        for name in self.own_names():
            with suppress(Refusal):  # the model could not read it either
                own[name] = self.read(name)
        return hashlib.sha256(repr(sorted(own.items())).encode()).hexdigest()

    def write_packaged(self) -> list[Path]:
        """Copy the packaged notes out for editing, overwriting nothing. Returns the new files."""
        written, taken = [], self._find().paths
        for name, content in _packaged().items():
            path = self._dir / f"{name}.md"
            if name in taken or os.path.lexists(path):
                continue
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                _create(path, content)
            except OSError as error:
                raise ConfigError(
                    f"Cannot write {path} ({error.strerror}); set notes_dir to a writable folder."
                ) from None
            written.append(path)
        return written

    def _find(self) -> Found:
        return find_notes(self._dir, _packaged(), self._is_copy)

    def _wishes_name(self) -> list[str]:
        return [WISHES] if self._wishes() else []

    def _text(self, name: str, path: Path | None) -> str:
        """Without a path, the usual one is tried: it may lie where nothing could be listed."""
        written = self._read_file(name, path or self._dir / f"{name}.md")
        if name == WISHES and (wishes := self.wishes()):
            return f"{written or ''}\n\n{wishes}".strip()
        if written is not None:
            return written
        if name in _packaged():
            return _packaged()[name]
        raise Refusal(f"There is no note {_quoted(name)}; use one of the names listed.")

    def _read_file(self, name: str, path: Path) -> str | None:
        note = f"The note {_quoted(name)}"
        try:
            if leads_out(path, self._dir):
                raise _Unreadable(f"{note} is a link that leads out of notes_dir; copy it there.")
            path.lstat()
            if not path.is_file():
                raise _Unreadable(f"{note} is not a file; replace it with one.")
            with path.open("rb") as file:
                data = file.read(_MAX_FILE_BYTES + 1)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            if error.errno == errno.ENAMETOOLONG:
                return None
            raise _Unreadable(
                f"{note} cannot be read ({error.strerror}); check the file."
            ) from None
        written = "\n".join(charsets.decode_whole(data).splitlines()).strip()
        if len(data) > _MAX_FILE_BYTES or len(written.encode()) > MAX_NOTE_BYTES:
            raise _Unreadable(f"{note} is larger than {MAX_NOTE_BYTES:,} bytes; split it in two.")
        if "\0" in written:  # UTF-16 without a byte order mark, or a word processor's file
            raise _Unreadable(f"{note} is not plain text; save it as UTF-8.")
        return written

    def _is_copy(self, name: str, path: Path) -> bool:
        try:
            return name in _packaged() and self._read_file(name, path) == _packaged()[name]
        except Refusal:
            return False


def _meant(name: str, among: Collection[str]) -> str | None:
    """Letter case and the folder may be off, as long as only one note fits."""
    if name in among:
        return name
    for key in (name_key, lambda note: name_key(note).rpartition("/")[2]):
        if len(fitting := [note for note in among if key(note) == key(name)]) == 1:
            return fitting[0]
    return None


def _statuses(found: Found) -> Iterator[tuple[str, Path, os.stat_result]]:
    for name, path in found.paths.items():
        with suppress(OSError):
            yield name, path, path.stat()


@cache
def _packaged() -> dict[str, str]:
    root = Path(__file__).with_name("packaged")
    return {
        path.relative_to(root).with_suffix("").as_posix(): path.read_text("utf-8").strip()
        for path in sorted(root.rglob("*.md"))
    }


def _create(path: Path, content: str) -> None:
    file = path.open("x", encoding="utf-8")
    try:
        with file:
            file.write(content + "\n")
    except OSError:
        path.unlink()  # half a note would override the whole packaged one
        raise


def _quoted(name: str) -> str:
    return f'"{text.line(name)[:200]}"'
