"""Which file in notes_dir is which note, however an editor or its user has named it."""

import os
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from envoy_daemon.core import text
from envoy_daemon.notes.wording import TEXT_ENDING, note_name

START = "envoy/start"
MAX_LISTED = 1_000

_MARKDOWN = re.compile(r"\.(md|markdown)\b", re.IGNORECASE)
_MEANT_AS_TEXT = re.compile(r"^[^.]*$|\.(te?xt|rtfd?|docx?|odt|pages|org|rst|adoc)$", re.IGNORECASE)
_HIDDEN = (".", "~$")  # the second begins the name of Word's lock file


@dataclass
class Found:
    paths: dict[str, Path] = field(default_factory=dict)  # by the note's name
    passed_over: list[str] = field(default_factory=list)  # each says what is not read, and why
    not_markdown: dict[str, str] = field(default_factory=dict)  # likewise, by its would-be name


def name_key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def find_notes(
    root: Path, packaged: Collection[str], is_copy: Callable[[str, Path], bool]
) -> Found:
    """`is_copy` tells whether a file holds just the packaged text of that note."""
    found = Found()
    usual = {name_key(form): name for name in packaged for form in (name, name.split("/")[-1])}
    claims: dict[str, list[str]] = {}
    for file in _files_under(root, found.passed_over):
        stem = TEXT_ENDING.sub("", file)
        name = usual.get(name_key(stem), stem)
        # Any other text file may be a password.txt, so it never goes to the model.
        if name in packaged or _MARKDOWN.search(file.removeprefix(stem)):
            claims.setdefault(name, []).append(file)
        elif _MEANT_AS_TEXT.search(Path(file).name):
            found.not_markdown[note_name(file.removesuffix(Path(file).suffix))] = (
                f"{_shown(file)} is not read; if it is a note, save it as plain text with a name "
                "that ends in .md."
            )
    found.passed_over += found.not_markdown.values()

    for name, files in claims.items():
        if len(files) > 1:
            files = [file for file in files if not is_copy(name, root / file)] or files
        chosen, *others = sorted(files, key=lambda file: file != f"{name}.md")
        found.paths[name] = root / chosen
        for file in others:
            found.paths.setdefault(TEXT_ENDING.sub("", file), root / file)
            found.passed_over.append(
                f'{_shown(file)} is not read as the note "{text.line(name)}", since '
                f'"{text.line(chosen)}" is; merge the two, or rename one.'
            )
    return found


def _files_under(root: Path, passed_over: list[str]) -> Iterator[str]:
    def pass_over(folder: Path, cause: str | None) -> None:
        shown = "notes_dir" if folder == root else _shown(folder.relative_to(root).as_posix())
        passed_over.append(f"{shown} cannot be read ({cause}); check that folder.")

    def on_error(error: OSError) -> None:
        if os.path.lexists(error.filename):
            pass_over(Path(error.filename), error.strerror)

    notes = 0
    for count, (parent, folders, files) in enumerate(os.walk(root, onerror=on_error), 1):
        folders[:] = sorted(folder for folder in folders if not folder.startswith(_HIDDEN))
        for folder in folders:
            if leads_out(Path(parent, folder), root):
                pass_over(Path(parent, folder), "it is a link that leads out of notes_dir")
        for file in sorted(file for file in files if not file.startswith(_HIDDEN)):
            notes += bool(TEXT_ENDING.search(file))
            if notes > MAX_LISTED:
                break
            yield Path(parent, file).relative_to(root).as_posix()
        if max(notes, count) > MAX_LISTED:
            passed_over.append(
                f"notes_dir holds more than {MAX_LISTED:,} notes or folders, and the model is not "
                "told of the rest; give Envoy's notes a folder of their own."
            )
            return


def leads_out(path: Path, root: Path) -> bool:
    return not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(root))


def _shown(file: str) -> str:
    return f'"{text.line(file)}" in notes_dir'
