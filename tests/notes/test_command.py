import subprocess
import sys
from pathlib import Path

import pytest

from envoy_daemon.config import load_config
from envoy_daemon.notes import START, Notes

EXAMPLE = Path(__file__).parents[2] / "examples/assistant/config.toml"


@pytest.fixture
def envoyd_notes(tmp_path):
    config = tmp_path / "config.toml"
    config.write_text('[filing]\nmode = "local"\n[[accounts]]\nhost = "127.0.0.1"\nuser = "ann"\n')
    command = [sys.executable, "-m", "envoy_daemon", "--config", config, "notes"]
    return lambda *more: subprocess.run([*command, *more], capture_output=True, text=True)


def test_notes_are_written_out_edited_and_checked(envoyd_notes, tmp_path):
    start = tmp_path / "notes/envoy/start.md"
    assert f"Wrote {start}" in envoyd_notes("--write").stdout
    start.write_text("See [[envoy/clients]].")
    (tmp_path / "notes/old.md").write_bytes(b"B\0i\0")
    listed = envoyd_notes()
    assert listed.returncode == 0
    rows = [line.split()[:2] for line in listed.stdout.splitlines()[1:3]]
    assert rows == [["envoy/email-organization", "packaged"], ["envoy/start", "yours"]]
    assert "Broken link in envoy/start: [[envoy/clients]]" in listed.stdout
    assert '"old" is not plain text' in listed.stdout
    assert "does not consult notes" in listed.stdout


def test_a_note_is_printed_by_name_and_an_unknown_one_is_bad_usage(envoyd_notes):
    assert "Login codes" in envoyd_notes(START).stdout
    unknown = envoyd_notes("nothing")
    assert unknown.returncode == 2
    assert 'no note "nothing"' in unknown.stderr


def test_the_assistant_example_loads_with_its_note():
    config = load_config(EXAMPLE)
    notes = Notes(config.notes_dir)
    assert config.filing.mark_seen
    assert all(notes.mentions(name) for name in ("Active", "Done", "Archive"))
    assert notes.broken_links() == []
