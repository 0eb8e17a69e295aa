"""`api = "openai"` and Ollama, through the commands."""

import re
import subprocess

import pytest

from envoy_daemon.config import load_config, ollama
from tests.cli.in_process import envoyd, flags
from tests.support.home import home  # noqa: F401
from tests.support.model import ModelServer
from tests.support.model_replies import Http, error, openai_error, sent, text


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


@pytest.mark.parametrize("name", ["gpt-5.6-luna", "gpt-6-astra"])
def test_a_models_dialect_is_found_once_for_all_runs(user, other, model, name):
    other.llm["model"] = name
    model.says("Bills")
    assert re.search("ok +model.*ok +context", other.command("doctor").out, re.DOTALL)
    for _ in range(2):
        model.requests.clear()
        bill = user.receives()
        other.run_once()
        assert user.folder_of(bill) == "Bills"
    assert len(model.requests) == 1

    [kept] = other.state_dir.glob("dialect-*")
    kept.write_text('{"uses_resp')
    bill = user.receives()
    other.run_once()
    assert user.folder_of(bill) == "Bills"


@pytest.mark.parametrize(
    "refusal",
    [
        openai_error(403, "qwen3 requires moderation on OpenRouter. Your input was flagged."),
        sent(200, {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}),
    ],
    ids=["OpenRouter", "Gemini"],
)
def test_a_run_of_refused_mail_holds_up_no_other_and_is_parked(user, other, model, refusal):
    other.filing["workers"] = 1
    other.llm |= {"input_usd_per_mtok": 0.0, "output_usd_per_mtok": 0.0}
    spam = [user.receives("Pills") for _ in range(4)]
    bill = user.receives("Invoice 12")
    spam += [user.receives("Pills") for _ in range(4)]
    model.says(lambda request: refusal if request.subject == "Pills" else "Bills")
    other.run_once()
    assert (user.folder_of(bill), other.status()["healthy"]) == ("Bills", True)
    for _ in range(3):
        other.run_once()
    assert [other.entry(mail)["state"] for mail in spam] == ["parked"] * 8
    assert user.count("INBOX") == 8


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
    ("more", "typed"), [(["--ollama", "qwen3", "--yes"], ""), ([], "\nqwen3\n")]
)
def test_init_sets_up_ollama(server, model, tmp_path, monkeypatch, more, typed):
    monkeypatch.setenv("OLLAMA_HOST", model.url.removeprefix("http://"))
    (tmp_path / "pw").write_text(server.password)
    keys = {**server.settings(), "password_file": tmp_path / "pw"}
    given = [f"--{key.replace('_', '-')}={value}" for key, value in keys.items()]
    status, output = envoyd("init", *given, *more, typed=typed)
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


@pytest.mark.parametrize("api", ["anthropic", "openai"])
def test_an_exported_key_goes_only_to_the_exported_address(user, other, model, monkeypatch, api):
    other.llm["api"], model.key, vendor = api, "hunter2", api.upper()
    for name in (f"{vendor}_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, "hunter2")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "Authorization: Bearer hunter2")
    bill = user.receives()
    model.says("Bills")
    for told in (str(other.try_once()["main"]), other.command("doctor").out):
        assert "set api_key_file" in told and f"${vendor}_BASE_URL" in told
    assert model.requests and "hunter2" not in str(model.requests)

    monkeypatch.setenv(f"{vendor}_BASE_URL", other.llm["base_url"])
    other.llm["base_url"] = f"{model.url}/v1/"
    other.run_once()
    assert user.folder_of(bill) == "Bills"


def test_the_exported_address_is_the_default(user, other, model, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", other.llm.pop("base_url"))
    bill = user.receives()
    model.says("Bills")
    other.run_once()
    assert user.folder_of(bill) == "Bills"
    assert "drop $OPENAI_BASE_URL" in other.command("doctor").out


@pytest.mark.parametrize("api", ["anthropic", "openai"])
def test_neither_key_nor_mail_follows_a_redirect(user, other, model, api):
    other.llm |= {"api": api, "api_key_command": ["echo", "hunter2"]}
    user.receives(), user.receives()
    with ModelServer() as elsewhere:
        model.says(Http(307, headers={"location": f"{elsewhere.url}/v1/messages"}))
        assert "HTTP 307" in str(other.try_once()["main"])
    assert elsewhere.requests == []


@pytest.mark.parametrize("is_exported", [True, False])
def test_init_keeps_the_exported_address_or_says_that_the_key_stays_home(
    server, model, tmp_path, monkeypatch, is_exported
):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "hunter2")
    (tmp_path / "pw").write_text(server.password)
    keys = {**server.settings(), "password_file": tmp_path / "pw"}
    if is_exported:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
    else:
        keys["base_url"] = model.url
    given = [f"--{key.replace('_', '-')}={value}" for key, value in keys.items()]
    status, output = envoyd("init", *given, "--yes")
    assert (status, load_config().llm.base_url) == (0, model.url)
    assert ("gets no key" in output) is not is_exported


@pytest.mark.parametrize(
    ("given", "typed", "price"),
    [
        ("--model gpt-6-astra", "$0.25\nmuch\n1,5\n", (0.25, 1.5)),
        ("--model gpt-6-astra", "0\n0\n", (0, 0)),
        ("--model gpt-6-astra", "2\n\n", (None, None)),
        ("--model gpt-6-astra", "", (None, None)),
        ("--model gpt-6-astra --yes", "1\n2\n", (None, None)),
        ("--model gpt-6-astra --input-usd-per-mtok 3 --output-usd-per-mtok 4", "1\n2\n", (3, 4)),
        ("--model claude-haiku-5-5", "1\n2\n", (None, None)),
    ],
)
def test_init_asks_last_for_a_price_that_is_not_known(server, model, given, typed, price):
    login = [*flags(server), "--password-file", "pw", "--no-check"]
    where = ["--api", "openai", "--base-url", f"{model.url}/v1"]
    status, output = envoyd("init", *login, *where, *given.split(), typed=f"y\ny\ny\n{typed}")
    llm = load_config().llm
    assert (status, llm.input_usd_per_mtok, llm.output_usd_per_mtok) == (0, *price)
    assert ("counted at the dearest" in output) is ("gpt" in given and price == (None, None))
