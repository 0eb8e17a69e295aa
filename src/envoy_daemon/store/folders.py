"""Every folder that was ever seen, so that a deleted one is not created again."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from envoy_daemon.core.folder_names import find_folder
from envoy_daemon.core.values import Folder, FolderStatus, Role
from envoy_daemon.store.database import Database


@dataclass(frozen=True, slots=True)
class KnownFolder:
    name: str
    role: Role
    appeared: float | None  # None while Envoy is about to create it
    vanished: float | None
    renamed_to: str | None
    traced: bool  # whether it is settled where a vanished folder went
    created: float | None  # by Envoy
    subscribed: bool  # by Envoy
    surveyed: str | None  # its status when the survey last finished it

    @property
    def exists(self) -> bool:
        return self.appeared is not None and self.vanished is None

    @property
    def last_status(self) -> FolderStatus | None:
        if not self.surveyed:
            return None
        uidvalidity, uidnext, total, unread, modseq = map(int, self.surveyed.split())
        return FolderStatus(uidvalidity, uidnext, total, unread, modseq)

    def unchanged(self, status: FolderStatus) -> bool:
        return self.surveyed == _as_text(status)


class KnownFolders:
    """Only the lock's holder writes here, so it may keep the table in memory."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._known: dict[str, KnownFolder] | None = None
        self._by_role: dict[Role, list[str]] = {}  # the names of those that exist

    def known(self) -> dict[str, KnownFolder]:
        if self._known is None:
            rows = self._db.rows("SELECT * FROM folders ORDER BY name")
            self._known = {row[0]: KnownFolder(row[0], Role(row[1]), *row[2:]) for row in rows}
        return self._known

    def with_role(self, role: Role) -> list[KnownFolder]:
        known = self.known()
        if role not in self._by_role:
            self._by_role[role] = [
                name for name, folder in known.items() if folder.role is role and folder.exists
            ]
        return [known[name] for name in self._by_role[role]]

    @property
    def are_labels(self) -> bool:
        """Whether one mail can lie in several folders. A server with All Mail is taken to be so."""
        return bool(self.with_role(Role.ALL))

    def aside(self) -> set[str]:
        return {name for name, folder in self.known().items() if folder.role.is_aside}

    def meant_by(self, name: str) -> KnownFolder | None:
        """The folder that exists under this name from the config, or did before a rename."""
        known = self.known()
        if name in known and known[name].exists:
            return known[name]
        existing = find_folder(name, (folder.name for folder in known.values() if folder.exists))
        folder = known.get(existing or find_folder(name, known) or "")
        folder = known.get(folder.renamed_to) if folder and folder.renamed_to else folder
        return folder if folder and folder.exists else None

    def all_meant_by(self, names: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(folder.name for folder in map(self.meant_by, names) if folder))

    def _write(self, sql: str, *parameters: object) -> None:
        self._known, self._by_role = None, {}
        self._db.run(sql, *parameters)

    def appear(self, folders: Iterable[Folder], now: float) -> None:
        for folder in folders:
            self._write(
                """INSERT INTO folders (name, role, appeared) VALUES (?, ?, ?) ON CONFLICT (name)
                   DO UPDATE SET role = excluded.role, appeared = excluded.appeared,
                   vanished = NULL, renamed_to = NULL, traced = 0, surveyed = NULL,
                   created = iif(vanished IS NULL, created, NULL)""",
                *(folder.name, folder.role, now),
            )

    def vanish(self, name: str, now: float) -> None:
        sql = "UPDATE folders SET vanished = ?, subscribed = 0 WHERE name = ? AND vanished IS NULL"
        self._write(sql, now, name)

    def trace(self, name: str, renamed_to: str | None) -> None:
        sql = "UPDATE folders SET traced = 1, renamed_to = ? WHERE ? IN (name, renamed_to)"
        self._write(sql, renamed_to, name)

    def intend_to_create(self, folder: Folder, now: float) -> None:
        sql = "INSERT OR IGNORE INTO folders (name, role, created) VALUES (?, ?, ?)"
        self._write(sql, folder.name, folder.role, now)

    def give_up_creating(self, name: str) -> None:
        self._write("DELETE FROM folders WHERE name = ? AND appeared IS NULL", name)

    def mark_subscribed(self, name: str) -> None:
        self._write("UPDATE folders SET subscribed = 1 WHERE name = ?", name)

    def mark_surveyed(self, name: str, status: FolderStatus | None) -> None:
        """The survey does this for each folder, so the table is not read again."""
        surveyed, known = _as_text(status) if status else None, self.known()
        if self._db.run("UPDATE folders SET surveyed = ? WHERE name = ?", surveyed, name):
            self._known = known | {name: replace(known[name], surveyed=surveyed)}

    def forget_all(self) -> None:
        self._write("DELETE FROM folders")

    def forget_surveys(self) -> None:
        self._write("UPDATE folders SET surveyed = NULL")


def _as_text(status: FolderStatus) -> str:
    return f"{status.uidvalidity} {status.uidnext} {status.total} {status.unread} {status.modseq}"
