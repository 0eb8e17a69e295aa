import asyncio
import json
import os

import pytest
from structlog.testing import capture_logs

from envoy_daemon.auth import api_key, credentials_for, require_model_access, sources
from envoy_daemon.config import load_config
from envoy_daemon.core.errors import ConfigError
from envoy_daemon.core.values import Login
from tests.support.home import home, write_config  # noqa: F401

ACCOUNT = '[[accounts]]\nhost = "imap.example"\n'
ANN = 'user = "ann"\n'


@pytest.fixture
def login(tmp_path):
    async def login(keys=""):
        config = load_config(write_config(tmp_path, ACCOUNT + keys))
        return await credentials_for(config.accounts[0], config.state_dir).login()

    return login


@pytest.fixture
def load(tmp_path):
    return lambda content: load_config(write_config(tmp_path, content + "\n" + ACCOUNT))


def script(line):
    return f"{ANN}password_command = {json.dumps(['sh', '-c', line])}"


@pytest.mark.parametrize("saved", ["{}", "{}\n", "\ufeff{}\r\n", "\n{}\nurl: x\n"])
async def test_a_password_file_works_however_it_was_saved(login, tmp_path, saved):
    (tmp_path / "pw").write_bytes(saved.format("pä ss#").encode())
    assert await login(f'{ANN}password_file = "~/pw"') == Login("ann", "pä ss#")


@pytest.mark.parametrize(
    ("content", "password"),
    [
        ("machine imap.example login ann password pä#s\\s", "pä#s\\s"),
        ("\ufeffmachine IMAP.example\r\n  login ann\r\n  password #1\r\n", "#1"),
        ('# mail\nmachine imap.example login ann password "a \\"b\\"" # new', 'a "b"'),
        ("macdef init\ncd x\n\nmachine imap.example login ann password default", "default"),
        ("default login ann password no\nmachine imap.example login ann password yes", "yes"),
    ],
)
async def test_netrc_works_however_it_was_saved(login, tmp_path, content, password):
    (tmp_path / ".netrc").write_bytes(content.encode())
    assert await login() == Login("ann", password)


async def test_a_space_may_be_part_of_a_password_but_is_pointed_out(login, tmp_path):
    (tmp_path / "pw").write_text("secret \n")
    with capture_logs() as logs:
        assert (await login(f'{ANN}password_file = "~/pw"')).secret == "secret "
    assert ["space" in entry["event"] for entry in logs] == [True]


async def test_two_accounts_on_one_host_each_get_their_own_password(login, tmp_path):
    (tmp_path / ".netrc").write_text(
        "machine imap.example login bob password b\nmachine imap.example login ann password a\n"
    )
    assert await login(ANN) == Login("ann", "a")
    with pytest.raises(ConfigError, match="login cy password SECRET"):
        await login('user = "cy"')


async def test_a_broken_netrc_is_not_quoted(login, tmp_path):
    (tmp_path / ".netrc").write_text("\nmachine imap.example login ann password my hunter2")
    with pytest.raises(ConfigError, match=r"\.netrc, line 2.*double quotes") as caught:
        await login()
    assert "hunter2" not in str(caught.value)


ODD_ENTRIES = [
    b"machine other.example login bob password 'two words'",
    b"machine other.example login bob password 'my default login x'",
    b"machine other.example login bob password my default one",
    b'machine other.example login bob password "unclosed quote',
    b"machine other.example login bob password",
    b"machine other.example\n  login\n  password",
    b"machine other.example login bob password gr\xfcn",
    b"machine other.example login bob password a\0b",
    b"machine other.example login bob token abc",
    b"machine other.example login bob password b\nmacdef init\ncd x",
    b"machine imap.example password two words login bob",
    b"machne other.example login bob password b",
    b"MACHINE other.example LOGIN bob PASSWORD b",
    b"#machine other.example\n  login bob\n  password b",
    b"default login bob password two words",
    b"machine",
    b"; Zug\xe4nge",
]


