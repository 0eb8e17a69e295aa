"""Where a config came from, so that it can be read again when its file changes."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class ConfigSource:
    """Configs with the same settings are equal, so no field counts in a comparison."""

    file: Path | None = field(default=None, compare=False)  # none for a pipe, or a program's own
    text: str = field(default="", compare=False, repr=False)  # as it was read
    accounts: tuple[str, ...] = field(default=(), compare=False)  # `--account`
    dry_run: bool = field(default=False, compare=False)  # `--dry-run`
