import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def written():
    """The files in which `envoyd init` keeps secrets."""
    sources = "".join(it.read_text() for it in (ROOT / "src/envoy_daemon/cli").rglob("*.py"))
    names = set(re.findall(r'keep_secret\(\s*"([\w-]+)"', sources))
    assert "client-secret" in names
    return names


def test_compose_mounts_every_secret_that_init_writes(written):
    compose = (ROOT / "compose.yaml").read_text()
    assert set(re.search(r"secrets: \[(.*)\]", compose)[1].split(", ")) == written
    assert set(re.findall(r"^  ([\w-]+):.*\n    file: ", compose, re.MULTILINE)) == written


@pytest.mark.parametrize("unit", ["envoyd", "envoyd@", "envoyd-once"])
@pytest.mark.parametrize("key", ["LoadCredential", "SetCredential"])
def test_a_system_unit_loads_every_secret_and_can_do_without_it(written, unit, key):
    content = (ROOT / f"deploy/systemd/{unit}.service").read_text()
    assert set(re.findall(rf"^{key}=(?:%i\.)?([\w-]+):", content, re.MULTILINE)) == written


def test_compose_mounts_the_configs_directory_so_that_every_edit_is_seen():
    compose = (ROOT / "compose.yaml").read_text()
    assert re.findall(r"- \S+:(/etc/envoyd\S*):ro", compose) == ["/etc/envoyd"]