@pytest.mark.parametrize("odd", ODD_ENTRIES)
@pytest.mark.parametrize("order", [1, -1], ids=["before", "after"])
@pytest.mark.parametrize("start", [b"machine imap.example", b"default"])
async def test_only_the_netrc_entry_in_use_can_be_at_fault(login, tmp_path, odd, order, start):
    entries = [odd, start + b" login ann password a"]
    (tmp_path / ".netrc").write_bytes(b"\n".join(entries[::order]))
    assert await login(ANN) == Login("ann", "a")


@pytest.mark.parametrize(
    ("entry", "advice"),
    [
        (b"login ann password 'my hunter2'", "line 2.*double quotes"),
        (b"login ann\npasword hunter2", "line 3.*password SECRET"),
        (b"login ann password\nmachine hunter2", "line 2.*password SECRET"),
        (b"login ann\npassword hunter2\xfc", "line 3.*UTF-8"),
    ],
)
async def test_a_fault_in_the_netrc_entry_in_use_is_named(login, tmp_path, entry, advice):
    (tmp_path / ".netrc").write_bytes(b"machine x odd\nmachine imap.example " + entry)
    with pytest.raises(ConfigError, match=advice) as caught:
        await login()
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("codec", ["utf-16", "utf-16-be"])
async def test_a_netrc_in_utf_16_is_named_as_such(login, tmp_path, codec):
    (tmp_path / ".netrc").write_text("machine imap.example login ann password a", codec)
    with pytest.raises(ConfigError, match="save it again as UTF-8"):
        await login()


async def test_a_variable_gives_the_password(login, monkeypatch):
    monkeypatch.setenv("MAIL_PW", "secret")
    assert await login(f'{ANN}password_env = "MAIL_PW"') == Login("ann", "secret")


async def test_commands_find_files_as_the_config_does(login, tmp_path):
    (tmp_path / "start").write_text("to")
    beside = write_config(tmp_path, "").parent
    (beside / "end").write_text("ken\n")
    (beside / "print").write_text('#!/bin/sh\ncat "$@" -\n')
    (beside / "print").chmod(0o700)
    keys = f'{ANN}token_command = ["./print", "~/start", "end"]'
    assert await login(keys) == Login("ann", "token", oauth=True)


async def test_a_command_may_leave_an_agent_running(login, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "COMMAND_SECONDS", 5)
    leash = tmp_path / "leash"
    leash.touch()
    agent = "(while [ -e ~/leash ]; do sleep 0.05; done; touch ~/alive) &"
    try:
        assert (await login(script(f"{agent} echo secret"))).secret == "secret"
    finally:
        leash.unlink()
    async with asyncio.timeout(20):
        while not (tmp_path / "alive").exists():
            await asyncio.sleep(0.02)


async def test_a_command_that_hangs_is_ended(login, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "COMMAND_SECONDS", 0.5)
    with pytest.raises(ConfigError, match="did not finish"):
        await login(script("echo $$ > ~/pid; exec sleep 60"))
    with pytest.raises(ProcessLookupError):
        for _ in range(500):
            os.kill(int((tmp_path / "pid").read_text()), 0)
            await asyncio.sleep(0.01)


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        ("", r"\.netrc"),
        ('password_file = "pw"', "no user"),
        (f'{ANN}password_file = "gone"', "gone.*password_file"),
        (f'{ANN}password_file = "/dev/null"', "empty"),
        (f'{ANN}password_env = "MAIL_PW"', "MAIL_PW.*not set"),
        (f'{ANN}password_env = "hunter2"', "not set"),
        (f'{ANN}password_command = ["./gone"]', "cannot be started"),
        (script("echo hunter2; echo hunter2 >&2; exit 3"), "status 3"),
        (script("true"), "printed no"),
    ],
)
async def test_a_missing_secret_comes_with_its_remedy(login, capfd, keys, advice):
    with pytest.raises(ConfigError, match=advice) as caught:
        await login(keys)
    assert "hunter2" not in str(caught.value) + str(capfd.readouterr())


