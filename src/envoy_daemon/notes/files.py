"""Find and read notes: the user's file if there is one, else the packaged note of that name."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path

from envoy_daemon.core import text
from envoy_daemon.core.errors import ConfigError, Refusal
from envoy_daemon.notes.wording import digests_in, links_in, mentions_in, note_name

START = "envoy/start"
MAX_NOTE_BYTES = 64_000
MAX_LISTED = 1_000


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

    def __init__(self, notes_dir: Path) -> None:
        self._dir = notes_dir

    def read(self, name: str) -> str:
        name = note_name(name)
        if (written := self._read_file(name)) is not None:
            return written
        if name in _packaged():
            return _packaged()[name]
        raise Refusal(f"There is no note {_quoted(name)}; use one of the names listed.")

    def names(self) -> list[str]:
        return sorted({*_packaged(), *self._file_names()})

    def own_names(self) -> list[str]:
        """The notes that the user wrote or edited."""
        return [name for name in self._file_names() if not self._is_unedited(name)]

    def listing(self) -> list[Note]:
        files, own = set(self._file_names()), set(self.own_names())
        listed = []
        for name in self.names():
            path = self._path(name) if name in files else None
            try:
                listed.append(Note(name, name in own, path, self.links(name)))
            except Refusal as refusal:
                listed.append(Note(name, True, path, problem=str(refusal)))
        return listed

    def links(self, name: str) -> tuple[str, ...]:
        return tuple(links_in(self.read(name)))

    def broken_links(self) -> list[tuple[str, str]]:
        """Each as the note that holds it and the name that leads nowhere."""
        notes = self.listing()
        known = {note.name for note in notes}
        return [(note.name, link) for note in notes for link in note.links if link not in known]

    def mentions(self, folder: str, unless: Callable[[str], bool] = lambda _: False) -> bool:
        """Whether a note names this folder in words that the user wrote.

        `unless` is given the digests of such a passage, as in `wordings`, and can set it aside.
        """
        for name in self._file_names():
            with suppress(Refusal):
                for digests in mentions_in(self.read(name), folder, _ever_packaged()):
                    if not any(map(unless, digests)):
                        return True
        return False

    def wordings(self) -> dict[str, float]:
        """A digest of each sentence and line, with the time of the oldest file that holds it."""
        found: dict[str, float] = {}
        for name, status in sorted(self._statuses(), key=lambda it: -it[1].st_mtime):
            with suppress(Refusal):
                found |= dict.fromkeys(digests_in(self.read(name)), status.st_mtime)
        return found

    def version(self) -> str:
        """It changes whenever a note may have."""
        files = [(name, it.st_size, it.st_ctime_ns) for name, it in self._statuses()]
        return hashlib.sha256(ascii(files).encode()).hexdigest()

    def write_packaged(self) -> list[Path]:
        """Copy the packaged notes out for editing, overwriting nothing. Returns the new files."""
        written = []
        for name, content in _packaged().items():
            path = self._path(name)
            if os.path.lexists(path):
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

    def _path(self, name: str) -> Path:
        return self._dir / f"{name}.md"

    def _statuses(self) -> Iterator[tuple[str, os.stat_result]]:
        for name in self._file_names():
            with suppress(OSError):
                yield name, self._path(name).stat()

    def _read_file(self, name: str) -> str | None:
        note = f"The note {_quoted(name)}"
        if name != text.line(name) or any(it[:1] in ("", ".") for it in name.split("/")):
            raise Refusal(f"{note} is not inside notes_dir; use a name such as {START}.")
        path = self._path(name)
        try:
            if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(self._dir)):
                raise Refusal(f"{note} is a link that leads out of notes_dir; copy it there.")
            path.lstat()
            if not path.is_file():
                raise Refusal(f"{note} is not a file; replace it with one.")
            with path.open("rb") as file:
                data = file.read(MAX_NOTE_BYTES + 1)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise Refusal(f"{note} cannot be read ({error.strerror}); check the file.") from None
        if len(data) > MAX_NOTE_BYTES:
            raise Refusal(f"{note} is larger than {MAX_NOTE_BYTES:,} bytes; split it in two.")
        with suppress(UnicodeDecodeError):
            if b"\0" not in data:  # UTF-16 without a byte order mark would pass for UTF-8
                return "\n".join(data.decode("utf-8-sig").splitlines()).strip()
        raise Refusal(f"{note} is not UTF-8 text; save it as UTF-8.")

    def _is_unedited(self, name: str) -> bool:
        try:
            return name in _packaged() and self.read(name) in _ever_packaged()
        except Refusal:
            return False

    def _file_names(self) -> list[str]:
        return sorted(islice(_names_under(self._dir), MAX_LISTED))


def _names_under(root: Path) -> Iterator[str]:
    for parent, folders, files in islice(os.walk(root), MAX_LISTED):
        folders[:] = sorted(it for it in folders if not it.startswith("."))
        for file in sorted(files):
            if file.endswith(".md") and not file.startswith("."):
                yield Path(parent, file).relative_to(root).as_posix().removesuffix(".md")


@cache
def _packaged() -> dict[str, str]:
    return _texts_under("packaged")


@cache
def _ever_packaged() -> tuple[str, ...]:
    """Users hold copies of what earlier versions wrote out, and those words are not their own."""
    return (*_packaged().values(), *_texts_under("superseded").values())


def _texts_under(folder: str) -> dict[str, str]:
    root = Path(__file__).with_name(folder)
    return {name: (root / f"{name}.md").read_text("utf-8").strip() for name in _names_under(root)}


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
