"""An empty home folder, and the program run in it as from a shell."""

import subprocess
import sys

import pytest

from envoy_daemon.config import load

_VARIABLES = (
    *("ANTHROPIC_API_KEY", "ENVOYD_CONFIG", "XDG_CONFIG_HOME", "STATE_DIRECTORY"),
    *("OPENAI_API_KEY", "OLLAMA_HOST", "ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"),
    *("CREDENTIALS_DIRECTORY", "BROWSER", "DISPLAY", "WAYLAND_DISPLAY"),
)
PROGRAM = (sys.executable, "-m", "envoy_daemon")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in _VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(load, "SYSTEM_CONFIG", tmp_path / "etc" / "config.toml")
    return tmp_path


def write_config(home, content):
    file = home / ".config" / "envoyd" / "config.toml"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return file


def shell(*arguments, typed=""):
    """The exit code, and stdout followed by stderr."""
    done = subprocess.run(
        [*PROGRAM, *map(str, arguments)], input=typed, capture_output=True, text=True, timeout=100
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done.returncode, done.stdout + done.stderr