async def test_the_key_comes_from_the_config_before_the_environment(load, tmp_path, monkeypatch):
    assert await api_key(load("").llm) is None
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-env\r")
    (tmp_path / "key").write_bytes("\ufeffsk-file \r\n".encode())
    assert await api_key(load("").llm) == "sk-env"
    assert await api_key(load('llm.api_key_file = "~/key"').llm) == "sk-file"
    assert await api_key(load('llm.api_key_command = ["echo", "sk-run"]').llm) == "sk-run"


async def test_a_key_that_cannot_be_sent_is_refused_unquoted(load, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "“hunter2”")
    with pytest.raises(ConfigError, match="give the key alone") as caught:
        await api_key(load("").llm)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("keyless", ["", 'llm.api_key_file = "gone"'])
def test_no_key_is_an_error_until_the_model_is_not_needed_or_needs_none(load, keyless):
    with pytest.raises(ConfigError, match='mode = "local"'):
        require_model_access(load(keyless))
    require_model_access(load(f'{keyless}\nfiling.mode = "local"'))
    require_model_access(load('llm.base_url = "http://127.0.0.1:1"'))


@pytest.mark.parametrize(
    ("source", "key"),
    [
        ("", "sk-other"),
        ('llm.api_key_command = ["echo", "sk-run"]', "sk-run"),
        ('llm.api_key_command = ["echo", "hunter2"]', None),
        ('llm.api_key_file = "~/key"', None),
    ],
)
async def test_anthropics_key_is_kept_from_the_other_api(load, tmp_path, monkeypatch, source, key):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "hunter2")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-other")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")
    (tmp_path / "key").write_text("sk-ant-api03-left-over")
    config = load(f'llm.api = "openai"\nllm.base_url = "http://127.0.0.1:1/v1"\n{source}')
    assert await api_key(config.llm) == key


# No request is made here: the key is only looked up.
@pytest.mark.parametrize(
    ("api", "base_url", "exported_url", "gets_it"),
    [
        ("anthropic", "https://API.anthropic.com:443/v1/", "", True),
        ("anthropic", "https://api.anthropic.com", "https://gateway.test", True),
        ("anthropic", "https://gateway.test/ann/v1", "https://gateway.test/ann/", True),
        ("anthropic", "https://gateway.test/bob", "https://gateway.test/ann", False),
        ("anthropic", "http://127.0.0.1:1", "http://127.0.0.1:2", False),
        ("anthropic", "http://api.anthropic.com", "", False),
        ("anthropic", "https://api.anthropic.com:8443", "", False),
        ("anthropic", "https://api.anthropic.com.other.test", "", False),
        ("anthropic", "https://api.anthropic.com@other.test", "", False),
        ("anthropic", "https://other.test/api.anthropic.com", "", False),
        ("anthropic", "https://myapi.anthropic.com", "", False),
        ("anthropic", "https://api.openai.com/v1", "", False),
        ("openai", "https://api.openai.com/v1", "", True),
        ("openai", "https://eu.api.openai.com/v1", "", True),
        ("openai", "http://127.0.0.1:1/v1", "", False),
        ("openai", "http://127.0.0.1:1/v1", "http://[", False),
    ],
)
async def test_an_exported_key_is_for_its_vendor_alone(
    load, monkeypatch, api, base_url, exported_url, gets_it
):
    monkeypatch.setenv(f"{api.upper()}_API_KEY", "sk-env")
    monkeypatch.setenv(f"{api.upper()}_BASE_URL", exported_url)
    config = load(f'llm.api = "{api}"\nllm.base_url = "{base_url}"')
    assert await api_key(config.llm) == ("sk-env" if gets_it else None)


def test_a_vendor_that_is_named_needs_its_own_key(load, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-env")
    with pytest.raises(ConfigError, match="export OPENAI_API_KEY, or set api_key_file"):
        require_model_access(load('llm = {api = "openai", base_url = "https://api.openai.com/v1"}'))


def test_an_exported_address_that_is_none_is_named_where_it_is_used(load, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "localhost:1")
    with pytest.raises(ConfigError, match="ANTHROPIC_BASE_URL is not a URL"):
        require_model_access(load(""))
    require_model_access(load('filing.mode = "local"'))
    require_model_access(load('llm.base_url = "http://127.0.0.1:1"'))
