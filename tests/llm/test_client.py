import asyncio
import ssl
import subprocess
import sys

import pytest
import trustme

from envoy_daemon.config import LlmConfig
from envoy_daemon.core.errors import ConfigError, MailFailed, ModelBusy, ModelDown
from envoy_daemon.llm import probes
from tests.llm.stage import FOLDERS, mail
from tests.support import model_replies as replies
from tests.support.model import ModelServer
from tests.support.model_replies import Http, error

pytestmark = pytest.mark.api("anthropic", "openai")

KEY = "sk-ant-very-secret"


@pytest.mark.parametrize(
    "trouble", [replies.OVERLOADED, replies.HANG_UP, error(500), error(429), Http(502, b"<html>")]
)
async def test_passing_trouble_gets_three_tries(stage, model, trouble):
    model.queue(trouble, trouble, "Bills")
    assert (await stage.advise()).folder == "Bills"
    model.says(trouble)
    with pytest.raises(ModelDown):
        await stage.advise()
    assert len(model.requests) == 6
    assert min(stage.clock.slept) >= 0.25


async def test_a_short_retry_after_is_obeyed_and_a_long_one_is_handed_on(stage, model):
    model.queue(error(429, retry_after=3), error(429, retry_after=600))
    with pytest.raises(ModelDown) as down:
        await stage.advise()
    assert (stage.clock.slept, down.value.retry_after) == ([3], 600)


@pytest.mark.parametrize(
    ("trouble", "told"),
    [
        (replies.NO_CREDIT, "out of credit"),
        (replies.USAGE_LIMIT, "spend limit"),
        (replies.SPEND_LIMIT, "spend limit"),
        (error(402), "out of credit"),
        (error(401, f"Bad key {KEY}"), "refused the API key"),
        (error(403), "refused the API key"),
        (error(404, f"No such model for {KEY}"), "does not know the model"),
        (Http(404, b'{"error": "claude-haiku-5-5 not found"}'), "does not know the model"),
        (error(404, "Not found"), "has no .* API at"),
        (Http(404, b"404 page not found"), "has no .* API at"),
        (Http(404, b'{"detail": "No route /model/v1/messages"}'), "has no .* API at"),
        (Http(404, b"<html>Try our new model</html>"), "has no .* API at"),
        (Http(405), "has no .* API at"),
        (replies.PROXY_PAGE, "llm.base_url"),
        (Http(200, b'{"choices": []}'), "llm.base_url"),
        (Http(200, b'{"role": "assistant", "content": [{"type": "tool_use"}]}'), "llm.base_url"),
        (Http(200), "llm.base_url"),
        (Http(307, headers={"location": "/v1/messages"}), "llm.base_url"),
    ],
)
async def test_an_outage_is_reported_at_once_with_its_remedy(stage, model, trouble, told):
    stage.key = KEY
    model.says(trouble)
    with pytest.raises(ModelDown, match=told) as down:
        await stage.advise()
    assert KEY not in str(down.value)
    assert len(model.requests) == 1


@pytest.mark.parametrize("status", [400, 413])
async def test_a_request_rejected_for_its_mail_fails_that_mail_alone(stage, model, status):
    model.says(lambda request: error(status) if request.subject == "Poison" else "Bills")
    for _ in range(4):
        with pytest.raises(MailFailed, match=str(status)):
            await stage.advise(mail("Poison"))
    assert (await stage.advise()).folder == "Bills"


async def test_the_control_is_a_mails_request_without_the_mail(stage, model):
    await stage.advise()
    assert await stage.advisor.answers_without_mail(FOLDERS, stage.budget)
    real, control = model.requests
    assert (control.system, control.tools, control.subject) == (real.system, real.tools, "")
    model.says(error(400, "This model does not support tools"))
    assert not await stage.advisor.answers_without_mail(FOLDERS, stage.budget)


async def test_a_silent_server_is_an_outage(stage, model):
    stage.settings["timeout_seconds"] = 0.05
    model.latency = 60
    with pytest.raises(ModelDown, match=r"llm\.timeout_seconds"):
        await stage.advise()


async def test_an_absent_server_is_an_outage(stage, model):
    model.close()
    with pytest.raises(ModelDown, match="cannot be reached"):
        await stage.advise()


async def test_a_request_that_times_out_is_charged_by_its_size(stage, model):
    stage.settings["timeout_seconds"] = 0.05
    model.latency = 60
    for words in ("Hi.", "A long mail. " * 100):
        with pytest.raises(ModelDown):
            await stage.advise(mail(text=words))
    short, long = stage.budget.charges
    assert 0.0003 < short < long < 0.002


