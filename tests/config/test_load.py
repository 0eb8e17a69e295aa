import re
from pathlib import Path

import pytest

from envoy_daemon.config import find_config, load_config
from envoy_daemon.core.errors import ConfigError
from scripts import config_reference
from tests.support.home import home, write_config  # noqa: F401

ROOT = Path(__file__).parents[2]
ACCOUNT = '[[accounts]]\nhost = "imap.example"\n'


@pytest.fixture
def load(tmp_path):
    return lambda content: load_config(write_config(tmp_path, content))


def test_a_host_is_enough(load, tmp_path):
    config = load(ACCOUNT)
    assert (config.accounts[0].name, config.accounts[0].port) == ("imap.example", 993)
    assert config.state_dir == tmp_path / ".local/state/envoyd"
    assert config.notes_dir == tmp_path / ".config/envoyd/notes"


def test_the_default_name_and_port_follow_the_other_keys(load, tmp_path):
    (tmp_path / ".netrc").write_text("machine imap.example login ann password x")
    accounts = load(f'{ACCOUNT}{ACCOUNT}user = "bob"\nsecurity = "starttls"').accounts
    assert [(it.name, it.port) for it in accounts] == [
        ("ann@imap.example", 993),
        ("bob@imap.example", 143),
    ]


def test_the_config_is_looked_for_in_the_documented_order(tmp_path, monkeypatch):
    with pytest.raises(ConfigError, match=r"envoyd init.*--config"):
        find_config()
    for place, variable, value in [
        ("etc/config.toml", None, None),
        (".config/envoyd/config.toml", None, None),
        ("xdg/envoyd/config.toml", "XDG_CONFIG_HOME", "xdg"),
        ("named.toml", "ENVOYD_CONFIG", "named.toml"),
    ]:
        (tmp_path / place).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / place).touch()
        if variable:
            monkeypatch.setenv(variable, str(tmp_path / value))
        assert find_config() == tmp_path / place
    assert find_config("~/etc/config.toml") == tmp_path / "etc/config.toml"
    with pytest.raises(ConfigError, match=r"mistyped\.toml"):
        find_config(tmp_path / "mistyped.toml")


