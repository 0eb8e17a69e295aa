import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

UNITS = Path(__file__).parents[2] / "deploy" / "systemd"
SERVICES = ["envoyd.service", "envoyd@work.service", "envoyd-once.service"]


@pytest.fixture
def analyze(tmp_path):
    if not shutil.which("systemd-analyze"):
        give_up = pytest.fail if os.environ.get("ENVOYD_REQUIRE_SERVERS") == "1" else pytest.skip
        give_up("systemd-analyze is not installed")
    shutil.copytree(UNITS, tmp_path, dirs_exist_ok=True)
    for unit in tmp_path.rglob("*.service"):
        # systemd-analyze wants the program to exist.
        content = unit.read_text()
        for program in ("/opt/envoyd/bin/envoyd", "%h/.local/bin/envoyd"):
            content = content.replace(program, sys.executable)
        unit.write_text(content)
    shutil.copy(tmp_path / "envoyd@.service", tmp_path / "envoyd@work.service")

    def analyze(unit, *arguments):
        command = ["systemd-analyze", *arguments, tmp_path / unit]
        return subprocess.run(command, capture_output=True, text=True)

    return analyze


@pytest.mark.parametrize("unit", [*SERVICES, "envoyd-once.timer", "user/envoyd.service"])
def test_systemd_has_no_complaint(analyze, unit):
    verdict = analyze(unit, "verify", "--recursive-errors=no")
    assert (verdict.returncode, verdict.stderr) == (0, "")


@pytest.mark.parametrize("unit", SERVICES)
def test_the_exposure_is_at_most_2_of_10(analyze, unit):
    verdict = analyze(unit, "security", "--offline=true", "--threshold=20")
    assert verdict.returncode == 0, verdict.stdout + verdict.stderr


def test_the_system_units_share_one_sandbox():
    sandboxes = {
        unit.read_text().split("\nUser=")[1].partition("[Install]")[0].strip()
        for unit in UNITS.glob("*.service")
    }
    assert len(sandboxes) == 1


@pytest.mark.parametrize("unit", [*SERVICES[:2], "user/envoyd.service"])
def test_a_slow_boot_does_not_get_the_daemon_killed(analyze, monkeypatch, unit):
    monkeypatch.setenv("SYSTEMD_LOG_LEVEL", "debug")  # prints the unit as systemd has read it
    assert "TimeoutStartSec: 15min\n" in analyze(unit, "verify", "--recursive-errors=no").stdout
