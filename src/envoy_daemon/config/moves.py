"""Check that the moves which the config asks for fit together. Each check raises `ValueError`."""

from collections.abc import Iterable

from envoy_daemon.core.folder_names import folder_key, lies_in
from envoy_daemon.core.folder_roles import role_of
from envoy_daemon.core.values import Role

Move = tuple[str, str]  # from, to


def check_target(folder: str) -> str:
    role = role_of(folder)
    if role in (Role.TRASH, Role.JUNK):
        raise ValueError(
            f'cannot be "{folder}": Envoy deletes nothing, and servers empty Trash and Junk by '
            'themselves; choose a folder such as "Archive"'
        )
    if role is Role.INBOX or not role.takes_filing:
        raise ValueError(f'cannot be "{folder}"; choose an ordinary folder, such as "Archive"')
    return folder


def check_stages(stages: list[str]) -> list[str]:
    if len(set(map(folder_key, map(check_target, stages)))) < len(stages):
        raise ValueError("names a folder twice; give each stage once")
    return stages


def check_no_cycle(moves: Iterable[Move]) -> None:
    targets: dict[str, str] = {}
    for source, target in moves:
        if folder_key(source) in targets:
            raise ValueError(f'has two rules for "{source}"; keep one')
        targets[folder_key(source)] = target
        path = [source, target]
        while folder_key(path[-1]) != folder_key(source) and folder_key(path[-1]) in targets:
            path.append(targets[folder_key(path[-1])])
        if folder_key(path[-1]) == folder_key(source):
            raise ValueError(
                f"has a cycle, so mail would go round for ever ({' to '.join(path)}); change a rule"
            )


def check_stays_private(moves: Iterable[Move], private: list[str]) -> None:
    for source, target in moves:
        if any(lies_in(source, root) for root in private) and not any(
            lies_in(target, root) for root in private
        ):
            raise ValueError(
                f'would move mail from the private folder "{source}" to "{target}", which is not '
                "private; make that private too, or choose another"
            )


def check_not_in(folders: Iterable[str], root: str | None, table: str) -> None:
    for folder in folders:
        if root and lies_in(folder, root):
            raise ValueError(f'names "{folder}", which is a {table} folder; choose another')


def check_is_free(folder: str, taken: Iterable[str]) -> None:
    overlaps = any(lies_in(folder, other) or lies_in(other, folder) for other in taken)
    if overlaps or role_of(folder) is not Role.ORDINARY:
        raise ValueError(
            f'needs a folder with no other use, and "{folder}" has one; choose another'
        )