async def test_a_request_that_its_caller_gives_up_on_is_charged(stage, model):
    model.latency = 60
    control = asyncio.create_task(stage.advisor.answers_without_mail(FOLDERS, stage.budget))
    while not model.requests:
        await asyncio.sleep(0.01)
    control.cancel()
    await asyncio.wait([control])
    assert control.cancelled()
    assert sum(stage.budget.charges) > 0


async def test_a_request_that_is_turned_away_is_free(stage, model):
    model.says(replies.OVERLOADED)
    with pytest.raises(ModelDown):
        await stage.advise()
    assert not stage.budget.charges


@pytest.mark.api("anthropic")
async def test_the_workspace_is_the_configs(stage, model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "anthropic-workspace-id: wrkspc_other")
    stage.settings["workspace_id"] = model.workspace = "wrkspc_1"
    assert await stage.advise()


@pytest.mark.parametrize("given", [None, "wrkspc_2"])
@pytest.mark.api("anthropic")
async def test_a_missing_or_wrong_workspace_is_no_fault_of_the_mail(stage, model, given):
    stage.settings["workspace_id"], model.workspace = given, "wrkspc_1"
    with pytest.raises(ModelBusy, match=r"llm\.workspace_id"):
        await stage.advise()


def test_a_workspace_that_no_header_can_hold_is_refused():
    with pytest.raises(ValueError, match="wrkspc_"):
        LlmConfig(workspace_id="wrkspc_…")


async def test_tool_schemas_are_written_out_in_place(stage, model):
    await stage.advise()
    [request] = model.requests
    assert b"$ref" not in request.raw and b"$defs" not in request.raw
    tool = request.body["tools"][0]
    move = (tool.get("input_schema") or tool["parameters"])["properties"]["moves"]["items"]
    assert {"message_id", "folder"} <= set(move["required"]) <= set(move["properties"])


async def test_an_untrusted_certificate_is_named(stage):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    async with await asyncio.start_server(print, "127.0.0.1", 0, ssl=context) as server:
        stage.settings["base_url"] = f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        with pytest.raises(ModelDown, match="certificate"):
            await stage.advise()


async def test_a_replaced_key_is_taken_up_without_a_restart(stage, model):
    stage.key, model.key = "old", KEY
    with pytest.raises(ModelDown):
        await probes.ping(stage.advisor.gateway)
    stage.key = KEY
    await probes.ping(stage.advisor.gateway)
    assert model.requests[-1].headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize("key", [f"{KEY}\nmore", f"{KEY}…", ConfigError("The command failed.")])
async def test_an_unusable_key_holds_the_mail_and_is_not_shown(stage, model, key):
    stage.key = key
    with pytest.raises(ModelDown) as down:
        await stage.advise()
    assert KEY not in str(down.value)
    assert not model.requests


async def test_the_environment_adds_no_credential_and_no_host(stage, model, monkeypatch):
    with ModelServer() as other:
        for name in ("ANTHROPIC_BASE_URL", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, other.url)
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", KEY)
        monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", f"X-Api-Key: {KEY}")
        await stage.advise()
    assert not other.requests
    assert "authorization" not in model.requests[0].headers
    assert KEY not in str(model.requests[0].headers)


async def test_a_base_url_that_the_sdk_refuses_is_named(stage, model):
    stage.settings["base_url"] = model.url + "/x" * 40_000
    with pytest.raises(ModelDown, match=r"cannot be set up.*llm\.base_url"):
        await stage.advise()


async def test_a_connection_that_could_not_be_set_up_is_tried_afresh(stage, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "not-yet-mounted.pem"))
    stage.settings["base_url"] = stage.settings["base_url"].replace("http:", "https:")
    with pytest.raises(ModelDown, match="cannot be set up"):
        await stage.advise()
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(ModelDown, match="cannot be reached"):  # the stand-in speaks no TLS
        await stage.advise()


def test_the_sdk_is_loaded_only_on_use_and_does_not_hold_up_the_exit(model):
    program = f"""
import asyncio, sys
from envoy_daemon.core.clock import SystemClock
from envoy_daemon.config import LlmConfig
from envoy_daemon.llm import Gateway
from envoy_daemon.llm.schemas import EmailSearch

class Stuck:
    def find_spec(self, name, *_):
        if name == "anthropic":
            started.set()
            __import__("time").sleep(600)

async def main():
    config = LlmConfig(base_url={model.url!r})
    gateway = Gateway(config, None, SystemClock(), None)
    assert set(EmailSearch().model_dump().values()) == {{""}}
    assert "anthropic" not in sys.modules
    warming = asyncio.create_task(gateway.load())
    await asyncio.to_thread(started.wait)
    warming.cancel()
    await gateway.close()

started = __import__("threading").Event()
sys.meta_path.insert(0, Stuck())
asyncio.run(main())
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)
