"""Check whether mail may go into the folder that the model, precedent or the user chose."""

import unicodedata
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace

from envoy_daemon.core import text
from envoy_daemon.core.errors import Refusal
from envoy_daemon.core.folder_names import find_folder, folder_key, lies_in
from envoy_daemon.core.folder_roles import own_role, role_of
from envoy_daemon.core.values import DIGEST_FOLDER, INBOX, Candidate, Precedent, Role
from envoy_daemon.store.folders import KnownFolder

MAX_NAME_LENGTH = 150
MAX_DEPTH = 6
_WORTH_OFFERING = 0.05  # the probability from which the model is offered a series' next folder


@dataclass(frozen=True, slots=True)
class Policy:
    folders: Mapping[str, KnownFolder]
    intended: Collection[str]  # chosen for other mail, though perhaps not created yet
    name_problem: Callable[[str], str | None]  # the server's objection to a new name
    own_folders: Mapping[Role, str] = field(default_factory=dict)

    def targets(self, precedent: Precedent | None = None) -> list[str]:
        """The folders that mail may be filed into, and those that would continue its series."""
        existing = {
            folder.name
            for folder in self.folders.values()
            if folder.exists and folder.role.takes_filing
        }
        coming = {name for name in self.intended if name not in self.folders}
        for candidate in precedent.candidates if precedent else ():
            if (
                candidate.series
                and candidate.probability >= _WORTH_OFFERING
                and self._in_series(candidate)
            ):
                coming.add(candidate.folder)
        return sorted((existing | coming) - {INBOX, DIGEST_FOLDER})

    def review(self, name: str) -> str:
        """The folder that `name` means, spelt as the server has it, or a `Refusal`."""
        name = unicodedata.normalize("NFC", name) if name not in self.folders else name
        if found := self._existing(name) or self._existing(name.strip()):
            return found
        levels = name.strip().split("/")
        _check_spelling(levels)
        if lies_in(name, INBOX) and not any(
            known.startswith(f"{INBOX}/") for known in self.folders
        ):
            return self.review("/".join(levels[1:]))  # the server's prefix, spelt out
        proper = ""
        for level in levels:
            proper = self._below(proper, level.strip())
        if found := self._existing(proper):
            return found
        if own_role(proper, self.own_folders):
            raise _forbidden(proper)
        if problem := self.name_problem(proper):
            raise Refusal(f'"{proper}" cannot be created: {problem}.')
        return proper

    def review_by_hand(self, name: str) -> str:
        """Like `review`, but a move by hand may also snooze, mute or block the mail."""
        if not own_role(name, self.own_folders):
            return self.review(name)
        found = self._find(name)
        if found and found in self.folders and self.folders[found].vanished is not None:
            raise Refusal(f'The folder "{found}" was deleted; choose another.')
        _check_spelling(name.split("/"))
        if not found and (problem := self.name_problem(name)):
            raise Refusal(f'"{name}" cannot be created: {problem}.')
        return found or name

    def snoozes(self, name: str) -> bool:
        return own_role(name, self.own_folders) is Role.SNOOZED

    def sure_of(self, precedent: Precedent, threshold: float) -> Candidate | None:
        """The candidate on which precedent may act alone, if its folder is still fit for that."""
        best = precedent.sure_of(threshold)
        if best and best.series:
            return self._in_series(best)
        folder = self.folders.get(best.folder) if best else None
        usable = folder and folder.exists and folder.role in (Role.ORDINARY, Role.INBOX)
        return best if usable else None

    def _in_series(self, candidate: Candidate) -> Candidate | None:
        """Its folder may be new, but not one that the user deleted."""
        try:
            name = self.review(candidate.folder)
        except Refusal:
            return None
        role = self.folders[name].role if name in self.folders else role_of(name)
        return replace(candidate, folder=name) if role is Role.ORDINARY else None

    def _find(self, name: str) -> str | None:
        existing = [folder.name for folder in self.folders.values() if folder.exists]
        return find_folder(name, [INBOX, *existing]) or find_folder(
            name, [*self.folders, *self.intended]
        )

    def _existing(self, name: str) -> str | None:
        found = self._find(name)
        folder = self.folders.get(found or "")
        if folder is None:
            return found
        if folder.vanished is not None:
            if folder.renamed_to:
                return self._existing(folder.renamed_to)
            raise Refusal(f'The user deleted the folder "{found}"; choose another.')
        if folder.role is Role.CONTAINER:
            raise Refusal(f'"{found}" holds only folders; choose one below it.')
        if not folder.role.takes_filing:
            raise _forbidden(name)
        return found

    def _below(self, parent: str, level: str) -> str:
        name = f"{parent}/{level}" if parent else level
        found = self._find(name)
        folder = self.folders.get(found or "")
        if folder and folder.exists and folder.role is Role.CONTAINER:
            return folder.name
        if found:
            return self._existing(found) or name
        if not role_of(folder_key(name)).takes_filing:
            raise _forbidden(name)
        return name


def reviewer(
    policy: Callable[[], Policy], ruled_out: Collection[str], is_lifted: Callable[[str], bool]
) -> Callable[[str], str]:
    """What checks the model's choice for one mail: the policy, and the user's corrections."""

    def review(name: str) -> str:
        folder = policy().review(name)
        if folder in ruled_out and not is_lifted(folder):
            raise Refusal(
                f'The user has twice taken mail like this out of "{folder}"; follow their '
                "corrections, or keep the mail."
            )
        return folder

    return review


def _forbidden(name: str) -> Refusal:
    return Refusal(f'Mail is never filed into "{name}"; choose another folder, or keep the mail.')


def _check_spelling(levels: list[str]) -> None:
    name = "/".join(levels)
    if len(name) > MAX_NAME_LENGTH or len(levels) > MAX_DEPTH:
        raise Refusal(f"A folder has at most {MAX_NAME_LENGTH} characters and {MAX_DEPTH} levels.")
    if any(folder_key(level).strip() in ("", ".", "..") for level in levels):
        raise Refusal('Each level of a folder needs a name, as in "Bills/2026".')
    if name[0] in "#~" or set(name) & set("*%") or text.line(name) != name:
        raise Refusal(
            "A folder has no control characters, * or %, and starts with neither # nor ~."
        )
