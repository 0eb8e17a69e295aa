"""Folder names: Envoy's (Unicode, "/", no prefix) and the server's, which are called paths here."""

import unicodedata
from collections.abc import Mapping, Sequence
from functools import cached_property

from envoy_daemon.core.folder_names import find_folder
from envoy_daemon.core.folder_roles import own_role, role_of
from envoy_daemon.core.values import INBOX, Folder, Role
from envoy_daemon.imap.exchange import Groupware
from envoy_daemon.imap.paths import Entry, Namespaces, decode, encode

MAX_PATH = 250  # a Maildir folder's whole path is one file name


class Names:
    """One LIST of the server's folders. Each name leads back to exactly the path that it gave."""

    def __init__(
        self,
        entries: Sequence[Entry],
        namespaces: Namespaces,
        refused: str = "",
        *,
        exchange: bool = False,
        own_folders: Mapping[Role, str] | None = None,
    ) -> None:
        """`refused` holds the characters that this server is known not to take in a new name."""
        by_path = {entry.path: entry for entry in entries if entry.path}
        inbox = by_path.setdefault(b"INBOX", Entry(b"INBOX", _any_separator(entries)))
        self.separator = inbox.separator or _any_separator(entries)
        self._namespaces = namespaces
        self._refused = refused
        self._own_folders = own_folders
        # Proton Bridge takes folders only below "Folders", and NAMESPACE does not tell.
        self._proton = all(
            path in by_path and not by_path[path].selectable for path in (b"Folders", b"Labels")
        )
        self._prefix = b"Folders/" if self._proton else namespaces.personal[0]
        self._entries: dict[str, Entry] = {INBOX: inbox}
        del by_path[b"INBOX"]
        by_path.pop(self._prefix.removesuffix(self.separator), None)
        named = [(self._name_of(entry), entry) for entry in by_path.values()]
        # Of two paths that read the same, the one that Envoy would have made keeps the name.
        named.sort(
            key=lambda named: (named[0], self._new_path(named[0]) != named[1].path, named[1].path)
        )
        taken = {name for name, _ in named}
        for name, entry in named:
            unique, count = name, 1
            while (
                unique.upper() == INBOX
                or unique in self._entries
                or (count > 1 and unique in taken)
            ):
                count += 1
                unique = f"{name} ({count})"
            self._entries[unique] = entry
        self._groupware = Groupware(self._entries, announced=exchange)

    def __len__(self) -> int:
        return len(self._entries)

    def has(self, path: bytes) -> bool:
        return any(entry.path == path for entry in self._entries.values())

    def selectable_from(self, start: bytes) -> set[bytes]:
        return {
            entry.path
            for entry in self._entries.values()
            if entry.selectable and entry.path.startswith(start)
        }

    def spelling_of(self, name: str) -> str:
        return find_folder(name, self._entries) or name

    def folders(self) -> list[Folder]:
        return list(self._folders)

    @cached_property
    def _folders(self) -> list[Folder]:
        roles: dict[str, Role] = {}
        for name, entry in self._entries.items():
            role = self._role_of(name, entry)
            # What lies below a flagged Trash is trash, whatever the two are called.
            parent = roles.get(name.rpartition("/")[0], Role.ORDINARY)
            inherits = role.takes_filing and not parent.takes_filing
            roles[name] = parent if inherits and parent is not Role.CONTAINER else role
        return [Folder(name, role) for name, role in roles.items()]

    def path(self, name: str) -> bytes:
        """The path of a folder, which need not exist."""
        if name.upper() == INBOX:
            return b"INBOX"
        if entry := self._entries.get(name):
            return entry.path
        parent, rest = self._nearest(name)
        if parent is None:
            return self._new_path(name)
        return parent.path + (parent.separator or b"/") + self._join(rest)

    def parents(self, name: str) -> list[bytes]:
        """The paths of the folders that hold this one, outermost first."""
        path = self.path(name)
        if not self.separator:
            return []
        levels = path.split(self.separator)
        paths = (self.separator.join(levels[:depth]) for depth in range(1, len(levels)))
        return [path for path in paths if len(path) > len(self._prefix) and path != b"INBOX"]

    def problem(self, name: str) -> str | None:
        if name in self._entries:
            return None
        parent, rest = self._nearest(name)
        if parent and "\\noinferiors" in parent.flags:
            return "its parent cannot hold folders on this server"
        if self._is_shared(self.path(name)) or (parent and self._is_label(parent.path)):
            return "it would lie outside the user's own folders"
        if self._groupware.holds(name):
            return "Exchange keeps that name for a folder that holds no mail"
        if any(unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") for character in rest):
            return "a name cannot hold control characters"
        if any(level != level.strip() or level in ("", ".", "..") for level in rest.split("/")):
            return 'no level of a name can be empty, "." or "..", or start or end with a space'
        separator = self.separator.decode("latin-1").replace("/", "")
        for character in "%*" + separator + self._refused + ("" if self.separator else "/"):
            if character in rest:
                return f"a name cannot hold '{character}' on this server"
        if name.startswith(("~", "#")):
            return "a name cannot start with '~' or '#'"
        if len(self.path(name)) > MAX_PATH:
            return "the name is too long"
        return None

    def _nearest(self, name: str) -> tuple[Entry | None, str]:
        """The innermost existing folder that holds this one, and the levels below it."""
        parent = name
        while parent := parent.rpartition("/")[0]:
            # Below the prefix "INBOX.", a child of INBOX would read as a top-level folder.
            if parent in self._entries and not (parent == INBOX and self._prefix):
                return self._entries[parent], name[len(parent) + 1 :]
        return None, name

    def _join(self, name: str) -> bytes:
        return (self.separator or b"/").join(map(encode, name.split("/")))

    def _new_path(self, name: str) -> bytes:
        return self._prefix + self._join(name)

    def _name_of(self, entry: Entry) -> str:
        path = entry.path.removeprefix(self._prefix) or entry.path
        return "/".join(map(decode, path.split(entry.separator) if entry.separator else [path]))

    def _role_of(self, name: str, entry: Entry) -> Role:
        if name == INBOX:
            return Role.INBOX
        if self._is_shared(entry.path):
            return Role.SHARED
        if self._groupware.holds(name):
            return Role.GROUPWARE
        if entry.selectable and self._is_label(entry.path):
            return Role.LABEL
        if entry.selectable and (own := own_role(name, self._own_folders or {})):
            return own
        role = role_of(self._name_of(entry), entry.flags)
        return Role.ORDINARY if role is Role.INBOX else role

    def _is_label(self, path: bytes) -> bool:
        return self._proton and (path + b"/").startswith(b"Labels/")

    def _is_shared(self, path: bytes) -> bool:
        def longest(prefixes: tuple[bytes, ...]) -> int:
            fitting = (prefix for prefix in prefixes if (path + self.separator).startswith(prefix))
            return max(map(len, fitting), default=-1)

        return longest(self._namespaces.shared) > longest(self._namespaces.personal)


def _any_separator(entries: Sequence[Entry]) -> bytes:
    return next((entry.separator for entry in entries if entry.separator), b"" if entries else b"/")
