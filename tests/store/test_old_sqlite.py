"""RHEL 9 has SQLite 3.34. To try a real old one, run the tests with it on LD_LIBRARY_PATH."""

import re
import sqlite3
from pathlib import Path

import pytest

from envoy_daemon.store import database
from tests.support.model_replies import move

pytestmark = pytest.mark.real_migrations

NEWER_SQL = re.compile(
    r"RETURNING|ON CONFLICT\s+DO UPDATE|MATERIALIZED|\) *STRICT|->>|unixepoch\(|DISTINCT FROM"
    r"|(?:RIGHT|FULL) JOIN"
)


def test_no_statement_has_a_clause_that_came_with_3_35_or_later():
    store = Path(database.__file__).parent
    files = [*store.glob("*.py"), *store.glob("migrations/*.sql")]
    found = {file.name: NEWER_SQL.findall(file.read_text()) for file in files}
    assert len(found) > 40 and not {name: used for name, used in found.items() if used}


def test_mail_is_filed_with_a_new_state_whose_columns_could_not_be_dropped(
    user, envoy, model, monkeypatch
):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    model.says(move("Bills"))
    bill = user.receives("Bill")
    envoy.run_once()
    assert user.folder_of(bill) == "Bills"


@pytest.mark.parametrize("command", ["--once", "status", "log", "backlog", "doctor"])
def test_a_sqlite_that_is_too_old_is_named_with_the_version_needed(envoy, monkeypatch, command):
    envoy.filing["mode"] = "local"
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 26, 0))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.26.0")
    result = envoy.command(command)
    assert result.code == 1
    assert "needs SQLite 3.32 or later, and this Python has 3.26.0" in result.out + result.err
    assert not list(envoy.state_dir.glob("*.db"))


def test_a_statement_that_sqlite_refuses_is_not_taken_for_damage(envoy, tmp_path, monkeypatch):
    (tmp_path / "001_account.sql").write_text("SELECT function_of_the_future()")
    monkeypatch.setattr(database, "_MIGRATIONS", tmp_path)
    result = envoy.command("status")
    assert result.code == 1 and "keep the file" in result.err
    assert "damaged" not in result.err and "delete" not in result.err
    for file in envoy.state_dir.glob("*.db"):
        file.unlink()