@pytest.mark.parametrize("path", ["pw", "$CREDENTIALS_DIRECTORY/pw", "${CREDENTIALS_DIRECTORY}/pw"])
def test_one_config_serves_systemd_and_the_shell(load, tmp_path, monkeypatch, path):
    content = f'{ACCOUNT}password_file = "{path}"'
    assert load(content).accounts[0].password_file == tmp_path / ".config/envoyd/pw"
    (tmp_path / "pw").touch()
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    monkeypatch.setenv("STATE_DIRECTORY", f"{tmp_path}/one:{tmp_path}/two")
    assert load(content).accounts[0].password_file == tmp_path / "pw"
    assert load(content).state_dir == tmp_path / "one"


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ("", "no account"),
        pytest.param("a = " + "[" * 5000 + "]" * 5000, "nested too deeply", id="nested lists"),
        pytest.param("a = " + "{b=" * 5000 + "1" + "}" * 5000, "nested too deeply", id="tables"),
        pytest.param("a = " + "1" * 5000, "far too long", id="long number"),
        ('[accounts]\nhost = "a"', "double brackets"),
        (
            '[[accounts]]\nhots = "a"',
            'unknown key "hots" in [[accounts]] (account 1); did you mean',
        ),
        (f"{ACCOUNT}[[accounts]]\n", "host in [[accounts]] (account 2) is missing"),
        (f'{ACCOUNT}username = "hunter2"', 'did you mean "user"?'),
        (f'{ACCOUNT}password = "hunter2"', "password_file"),
        (f'{ACCOUNT}[llm]\napi_key = "hunter2"', "api_key_file"),
        (f'{ACCOUNT}mode = "local"', "mode belongs under [filing]"),
        (f'{ACCOUNT}state_dir = "x"', "state_dir belongs at the top"),
        (f'{ACCOUNT}port = "99x"', "port in [[accounts]] (account 1) must be a whole number"),
        (f"{ACCOUNT}port = 70000", "port in [[accounts]] (account 1) must be less than"),
        (f'{ACCOUNT}password_command = "echo hunter2"', "must be a list"),
        (f"{ACCOUNT}password_command = []", "must name a program"),
        (f'{ACCOUNT}password_file = "a"\npassword_env = "B"', "password_file and password_env"),
        (f'{ACCOUNT}security = "none"', "allow_plaintext"),
        (f'{ACCOUNT}security = "ssl"', "'tls', 'starttls' or 'none'"),
        (f'{ACCOUNT}user = "a\\r\\nb"', "line break"),
        ('[[accounts]]\nhost = "imaps://a:hunter2@b"', "bare name"),
        (ACCOUNT * 2, '"imap.example" twice'),
        (f"{ACCOUNT}[filing]\nthreshold = 90", "threshold in [filing]"),
        (f"{ACCOUNT}[filing]\nthreshold = nan", "threshold in [filing]"),
        (f'{ACCOUNT}[privacy]\nfolders = "Health, Bank"', "folders in [privacy] must be a list"),
        (f'{ACCOUNT}[llm]\napi = "openai"', "needs base_url"),
        (f'{ACCOUNT}[llm]\nbase_url = "localhost:80"', "base_url in [llm] must be a URL"),
        (f"{ACCOUNT}[llm]\ninput_usd_per_mtok = 1", "output_usd_per_mtok"),
        (f'{ACCOUNT}[requests]\nowners = ["a@b.example"]', "address or subject_prefix"),
        (
            f'{ACCOUNT}[accounts.oauth]\nprovider = "google"\nclient_id = "a"\n'
            'token_url = "http://issuer.example"',
            "token_url in [accounts.oauth] (account 1) must start with https://",
        ),
        (f'{ACCOUNT}[metrics]\nlisten = "localhost"', "listen in [metrics] must be a host and"),
        (f'{ACCOUNT}[metrics]\nlisten = "localhost:70000"', "must be a host and a port"),
        (f"llm = 1\n{ACCOUNT}", "llm must be a section"),
        (f"{ACCOUNT}password = hunter2", "line 3: not valid TOML"),
        (f"{ACCOUNT}user = “ann”\n", "straight quotes"),
        (f"```toml\n{ACCOUNT}```\n", "remove the lines of backticks"),
        (f'{ACCOUNT}ca_file = "C:\\Users"\n', "single quotes"),
        (ACCOUNT.encode("utf-16"), "save it again as UTF-8"),
        (ACCOUNT.encode("utf-16-le"), "save it again as UTF-8"),
        (f"# Büro\n{ACCOUNT}".encode("cp1252"), "save it again as UTF-8"),
    ],
)
def test_a_mistake_is_named_in_one_line_without_the_value(load, content, advice):
    with pytest.raises(ConfigError, match=re.escape(advice)) as caught:
        load(content)
    assert "config.toml" in str(caught.value)
    assert not re.search("hunter2|\n", str(caught.value))


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1", "::1"])
def test_loopback_needs_no_tls(load, host):
    assert load(f'[[accounts]]\nhost = "{host}"\nsecurity = "none"').accounts[0].port == 143


def test_a_config_saved_on_windows_is_the_same_config(load):
    content = f'{ACCOUNT}name = "Büro"\n'
    assert load("\ufeff" + content.replace("\n", "\r\n")) == load(content)


def test_accounts_are_chosen_by_name(load):
    config = load(f'{ACCOUNT}name = "home"\n{ACCOUNT}name = "work"')
    assert [account.name for account in config.only(["work"]).accounts] == ["work"]
    with pytest.raises(ConfigError, match=r'"wrok".*home, work'):
        config.only(["wrok"])


def test_the_sample_loads_also_with_its_comments_taken_in(load):
    sample = (ROOT / "config.toml").read_text()
    assert [account.name for account in load(sample).accounts] == ["main"]
    everything = load(re.sub(r"(?m)^# (?=\w+ = |\[)", "", sample))
    assert everything.accounts[1].oauth.provider == "microsoft"


def test_the_reference_is_current():
    current = config_reference.PAGE.read_text(encoding="utf-8")
    assert current == config_reference.page(), "run scripts/config_reference.py"
