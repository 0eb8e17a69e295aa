"""`api = "openai"` and Ollama, through the commands."""

import re
import subprocess

import pytest

from envoy_daemon.config import load_config, ollama
from tests.cli.in_process import envoyd
from tests.support.home import home  # noqa: F401
from tests.support.model_replies import error, text


@pytest.fixture
def other(envoy, model):
    model.models.add("qwen3")
    envoy.llm |= {"api": "openai", "base_url": f"{model.url}/v1", "model": "qwen3"}
    return envoy


def test_mail_is_filed_without_anthropics_key_or_sdk(user, other, model):
    other.privacy["senders"] = ["doctor@*"]
    bill = user.receives("Invoice 12")
    user.receives("Your results", sender="doctor@clinic.example")
    model.says("Bills")
    variables = {"ANTHROPIC_API_KEY": "hunter2", "PYTHONPROFILEIMPORTTIME": "1"}
    process = other.spawn("--once", env=variables, stderr=subprocess.PIPE)
    imported = {line.rpartition("|")[2].strip() for line in process.communicate()[1].splitlines()}
    assert (process.returncode, user.folder_of(bill)) == (0, "Bills")
    assert imported & {"anthropic", "httpx2"} == {"httpx2"}
    [request] = model.requests
    assert "hunter2" not in str(request) and b"Your results" not in request.raw


@pytest.mark.parametrize(
    ("window", "told"),
    [(4096, "note context.* to 4,096.*OLLAMA_CONTEXT_LENGTH"), (16384, "ok +context")],
)
@pytest.mark.parametrize("api", ["anthropic", "openai"])
def test_doctor_notices_a_prompt_that_is_cut(other, model, api, window, told):
    other.llm["api"], model.window = api, window
    result = other.command("doctor")
    assert result.code == 0 and re.search(told, result.out)


@pytest.mark.parametrize("api", ["anthropic", "openai"])
def test_doctor_says_when_it_cannot_tell(other, model, api):
    other.llm["api"] = api
    model.says(text("OK").using(input_tokens=0))
    assert re.search("note context.*counts no tokens", other.command("doctor").out)


def test_doctor_notices_a_prompt_that_is_rejected(other, model):
    model.queue("INBOX", error(400, "request exceeds the available context size"))
    assert re.search("note context.*exceeds.*--ctx-size", other.command("doctor").out)


@pytest.mark.parametrize(
    ("flags", "typed"), [(["--ollama", "qwen3", "--yes"], ""), ([], "\nqwen3\n")]
)
def test_init_sets_up_ollama(server, model, tmp_path, monkeypatch, flags, typed):
    monkeypatch.setenv("OLLAMA_HOST", model.url.removeprefix("http://"))
    (tmp_path / "pw").write_text(server.password)
    keys = {**server.settings(), "password_file": tmp_path / "pw"}
    given = [f"--{key.replace('_', '-')}={value}" for key, value in keys.items()]
    status, output = envoyd("init", *given, *flags, typed=typed)
    assert status == 0 and "envoyd doctor" in output
    config = load_config()
    assert (config.filing.mode, config.filing.workers) == ("llm", 1)
    llm = config.llm
    assert (llm.api, llm.base_url, llm.model) == ("openai", f"{model.url}/v1", "qwen3")
    assert llm.input_usd_per_mtok == 0


@pytest.mark.parametrize(
    ("variable", "url"),
    [
        ("", "http://127.0.0.1:11434/v1"),
        ("0.0.0.0", "http://127.0.0.1:11434/v1"),
        ("0.0.0.0:8080", "http://127.0.0.1:8080/v1"),
        ("[::1]", "http://[::1]:11434/v1"),
        ("https://localhost/ollama/v1/", "https://localhost/ollama/v1"),
    ],
)
def test_ollamas_address_is_read_as_ollama_reads_it(monkeypatch, variable, url):
    monkeypatch.setenv("OLLAMA_HOST", variable)
    assert ollama.settings("qwen3", None)["base_url"] == url
